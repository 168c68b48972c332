//! CSV and plain text, as people save them.

use crate::{Folder, Run};

pub fn scan(content: impl AsRef<[u8]>, options: &str) -> Run {
    Folder::with("in.csv", content).run(&format!("scan in.csv --inclusive {options}"))
}

#[test]
fn one_column_or_row_is_read_however_it_is_saved() {
    for content in [
        "1.5\n2\n3\n",
        "\u{feff}1.5\r\n2\r\n3",
        "1.5\r2\r3\r",
        "  1.5 \n\n \t\n+2\n3e0\n\n",
        "# made by hand\n1.5 # the first\n2\n# more\n3\n",
        "value\n1.5\n2\n3\n",
        "Sales, north; 2024\n\nunit price\n1.5\n2\n3\n",
        "\"value\"\n\"1.5\"\n\"2\"\n\"3\"\n",
        "value\n\"1,5\"\n2\n3\n",
        "1.5,\n2,\n,\n3,\n",
        "1,5;\n2;\n3;\n",
        "1.5,2,3\n",
        "1.5, 2, 3",
        "1,5;2;3",
        "1.5\t2\t3\n",
        "Readings\n1.5   2 3\n",
    ] {
        println!("{content:?}");
        scan(content, "").prints("1.5 3.5 6.5");
    }
    scan("\u{feff}1.5\n2\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "")
        .prints("1.5 3.5");
    scan(b"Gr\xf6\xdfe\n1\n2\n", "").prints("1 3");
    scan("", "").prints("");
}

#[test]
fn a_column_is_found_in_any_table() {
    for content in [
        "name,amount\nann,1.5\nbob,2\n",
        "Name;AMOUNT\r\nann;1,5\r\n;\r\nbob;2\r\n",
        "sep=;\nname;amount\nann;1,5\nbob;2\n",
        "name\t Amount \nann lee\t1.5\nbob\t2\n",
        "name   amount\nann    1.5\nbob    2\n",
        "name|amount|note\nann|1.5|\nbob|2|late\n",
        "Report,2024\n,\nname,amount\n\"lee,\n ann\",\"1.5\"\n7,2\n",
        "id,genres,amount\n1,Action|Comedy,1.5\n2,Drama|Romance,2\n",
        "size,dims,amount\na,2;3,1.5\nb,4;5,2\n",
        "id,note,amount\n1,\"a\nb\",1.5\n2,\"c \"\"d\"\"; e\nf\",2\n",
        "item,amount\n5\" pipe,1.5\n6\" pipe,2\n",
        "name;amount\nlee,ann;1,5\nkim,bob;2,0\n",
        "# id,amount\n1,1.5\n2,2\n",
        "# id,amount\n# units: m s\n7 1.5 # a, b\n9 2 # c, d\n",
        "amount,note\n1.5,\"Nice\n#sun\"\n2,\"Bug\n\n# Steps\"\n",
        "id, name, amount\n1, \"Lee, A\", 1.5\n2, \"Kim, B\", 2\n",
        "note\tamount\n\t1.5\n\t2\n",
        ",amount\n0,1.5\n1,2\n",
    ] {
        println!("{content:?}");
        scan(content, "--column amount").prints("1.5 3.5");
    }
    scan("Report\nname,amount\nann,1\nbob,2\n", "--column 2")
        .prints("1 3")
        .says(&["line 1", "Report"]);
    scan("ann,1\nbob,2\n", "--column 2").prints("1 3");
    scan("1,ok,\n2,a,b\n", "--column 1").prints("1 3");
    scan("\"a\" \"b\"\n\"1\" 5 6\n\"2\" 7 8\n", "--column a").prints("5 12");
    scan("name,2023,2024\nann,1,5\nbob,2,6\n", "--column 2024").prints("5 11");
    scan("\"5\"\"x\",b\n1,\"\"\"\r\n\r\"\n2,c\nbad,d\n", "--column 5\"x").fails(&["line 6", "bad"]);
    scan("name,amount\n", "--column amount").prints("");
}

#[test]
fn several_columns_are_never_guessed_among() {
    let table = "a,b,B\n1,2,3\n4,5,6\n";
    scan(table, "").fails(&["3 columns", "--column", "a, b, B"]);
    scan("a,b\n1,2\n", "").fails(&["2 columns"]);
    scan(table, "--column c").fails(&["\"c\"", "a, b, B"]);
    scan(table, "--column 0").fails(&["from 1 to 3"]);
    scan(table, "--column B").prints("3 9");
    scan("a,a\n1,2\n", "--column a").fails(&["2 columns are named"]);
}

#[test]
fn an_ambiguous_comma_is_an_error_until_an_option_settles_it() {
    for content in ["1,234\n", "1,5", "\"1,234\"\n\"5,678\"\n", "1,234;2,345", "1.000;2.500;750"] {
        scan(content, "").fails(&["line 1", "--decimal"]);
    }
    scan("1,5\n2,5\n", "").fails(&["--decimal comma"]);
    scan("a,b\n1,2\n3\n", "").fails(&["--decimal comma", "--separator comma"]);
    scan("a,b\n1,2\n3\n", "--decimal comma").prints("1.2 4.2");
    scan("999\n1,234\n", "").fails(&["line 2"]);
    scan("1.5\n\"2,5\"\n", "").fails(&["line 2", "decimal mark"]);
    scan("1,234\n", "--separator comma").prints("1 235");
    scan("1,5\n2,25\n", "--decimal comma").prints("1.5 3.75");
    scan("\"1,234\"\n5\n", "--decimal point").prints("1234 1239");
    scan("1.234,5;1,500", "").prints("1234.5 1236.0");
}

#[test]
fn no_row_is_dropped_in_silence() {
    scan("1\n\n\napple\n3\n", "").fails(&["in.csv", "line 4", "apple"]);
    scan("a,b\n1,2\n3,\n5,6\n", "--column b").fails(&["line 3", "empty"]);
    scan("x\n1\n\"\"\n3\n", "").fails(&["line 3", "empty"]);
    scan("a,b\n1,2\n3,4\n5", "--column a").fails(&["line 4"]);
    scan("1\n#N/A\n3\n", "").fails(&["line 2", "#N/A"]);
    scan("1\n\"2\n3\n", "").fails(&["line 2"]);
    scan("apple\n", "").fails(&["line 1", "apple"]);
    for first in ["1O", "l2", "1.2.3", "12kg", "$5", "NA", "-", "#DIV/0!"] {
        scan(format!("{first}\n2\n3\n"), "").fails(&["line 1", first, "--skip 1"]);
    }
    scan("1,x\n3,4\n5,6\n", "--column 1").fails(&["line 1"]);
    scan("1,x\n3,4\n5,6\n", "--column 1 --no-header").prints("1 4 9");
    scan("day,v\nMon,pending\nTue,2\nWed,3\n", "--column 2").fails(&["line 2", "pending"]);
    scan("name,v\nx,\ny,2\nz,3\n", "--column 2").fails(&["line 2"]);
    scan("Mon,pending\nTue,2\nWed,3\n", "--column 2").prints("2 5").says(&["line 1", "pending"]);
    scan("id,v\n#,2\n3,4\n", "--column v").prints("2 6");
    scan("Title\n\"\"\namount\n1\n", "").prints("1");
    scan("1O\n2\n3\n", "--skip 1").prints("2 5");
    scan("one\n2\n3\n", "").prints("2 5").says(&["line 1", "one"]);
}

#[test]
fn a_stray_quote_swallows_no_rows() {
    let unclosed = "v,note\n1,ok\n2,\"big order\n3,ok\n4,ok\n";
    for table in
        [unclosed, "v\tnote\n1\ta\n2\t\"\n3\t\"\n4\tb\n", "item,v\na,1\n\"b,2\n\"c,3\nd,4\n"]
    {
        scan(table, "--column v").fails(&["line 3", "--quotes ignore"]);
        scan(table, "--column v --quotes ignore").prints("1 3 6 10");
    }
    // The quote that opens a later cell closes the stray one, and the number of cells stays right.
    for table in ["v,w\n1,2\n\"3,\"4,5\"\n", "v;w;x\n1;2;a\n3;\"4;b\n5;6;\"c;d\"\n"] {
        scan(table, "--column v").fails(&["line 3", "stray"]);
    }
    scan("v,w\n1,\"Big\" Joe\n2,\"a, b \"c\" d\"\n", "--column v").prints("1 3");
    scan(unclosed, "--column v --quotes enclose").fails(&["line 3", "never closed"]);
    scan("v,note\n1,\"a\n2,b\"\n3,c\n", "--column v --quotes enclose").prints("1 4");
}

#[test]
fn a_row_that_begins_like_a_comment_is_neither_dropped_nor_counted_unasked() {
    for table in ["id,v\nA1,1\n#A2,2\nA3,3\n", "1;1\n#7;2\n3;3\n", "red 1\n#ff0000 2\nblue 3\n"] {
        scan(table, "--column 2").fails(&["line ", "--comments read"]);
        scan(table, "--column 2 --comments read").prints("1 3 6");
        scan(table, "--column 2 --comments skip").prints("1 4");
    }
    for table in ["#red,1\n#blue,2\n", "tag,v\n#red,1\n#blue,2\n"] {
        scan(table, "--column 2").fails(&["#red,1", "--comments read"]);
        scan(table, "--column 2 --comments read").prints("1 3");
    }
    for table in
        ["g,v\n# of cats,1\ndogs,2\n", "# of cats;1\ndogs;2\n", "g,v\n# of cats,1\n# of dogs,2\n"]
    {
        scan(table, "--column 2").fails(&["# of cats", "--comments read"]);
        scan(format!("{table}# checked, by hand\n"), "--column 2 --comments read").prints("1 3");
    }
    scan("#a,\"b,c\",1\nd,e,2\nf,g,3\n", "--column 3").fails(&["line 1", "--comments read"]);
    scan("#version,1\nid,v\n1,1\n# 2,2\n3,3\n", "--column v").prints("1 4").says(&["line 4"]);
    for row in ["#####,bolt", "#20,b", "#WERT!,b", "#N/D,b"] {
        scan(format!("v,name\n1,a\n{row}\n3,c\n"), "--column v").fails(&["line 3"]);
    }
    scan("v\n1\n#WERT!\n3\n", "").fails(&["line 3", "#WERT!"]);
    scan("v\n1\n#####\n3\n", "").fails(&["line 3", "#####"]);
    scan("v\n1\n# two\n\n3\n", "").prints("1 4").says(&["empty rows", "line 4"]);
}

#[test]
fn a_header_of_numbers_is_not_counted() {
    for header in ["2022,2023,2024", "1850,1950,2150", "1,2,3"] {
        let table = format!("name,{header}\na,1.5,2.5,3.5\nb,2.0,1950.0,3.5\n");
        scan(&table, "--column 2").fails(&["line 1", "--skip 1"]);
        scan(&table, "--column 2 --skip 1").prints("1.5 3.5");
    }
    scan("name,2023\na,3100\nb,1950\nc,1\n", "--column 2").fails(&["years", "--no-header"]);
    scan("a,2023\nb,1\n", "--column 2 --no-header").prints("2023 2024");
    for (table, column, sums) in [
        ("k,1,2,3\na,10,20,30\nb,30,40,50\n", 3, "20 60"),
        ("0,1,2\n1,20,300\n2,30,400\n", 2, "20 50"),
        ("0\n5.5\n7.5\n", 1, "5.5 13.0"),
    ] {
        scan(table, &format!("--column {column}")).fails(&["line 1", "--skip 1"]);
        scan(table, &format!("--column {column} --skip 1")).prints(sums);
    }
    scan("k,1,2,3\na,10,20,30\nb,30,40,50\n", "--column name:3").prints("30 80");
    for (table, sums) in [
        ("a,1,2,3\nb,4,5,6\n", "1 5"),
        ("0,1,2\n3,4,5\n", "1 5"),
        ("1,2,3\n9,7,5\n", "2 9"),
        ("a,0\nb,5.5\nc,7.5\n", "0.0 5.5 13.0"),
    ] {
        scan(table, "--column 2").prints(sums);
    }
    scan("0\n0.25\n0.5\n", "").prints("0.0 0.25 0.75");
    scan("0 1\n5 6\n", "--column 2").prints("1 7").says(&["pandas"]);
    scan("2024\n1\n", "").prints("2024 2025").says(&["line 1", "years"]);
    scan("a,2023,2024\nb,2001,2002\n", "--column 2").prints("2023 4024");
}

#[test]
fn a_doubtful_separator_is_asked_for() {
    for table in
        ["a,x|1,10\nb,y|2,20\n", "a,2;3,10\nb,4;5,20\n", "Sales, north\nann;1,5\nbob;2,5\n"]
    {
        scan(table, "--column 2").fails(&["--separator"]);
    }
    scan("a,x|1,10\nb,y|2,20\n", "--column 3 --separator comma").prints("10 30");
    scan("lee, ann;1,5\nkim, bob;2,5\n", "--column 2").prints("1.5 4.0");
    scan("1,5 Bern\n2,5 Rome\n", "--column 1").fails(&["--separator space"]);
    scan("1,5 Bern\n2,5 Rome\n", "--column 1 --separator space").prints("1.5 4.0");
    scan("id,street\n1,5 High\n2,5 Low\n", "--column 1").prints("1 3");
    for table in ["x\n1,5\n2,25\n", "price\n1,234\n2,345\n"] {
        scan(table, "--column 1").fails(&["line 2", "one number", "--decimal"]);
    }
    scan("1,5\n2,25\n", "--column 1").prints("1 3").says(&["commas"]);
}

#[test]
fn a_total_is_not_counted_twice_or_dropped_unasked() {
    for table in [
        "name,v\nann,1\nbob,2\nTotal,3\n",
        "name,v\nann,1\nSubtotal,1\nbob,2\nGRAND TOTAL:,3\n",
        "id,name,v\n1,ann,1\n2,bob,2\n,sum,3\n",
    ] {
        scan(table, "--column v").fails(&["line ", "--totals skip"]);
        scan(table, "--column v --totals skip").prints("1 3");
    }
    scan("name,v\nann,1\nTotal,2\n", "--column v --totals read").prints("1 3");
    scan("total,v\n5,1\n6,2\n", "--column total").prints("5 11");
}

#[test]
fn numbers_with_units_and_a_file_without_values_are_named() {
    scan("name,v\nann,$1.5\nbob,$2\n", "--column v").fails(&["line 2", "$1.5", "units"]);
    scan("v\n1\n(2)\n", "").fails(&["line 3", "-1234.5", "brackets"]);
    scan("", "--column v").fails(&["no rows"]);
    Folder::with("in.csv", "").run("reduce in.csv").prints("0").says(&["in.csv holds no values"]);
}

#[test]
fn the_data_is_found_below_any_number_of_headings() {
    let data = "ann,1\n".repeat(100);
    for heading in ["About this file\n", "Sensor 12 was checked in 2024\n"] {
        let headings = heading.repeat(200);
        scan(format!("{headings}1\n2\n").replace(" 12 ", " ").replace(" 2024", ""), "")
            .prints("1 3")
            .says(&["line 1 ", "up to line 200"]);
        let run = scan(format!("{headings}name,v\n{data}"), "--column v");
        assert!(run.stdout.ends_with("\n99\n100\n"), "{}", run.stderr);
    }
}

#[test]
fn no_value_is_rounded_or_wrapped_in_silence() {
    scan("9007199254740993\n", "").prints("9007199254740993");
    scan("0.5\n9007199254740993\n", "").fails(&["line 2", "--type f64"]);
    scan("16777217\n", "--type f32").prints("16777216.0").says(&["rounded 1"]);
    scan("3.0\n1e2\n", "--type i32").prints("3 103");
    for (content, options) in [
        ("1.5", "--type i64"),
        ("-1", "--type u32"),
        ("99999999999999999999", ""),
        ("1e400", ""),
        ("1e-400", ""),
        ("1e-400", "--type i64"),
        ("1e-60", "--type f32"),
        ("1.00000000000000000001", "--type i64"),
        ("1.00000000000000000001e0", "--type i64"),
        ("0.00000000000000000000000000000000000000000000000001", "--type f32"),
        ("1,0e-400", "--decimal comma"),
        ("1.0D-400", "--type u32"),
        ("1e39", "--type f32"),
    ] {
        scan(content, options).fails(&["line 1", "does not fit"]);
    }
    scan("1\nNaN\n-inf\n", "").prints("1.0 NaN NaN");
}
