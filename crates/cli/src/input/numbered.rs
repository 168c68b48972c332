//! A header whose names are numbers, which would be counted as data.

use anyhow::{Result, ensure};

use super::cells::is_numeric;
use super::head::{Head, Row};
use crate::note;

/// An error if the first row is likely such a header, and a note if it may be.
pub(super) fn doubt(head: &Head, name: &str) -> Result<()> {
    let ([first, rest @ ..], []) = (&head.data[..], &head.names[..]) else { return Ok(()) };
    let Some(own) = integers(first).filter(|own| !own.is_empty() && !rest.is_empty()) else {
        return Ok(());
    };
    let are_years = |numbers: &Vec<i64>| numbers.iter().all(|year| (1800..=2200).contains(year));
    let alike = rest.iter().filter_map(integers).filter(are_years).count();
    let counts = own.iter().zip(own[0]..i64::MAX).all(|(&number, next)| number == next);
    let is_above_floats = rest.iter().flat_map(numbers).all(|cell| cell.parse::<i64>().is_err());

    // A single column may well begin with a plain 0, or with 2000.
    let (header, is_likely) = match own[..] {
        _ if are_years(&own) && 2 * alike < rest.len() => (
            "a header of years",
            head.width > 1 && (own.is_sorted() || own.iter().rev().is_sorted()),
        ),
        [0] if is_above_floats => ("the header that pandas writes", false),
        [0, _, ..] if counts => ("the header that pandas writes", is_above_floats),
        [_, _, ..] if counts && is_above_floats => ("a header of numbered columns", own.len() > 2),
        _ => return Ok(()),
    };
    let doubt = format!(
        "line {0} could be {header}; pass over it with --skip {0}, or keep it with --no-header",
        first.line
    );
    ensure!(!is_likely, doubt);
    note(format_args!("{name}: {doubt}"));
    Ok(())
}

fn numbers(row: &Row) -> impl Iterator<Item = &String> {
    row.cells.iter().filter(|cell| is_numeric(cell))
}

/// Its numbers, if all are written as integers.
fn integers(row: &Row) -> Option<Vec<i64>> {
    numbers(row).map(|cell| cell.parse().ok()).collect()
}
