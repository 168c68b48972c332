//! Files that go to a service in chunks.

use super::configured;

#[test]
fn a_file_beyond_a_request_s_limit_has_the_bits_of_one_scan_or_sum() {
    let folder = configured("[limits]\nrequest_mib = 5");
    let served = folder.serve("");
    folder.tables(&format!(
        r#"
x = np.random.default_rng(1).lognormal(0, 5, 2_200_000)
table = pl.DataFrame(dict(single=x.astype("f4"), double=x, whole=(x % 1000).astype("i4")))
table.write_csv("t.csv"); table.write_parquet("t.parquet")
def gives(words):
    run(words + " -o out.npy")
    return np.load("out.npy").tobytes()
for file, column in [("t.csv", "double"), ("t.parquet", "single"), ("t.parquet", "whole")]:
    np.save("x", table[column])
    for job, options, parameters in [("scan", "--init 3", "-p init=3"), ("reduce", "", ""), ("reduce", "--op max --index", "-p op=max -p index=true")]:
        at_once, words = gives(f"run {{job}} values=x.npy {{parameters}}"), f"{{job}} {{file}} --column {{column}} {{options}}"
        assert at_once == gives(words) == gives(words + " --remote {url}"), words
fails("sort t.parquet --column double --remote {url}", "request_mib")
np.save("x", np.concatenate([[2**62], np.zeros(2**21, "i8"), [2**62], [-2**62]]))
assert printed("reduce x.npy --remote {url}") == [str(2**62)]
fails("scan x.npy -o out.npy --remote {url}", "overflow")
"#,
        url = served.url
    ));
}
