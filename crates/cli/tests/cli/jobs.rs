//! `cl-actors matvec`, `eigen`, `search`, `reduce`, `sort` and `run`

use crate::Folder;

#[test]
fn a_matrix_in_a_table_is_multiplied() {
    let folder = Folder::with("m", "a;b;c\n1;2;3\n4;5;6\n")
        .and("x", "1\n1\n1\n")
        .and("half", "0.5 0.5")
        .and("huge", "9007199254740992 1 1");
    folder.run("matvec m x").prints("6 15");
    folder.run("matvec m half --transpose").prints("2.5 3.5 4.5");
    folder.run("matvec m half").fails(&["2x3", "not of 2"]);
    folder.run("matvec m huge").fails(&["2^53", "--type f64"]);
    Folder::with("m", "100000000 1").and("x", "1 100000000").run("matvec m x").prints("200000000");
    Folder::with("m", "0,1\n1.5,2.5\n")
        .and("x", "1 1")
        .run("matvec m x")
        .fails(&["pandas", "--skip 1"]);
    let several = Folder::with("m", "1 2 3\n4 5 6\n")
        .and("x", "u,v\n1,0\n1,10\n1,100\n")
        .and("y", "1.5 0\n0 1\n");
    several.run("matvec m x").prints("6 320 15 650");
    several.run("matvec m x --column v").prints("320 650");
    several.run("matvec m y --transpose").prints("1.5 4.0 3.0 5.0 4.5 6.0");
    several.run("matvec m y").fails(&["not of 2", "each column"]);
    let commas = Folder::with("m", "1 2\n3 4\n").and("x", "0,25\n1,75\n");
    commas.run("matvec m x").fails(&["--decimal comma", "--separator comma"]);
    commas.run("matvec m x --decimal comma").prints("3.75 7.75");
    folder.run("matvec - -").fails(&["standard input"]);
    folder.and("ragged", "1 2 3\n4 5 6\n7 8\n").run("matvec ragged x").fails(&["line 3"]);
}

#[test]
fn the_jobs_agree_with_numpy() {
    Folder::new().numpy(
        r#"
random = np.random.default_rng(1)
a, x = random.random((300, 101), "f4"), random.random(101, "f4")
np.save("x", x)
for layout, flag in [(a, ""), (np.asfortranarray(a), ""), (a.T.copy(), "--transpose")]:
    np.save("a", layout)
    run(f"matvec a.npy x.npy -o y.npy {flag}")
    assert np.load("y.npy").dtype == "f4" and np.allclose(np.load("y.npy"), a @ x.astype("f8"), 1e-6, 0)

for rows, columns, count in [(3, 4, 5), (3, 0, 5), (3, 4, 0)]:
    a, x = random.integers(-9, 9, (rows, columns)), random.integers(-9, 9, (columns, count))
    np.savez("both", A=a, X=x)
    run("matvec both.npz both.npz --column A --column X -o y.npy")
    assert np.array_equal(np.load("y.npy"), a @ x)

d, e = random.random(200), np.append(random.random(199), 0)
expected = np.linalg.eigvalsh(np.diag(d) + np.diag(e[:-1], -1))
for layout in [np.stack([d, e], 1), np.stack([d, e]).T]:
    np.save("t", layout)
    run("eigen t.npy -o w.npy")
    assert np.allclose(np.load("w.npy"), expected, 0, 1e-13)

values, keys = np.sort(random.integers(0, 5000, 9000).astype("u4")), random.integers(0, 6000, 1000)
np.save("values", values); np.save("keys", keys)
run("search values.npy keys.npy -o found.npy")
assert (np.load("found.npy").T == [values.searchsorted(keys), values.searchsorted(keys, "right"), np.isin(keys, values)]).all()
"#,
    );
}

