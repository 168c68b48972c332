//! The keys of a text's rows. They are taken in the same pass as the values, so that the two always belong
//! to the same rows.

use std::str::FromStr;

use super::syntax::number::{Decimal, is_missing, is_nan};
use crate::input::keys::{Dictionary, FoundKeys, Keys, NO_KEY};

/// The keys of one block.
#[derive(Default)]
pub struct BlockKeys {
    dictionary: Dictionary,
    /// For each value, its key's number in the dictionary. Values that come from no row have none.
    rows: Vec<u32>,
}

impl BlockKeys {
    /// Gives the value at this index the key in a cell. A cell that is still `quoted` has its quotes doubled.
    pub fn set(&mut self, index: usize, cell: &[u8], quoted: bool) {
        self.rows.resize(index, NO_KEY);
        let number = if quoted && cell.contains(&b'"') {
            let parts = cell.split_inclusive(|&byte| byte == b'"');
            let kept = parts.enumerate().filter(|(at, _)| at % 2 == 0).flat_map(|(_, part)| part);
            self.dictionary.number_of(&Vec::from_iter(kept.copied()))
        } else {
            self.dictionary.number_of(cell)
        };
        self.rows.push(number);
    }

    /// Adds the keys of the block's `len` values, which come after so many `blanks`.
    pub fn add_to(mut self, found: &mut FoundKeys, blanks: usize, len: usize) {
        let all = found.dictionary.get_or_insert_default();
        let numbers =
            Vec::from_iter(self.dictionary.into_texts().iter().map(|text| all.number_of(text)));
        self.rows.resize(len, NO_KEY);
        found.rows.resize(found.rows.len() + blanks, NO_KEY);
        found.rows.extend(
            self.rows.iter().map(|&own| numbers.get(own as usize).map_or(NO_KEY, |all| *all)),
        );
    }
}

/// Among words, only pandas' own marks are missing. `Na` or `none` is a key like any other.
fn is_missing_word(cell: &[u8]) -> bool {
    const MARKS: &[u8] = b",NA,N/A,n/a,NULL,null,None,NaN,nan,-NaN,-nan,<NA>,#N/A,#NA";
    MARKS.split(|&byte| byte == b',').any(|mark| cell == mark)
}

/// Each cell as a number or as missing, if all are.
fn numbers<T: FromStr>(
    cells: &[Vec<u8>],
    plain: impl Fn(&[u8]) -> Option<String>,
) -> Option<Vec<Option<T>>> {
    let number = |cell: &[u8]| match is_missing(cell) || is_nan(cell) {
        true => Some(None),
        false => plain(cell)?.parse().ok().map(Some),
    };
    // A column of nothing but such marks holds words.
    let all = cells.iter().map(|cell| number(cell.trim_ascii())).collect::<Option<Vec<_>>>()?;
    all.iter().any(Option::is_some).then_some(all)
}

/// As in pandas, the keys are integers if all are, or else floats if all are, or else text.
pub fn typed(found: FoundKeys) -> Keys {
    let FoundKeys { name, dictionary, rows, has_decimal_comma, .. } = found;
    let cells = dictionary.unwrap_or_default().into_texts();
    let as_written = |cell: &[u8]| String::from_utf8(cell.to_vec()).ok();
    // Floats would make one key of integers that are too long for them.
    let as_float = |cell: &[u8]| {
        let is_long = cell.len() > 15 && cell[1..].iter().all(u8::is_ascii_digit);
        let (mark, other) =
            if has_decimal_comma { (Decimal::Comma, b'.') } else { (Decimal::Comma.other(), b',') };
        Some(mark.plain(cell).filter(|_| !is_long && !cell.contains(&other))?.to_string())
    };
    if let Some(list) = numbers::<i64>(&cells, as_written) {
        Keys::looked_up(name, &rows, &list)
    } else if let Some(list) = numbers::<u64>(&cells, as_written) {
        Keys::looked_up(name, &rows, &list)
    } else if let Some(list) = numbers::<f64>(&cells, as_float) {
        Keys::looked_up(name, &rows, &list)
    } else {
        let present = |cell: Vec<u8>| Some(cell).filter(|cell| !is_missing_word(cell));
        Keys::of_texts(name, &rows, cells.into_iter().map(present).collect())
    }
}
