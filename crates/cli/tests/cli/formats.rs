//! Parquet, Arrow, `.npz` and gzip, as their usual writers make them, sound and damaged.

use crate::Folder;

#[test]
fn each_writer_and_codec_of_parquet_and_arrow_is_read() {
    Folder::new().tables(
        r#"
import pyarrow.feather
x = np.random.default_rng(1).integers(0, 1000, 5000)
table = pa.table(dict(name=pa.array(map(str, x)).dictionary_encode(), nested=[dict(a=1, b=[2])] * len(x), X=x))
frame, writers = pl.from_arrow(table), []
for codec in ["none", "snappy", "zstd", "gzip", "lz4"]:
    writers.append(lambda to, codec=codec: pq.write_table(table, to, compression=codec, row_group_size=999))
    writers.append(lambda to, codec=codec: frame.write_parquet(to, compression=codec.replace("none", "uncompressed")))
for codec in ["uncompressed", "lz4", "zstd"]:
    writers.append(lambda to, codec=codec: pa.feather.write_feather(table, to, compression=codec, chunksize=999))
    writers.append(lambda to, codec=codec: frame.write_ipc(to, compression=codec))
writers += [frame.write_ipc_stream, lambda to: pq.write_table(table, to, data_page_version="2.0", write_page_checksum=True)]
for write in writers:
    write("file")
    assert printed("scan file --column x --inclusive") == list(map(str, x.cumsum()))
assert printed("reduce - --column 3", input=open("file", "rb").read()) == [str(x.sum())]
fails("reduce file", "3 columns", "name, nested, X")
fails("reduce file --column name", "holds text")
pq.write_table(table, "file", compression="brotli")
fails("reduce file --column x", "Brotli", "zstd")
"#,
    );
}

#[test]
fn each_type_of_column_keeps_its_values() {
    Folder::new().tables(
        r#"
import pyarrow.feather
from decimal import Decimal as D
columns = dict(
    flag=(pa.array([True, False, True]), "1 1 2"),
    byte=(pa.array([200, 200, 1], pa.uint8()), "200 400 401"),
    long=(pa.array([2**64 - 2, 1, 0], pa.uint64()), f"{2**64 - 2} {2**64 - 1} {2**64 - 1}"),
    half=(pa.array(np.array([0.5, 2, 1], "f2")), "0.5 2.5 3.5"),
    money=(pa.array([D("0.10"), D("-2.25"), D(0)], pa.decimal128(9, 2)), "0.1 -2.15 -2.15"),
    fine=(pa.array([D("0.1234567890123456789012345"), D(0), D(0)], pa.decimal256(50, 25)), "0.12345678901234568 " * 3),
    count=(pa.array([D(2**53 + 1), D(1), D(1)], pa.decimal128(38, 0)), f"{2**53 + 1} {2**53 + 2} {2**53 + 3}"),
    coded=(pa.array([7.5, None, 7.5]).dictionary_encode(), "7.5 nan 15.0"),
    void=(pa.nulls(3), "nan nan nan"),
)
table = pa.table({name: own[0] for name, own in columns.items()} | dict(day=pa.array([1, 2, 3], pa.date32())))
pq.write_table(table, "t.parquet"); pa.feather.write_feather(table, "t.feather")
for file in ["t.parquet", "t.feather"]:
    for name, (_, sums) in columns.items():
        assert printed(f"scan {file} --column {name} --inclusive --missing skip") == sums.split(), (file, name)
    fails(f"scan {file} --column day", "Date32")
    fails(f"scan {file} --column fine --type i64", "does not fit")
    fails(f"scan {file} --column long --type i64", "i64", "index 0")

pd.DataFrame(dict(a=[1, 2], b=[0.5, 4]), index=[7, 3]).to_parquet("m.parquet")
pd.DataFrame(dict(d=[-2.0, -2.0], e=[1, None])).to_feather("d.feather")
pd.DataFrame(dict(x=np.zeros(0))).to_parquet("empty.parquet")
open("x", "w").write("1 2")
assert printed("matvec m.parquet x") == ["2.0", "10.0"] and printed("eigen d.feather") == ["-3.0", "-1.0"]
assert printed("reduce empty.parquet") == ["0.0"]
run("scan m.parquet --axis 0 --inclusive -o out.parquet")
assert pq.read_table("out.parquet").to_pydict() == dict(a=[1, 3], b=[0.5, 4.5])
run("search x x -o out.parquet")
assert pl.read_parquet("out.parquet").to_dict(as_series=False) == dict(lower=[0, 1], upper=[1, 2], found=[1, 1])
"#,
    );
}

