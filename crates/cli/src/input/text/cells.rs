//! Converts a wanted cell to a value, and records what it shows about the type and the decimal
//! mark.

use cl_actors_service::{DataType, Exact, Scalar, parse_rounding};

use super::guess::marks::{Marks, Sign};
use super::settings::{Failure, FaultKind, Findings, ParseSettings};
use super::syntax::number::{boolean, has_digit, shown};

/// Records the decimal mark of a cell that the fast parser has read, and that so has no other mark
/// than `mark`.
#[inline(always)]
pub fn see_plain(marks: &mut Marks, line: usize, cell: &[u8], mark: u8) {
    let digits = cell.strip_prefix(b"-").or(cell.strip_prefix(b"+")).unwrap_or(cell);
    match digits {
        [b'1'..=b'9', .., own, b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']
            if *own == mark && digits.len() <= 7 =>
        {
            marks.see(line, cell, Sign::AsDecimals);
        }
        _ if digits.contains(&mark) => marks.see(line, cell, Sign::Sure),
        _ => {}
    }
}

/// Parses a number in any spelling. It returns an arbitrary value if the cell shows that the pass
/// must restart with another type or decimal mark.
pub fn value<T: Scalar>(
    settings: &ParseSettings,
    found: &mut Findings,
    line: usize,
    cell: &[u8],
) -> Result<T, Failure> {
    if let Some(flag) = boolean(cell) {
        return Ok(T::nearest(Exact::Integer(flag.into())).unwrap_or_default());
    }
    let (decimal, fail) = (settings.decimal, |message| Err((FaultKind::Other, message)));
    let has_other = cell.contains(&decimal.other().mark());
    let (plain, otherwise) = (decimal.plain(cell), decimal.other().plain(cell));
    match (&plain, &otherwise, has_other) {
        (None, None, _) => {
            let units = if has_digit(cell) && cell[0] != b'#' {
                ", and write numbers as in -1234.5, without units or brackets"
            } else {
                ""
            };
            return Err((
                FaultKind::Unlike,
                format!("{} is not a number; mend it{units}", shown(cell)),
            ));
        }
        _ if plain == otherwise => {}
        (None, ..) => found.marks.see(line, cell, Sign::Foreign),
        (_, None, true) => found.marks.see(line, cell, Sign::Grouped),
        (_, None, false) => found.marks.see(line, cell, Sign::Sure),
        (.., true) => found.marks.see(line, cell, Sign::AsThousands),
        (.., false) => found.marks.see(line, cell, Sign::AsDecimals),
    }
    let plain = match (plain, settings.choices.decimal) {
        (Some(plain), _) => plain,
        (None, None) => return Ok(T::default()),
        (None, _) => {
            return fail(format!("{} does not suit the decimal mark of --decimal", shown(cell)));
        }
    };
    let may_widen = settings.may_widen && !T::FLOAT;
    if may_widen && found.fault.is_none() {
        if !plain.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit()) {
            found.wider = Some(DataType::F64);
        } else if T::TYPE == DataType::I64
            && plain.parse::<i64>().is_err()
            && plain.parse::<u64>().is_ok()
        {
            found.wider = Some(DataType::U64);
        }
    }
    match parse_rounding::<T>(&plain) {
        _ if found.wider.is_some() => Ok(T::default()),
        Ok((_, true)) if !settings.may_round => fail(format!(
            "{plain:.60} has no exact form as {0}, which the other values need; pass --type {0} to round it",
            T::TYPE
        )),
        Ok((value, is_rounded)) => {
            found.rounded += usize::from(is_rounded);
            Ok(value)
        }
        Err(error) if may_widen => fail(format!("{error}; pass --type f64 to round it")),
        Err(error) => fail(error.to_string()),
    }
}

/// The message for a missing value that may not be left out.
pub fn missing(settings: &ParseSettings, cell: &[u8]) -> String {
    let advice = settings.gaps.advice();
    match cell {
        [] => format!("a cell is empty; {advice}"),
        _ => format!("{} stands for a missing value; {advice}", shown(cell)),
    }
}

/// The sum of some values, as closely as comparing it with a row of totals needs.
pub fn rough_sum<T: Scalar>(values: &[T]) -> f64 {
    let float = |value: &T| match value.exact() {
        Exact::Float(float) => float,
        // Converting the halves is much faster than converting an `i128`.
        Exact::Integer(integer) => {
            (integer >> 32) as i64 as f64 * 4_294_967_296.0 + f64::from(integer as u32)
        }
    };
    // With four sums at once, no addition waits for the one before it.
    let mut sums = [0.0; 4];
    for part in values.chunks(4) {
        sums.iter_mut().zip(part).for_each(|(sum, value)| *sum += float(value));
    }
    sums.iter().sum()
}
