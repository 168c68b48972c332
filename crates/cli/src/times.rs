//! Arrow's dates and timestamps, as keys. They are grouped as the integers that they are stored as.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::{as_date, as_datetime};
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, Date32Array, TimestampMillisecondArray, make_array};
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

/// Integers as times of this type, or of the nearest that Parquet has, which lacks seconds and `Date64`.
pub fn for_parquet(integers: &dyn Array, stored: Stored) -> Result<ArrayRef> {
    const DAY_MS: i64 = 86_400_000;
    let long = || integers.as_primitive::<Int64Type>();
    match stored {
        Stored::Timestamp(TimeUnit::Second, zone) => {
            let in_ms = |time: i64| {
                time.checked_mul(1000).context("a key is too far from 1970 for Parquet")
            };
            let times: TimestampMillisecondArray = long().try_unary(in_ms)?;
            Ok(Arc::new(times.with_timezone_opt(zone)))
        }
        Stored::Date64 => {
            let in_days =
                |time: i64| i32::try_from(time / DAY_MS).ok().filter(|_| time % DAY_MS == 0);
            let days: Date32Array =
                long().try_unary(|time| in_days(time).context("a key of dates is no date"))?;
            Ok(Arc::new(days))
        }
        _ => retyped(integers, stored),
    }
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