#[test]
fn a_tridiagonal_matrix_comes_in_two_files_or_two_columns() {
    let folder = Folder::with("d", "-2\n-2\n").and("e", "1\n");
    folder.run("eigen d e").prints("-3.0 -1.0");
    folder.run("eigen d e --range 1..2").prints("-1.0");
    folder.run("eigen d e --up-to -2 --type f32").prints("-3.0");
    folder.run("eigen d e --tolerance -1").fails(&["tolerance"]);
    folder.run("eigen d e --tolerance 1e-400").fails(&["--tolerance", "does not fit"]);
    folder.run("eigen d d").fails(&["off-diagonal of 1"]);
    folder.run("eigen d").fails(&["two columns"]);
    for table in
        ["-2 1\n-2\n", "d,e\n-2,1\n-2,\n", "-2;1\n-2;0\n", "-2,1\n-2", "d,e,\n-2,1,\n-2,,\n"]
    {
        Folder::with("t", table).run("eigen t").prints("-3.0 -1.0");
    }
    Folder::with("t", "-2 1\n-2 1\n").run("eigen t").fails(&["last cell"]);
    Folder::with("t", "1,1\n2,\n3,1\n4,0\n").run("eigen t").fails(&["line 2"]);
    Folder::with("t", "1 1\nnan 0\n").run("eigen t").fails(&["NaN", "index 1"]);
}

#[test]
fn a_search_prints_a_row_a_key() {
    let values: String = (0..100).map(|k| format!("{}\n", (1u64 << 62) + k)).collect();
    let folder = Folder::with("values", values)
        .and("keys", "name,id\nann,4611686018427387929\nbob,5\n")
        .and("half", "2.5\n")
        .and("unsorted", "1 3 2");
    folder.run("search values keys --column id").prints("25 26 1 0 0 0");
    folder.run("search values keys --column 1 --column 2 -o out.csv").prints("");
    assert_eq!(folder.text("out.csv"), "25,26,1\n0,0,0\n");
    folder.run("search values keys").fails(&["keys", "--column"]);
    folder.run("search values half").fails(&["half", "2.5", "i64"]);
    folder.run("search unsorted unsorted --column id").fails(&["neither"]);
    Folder::with("values", "9007199254740992 9007199254740993")
        .and("key", "9007199254740993.0")
        .run("search values key")
        .prints("1 2 1");
    folder.run("search unsorted unsorted").fails(&["unsorted", "index 2"]);
}

#[test]
fn a_column_is_reduced_and_sorted() {
    let folder = Folder::with("x", "3 1 4 1")
        .and("wide", "4294967295 1")
        .and("odd", "nan 1 -inf")
        .and("empty", "");
    folder.run("reduce x").prints("9");
    folder.run("reduce x --op max").prints("4");
    folder.run("reduce x --op min --index").prints("1");
    folder.run("reduce wide --type u32").prints("4294967296");
    folder.run("reduce empty").prints("0");
    folder.run("reduce empty --op min").fails(&["empty", "no minimum"]);
    folder.run("reduce x --op sum --index").fails(&["no index"]);
    folder.run("sort x").prints("1 1 3 4");
    folder.run("sort x --descending --indices").prints("2 0 1 3");
    folder.run("sort odd --type f32").prints("-inf 1.0 NaN");
    folder.run("sort empty").prints("");
}

#[test]
fn a_pipeline_of_the_configuration_is_run_by_its_name() {
    let config = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/example.toml");
    let folder = Folder::with("x", "name,score\nann,1000\nbob,1000\n").and("ids", "1 5");
    let run = |words: &str| crate::Run::of(folder.command(words).args(["--config", config]));
    run("run softmax scores=x --column score").prints("0.5 0.5");
    run("run softmax scores=ids -p temperature=0.01 -o out.csv").prints("");
    assert_eq!(folder.text("out.csv"), "0.0\n1.0\n");
    run("run softmax").fails(&["scores is missing"]);
    run("run softmax values=ids").fails(&["no input", "scores"]);
    run("run softmax scores=ids -p temperature=hot").fails(&["temperature", "f32"]);
    run("run search sorted=ids keys=ids").fails(&["lower, upper, found", "-o OUTPUT=OUT"]);
    run("run search sorted=ids keys=ids -o upper=-").prints("1 2");
    folder.run("run softmax scores=ids").fails(&["no pipeline", "softmax"]);
}
