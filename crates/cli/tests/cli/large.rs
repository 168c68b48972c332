//! Files that are larger than the device.

use crate::Folder;

#[test]
fn a_2_gib_file_is_scanned_in_under_1_gib() {
    Folder::new().numpy(
        r#"
import os
def scan(count):
    # Written and checked in pieces, since a child's peak memory starts at its parent's.
    with open("x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, dict(descr="<i8", fortran_order=False, shape=(count * len(piece),)))
        for _ in range(count): piece.tofile(file)
    child = subprocess.Popen([sys.argv[1], "scan", "x.npy", "--inclusive", "--device", "portable", "-o", "y.npy"], env=os.environ | dict(POCL_MEMORY_LIMIT="1"))
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0 and usage.ru_maxrss < 2**20, usage
    with open("y.npy", "rb") as file:
        np.lib.format.read_magic(file), np.lib.format.read_array_header_1_0(file)
        for index in range(count):
            assert (np.fromfile(file, "i8", len(piece)) == sums + index * sums[-1]).all()
        assert not file.read()
piece = np.random.default_rng(1).integers(-1000, 1000, 2**22 + 1)
sums = np.cumsum(piece)
scan(64)
"#,
    );
}

#[test]
fn every_job_takes_files_larger_than_the_device() {
    Folder::with("small.toml", "memory_limit_mib = 4").numpy(
        r#"
random = np.random.default_rng(1)
def gives(words, **arrays):
    for name, array in arrays.items(): np.save(name, array)
    run(words + " --config small.toml -o out.npy")
    return np.load("out.npy")
x = random.random(2_000_000, "f4")
np.save("x", x); run("scan x.npy -o whole.npy")
assert (gives("scan x.npy") == np.load("whole.npy")).all()
run("reduce x.npy -o whole.npy")
assert gives("reduce x.npy") == np.load("whole.npy") == x.sum(dtype="f8").astype("f4")
assert gives("reduce x.npy --op max --index") == x.argmax()
a = random.integers(0, 100, (1500, 1000))
for layout in [a, np.asfortranarray(a)]:
    assert (gives("matvec a.npy v.npy", a=layout, v=a[0]) == a @ a[0]).all()
    assert (gives("matvec a.npy v.npy", v=a[:3].T) == a @ a[:3].T).all()
for table in [a, a.reshape(3, -1)]:
    for axis in [0, 1]:
        assert (gives(f"scan a.npy --inclusive --axis {axis}", a=table) == np.cumsum(table, axis)).all()
assert (gives("search s.npy k.npy", s=np.sort(a[0]), k=a.ravel())[:, 0] == np.sort(a[0]).searchsorted(a.ravel())).all()
"#,
    );
}

#[test]
fn an_interrupted_job_leaves_no_file_behind() {
    let folder = Folder::new();
    folder.numpy(
        r#"
import io, os, time
header = io.BytesIO()
np.lib.format.write_array_header_1_0(header, dict(descr="<i8", fortran_order=False, shape=(2**30,)))
child = subprocess.Popen([sys.argv[1], "scan", "-", "-o", "y.npy"], stdin=subprocess.PIPE)
child.stdin.write(header.getvalue() + bytes(2**20))
assert os.listdir()
child.terminate()
assert child.wait() == 130 and not os.listdir()
"#,
    );
}

#[test]
fn fifty_million_rows_of_text_take_under_400_mib_and_show_their_progress() {
    Folder::new().numpy(
        r#"
import os, pty
with open("t.csv", "wb") as file:
    file.write(b"x\n")
    for _ in range(50): file.write(b"1\n" * 10**6)
for job, last in [("reduce", 50 * 10**6), ("scan", 50 * 10**6 - 1)]:
    screen, terminal = pty.openpty()
    words = f"{job} t.csv --device portable -o out.npy".split()
    child = subprocess.Popen([sys.argv[1], *words], stderr=terminal, env=os.environ | dict(TERM="xterm"))
    os.close(terminal)
    # A terminal that nobody reads would stop the command.
    shown = subprocess.run(["cat"], stdin=screen, capture_output=True).stdout
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0 and usage.ru_maxrss < 400 * 2**10, usage
    assert np.load("out.npy", "r")[-1] == last and b"%, " in shown
"#,
    );
}

#[test]
fn a_product_that_overflows_only_between_blocks_is_an_error() {
    Folder::new().numpy(
        r#"
for element, large, advice in [("f4", 3e38, "f32; pass --type f64"), ("f8", 1e308, "f64\n")]:
    # Stored by columns, and a little longer than one block.
    matrix = np.zeros((4096, 2**14 // np.dtype(element).itemsize + 1), element, "F")
    matrix[0, 0] = matrix[0, -1] = large
    np.save("m", matrix); np.save("x", np.ones(matrix.shape[1], element))
    fails("matvec m.npy x.npy", "overflow", advice)
    matrix[0, -1] = np.inf
    np.save("m", matrix)
    assert printed("matvec m.npy x.npy")[0] == "inf"
"#,
    );
}
