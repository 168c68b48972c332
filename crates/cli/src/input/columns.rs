//! Converts Arrow columns to values. Parquet is decoded to Arrow columns too.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use anyhow::{Context, Result, anyhow, bail};
use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, RecordBatch};
use arrow_schema::{DataType as Stored, Schema};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Exact, Scalar, Values, parse_rounding, with_type};

use super::keys::KeySink;
use super::stream::{Piece, Size};
use super::text_columns::{is_text, numbered};
use super::wanted::{Column, GapPolicy, ReadSpec, Wanted};
use crate::gaps::ValuesWithGaps;
use crate::times;

/// The columns that are wanted of a table, and how to read them.
#[derive(Clone)]
pub struct Columns {
    /// The columns' indices in the file, in ascending order.
    pub indices: Vec<usize>,
    pub size: Size,
    pub element: DataType,
    may_round: bool,
    gaps: GapPolicy,
    last_may_lack: bool,
    /// Where the one column's texts go, if it is one of keys that holds text.
    texts: Option<KeySink>,
}

impl Columns {
    pub fn choose(schema: &Schema, rows: Option<usize>, spec: &ReadSpec) -> Result<Self> {
        let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let index = pandas_index(schema);
        let data: Vec<usize> = (0..names.len()).filter(|&at| !index.contains(&names[at])).collect();
        // The index is never offered, but it can be asked for.
        let asked = spec.wanted.column().and_then(Column::name).map(str::to_lowercase);
        let is_offered = |own: &String| !index.contains(own) || Some(own.to_lowercase()) == asked;
        let offered =
            names.iter().map(|own| if is_offered(own) { own.clone() } else { String::new() });
        let picked =
            spec.wanted.pick(&Vec::from_iter(offered), 2, names.len(), names.len() - data.len())?;
        let indices = picked.map_or(data, |index| vec![index]);
        let has_texts =
            matches!(spec.wanted, Wanted::Keys(_)) && is_text(schema.field(indices[0]).data_type());
        let texts = spec.keys.filter(|_| has_texts).map(|keys| keys.sink.clone());
        let mut of_keys = has_texts.then_some(Stored::UInt32);
        if let (Wanted::Keys(_), Some(keys)) = (spec.wanted, spec.keys) {
            let stored = match schema.field(indices[0]).data_type() {
                Stored::Dictionary(_, values) => values,
                plain => plain,
            };
            keys.sink.lock().times = times::integers_of(stored).map(|_| stored.clone());
            of_keys = of_keys.or(times::integers_of(stored));
        }
        let type_of = |&index: &usize| {
            let stored = of_keys.as_ref().unwrap_or(schema.field(index).data_type());
            element_of(stored).with_context(|| match stored {
                Stored::Utf8 | Stored::LargeUtf8 | Stored::Utf8View | Stored::Dictionary(..) => {
                    format!("the column {:?} holds text, and the job needs numbers", names[index])
                }
                _ => format!(
                    "the column {:?} holds {stored}, and the job needs numbers",
                    names[index]
                ),
            })
        };
        let types = indices.iter().map(type_of).collect::<Result<Vec<_>>>()?;
        let common = types.into_iter().reduce(common_type).context("it has no columns")?;
        let size = Size {
            rows,
            row_shape: vec![indices.len()],
            layout: Layout::RowMajor,
            names: indices.iter().map(|&index| names[index].clone()).collect(),
            is_picked: picked.is_some(),
        };
        Ok(Self {
            indices,
            size,
            element: spec.element.unwrap_or(common),
            may_round: spec.element.is_some(),
            gaps: spec.gaps,
            last_may_lack: matches!(spec.wanted, Wanted::Diagonals),
            texts,
        })
    }

