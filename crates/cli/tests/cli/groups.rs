//! `--by` and `--axis`, beside pandas and NumPy.

use crate::Folder;

#[test]
fn groups_agree_with_pandas_in_every_format() {
    Folder::new().tables(
        r#"
random, rows = np.random.default_rng(1), 90_000
shops = np.array(["north", "São Paulo", 'the "big" one', "a,b", "Z", "-"])
table = pd.DataFrame({"shop": shops[random.integers(6, size=rows)], "day": random.integers(-5, 40, rows), "amount": random.integers(-99, 999, rows) / 4})
table.to_csv("t.csv", index=False), table.to_parquet("t.parquet")
table.astype({"shop": "category"}).to_feather("t.feather")
np.savez("t.npz", day=table.day, amount=table.amount)
cases = [("csv", "shop", op) for op in ["sum", "mean", "count"]] + [("parquet", "shop", "sum"), ("feather", "shop", "sum"), ("csv", "day", "min"), ("npz", "day", "min")]
for form, key, op in cases:
    expected = table.groupby(key).amount.agg(op)
    run(f"reduce t.{form} --column amount --by {key} --op {op} -o out.csv")
    got = pd.read_csv("out.csv", header=None, index_col=0)[1]
    assert list(got.index) == list(expected.index) and np.allclose(got, expected, rtol=1e-14, atol=0), (form, key, op, got)
run("reduce t.csv --column amount --by shop -o out.parquet")
assert pd.read_parquet("out.parquet").set_index("shop")["sum"].to_dict() == table.groupby("shop").amount.sum().to_dict()
for form in ["csv", "parquet"]:
    run(f"scan t.{form} --column amount --by shop --inclusive -o out.npy")
    assert (np.load("out.npy") == table.groupby("shop").amount.cumsum()).all()
fails("reduce t.csv --column amount --by shop -o out.npy", ".parquet")
fails("reduce t.csv --column amount --by nothing", "--by", "nothing")
"#,
    );
}

#[test]
fn times_can_be_keys_and_an_overflow_names_its_key() {
    Folder::new().tables(
        r#"
when = pd.to_datetime(["2024-03-01 12:00:00.5", "1969-07-20 20:17:00.0", None, "2024-03-01 12:00:00.5"])
table = pd.DataFrame({"when": when, "zoned": when.tz_localize("UTC"), "day": pd.Series(when.date).where(when.notna(), None), "shop": list("b?ab"), "n": [1, 2, 4, 8], "big": 2**62})
table.to_parquet("t.parquet")
for key, first in [("when", "1969-07-20 20:17:00"), ("zoned", "1969-07-20 20:17:00+00:00"), ("day", "1969-07-20")]:
    words = f"reduce t.parquet --column n --by {key} --missing skip"
    run(f"{words} -o out.parquet"), run(f"{words} -o out.csv")
    assert pd.read_parquet("out.parquet").set_index(key)["sum"].to_dict() == table.groupby(key).n.sum().to_dict()
    assert open("out.csv").readline() == f"{first},2\n"
import pyarrow.feather
days = pa.array(table.day.dropna())
for keys in [days.cast(pa.date64()), days.cast(pa.timestamp("s")), days.dictionary_encode()]:
    pyarrow.feather.write_feather(pa.table({"day": keys, "n": [1, 2, 8]}), "t.feather")
    run("reduce t.feather --column n --by day -o out.parquet")
    assert [str(day)[:10] for day in pd.read_parquet("out.parquet").day] == ["1969-07-20", "2024-03-01"]
fails("reduce t.parquet --column big --by shop", 'the key "b" ')
fails("reduce t.parquet --column big --by day --missing skip", "the key 2024-03-01 ")
fails("reduce t.parquet --column when --by shop", "needs numbers")
"#,
    );
}

#[test]
fn missing_keys_and_values_are_left_out_as_in_pandas() {
    let text = "shop,amount\nb,1.5\n,2\na,\n,\nb,\nNA,8\nc,4\nb,0.25\n";
    Folder::with("t.csv", text).tables(
        r#"
table = pd.read_csv("t.csv")
table.to_parquet("t.parquet")
for file in ["t.csv", "t.parquet"]:
    for op in ["sum", "mean"]:
        got, expected = printed(f"reduce {file} --column amount --by shop --op {op} --missing skip", stderr=subprocess.DEVNULL), table.groupby("shop").amount.agg(op)
        assert got[::2] == list(expected.index) and np.array_equal(np.float64(got[1::2]), expected, equal_nan=True), got
    got = printed(f"scan {file} --column amount --by shop --inclusive --missing skip", stderr=subprocess.DEVNULL)
    assert np.array_equal(np.float64(got), table.groupby("shop").amount.cumsum(), equal_nan=True), got
open("u.csv", "w").write("shop,amount\nb,1\n,2\n")
fails("reduce u.csv --column amount --by shop", "row 2", "--missing skip")
open("w.csv", "w").write('k,v\nNa,1\nnone,2\n"a ",4\na,8\n a,16\n')
assert printed("reduce w.csv --column v --by k") == 'Na 1 a 24 "a " 4 none 2'.split()
open("x.csv", "w").write('k,v\n12,1\n12",2\n"12""",4\n')
assert printed("reduce x.csv --column v --by k")[1::2] == ["1", "6"]
open("v.csv", "w").write("size;amount\n1,5;1,5\n10;2\n1,50;4\n9;1\nTotal;8,5\n")
assert printed("reduce v.csv --column amount --by size --totals skip", stderr=subprocess.DEVNULL) == "1.5 5.5 9.0 1.0 10.0 2.0".split()
"#,
    );
}

#[test]
fn tables_are_reduced_and_sorted_along_an_axis() {
    Folder::with("gaps.csv", "a,b,c\n1,,\n3,4.5,\n").tables(
        r#"
table = np.random.default_rng(2).integers(-99, 99, (70, 9)).astype(float)
np.save("c.npy", table), np.save("f.npy", np.asfortranarray(table))
for file, axis in [("c.npy", 0), ("c.npy", 1), ("f.npy", 0)]:
    for words, expected in [("reduce", table.sum(axis)), ("sort --indices", table.argsort(axis, stable=True))]:
        run(f"{words} {file} --axis {axis} -o out.npy")
        assert np.array_equal(np.load("out.npy"), expected), (words, file, axis)
assert printed("reduce gaps.csv --axis 0 --op mean --missing skip", stderr=subprocess.DEVNULL) == ["2.0", "4.5", "nan"]
assert np.isclose(float(printed("reduce c.npy --column 2 --op mean")[0]), table[:, 1].mean())
fails("sort gaps.csv --axis 0", "empty")
"#,
    );
}
