//! `cl-actors scan`

use crate::Folder;

#[test]
fn the_options_choose_the_scan() {
    let folder = Folder::with("x", "3\n1\n4\n");
    folder.run("scan x").prints("0 3 4");
    folder.run("scan x --inclusive").prints("3 4 8");
    folder.run("scan x --inclusive --op min").prints("3 1 1");
    folder.run("scan x --op max --init -7").prints("-7 3 3");
    folder.run("scan x --type f32 --init 0.1").prints("0.1 3.1 4.1");
    folder.run("scan x --init 0.5").fails(&["--init", "i64"]);
}

#[test]
fn integer_sums_are_64_bits_wide_and_never_wrap() {
    Folder::with("x", "4294967295 1")
        .run("scan x --inclusive --type u32")
        .prints("4294967295 4294967296");
    Folder::with("x", "18446744073709551614 1")
        .run("scan x --inclusive")
        .prints("18446744073709551614 18446744073709551615");
    Folder::with("x", "9223372036854775807 1")
        .run("scan x --inclusive")
        .fails(&["overflow", "i64"]);
    Folder::with("x", "1e308 1e308").run("scan x --inclusive").fails(&["overflow", "f64"]);
}

#[test]
fn files_that_numpy_wrote_give_numpys_sums() {
    Folder::new().numpy(
        r#"
random = np.random.default_rng(1)
for kind in "i1 u1 i2 >u2 i4 >i4 u4 i8 u8".split():
    limits = np.iinfo(kind)
    x = random.integers(max(limits.min, -2**40), min(limits.max, 2**40), 300_001).astype(kind)
    np.save("x.npy", x)
    run("scan x.npy --inclusive -o y.npy")
    y = np.load("y.npy")
    assert y.dtype == np.cumsum(x).dtype and (y == np.cumsum(x)).all(), kind
for kind in ["f4", "f8"]:
    x = (random.lognormal(0, 6, 3_000_001) * random.integers(0, 2, 3_000_001)).astype(kind)
    np.save("x.npy", x)
    run("scan x.npy --inclusive -o y.npy")
    run("scan x.npy --inclusive -o again.txt")
    y, wide = np.load("y.npy"), np.cumsum(x, dtype=np.longdouble)
    assert y.dtype == x.dtype and (y == np.loadtxt("again.txt", dtype=kind)).all()
    assert (np.diff(y) >= 0).all() and (np.diff(y)[x[1:] == 0] == 0).all()
    assert (abs(y - wide) <= np.spacing(y) * (1 if kind == "f4" else 500)).all()
"#,
    );
}

#[test]
fn an_axis_scans_each_column_or_row_of_a_table() {
    let folder = Folder::with("t", "a,b,c\n1,2,3\n4,5,6\n");
    assert_eq!(folder.run("scan t --inclusive --axis 0").stdout, "1 2 3\n5 7 9\n");
    assert_eq!(folder.run("scan t --axis 1 --init 10").stdout, "10 11 13\n10 14 19\n");
    folder.run("scan t").fails(&["--column", "--axis"]);
    folder.numpy(
        r#"
for table in [np.arange(6).reshape(2, 3).T, np.zeros((0, 3)), np.zeros((3, 0)), np.arange(4)]:
    np.save("t", table)
    run("scan t.npy --inclusive --axis 0 -o out.npy")
    assert np.array_equal(np.load("out.npy"), np.cumsum(table, 0))
np.save("equal", np.tile(np.random.default_rng(1).random(1000), (100, 1)))
run("scan equal.npy --axis 1 -o out.npy")
assert len(np.unique(np.load("out.npy"), axis=0)) == 1
"#,
    );
    folder.run("scan t.npy --axis 1").fails(&["no axis 1"]);
}
