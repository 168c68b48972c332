//! `cl-actors eval`

use crate::Folder;

const SALES: &str = "region,price,amount,unit cost\nEast,0.5,8,1\nWest,0.7,10,2\nEast,4,1,\n";

#[test]
fn a_formula_takes_the_columns_of_a_table_and_says_which_actors_it_became() {
    let folder = Folder::with("sales.csv", SALES).and("w.txt", "1\n2\n3\n");
    let query = "eval sum((price*amount)[price>=limit]) --table sales.csv -p limit=0.7";
    folder.run(query).prints("11.0");
    folder
        .run(&format!("{query} --explain"))
        .prints("reduce: sum((price * f64(amount))[limit <= price])");
    folder.run("eval -amount*w,max(w) w=w.txt amount=sales.csv").prints("-8 -20 -3 3");
    folder.run("eval prize --table sales.csv").fails(&["prize", "the header has: region, price"]);
    folder.run("eval x+y x=w.txt").fails(&["y=FILE", "-p y=NUMBER", "--table"]);
    folder.run("eval w+ w=w.txt").fails(&["at column 3:\n  w+\n    ^"]);
    folder.run("eval w,w+1 w=w.txt -o out.txt").fails(&["gives w, result_2"]);

    let with_gap = ["eval", "amount * `unit cost`", "--table", "sales.csv"];
    crate::Run::of(folder.command("").args(with_gap)).fails(&["--missing skip"]);
    crate::Run::of(folder.command("").args(with_gap).args(["--missing", "skip"])).prints("8 20");
}

#[test]
fn rows_with_gaps_are_not_left_out_from_under_indices() {
    let folder = Folder::with("m.csv", "x,i\n10,2\n,2\n30,2\n40,0\n");
    let run = |formula| folder.run(&format!("eval {formula} --table m.csv --missing skip"));
    for formula in ["x[i]", "argmax(x)", "x[1:]", "x[i&i]"] {
        run(formula).fails(&[formula, "goes by places"]);
    }
    run("m=~(i<2);cumsum(x[m])").prints("10 40").says(&["whole rows, 1 in all"]);
    run("argmin(i)").prints("3");
}

#[test]
fn a_name_between_backticks_is_never_a_constant() {
    let folder = Folder::with("t.csv", "pi,x\n1,3\n5,7\n");
    folder.run("eval x*`pi` --table t.csv").prints("3 35");
    folder.run("eval x>pi --table t.csv").says(&["write `pi` for the table's column"]);
}

#[test]
fn a_formula_reads_and_writes_the_files_of_numpy_and_pandas() {
    Folder::new().tables(
        r#"
a, x = np.arange(6, dtype="f4").reshape(2, 3), np.array([1, 0, 2], "u1")
np.save("a.npy", a); np.savez("both.npz", A=a, x=x); pd.DataFrame({"x": x, "y": 1.5}).to_parquet("t.parquet")
assert printed("eval A@x A=a.npy --table t.parquet") == printed("eval A@x --table both.npz") == ["4.0", "13.0"]
run("eval m=x>0;m,f16(y*x)[m],x+x --table t.parquet -o m=m.npy -o result_2=h.npy -o result_3=d.parquet")
for found, expected in [(np.load("m.npy"), x > 0), (np.load("h.npy"), np.array([1.5, 3], "f2"))]:
    assert found.dtype == expected.dtype and (found == expected).all(), found
assert list(pd.read_parquet("d.parquet")["result_3"]) == [2, 0, 4]
"#,
    );
}
