//! How large an answer can be on its way back. The worker checks this before the work, so that no
//! front and no object store has to refuse a finished answer.

use std::fmt;

use crate::error::{Error, Result, invalid};

/// The header, in HTTP and in NATS, in which a front sends its limits along with a frame.
pub(crate) const ANSWER_LIMITS: &str = "cl-actors-answer-limits";

/// A header with more entries than this, one for each front in a chain, is refused.
const MOST_LIMITS: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) struct AnswerLimit {
    pub bytes: u64,
    /// What each value takes on top of its own bytes, as its text in JSON does.
    pub per_value: u64,
    /// For error messages: the front or store that has this limit, and the setting behind it.
    pub holder: &'static str,
}

impl AnswerLimit {
    pub fn of_front(bytes: u64, per_value: u64) -> Self {
        Self { bytes, per_value, holder: "the front (its limits.in_flight_mib)" }
    }

    /// Reads the header [`ANSWER_LIMITS`], whose entries are `BYTES+PER_VALUE` with commas between them.
    pub fn from_header(text: Option<&str>) -> Result<Vec<Self>> {
        let entry = |(place, entry): (usize, &str)| {
            let (bytes, per_value) = entry.split_once('+').filter(|_| place < MOST_LIMITS)?;
            Some(Self::of_front(bytes.parse().ok()?, per_value.parse().ok()?))
        };
        let limits = text.into_iter().flat_map(|text| text.split(',')).enumerate().map(entry);
        limits
            .collect::<Option<_>>()
            .ok_or_else(|| invalid!("the header {ANSWER_LIMITS} cannot be read"))
    }

    /// An error if an answer of so many bytes and values would pass the limit.
    pub fn check(self, bytes: u64, values: u64) -> Result<()> {
        let needed = values.saturating_mul(self.per_value).saturating_add(bytes);
        if needed > self.bytes {
            return Err(Error::TooLarge(format!(
                "the answer needs {needed} bytes, and there is room for {} in {}",
                self.bytes, self.holder
            )));
        }
        Ok(())
    }
}

/// An entry of the header.
impl fmt::Display for AnswerLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{}", self.bytes, self.per_value)
    }
}