    /// The values, row by row, of a batch that holds only these columns and begins at row `first`.
    pub fn read(&self, rows: &RecordBatch, first: usize, progress: f32) -> Result<Piece> {
        let (width, mut rounded, mut gaps) = (self.indices.len(), 0, Vec::new());
        let values = with_type!(self.element, T => {
            let mut table = vec![T::default(); if width > 1 { rows.num_rows() * width } else { 0 }];
            for (index, column) in rows.columns().iter().enumerate() {
                let name = || format!("the column {:?}", self.size.names[index]);
                let mut own = ValuesWithGaps::from(match &self.texts {
                    Some(sink) => numbered(column, sink.lock().dictionary.get_or_insert_default()).into(),
                    None => values_of(column, self.element).with_context(name)?,
                });
                if let Some(valid) = column.logical_nulls().filter(|valid| valid.null_count() > 0) {
                    own.gaps = (!valid.inner()).set_indices().collect();
                }
                if self.gaps == GapPolicy::Skipped {
                    own.find_nans();
                }
                gaps.extend(own.gaps.iter().map(|row| row * width + index));
                own.clear_gaps();
                let values = own.values.convert::<T>(first, self.may_round.then_some(&mut rounded));
                let values = values.map_err(|error| anyhow!("{}: {error}; choose a type with --type", name()))?;
                if width == 1 {
                    table = values;
                } else {
                    table.iter_mut().skip(index).step_by(width).zip(values).for_each(|(to, value)| *to = value);
                }
            }
            Values::from(table)
        });
        gaps.sort();
        // `eigen` allows a gap in its last cell, and checks for other gaps itself.
        if let Some(gap) =
            gaps.first().filter(|_| self.gaps != GapPolicy::Skipped && !self.last_may_lack)
        {
            let (name, row) = (&self.size.names[gap % width], first + gap / width);
            bail!("the column {name:?} is null at index {row}; {}", self.gaps.advice());
        }
        Ok(Piece { batch: ValuesWithGaps { values, gaps }, rounded, totals: 0, progress })
    }
}

/// The names of the columns that hold the rows' labels, if pandas wrote the table.
fn pandas_index(schema: &Schema) -> Vec<String> {
    let described =
        schema.metadata().get("pandas").and_then(|json| serde_json::from_str(json).ok());
    let described: serde_json::Value = described.unwrap_or_default();
    let names = described["index_columns"].as_array().into_iter().flatten();
    names.filter_map(|name| name.as_str().map(Into::into)).collect()
}

fn element_of(stored: &Stored) -> Option<DataType> {
    Some(match stored {
        Stored::Boolean | Stored::Int8 | Stored::Int16 | Stored::Int32 => DataType::I32,
        Stored::UInt8 | Stored::UInt16 | Stored::UInt32 => DataType::U32,
        Stored::Int64 => DataType::I64,
        Stored::UInt64 => DataType::U64,
        Stored::Float16 | Stored::Float32 => DataType::F32,
        Stored::Float64 | Stored::Null => DataType::F64,
        Stored::Decimal32(_, scale)
        | Stored::Decimal64(_, scale)
        | Stored::Decimal128(_, scale)
        | Stored::Decimal256(_, scale) => [DataType::I64, DataType::F64][usize::from(*scale > 0)],
        Stored::Dictionary(_, values) => element_of(values)?,
        _ => return None,
    })
}

/// The type for a table with columns of both types. A value that it cannot hold exactly fails when
/// it is converted.
fn common_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        _ if a == b => a,
        _ if a.is_float() || b.is_float() => DataType::F64,
        (DataType::U32 | DataType::U64, DataType::U32 | DataType::U64) => DataType::U64,
        _ => DataType::I64,
    }
}

