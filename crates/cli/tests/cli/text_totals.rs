//! Rows that add up others.

use crate::Folder;
use crate::text_rules::{asks, many_rows, sum};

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
fn a_last_row_that_stands_out_and_adds_up_the_others_is_asked_about() {
    for label in ["", "Summa", "Totalt", "Razem", "Итого", "合計"] {
        asks(
            &format!("g,x\na,10\nb,20\nc,45\n{label},75\n"),
            "--column x",
            5,
            "--totals skip",
            "75",
        );
    }
    asks("day,x\n1,0.1\n2,0.4\n,0.5\n", "--column x", 4, "--totals skip", "0.5");
    asks(
        &format!("{}Summa,400000\n", many_rows()),
        "--column 2",
        400_001,
        "--totals skip",
        "400000",
    );
    // Only the last row goes, though the one above it adds up the others too.
    asks("g,x\nBern,1\nOslo,1\nRome,2\nRiga,4\nSumma,8\n", "--column x", 6, "--totals skip", "8");
    for table in [
        "g,x\na,1\nb,2\nc,3\nd,6\n",
        "g,x\nBern,0\nOslo,0\nRome,6\nRiga,6\n",
        "g,x\n2021,1\n2022,2\n2023,3\n2024,6\n",
        "g,x\nEast,1\nWest,2\nEast,3\nWest,6\n",
        "x,note\n1,new\n2,\n3,\n6,\n",
    ] {
        sum(table, "--column x").prints("12");
    }
    sum("g,x\na,1\nb,2\nc,3\nRiga,6\nTotal,12\n", "--column x --totals skip").prints("12");
}

#[test]
fn a_total_that_is_left_out_checks_the_rows_that_are_kept() {
    let skipping = |rows: &str| {
        sum(format!("g,x\n{}\n", rows.replace(" / ", "\n")), "--column x --totals skip")
    };
    for rows in [
        "East,30 / a,10 / b,20 / West,5 / c,5 / Grand Total,35",
        "a,10 / b,20 / ,30 / c,5 / ,5 / Total,35",
        "Total,30 / East,30 / a,10 / b,20",
        "BP Total,20 / a,10 / East Total,30 / b,5 / West Total,5 / Total,35",
    ] {
        skipping(rows).fails(&["add up to", "subtotals"]);
    }
    for (rows, total) in [
        ("Total Energies,10 / BP Total,20 / Shell,45 / Total,75", "75"),
        ("Total Energies,10 / BP,10 / Total,20", "20"),
        ("a,10 / b,20 / Total,30 / c,25 / d,25 / Total,50", "80"),
        ("a,10 / b,20 / Subtotal,30 / c,25 / d,25", "80"),
        ("a,10 / b,20 / Average,15", "30"),
        ("a,33 / b,34 / c,34 / Total,100", "101"),
        ("a,10 / b,20 / Total,500", "30"),
    ] {
        skipping(rows).prints(total);
    }
}

#[test]
fn a_total_that_is_left_out_keeps_its_place() {
    let folder = Folder::with("t", "g,x\nTotal,100\na,40\nb,60\n").and("keys", "x\n60\n");
    let run = |words: &str| folder.run(&format!("{words} --column x --totals skip"));
    run("reduce t --op max --index").prints("2");
    run("reduce t --op min").prints("40");
    run("sort t --descending --indices").prints("2 1");
    run("search t keys").prints("2 3 1");
    run("scan t --inclusive").prints("40 100");
    assert!(!run("reduce t --missing skip").prints("100").stderr.contains("missing"));
}
