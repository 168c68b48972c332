//! Random tables in random dialects, with random damage, give their own values or an error.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::Folder;

const WORDS: [&str; 12] = [
    "ann",
    "New York",
    "Lee, Kim",
    "a;b",
    "x|y",
    "5\" pipe",
    "two\nlines",
    "2024-03-01",
    "Z\u{fc}rich",
    "Total Recall",
    "No. 7",
    "say \"hi\"",
];

struct Dialect {
    separator: &'static str,
    has_decimal_comma: bool,
    quotes_all: bool,
    line_end: &'static str,
}

impl Dialect {
    fn cell(&self, text: &str) -> String {
        let is_special = |c: char| "\"\n".contains(c) || self.separator.contains(c);
        match self.quotes_all
            || text.contains(is_special)
            || text.is_empty() && self.separator == " "
        {
            true => format!("\"{}\"", text.replace('"', "\"\"")),
            false => text.to_owned(),
        }
    }

    /// Quarters add up exactly.
    fn number(&self, quarters: i64) -> String {
        let text = (quarters as f64 / 4.0).to_string();
        self.cell(&if self.has_decimal_comma { text.replace('.', ",") } else { text })
    }
}

struct Case {
    bytes: Vec<u8>,
    options: String,
    /// The wanted column, in quarters.
    values: Vec<Option<i64>>,
    /// Whether nothing in it is damaged or ambiguous.
    is_plain: bool,
    /// Whether its first row has lost its value and is only words, which no reader can tell from a title.
    starts_like_a_title: bool,
}

fn case(random: &mut StdRng) -> Case {
    let dialect = Dialect {
        separator: [",", ",", ", ", ";", "\t", "|", " "].choose(random).unwrap(),
        has_decimal_comma: random.random_bool(0.25),
        quotes_all: random.random_bool(0.15),
        line_end: ["\n", "\n", "\r\n", "\r"].choose(random).unwrap(),
    };
    let len = if random.random_bool(0.05) { 60_000 } else { random.random_range(2..30) };
    let width = random.random_range(2..6);
    let (wanted, has_gaps) = (random.random_range(0..width), random.random_bool(0.25));
    let is_text: Vec<bool> = (0..width).map(|at| at != wanted && random.random_bool(0.5)).collect();
    let step = *[1, 4].choose(random).unwrap();
    let (mut values, mut rows) = (Vec::new(), Vec::new());
    for row in 0..len {
        let value = Some(random.random_range(-4000..4000) * step);
        let value = value.filter(|_| !has_gaps || row < 2 || random.random_bool(0.8));
        let cell = |at: usize| match (at == wanted, value) {
            (true, Some(value)) => dialect.number(value),
            (true, None) => dialect.cell(["", "NA", "n/a", "null"].choose(random).unwrap()),
            _ if is_text[at] => dialect.cell(WORDS.choose(random).unwrap()),
            _ => dialect.number(random.random_range(0..40_000)),
        };
        rows.push(Vec::from_iter((0..width).map(cell)));
        values.push(value);
    }

    let (row, column) = (random.random_range(0..len), random.random_range(0..width));
    let row = *[0, row, row, len - 1].choose(random).unwrap();
    let damage = random.random_range(0..18);
    let mut footer = Vec::new();
    match damage {
        0 => {
            rows[row][wanted] =
                dialect.cell(["12x", "USD 100", "1.2.3", "$5", "1O"].choose(random).unwrap())
        }
        1 => drop(rows[row].remove(column)),
        2 => rows[row].insert(column, "7".to_owned()),
        3 => rows[row][column].insert(0, '"'),
        4 => rows[row][column].push('\0'),
        5 if is_text[0] && !rows[row][0].starts_with('"') => rows[row][0].insert(0, '#'),
        6 => rows[len - 1].truncate(column.max(1)),
        7 => footer = vec!["______".to_owned(), "Source: a survey of 2024, page 7".to_owned()],
        8 if is_text[0] => {
            let mut total = rows[0].clone();
            total[0] = dialect.cell(["Total", "All", "North total"].choose(random).unwrap());
            total[wanted] = dialect.number(values.iter().flatten().sum());
            rows.push(total);
        }
        _ => {}
    }

    let (has_header, is_named) = (random.random_bool(0.75), random.random_bool(0.7));
    let has_index = has_header && damage > 8 && random.random_bool(0.2);
    let mut lines: Vec<String> = Vec::new();
    let titles =
        ["Monthly report", "Sales; north, south", "# made by hand", "Export of 2024-03-01"];
    if random.random_bool(0.3) {
        lines.extend([titles.choose(random).unwrap().to_string(), String::new()]);
    }
    let header = Vec::from_iter((0..width).map(|at| dialect.cell(&format!("c{}x", at + 1))));
    for (index, mut row) in has_header.then_some(header).into_iter().chain(rows).enumerate() {
        if has_index {
            row.insert(
                0,
                dialect.cell(&index.checked_sub(1).map_or(String::new(), |at| at.to_string())),
            );
        }
        lines.push(row.join(dialect.separator));
        lines.extend(
            random.random_bool(0.03).then(|| ["", "# checked"].choose(random).unwrap().to_string()),
        );
    }
    lines.extend(footer);
    let text =
        lines.join(dialect.line_end) + if random.random_bool(0.8) { dialect.line_end } else { "" };
    let bytes = match random.random_range(0..8) {
        0 => format!("\u{feff}{text}").into_bytes(),
        1 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into_bytes(),
    };
    let asked = match has_header && is_named {
        true => format!("c{}x", wanted + 1),
        false => (wanted + 1 + usize::from(has_index)).to_string(),
    };
    let options = format!("--column {asked} {}", if has_gaps { "--missing skip" } else { "" });
    // A comma in a number can make a header too few to tell which mark separates.
    let has_loose_commas = dialect.has_decimal_comma && dialect.separator == " ";
    let is_only_words = (0..width).all(|at| at == wanted || is_text[at]);
    Case {
        starts_like_a_title: (damage, row, column) == (1, 0, wanted)
            && is_only_words
            && !has_header,
        bytes,
        options,
        values,
        is_plain: damage > 8 && has_header && is_named && !has_loose_commas,
    }
}

