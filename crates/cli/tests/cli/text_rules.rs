//! The rules of `docs/text-files.md`, on files that are easy to misread.

use crate::text::scan;
use crate::{Folder, Run};

fn sum(content: impl AsRef<[u8]>, options: &str) -> Run {
    Folder::with("in.csv", content).run(&format!("reduce in.csv {options}"))
}

/// The file is refused with this advice, and following the advice gives this sum.
#[track_caller]
fn asks(content: &str, options: &str, line: usize, advice: &str, total: &str) {
    sum(content, options).fails(&[&format!("line {line}"), advice]);
    sum(content, &format!("{options} {advice}")).prints(total);
}

/// Enough rows of `a,1` for several blocks.
fn many_rows() -> String {
    "a,1\n".repeat(400_000)
}

#[test]
fn a_line_that_could_hold_a_value_is_never_taken_for_a_heading() {
    let long = "c,1,x\nd,1,x\ne,1,x\nf,1,x\n";
    for short in [2, 1000, 200_000] {
        sum("a,100\n".repeat(short) + long, "--column 2").fails(&["line ", "cells"]);
    }
    for (content, options, line) in [
        ("New York 100\nParis 20\nRome 30\nOslo 5\n", "--column 2", "line 1"),
        ("Lee, Ann,100\nBob,20\nCy,30\n", "--column 2", "line 1"),
        ("a;100\nb,20\nc,30\n", "--column 2", "line 1"),
        ("a,USD 100\nb,20\nc,30\n", "--column 2", "line 1"),
        ("a,100\nname,v\nb,20\nc,30\n", "--column v", "line 1"),
        ("New York 100\n\nParis 20\n\nRome 30\n\nOslo 5\n", "--column 2", "line 1"),
        ("a,100\nb,100\n\ng,v,n\nc,1,x\nd,1,x\ne,1,x\n", "--column 2", "line 1"),
        ("100\n\namount\n200\n300\n", "--column amount", "line 1"),
        ("a,EUR 100,EUR 7\nb,2,8\nc,3,9\n", "--column 2", "line 1"),
        ("\"a\" 100\n\"b\" x 2\n\"c\" y 3\n", "--column 3", "line 1"),
        ("USD100\n200\n300\n", "", "line 1"),
        ("amount\nUSD 100\n200\n300\n", "", "line 2"),
        ("amount\nUSD100\n200\n300\n", "", "line 2"),
        ("amount\nUSD 100\n200\n300\n", "--column amount", "line 2"),
    ] {
        sum(content, options).fails(&[line, "mend it"]);
    }
    sum("\"New York\" 100\nParis 20\nRome 30\nOslo 5\n", "--column 2").prints("155");
    asks("Sales 2024\na,1\nb,2\nc,3\n", "--column 2", 1, "--skip 1", "6");
    sum("Sales 2024\n\na,1\nb,2\nc,3\n", "--column 2").prints("6");
    asks("name,v\n,EUR\na,1\nb,2\n", "--column v", 2, "--skip 2", "3");
}

#[test]
fn a_comma_in_a_number_does_not_split_it_in_silence() {
    for column in ["2", "amount"] {
        let options = format!("--column {column}");
        sum("name,amount\na,1,234\nb,2,500\nc,3,100\n", &options).fails(&["line 1", "in quotes"]);
        sum("name,amount\na,1,234\nb,500\nc,3,100\n", &options).fails(&["line ", "in quotes"]);
        let quoted = "name,amount\na,\"1,234\"\nb,\"2,500\"\nc,\"3,100\"\n";
        asks(quoted, &options, 2, "--decimal point", "6834");
    }
}

#[test]
fn a_space_in_a_number_does_not_split_it_in_silence() {
    sum("name amount\na 1 200\nb 2 300\n", "--column 2").fails(&["line 1", "in quotes"]);
    sum("x\n1 200\n2 300\n", "--column 1").fails(&["line 1", "in quotes"]);
    sum("name amount\na \"1 200\"\nb \"2 300\"\n", "--column 2").prints("3500");
    sum("Monthly report\na 1 20\nb 2 300\n", "--column 2").prints("3");
}

