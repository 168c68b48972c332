//! The spellings of numbers and of missing values.

use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

/// The characters that may group thousands with either decimal mark. The last replaces a byte that
/// is not UTF-8, such as a no-break space that Windows has saved.
const SPACES: [char; 7] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}', '\u{fffd}'];

impl Decimal {
    pub fn mark(self) -> u8 {
        if self == Self::Point { b'.' } else { b',' }
    }

    pub fn other(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// The cell rewritten in Rust's syntax, if it is a number with this decimal mark.
    pub fn plain(self, cell: &[u8]) -> Option<String> {
        let cell = String::from_utf8_lossy(cell);
        let (cell, mark, thousands) =
            (cell.trim(), self.mark() as char, self.other().mark() as char);
        let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
        let group = whole.chars().find(|c| *c == thousands || SPACES.contains(c));
        if let Some(group) = group {
            let mut groups = whole.trim_start_matches(['+', '-', '\u{2212}']).split(group);
            let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
            let leads = groups.next().is_some_and(|first| {
                (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0')
            });
            (leads && groups.all(|group| group.len() == 3 && digits(group))).then_some(())?;
        }
        // Fortran writes 1.5D+00.
        let is_fortran = whole.len() < cell.len();
        let plain = cell.chars().filter_map(|c| match c {
            _ if c == mark => Some('.'),
            _ if Some(c) == group => None,
            '\u{2212}' => Some('-'),
            'D' | 'd' if is_fortran => Some('e'),
            _ => Some(c),
        });
        let is_sound = !fraction.contains(|c| c == thousands || Some(c) == group);
        Some(plain.collect::<String>()).filter(|plain| is_sound && plain.parse::<f64>().is_ok())
    }
}

pub fn boolean(cell: &[u8]) -> Option<bool> {
    match cell {
        b"True" | b"TRUE" | b"true" => Some(true),
        b"False" | b"FALSE" | b"false" => Some(false),
        _ => None,
    }
}

/// Whether a cell is a boolean, or a number under either decimal mark.
pub fn is_number(cell: &[u8]) -> bool {
    let could_be = || cell.iter().take(8).any(u8::is_ascii_digit);
    fast_float2::parse::<f64, _>(cell).is_ok()
        || boolean(cell).is_some()
        || could_be()
            && (Decimal::Point.plain(cell).or_else(|| Decimal::Comma.plain(cell))).is_some()
}

pub fn has_digit(text: &[u8]) -> bool {
    text.iter().any(u8::is_ascii_digit)
}

/// Whether a number stands anywhere in a text, between any separators and beside any signs.
pub fn holds_number(text: &[u8]) -> bool {
    text.split(|byte| b"\t;|, ".contains(byte)).any(|word| {
        let start = word.iter().position(u8::is_ascii_alphanumeric).unwrap_or(0);
        let end = word.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |last| last + 1);
        has_digit(word) && is_number(&word[start..end])
    })
}

/// Whether a cell is empty, or has what a program or a statistics office writes for a missing value.
pub fn is_missing(cell: &[u8]) -> bool {
    const MARKS: &[u8] =
        ",na,n/a,n.a.,null,none,nil,missing,<na>,#n/a,#na,#nv,\\n,.,..,...,\u{2026},:,-,?"
            .as_bytes();
    cell.len() < 8 && MARKS.split(|&byte| byte == b',').any(|mark| cell.eq_ignore_ascii_case(mark))
}

pub fn is_nan(cell: &[u8]) -> bool {
    cell.strip_prefix(b"-").unwrap_or(cell).eq_ignore_ascii_case(b"nan")
}

/// A cell or a line as a message may repeat it: quoted, escaped and short.
pub fn shown(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(400)]);
    let text = text.trim();
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
