//! `cl-actors run` on integers of 8 and 16 bits, booleans and half floats.

use crate::Folder;

#[test]
fn a_narrow_array_gives_the_type_that_numpy_gives() {
    Folder::new().numpy(
        r#"
for dtype in ["?", "u1", ">i2", "f2"]:
    x = (np.arange(70_000) // 700).astype(dtype)
    np.save("x", x)
    run("run unique values=x.npy -o y.npy")
    y = np.load("y.npy")
    assert y.dtype == x.dtype.newbyteorder("=") and np.array_equal(y, np.unique(x)), y
np.save("a", np.asfortranarray(np.array([[1, 2], [3, 4]], "u1")))
np.save("x", np.array([0.5, 1], "f4"))
run("run matvec matrix=a.npy vector=x.npy -o y.npy")
assert np.load("y.npy").dtype == "f4" and list(np.load("y.npy")) == [2.5, 5.5]
"#,
    );
}

#[test]
fn text_is_rounded_to_half_floats_as_json_is() {
    let pipeline = r#"
        [pipelines.own]
        inputs = [{ name = "x", type = "f16", shape = ["n"] }]
        outputs = ["y"]
        steps = [{ job = "unique", inputs.values = "x", outputs.unique = "y" }]"#;
    let run = |text| {
        Folder::with("own.toml", pipeline)
            .and("x.txt", text)
            .run("run own x=x.txt --config own.toml")
    };
    run("0.1 0.2 0.7").prints("0.099975586 0.19995117 0.7001953");
    for text in ["1 2049", "1 1e-9", "1 70000.5"] {
        run(text).fails(&["x.txt", "f16 cannot hold", "index 1"]);
    }
}