#[test]
fn one_slip_does_not_turn_decimals_into_thousands() {
    asks("1.250\n2.375\n3,12\n4.500\n", "", 3, "--decimal comma", "8128.12");
    sum("1.250\n2.375\n3.12\n4.500\n", "").prints("11.245000000000001");
    sum("a;1.250\nb;3,5\n", "--column 2").prints("1253.5");
    sum(format!("a,1.5\n{}b,\"2,5\"\n", many_rows()), "--column 2")
        .fails(&["line 400002", "line 1"]);
}

#[test]
fn row_labels_are_not_data() {
    for table in [
        ",a,b\n0,1.5,2\n1,3.0,4\n",
        ",0,1\n0,1.5,2\n1,3.0,4\n",
        ",Unnamed: 0,a,b\n0,7,1.5,2\n1,9,3.0,4\n",
        "\"\",\"V1\",\"V2\"\n\"1\",1.5,2\n\"2\",3,4\n",
        "\"\";\"V1\";\"V2\"\n\"ann\";1,5;2\n\"bob\";3;4\n",
        "\"V1\" \"V2\"\n\"ann lee\" 1.5 2\n\"bob\" 3 4\n",
        "\"V1\",\"V2\"\n\"1\",1.5,2\n\"2\",3,4\n",
    ] {
        scan(table, "--axis 1").prints("1.5 3.5 3.0 7.0");
    }
    for table in ["V1 V2\n1 1.5 2\n2 3 4\n", "\"V1\",\"V2\"\n\"a\",1.5,2\n\"b\",3,4\n"] {
        scan(table, "--axis 1").fails(&["line 1", "--row-labels skip"]);
        scan(table, "--axis 1 --row-labels skip").prints("1.5 3.5 3.0 7.0");
    }
    scan(",2023,2024\n0,1.5,2\n1,3,4\n", "--axis 1").fails(&["--skip 1"]);
    scan(",2023,2024\n0,1.5,2\n1,3,4\n", "--axis 1 --skip 1").prints("1.5 3.5 3.0 7.0");
    for table in [",a,b\n,m,kg\n0,1.5,2\n1,3,4\n", "Title\n,2023,2024\n0,1.5,2\n1,3,4\n"] {
        scan(table, "--axis 1").fails(&["--skip 2"]);
        scan(table, "--axis 1 --skip 2").prints("1.5 3.5 3.0 7.0");
    }
    scan("a,b\n,kg\n1.5,2\n3,4\n", "--axis 1 --skip 2").prints("1.5 3.5 3.0 7.0");
    scan("g,a,b\nx,1.5,2\ny,3,4\n", "--axis 1").fails(&["line 2", "--row-labels skip"]);
    scan("g,a,b\nx,1.5,2\ny,3,4\n", "--axis 1 --row-labels skip").prints("1.5 3.5 3.0 7.0");
    scan(",a\n5,1\n6,2\n", "--axis 1 --row-labels read").prints("5 6 6 8");
    sum(",a\n0,5\n1,6\n", "").prints("11");
    sum("\"height\",\"weight\"\n\"1\",150,50\n\"2\",160,60\n", "--column height").prints("310");
    asks(
        "height\tweight\nann\t150\t50\nbob\t160\t60\n",
        "--column height",
        1,
        "--row-labels skip",
        "310",
    );
}

