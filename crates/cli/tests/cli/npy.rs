//! `.npy` files.

use crate::Folder;

#[test]
fn every_version_byte_order_and_layout_is_read() {
    let folder = Folder::new();
    folder.numpy(
        r#"
for version in [1, 2, 3]:
    np.lib.format.write_array(open(f"v{version}.npy", "wb"), np.array([1, 2], ">f4"), (version, 0))
table = np.array([[1, 2, 3], [4, 5, 6]], "i2")
for name, array in dict(c=table, f=np.asfortranarray(table), row=table[:1], column=table[:, :1], scalar=np.float64(7),
                        empty=np.zeros(0), flags=np.array([True, False, True]), half=np.array([0.5, 2], "f2")).items():
    np.save(name, array)
"#,
    );
    for (file, sums) in [
        ("v1.npy", "1.0 3.0"),
        ("v2.npy", "1.0 3.0"),
        ("v3.npy", "1.0 3.0"),
        ("c.npy --column 2", "2 7"),
        ("f.npy --column 2", "2 7"),
        ("row.npy", "1 3 6"),
        ("column.npy", "1 5"),
        ("scalar.npy", "7.0"),
        ("empty.npy", ""),
        ("flags.npy", "1 1 2"),
        ("half.npy", "0.5 2.5"),
    ] {
        folder.run(&format!("scan --inclusive {file}")).prints(sums);
    }
    folder.run("scan c.npy").fails(&["c.npy", "3 columns", "--column"]);
}

#[test]
fn what_does_not_suit_is_refused_with_its_cause() {
    let folder = Folder::new();
    folder.numpy(
        r#"
for name, array in dict(complex=np.ones(2, "c8"), cube=np.ones((2, 2, 2)), words=np.array(["a"]), records=np.zeros(2, "i4,f4"), whole=np.ones(100)).items():
    np.save(name, array)
whole = open("whole.npy", "rb").read()
for name, content in dict(cut=whole[:-4], headless=whole[:40], stub=whole[:3], twice=whole * 2).items():
    open(name + ".npy", "wb").write(content)
for name, shape in dict(boast=(2**50,), wraps=(2**62, 4)).items():
    np.lib.format.write_array_header_1_0(open(name + ".npy", "wb"), dict(descr="<f8", fortran_order=False, shape=shape))
"#,
    );
    for (file, cause) in [
        ("complex.npy", "complex numbers"),
        ("cube.npy", "3 dimensions"),
        ("words.npy", "<U1"),
        ("records.npy", "records"),
        ("cut.npy", "promises 100 values, but it holds 99"),
        ("headless.npy", "cut short"),
        ("stub.npy", "cut short"),
        ("twice.npy", "more data"),
        ("boast.npy", "cut short"),
        ("wraps.npy", "no file can hold"),
    ] {
        folder.run(&format!("scan {file}")).fails(&[file, cause]);
    }
}

#[test]
fn no_value_changes_in_silence_with_its_type() {
    let folder = Folder::new();
    folder.numpy("np.save('x', [1.0, 0.1]); np.save('whole', [1.0, 2.0]); np.save('minus', [1, -1]); np.save('huge', [1e300])");
    folder.run("scan whole.npy --inclusive --type i32").prints("1 3");
    folder.run("scan x.npy --inclusive --type f32").prints("1.0 1.1").says(&["rounded 1"]);
    folder.run("scan x.npy --type i64").fails(&["0.1", "index 1"]);
    folder.run("scan minus.npy --type u64").fails(&["-1", "u64"]);
    folder.run("scan huge.npy --type f32").fails(&["1e300", "f32"]);
}