#[test]
fn advice_and_options_suit_a_file_that_is_no_text() {
    Folder::with("keys", "title\n20\n").tables(
        r#"
pd.DataFrame([[1, 20, 300], [2, 30, 400]], index=[7, 3]).to_parquet("t")
fails("reduce t --column 1", "--column name:1", "--column number:1")
assert printed("reduce t --column name:1") == ["50"] and printed("reduce t --column number:1") == ["3"]
pd.DataFrame(dict(a=[1, 2, 3], b=[20, 30, 40]), index=[7, 3, 5]).to_parquet("t")
fails("scan t", "2 columns", "--column: a, b. ")
for option in ["--skip 1", "--footer 2", "--totals skip", "--row-labels skip"]:
    fails(f"reduce t --column a {option}", option.split()[0], "only to text")
fails("search t keys --column b --skip 1 --skip 1", "only to text")
assert printed("search t keys --column b --skip 1") == printed("search t keys --column b --skip 0 --skip 1") == ["0", "1", "1"]
"#,
    );
}

#[test]
fn an_arrow_stream_must_end_with_its_marker() {
    Folder::new().tables(
        r#"
# Each batch's last bytes look like the marker.
batch, ends = pa.record_batch(dict(x=[1, 2**32 - 1])), []
with pa.OSFile("t", "wb") as file, pa.ipc.new_stream(file, batch.schema) as writer:
    for _ in range(2): writer.write(batch); ends.append(file.tell())
assert printed("reduce t") == [str(2**33)]
sound = open("t", "rb").read()
for end in [end + more for end in ends for more in [-2, 0, 2, 4, 6]]:
    open("cut", "wb").write(sound[:end])
    fails("reduce cut", "cut or damaged", "end-of-stream marker")
open("two", "wb").write(sound * 2)
fails("reduce two", "more data follows")
"#,
    );
}

#[test]
fn archives_and_gzip_are_read() {
    Folder::new().numpy(
        r#"
import gzip
a, x = np.arange(6).reshape(2, 3), np.array([1, 10, 100], "i2")
for save in [np.savez, np.savez_compressed]:
    save("two", A=np.asfortranarray(a), x=x); save("one", a)
    assert printed("scan two.npz --column x --inclusive") == ["1", "11", "111"]
    assert printed("matvec two.npz two.npz --column a --column x") == ["210", "543"]
    assert printed("scan two.npz --column A --axis 0") == "0 0 0 0 1 2".split()
    assert printed("reduce one.npz --column 2") == ["5"]
fails("reduce two.npz", "2 arrays", "A, x")
fails("reduce one.npz --column x", "arr_0")
open("t.csv.gz", "wb").write(gzip.compress(b"g,x\na,1\n") + gzip.compress(b"b,2\n"))
assert printed("reduce t.csv.gz --column x") == printed("reduce - --column x", input=open("t.csv.gz", "rb").read()) == ["3"]
with gzip.open("x.npy.gz", "wb") as file: np.save(file, x)
assert printed("reduce x.npy.gz") == ["111"]
"#,
    );
}

#[test]
fn an_array_may_have_any_rank_that_the_job_takes() {
    let config = r#"
        [pipelines.copy]
        inputs = [{ name = "x", type = "f32", shape = ["a", "b", "c"] }]
        outputs = ["y"]
        [[pipelines.copy.steps]]
        file = "copy.cl"
        kernel = "copy"
        range = ["a * b * c"]
        arguments = [{ role = "input", name = "x" }, { role = "output", name = "y", type = "f32", shape = ["a", "b", "c"] }]
    "#;
    let kernel = "kernel void copy(global const float* x, global float* y) { y[get_global_id(0)] = x[get_global_id(0)]; }";
    Folder::with("c.toml", config).and("copy.cl", kernel).numpy(
        r#"
cube = np.arange(24, dtype="f4").reshape(2, 3, 4)
for stored in [cube, np.asfortranarray(cube)]:
    np.save("x", stored)
    run("run copy x=x.npy --config c.toml -o y.npy")
    assert np.array_equal(np.load("y.npy"), cube)
fails("reduce x.npy", "[2, 3, 4]", "at most two")
np.save("x", cube.reshape(1, 24, 1, 1))
assert printed("reduce x.npy") == ["276.0"]
fails("run copy x=x.npy --config c.toml", "[1, 24, 1, 1]", "3 dimensions")
"#,
    );
}

