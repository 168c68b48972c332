//! `--missing skip`

use crate::Folder;

#[test]
fn a_gap_is_an_error_that_names_the_option_which_leaves_it_out() {
    for gap in ["", "NA", "n/a", "\"\"", "NULL", "#N/A", "..", "-"] {
        let folder = Folder::with("t", format!("g,x\na,1.5\nb,{gap}\nc,2.5\n"));
        folder.run("reduce t --column x").fails(&["line 3", "--missing skip"]);
        folder.run("reduce t --column x --missing skip").prints("4.0").says(&["1 of its 3"]);
    }
    let folder = Folder::with("nan", "1\nNaN\n2\n")
        .and("word", "1\nsoon\n2\n")
        .and("cut", "a,b\n1,2\n1,2\n3");
    folder.run("reduce nan").prints("NaN");
    folder.run("reduce nan --missing skip").prints("3");
    folder.run("reduce word --missing skip").fails(&["line 2", "soon"]);
    folder.run("reduce cut --column b --missing skip").fails(&["line 4"]);
}

#[test]
fn places_are_the_file_s_rows() {
    let folder = Folder::with("t", "g,x\na,\nb,5\n,\nd,2\ne,9\nf,NA\n")
        .and("sorted", "x\nNA\n1\n1\nNA\n4\nNA\n")
        .and("keys", "x\n1\nNA\n2\n4\n5\n")
        .and("none", "x\nNA\nNA\n");
    let run = |words: &str| folder.run(&format!("{words} --column x --missing skip"));
    run("scan t --inclusive").prints("nan 5 nan 7 16 nan");
    run("scan t --op min --init 8").prints("nan 8 nan 5 2 nan");
    run("scan t --op max --inclusive").prints("nan 5 nan 5 9 nan");
    run("reduce t --op min").prints("2");
    run("reduce t --op max --index").prints("4");
    run("sort t").prints("2 5 9");
    run("sort t --indices").prints("3 1 4");
    run("search sorted keys").prints("1 3 1 nan nan nan 4 4 0 4 5 1 6 6 0");
    run("reduce none").prints("0");
    run("reduce none --op max --index").fails(&["no maximum"]);
}

#[test]
fn an_empty_line_is_a_gap_in_a_single_column() {
    let folder = Folder::with("t", "x\n1\n\n9\n3\n\n")
        .and("first", "x\r\n\r\n9\r\n")
        .and("doubled", "x\r\r\n1\r\r\n9\r\r\n");
    folder.run("reduce t --missing skip --op max --index").prints("2");
    folder.run("scan t --missing skip --inclusive").prints("1 nan 10 13");
    folder.run("scan first --missing skip --inclusive").prints("nan 9");
    folder.run("scan doubled --missing skip --inclusive").prints("1 10");
    folder.run("scan t --inclusive").prints("1 10 13").says(&["line 3", "--missing skip"]);
}

#[test]
fn empty_rows_keep_their_places_over_many_blocks() {
    let blanks = ",\n".repeat(1_300_000);
    Folder::with("t", format!("g,x\na,1\n{blanks}b,2\n{blanks}c,3\n{blanks}"))
        .run("reduce t --column x --missing skip --op max --index")
        .prints("2600002")
        .says(&["2600000 of its 2600003"]);
}

#[test]
fn a_job_that_needs_every_value_says_so() {
    let folder = Folder::with("m", "1,2\n3,\n5,6\n").and("x", "1 1");
    folder.run("matvec m x").fails(&["line 2", "fill it in"]);
    for call in ["matvec m x", "eigen m", "run scan values=x"] {
        folder.run(&format!("{call} --missing skip")).fails(&["no meaning"]);
    }
}

#[test]
fn gaps_give_what_pandas_gives_in_every_format() {
    Folder::new().tables(
        r#"
random = np.random.default_rng(1)
# Long enough for chunks, with the first gap of the integers after the first chunk.
count = 2_200_000
whole = pd.array(random.integers(-1000, 1000, count), "Int32")
whole[random.integers(count - 50_000, count, 500)] = None
whole[-7] = 5000
table = pd.DataFrame(dict(whole=whole, part=np.where(random.random(count) < 0.1, np.nan, random.integers(0, 99, count) / 4)))
table.to_parquet("t.parquet"); table.to_feather("t.feather"); pl.from_pandas(table).write_csv("t.csv")
np.save("t", table.part)
fails("reduce t.parquet --column whole", "null at index", "--missing skip")
for file, column, op in [("t.csv", "whole", "sum"), ("t.parquet", "whole", "max"), ("t.feather", "part", "sum"), ("t.npy", "part", "min")]:
    words, own = f"{file} --missing skip --op {op}" + f" --column {column}" * (file != "t.npy"), table[column].astype("f8")
    expected = getattr(own, "cum" + op)()
    run(f"scan {words} --inclusive -o out.npy"); run(f"scan {words} --inclusive -o out.parquet")
    assert np.array_equal(np.load("out.npy"), expected, equal_nan=True), words
    written = pq.read_table("out.parquet")["scan"]
    assert written.null_count == own.isna().sum() and np.array_equal(written.to_numpy(), expected, equal_nan=True)
    assert float(*printed(f"reduce {words}")) == getattr(own, op)()
    if op != "sum": assert int(*printed(f"reduce {words} --index")) == getattr(own, "idx" + op)()

small = pd.DataFrame([[1, np.nan, 2], [np.nan, 3, 4]])
small.to_csv("s.csv"); np.save("s", np.asfortranarray(small))
for file, axis in [("s.csv", 1), ("s.npy", 0), ("s.npy", 1)]:
    run(f"scan {file} --axis {axis} --inclusive --missing skip -o out.npy")
    assert np.array_equal(np.load("out.npy"), small.cumsum(axis=axis), equal_nan=True)
open("huge", "w").write("9007199254740993\nNA\n")
fails("scan huge --inclusive --missing skip -o out.npy", "9007199254740993", ".parquet")
"#,
    );
}
