//! The column that rows are grouped by. Unlike the others it may hold text or times.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cl_actors_service::Values;

use crate::gaps::ValuesWithGaps;
use crate::times;

/// A key for each row.
pub struct Keys {
    pub name: String,
    pub values: ValuesWithGaps,
    pub kind: KeyKind,
}

/// What the numbers of the keys stand for.
pub enum KeyKind {
    Numbers,
    /// Places in a list that has each text once, in ascending order.
    Texts(Vec<Vec<u8>>),
    /// Dates or timestamps of this type.
    Times(arrow_schema::DataType),
}

impl KeyKind {
    /// The key that a number stands for, as a message gives it. `None` if that is the number itself.
    pub fn quoted(&self, number: i64) -> Option<String> {
        match self {
            Self::Numbers => None,
            Self::Texts(texts) => {
                Some(format!("{:?}", String::from_utf8_lossy(texts.get(number as usize)?)))
            }
            Self::Times(stored) => Some(times::text_of(number, stored)),
        }
    }
}

/// A column of values, with the keys that group them.
pub struct KeyedValues {
    /// The file's name.
    pub name: String,
    pub keys: Keys,
    pub values: ValuesWithGaps,
}

/// Gives each text a number, in the order of their first use.
#[derive(Default)]
pub struct Dictionary(HashMap<Vec<u8>, u32>);

impl Dictionary {
    pub fn number_of(&mut self, text: &[u8]) -> u32 {
        let next = self.0.len() as u32;
        self.0.get(text).copied().unwrap_or_else(|| *self.0.entry(text.to_vec()).or_insert(next))
    }

    /// The texts in the order of their numbers.
    pub fn into_texts(self) -> Vec<Vec<u8>> {
        let mut texts = vec![Vec::new(); self.0.len()];
        self.0.into_iter().for_each(|(text, number)| texts[number as usize] = text);
        texts
    }
}

/// The number of a row that has no key.
pub const NO_KEY: u32 = u32::MAX;

/// What a reader finds of the keys, beside the values that it gives.
#[derive(Default)]
pub struct FoundKeys {
    pub name: String,
    /// Only a column of text has one.
    pub dictionary: Option<Dictionary>,
    /// Each row's number in the dictionary.
    pub rows: Vec<u32>,
    pub has_decimal_comma: bool,
    /// The type of a column of dates or timestamps.
    pub times: Option<arrow_schema::DataType>,
}

/// Where a reader's threads leave what they find.
#[derive(Clone, Default)]
pub struct KeySink(Arc<Mutex<FoundKeys>>);

impl KeySink {
    pub fn lock(&self) -> MutexGuard<'_, FoundKeys> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Keys {
    /// The keys of rows that have numbers into a list of them, in which `None` is a missing key.
    pub fn looked_up<T: Copy + Default>(name: String, rows: &[u32], list: &[Option<T>]) -> Self
    where
        Vec<T>: Into<Values>,
    {
        let key = |row: usize| list.get(rows[row] as usize).copied().flatten();
        let values = Vec::from_iter((0..rows.len()).map(|row| key(row).unwrap_or_default())).into();
        let gaps = (0..rows.len()).filter(|&row| key(row).is_none()).collect();
        Self { name, values: ValuesWithGaps { values, gaps }, kind: KeyKind::Numbers }
    }

    /// The same for a list of texts.
    pub fn of_texts(name: String, rows: &[u32], list: Vec<Option<Vec<u8>>>) -> Self {
        let mut places = vec![None; list.len()];
        let mut sorted: Vec<(Vec<u8>, usize)> =
            list.into_iter().zip(0..).filter_map(|(text, at)| Some((text?, at))).collect();
        sorted.sort_unstable();
        sorted.iter().zip(0u32..).for_each(|((_, at), place)| places[*at] = Some(place));
        let kind = KeyKind::Texts(sorted.into_iter().map(|(text, _)| text).collect());
        Self { kind, ..Self::looked_up(name, rows, &places) }
    }
}