#[test]
fn a_total_is_known_by_its_label_and_its_value() {
    let subtotals =
        "region,amount\nEast,10\nEast,20\nEast Total,30\nWest,5\nWest Total,5\nGrand Total,35\n";
    sum(subtotals, "--column amount --totals skip").prints("35");
    for (content, line) in [
        ("g,x\nNorth,10\nSouth,20\nAll,30\n", 4),
        ("g,x\nNorth,10\nSouth,20\nTotal sales,30\n", 4),
        ("y,g,x\n2024,North,10\n2024,South,20\n2024,Total,30\n", 4),
        ("g,x\nAll ages,30\nYoung,10\nOld,20\n", 2),
        ("g,x\nTotal Recall,10\nAlien,20\nAll,30\n", 4),
        ("g,x\nA,10\nA total,10\nB,20\nB total,20\nAmerica total,30\n", 3),
        ("g,x\nA,10\nB,20\nRegional average,15\n", 4),
    ] {
        asks(content, "--column x", line, "--totals skip", "30");
    }
    asks(
        &format!("{}All rows,400000\n", many_rows()),
        "--column 2",
        400_001,
        "--totals skip",
        "400000",
    );
    // The first film equals the row below it by chance.
    let films = "g,x\nAll In,5\na,5\nAll Out,7\nb,1\nAll Up,9\nc,2\nAll On,4\nd,100\nAll,133\n";
    asks(films, "--column x", 10, "--totals skip", "133");
    let maxima = "g,x\nEast,10\nEast,20\nEast Total,20\nGrand Total,20\n";
    sum(maxima, "--column x --totals skip").prints("30").says(&["2 of its rows"]);
    sum("g,x\na,10\nb,20\nTotal Recall,7\n", "--column x").prints("37").says(&["line 4"]);
    sum("g,x\na,1\nb,2\nc,3\n", "--column x").prints("6");
    sum("sex,age,x\nTotal,1,1\nTotal,2,2\n", "--column x").prints("3");
    for options in ["--column x", "--column x --totals skip"] {
        sum("film,x\nAlien,10\nTotal Recall,25\nAll About Eve,7\nUp,1\n", options).prints("43");
    }
}

#[test]
fn an_option_never_hits_a_file_that_it_was_not_meant_for() {
    let folder = Folder::with("sorted", "3\n1\n2\n3\n")
        .and("slip", "1O\n1\n2\n3\n")
        .and("keys", "1\n3\n")
        .and("titled", "keys\n1\n3\n")
        .and("commas", "1,0\n3,0\n")
        .and("points", "1.000\n3.000\n");
    for sorted in ["sorted", "slip"] {
        folder.run(&format!("search {sorted} keys --skip 1")).fails(&["--skip once for each file"]);
        folder.run(&format!("search {sorted} keys --skip 1 --skip 0")).prints("0 1 1 2 3 1");
    }
    folder.run("search slip titled --skip 1").prints("0 1 1 2 3 1");
    folder
        .run("search commas points --decimal comma")
        .fails(&["points", "--decimal once for each"]);
    folder.run("search commas points --decimal comma --decimal point").prints("0 1 1 1 2 1");
    folder.run("search keys keys --skip 0 --skip 0 --skip 0").fails(&["3 times"]);
}

#[test]
fn numbers_are_read_as_programs_spell_them() {
    sum("g,x\na,True\nb,False\nc,TRUE\n", "--column x").prints("2");
    sum("1.5D+00\n2.5D+01\n", "").prints("26.5");
    for space in ["\u{a0}".as_bytes(), "\u{202f}".as_bytes(), b"\xa0", b" ", b"'"] {
        sum([b"g;x\na;\"1", space, b"200,5\"\n"].concat(), "--column x").prints("1200.5");
    }
    sum("g;x\na;1 20,5\n", "--column x").fails(&["line 2"]);
}

#[test]
fn a_footer_is_asked_about() {
    let notes = "__________\n(C)opyright Statistisches Amt, 2024\n1) Vorl\u{e4}ufig\nStand: 01.02.2024 / 10:00\n";
    let table = "Tabelle 12411\nLand;2023;Wert\nBerlin;7;1,5\nBremen;9;2\n";
    asks(&format!("{table}{notes}"), "--column Wert", 5, "--footer 5", "3.5");
    let padded = format!("{table}{}", notes.replace('\n', ";;\n"));
    asks(&padded, "--column Wert --missing skip", 5, "--footer 5", "3.5");
    asks("g,x\na,1\nb,2\n\nSource: a survey\n", "--column x", 5, "--footer 5", "3");
    asks(&format!("{}{notes}", many_rows()), "--column 2", 400_001, "--footer 400001", "400000");
    // Where rows follow, or the line is a mistyped row, that advice would lose values.
    for table in ["g,x\na,1\nSecond half\nb,2\n", "g,x\na,1\nb,2\nc,3kg\n"] {
        let run = sum(table, "--column x");
        assert!(run.code == Some(1) && !run.stderr.contains("--footer"), "{}", run.stderr);
    }
}

