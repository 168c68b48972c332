//! Arrow's dates and timestamps, as keys. They are grouped as the integers that they are stored as.

use anyhow::Result;
use arrow_array::temporal_conversions::{as_date, as_datetime};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, make_array};
use arrow_schema::{DataType as Stored, TimeUnit};

/// The integers that a type is stored as, if it is one of dates or timestamps.
pub fn integers_of(stored: &Stored) -> Option<Stored> {
    match stored {
        Stored::Date32 => Some(Stored::Int32),
        Stored::Date64 | Stored::Timestamp(..) => Some(Stored::Int64),
        _ => None,
    }
}

/// The same bits as another type of the same size.
pub fn retyped(column: &dyn Array, stored: Stored) -> Result<ArrayRef> {
    Ok(make_array(column.to_data().into_builder().data_type(stored).build()?))
}

/// A time as in ISO 8601, with a space before the hours. One with a zone is given in UTC, and one beyond
/// the calendar as its integer.
pub fn text_of(time: i64, stored: &Stored) -> String {
    let text = match stored {
        Stored::Timestamp(unit, zone) => match unit {
            TimeUnit::Second => as_datetime::<TimestampSecondType>(time),
            TimeUnit::Millisecond => as_datetime::<TimestampMillisecondType>(time),
            TimeUnit::Microsecond => as_datetime::<TimestampMicrosecondType>(time),
            TimeUnit::Nanosecond => as_datetime::<TimestampNanosecondType>(time),
        }
        .map(|time| format!("{time}{}", if zone.is_some() { "+00:00" } else { "" })),
        Stored::Date32 => as_date::<Date32Type>(time).map(|date| date.to_string()),
        _ => as_date::<Date64Type>(time).map(|date| date.to_string()),
    };
    text.unwrap_or_else(|| time.to_string())
}