#[test]
fn a_random_table_gives_its_own_values_or_an_error() {
    let cases = std::env::var("CL_ACTORS_TEST_TABLES").map_or(300, |count| count.parse().unwrap());
    let (mut wrong, mut plain, mut refused) = (Vec::new(), 0, Vec::new());
    let first = std::env::var("CL_ACTORS_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + cases {
        let Case { bytes, options, values, is_plain, starts_like_a_title } =
            case(&mut StdRng::seed_from_u64(seed));
        let run = Folder::with("t", &bytes).run(&format!("scan t --inclusive {options}"));
        let is_title = starts_like_a_title && run.stderr.contains("is taken as a heading");
        let sums = values.iter().skip(is_title.into()).scan(0, |sum, value| {
            *sum += value.unwrap_or(0);
            Some(value.map(|_| *sum as f64 / 4.0))
        });
        let results =
            run.stdout.lines().map(|own| own.parse().ok().filter(|own: &f64| !own.is_nan()));
        let report = format!(
            "{seed} {options}: {:.300?} {}",
            String::from_utf8_lossy(&bytes[..bytes.len().min(300)]),
            run.stderr
        );
        plain += usize::from(is_plain);
        match run.code {
            Some(0) if results.eq(sums) => {}
            Some(1) if run.stderr.starts_with("error: t: ") => {
                refused.extend(is_plain.then_some(report))
            }
            _ => wrong.push(report),
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    // Text cells that are full of other separators can leave even a sound table in doubt.
    assert!(plain > cases as usize / 10 && refused.len() * 30 <= plain, "{}", refused.join("\n"));
}