#[test]
fn a_late_cell_can_change_the_type_or_the_mark_of_all() {
    let ones = "1;1\n".repeat(1_200_000);
    let folder = Folder::with("late", format!("{ones}1;0.5\n"))
        .and("wraps", format!("1;9223372036854775807\n{ones}1;x\n"))
        .and("wide", format!("1;{}\n1;{0}\n{ones}1;0,5\n", 1u64 << 62));
    folder.run("reduce late --column 2").prints("1200000.5");
    let piped = "cat late | \"$0\" scan - --column 2 --init 0.25 --inclusive";
    let mut shell = std::process::Command::new("sh");
    let run = Run::of(
        shell.args(["-c", piped, env!("CARGO_BIN_EXE_cl-actors")]).current_dir(folder.path("")),
    );
    assert_eq!((run.code, run.stdout.lines().count()), (Some(0), 1_200_001));
    assert!(run.stdout.starts_with("1.25\n2.25\n") && run.stdout.ends_with("\n1200000.75\n"));
    folder.run("scan wide --column 2 -o out.npy").prints("");
    folder.run("scan wraps --column 2").fails(&["line 1200002"]);
}

#[test]
fn quoted_lines_are_followed_from_block_to_block() {
    let rows = "1,\"a\nb, c\n\"\"d\"\"\"\n".repeat(100_000);
    for start in ["", &"1,x\n".repeat(2000)] {
        let table = format!("v,note\n{start}{rows}");
        sum(&table, "--column v").prints(&(100_000 + start.len() / 4).to_string());
        let line = format!("line {}", 300_002 + start.len() / 4);
        sum(table + "1,\"open\n" + &"2,b\n".repeat(300_000), "--column v")
            .fails(&[&line, "never closed"]);
    }
}

#[test]
fn each_number_is_read_and_written_as_rust_does_it() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand::rngs::StdRng::seed_from_u64(1);
    let mut spelling = || {
        let digits = random.random::<u64>() >> random.random_range(0..64);
        let mut text = digits.to_string();
        text.insert(random.random_range(0..=text.len()), '.');
        let sign = ["", "-", "+"][random.random_range(0..3)];
        format!("{sign}{text}{}", ["", "", "", "e5", "E-9"][random.random_range(0..5)])
    };
    let mut cells: Vec<String> = (0..100_000).map(|_| spelling()).collect();
    cells.extend(
        ["1.00000005960464478", "8388608.5", "0.0001", "0.00001", "1e15", "1e16"].map(String::from),
    );
    fn expected<T: std::str::FromStr + std::fmt::Debug + PartialOrd>(cells: &[String]) -> Vec<T> {
        let mut values: Vec<T> = cells.iter().map(|cell| cell.parse().ok().unwrap()).collect();
        values.sort_by(|a, b| a.partial_cmp(b).unwrap());
        values
    }
    let points = format!("x\n{}", cells.join("\n"));
    let folder = Folder::with("commas", points.replace('.', ",")).and("points", points);
    for file in ["points", "commas --decimal comma"] {
        let lines = |element| folder.run(&format!("sort {file} --type {element}")).stdout;
        let (single, double) = (lines("f32"), lines("f64"));
        assert!(single.lines().map(|own| own.parse::<f32>().unwrap()).eq(expected::<f32>(&cells)));
        assert!(double.lines().map(|own| own.parse::<f64>().unwrap()).eq(expected::<f64>(&cells)));
        let is_shortest =
            |own: &str| format!("{:?}", own.parse::<f64>().unwrap()).len() == own.len();
        assert!(double.lines().all(is_shortest));
        assert!(
            single
                .lines()
                .all(|own| format!("{:?}", own.parse::<f32>().unwrap()).len() == own.len())
        );
    }
}