/// A column's values in its own type, with arbitrary values at its nulls. Decimals are converted to
/// suit `wanted`.
fn values_of(column: &dyn Array, wanted: DataType) -> Result<Values> {
    fn widened<A: ArrowPrimitiveType, T: Scalar + From<A::Native>>(column: &dyn Array) -> Values {
        Vec::from_iter(column.as_primitive::<A>().values().iter().map(|&own| T::from(own))).into()
    }
    Ok(match *column.data_type() {
        Stored::Null => vec![0.0f64; column.len()].into(),
        Stored::Boolean => {
            Vec::from_iter(column.as_boolean().values().iter().map(i32::from)).into()
        }
        Stored::Int8 => widened::<Int8Type, i32>(column),
        Stored::Int16 => widened::<Int16Type, i32>(column),
        Stored::Int32 => widened::<Int32Type, i32>(column),
        Stored::Int64 => widened::<Int64Type, i64>(column),
        Stored::UInt8 => widened::<UInt8Type, u32>(column),
        Stored::UInt16 => widened::<UInt16Type, u32>(column),
        Stored::UInt32 => widened::<UInt32Type, u32>(column),
        Stored::UInt64 => widened::<UInt64Type, u64>(column),
        Stored::Float16 => widened::<Float16Type, f32>(column),
        Stored::Float32 => widened::<Float32Type, f32>(column),
        Stored::Float64 => widened::<Float64Type, f64>(column),
        Stored::Decimal32(_, scale) => decimals::<Decimal32Type>(column, scale, wanted)?,
        Stored::Decimal64(_, scale) => decimals::<Decimal64Type>(column, scale, wanted)?,
        Stored::Decimal128(_, scale) => decimals::<Decimal128Type>(column, scale, wanted)?,
        Stored::Decimal256(_, scale) => decimals::<Decimal256Type>(column, scale, wanted)?,
        Stored::Dictionary(..) => {
            let column = column.as_any_dictionary();
            let known = values_of(column.values(), wanted)?;
            with_type!(known.data_type(), T => match &known.into_vec::<T>()?[..] {
                [] => vec![T::default(); column.len()],
                known => column.normalized_keys().into_iter().map(|key| known[key]).collect(),
            }.into())
        }
        ref other => match times::integers_of(other) {
            Some(integers) => values_of(&times::retyped(column, integers)?, wanted)?,
            None => bail!("it holds {other}, which its file's header does not say"),
        },
    })
}

/// Converts each decimal as its text would be read: to the nearest float, or to an exact integer.
fn decimals<D>(column: &dyn Array, scale: i8, wanted: DataType) -> Result<Values>
where
    D: DecimalType<Native: std::fmt::Display>,
{
    use arrow_buffer::ArrowNativeType;
    let is_float = wanted.is_float() && scale > 0;
    // Powers of ten up to 1e22 and digits below 2^53 are exact, so their quotient is rounded once.
    let divisor = (0..=22).contains(&scale).then(|| (0..scale).fold(1.0, |power, _| power * 10.0));
    let element = if is_float {
        DataType::F64
    } else if wanted == DataType::U64 {
        wanted
    } else {
        DataType::I64
    };
    with_type!(element, T => {
        let value = |digits: D::Native| {
            let short = digits.to_i64().filter(|own| own.unsigned_abs() < 1 << 53);
            let fast = short.zip(divisor).filter(|_| is_float || scale == 0);
            match fast.and_then(|(digits, divisor)| T::nearest(Exact::Float(digits as f64 / divisor))) {
                Some(value) => Ok(value),
                None => parse_rounding(&format!("{digits}e{}", -i32::from(scale))).map(|(own, _)| own),
            }
        };
        let values = column.as_primitive::<D>().iter().map(|own| own.map_or(Ok(T::default()), value));
        Ok(values.collect::<Result<Vec<T>, _>>()?.into())
    })
}

/// Calls the library for the format `name`, and turns its errors and panics into errors about the
/// file. The Arrow and Parquet crates both panic at some kinds of damage.
pub fn guarded<T, E: ToString>(name: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                usual(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(read));
    IS_GUARDED.set(false);
    match result {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(error)) => bail!("it is a cut or damaged {name} file: {}", error.to_string()),
        Err(_) => bail!("it is a damaged {name} file"),
    }
}