#[test]
fn a_format_that_is_not_read_is_refused_by_its_name() {
    let market = "%%MatrixMarket matrix coordinate real general\n3 3 3\n1 1 2\n2 3 5\n3 2 7\n";
    Folder::with("m", market).and("x", "1 10 100").run("matvec m x").fails(&["Matrix Market"]);
    Folder::with("t", "ORC,ELF\n1,2\n").run("reduce t --column elf").prints("2");
    Folder::new().numpy(
        r#"
import bz2, gzip, lzma, pickle, sqlite3, tarfile, zipfile
for name, content in dict(bzip2=bz2.compress(b"1"), xz=lzma.compress(b"1"), pickle=pickle.dumps([1, 2, 3], 4), JSON=b'[\n {"x": 1}]',
                          HDF5=b"\x89HDF\r\n\x1a\n", Matrix=gzip.compress(b"%%MatrixMarket matrix array real general\n1 1\n5\n")).items():
    open("file", "wb").write(content)
    fails("reduce file", name)
with zipfile.ZipFile("book", "w") as book: book.writestr("xl/workbook.xml", "")
with tarfile.open("all", "w") as archive: archive.add("book")
sqlite3.connect("base").execute("create table t(x)")
fails("reduce book", "Excel"); fails("reduce all", "tar"); fails("reduce base", "SQLite")
"#,
    );
}

#[test]
fn a_cut_or_damaged_file_is_an_error_that_leaves_the_output_alone() {
    Folder::with("out.npy", "precious").tables(
        r#"
import gzip, os, pyarrow.feather
random = np.random.default_rng(1)
x = random.integers(0, 1000, 3000)
table = pa.table(dict(x=x))
pq.write_table(table, "t.parquet", write_page_checksum=True); pa.feather.write_feather(table, "t.feather", compression="zstd")
np.savez("t.npz", x=x); np.savez_compressed("c.npz", x=x)
open("t.gz", "wb").write(gzip.compress(("x\n" + "\n".join(map(str, x))).encode()))
for name in ["t.parquet", "t.feather", "t.npz", "c.npz", "t.gz"]:
    sound, bad = open(name, "rb").read(), "bad" + name
    for end in [3, len(sound) // 2, len(sound) - 1]:
        open(bad, "wb").write(sound[:end])
        fails(f"scan {bad} --column x -o out.npy", bad)
    for place in [*random.integers(0, len(sound), 4), *random.integers(-300, 300, 8)]:
        damaged = bytearray(sound)
        damaged[place] ^= 0x7f
        open(bad, "wb").write(damaged)
        done = subprocess.run([sys.argv[1], "reduce", bad, "--column", "x"], capture_output=True, text=True)
        # Arrow has no checksum, so damage to its values cannot show.
        is_right = done.returncode == 0 and (name == "t.feather" or int(done.stdout) == x.sum())
        assert is_right or done.returncode == 1 and done.stderr.startswith("error: "), (name, place, done)
assert open("out.npy").read() == "precious" and not any(name.startswith(".") for name in os.listdir())
"#,
    );
}

#[cfg(target_os = "linux")]
#[test]
fn what_is_past_a_limit_is_refused_under_a_cap_on_memory() {
    Folder::with("out.npy", "precious").and("x", "1").tables(
        r#"
import gzip, os, struct, pyarrow.feather
# With --remote the process needs no room for a driver, and none of these gets as far as a request.
def refused(words, *causes): fails(words + " -o out.npy --remote http://127.0.0.1:1", *causes, before=["prlimit", f"--as={2**30}"])
open("line.gz", "wb").write(gzip.compress(b"1" * 2**24) * 100)
refused("scan line.gz", "longer than 64 MiB")
open("quote.gz", "wb").write(gzip.compress(b'x\n1\n"2\n') + gzip.compress(b'3""\n' * 2**22) * 100)
refused("sort quote.gz", "line 3", "within 64 MiB")
open("bomb.gz", "wb").write(gzip.compress(b'# ' + b"-" * 2**23 + b"\n1\n") * 300)
refused("sort bomb.gz", "1 GiB", "200 times")

np.savez_compressed("t.npz", np.zeros(10))
sound = open("t.npz", "rb").read()
place = sound.index(b"PK\x01\x02") + 24
open("t.npz", "wb").write(sound[:place] + struct.pack("<I", 2**31) + sound[place + 4:])
refused("sort t.npz", "1 GiB")
pa.feather.write_feather(pa.table(dict(x=np.zeros(12345))), "t.feather", compression="zstd")
sound = open("t.feather", "rb").read()
for stated, cause in [(2**40, "1 GiB"), (2**30 - 8, "damaged")]:
    open("t.feather", "wb").write(sound.replace(struct.pack("<q", 8 * 12345), struct.pack("<q", stated)))
    refused("sort t.feather", cause)
np.lib.format.open_memmap("huge.npy", "w+", "f8", (2**28,))
refused("sort huge.npy", "no memory")
assert open("out.npy").read() == "precious" and not any(name.startswith(".") for name in os.listdir())
"#,
    );
}
