//! Writes results as a Parquet file, with a null at each gap.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, PrimitiveArray, RecordBatch};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{Field, Schema};
use cl_actors_service::{DataType, Scalar};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::encoder::{Encoder, ResultInfo};
use crate::gaps::ValuesWithGaps;
use crate::staged::Staged;

struct Parquet {
    writer: ArrowWriter<Staged>,
    schema: Arc<Schema>,
    element: DataType,
}

pub fn begin(out: Staged, info: &ResultInfo) -> Result<Box<dyn Encoder>> {
    let (width, names) = (info.width(), &info.names);
    ensure!(width > 0, "a Parquet file needs a column, and the result has none");
    let distinct: std::collections::HashSet<_> = names.iter().collect();
    let name = |column: usize| match distinct.len() == width {
        true => names[column].clone(),
        false => format!("{}_{}", names[0], column + 1),
    };
    let stored = columns(ValuesWithGaps::with_capacity(info.element, 0), info.element, 1)?[0]
        .data_type()
        .clone();
    let fields = (0..width).map(|column| Field::new(name(column), stored.clone(), true));
    let schema = Arc::new(Schema::new(Vec::from_iter(fields)));
    Ok(Box::new(Parquet { writer: writer(out, schema.clone())?, schema, element: info.element }))
}

pub(super) fn writer(out: Staged, schema: Arc<Schema>) -> Result<ArrowWriter<Staged>> {
    // Results seldom repeat, so a dictionary would be built and then given up.
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false);
    Ok(ArrowWriter::try_new(out, schema, Some(properties.build()))?)
}

pub(super) fn column(batch: ValuesWithGaps) -> Result<ArrayRef> {
    let element = batch.values.data_type();
    Ok(columns(batch, element, 1)?.remove(0))
}

impl Encoder for Parquet {
    fn write(&mut self, batch: ValuesWithGaps) -> Result<()> {
        let columns = columns(batch, self.element, self.schema.fields().len())?;
        Ok(self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)?)
    }

    fn finish(self: Box<Self>) -> Result<Staged> {
        Ok(self.writer.into_inner()?)
    }
}

fn columns(batch: ValuesWithGaps, element: DataType, width: usize) -> Result<Vec<ArrayRef>> {
    match element.wide() {
        DataType::I32 => columns_of::<Int32Type>(batch, width),
        DataType::U64 => columns_of::<UInt64Type>(batch, width),
        DataType::I64 => columns_of::<Int64Type>(batch, width),
        DataType::F32 => columns_of::<Float32Type>(batch, width),
        DataType::F64 => columns_of::<Float64Type>(batch, width),
        _ => columns_of::<UInt32Type>(batch, width),
    }
}

fn columns_of<A: ArrowPrimitiveType<Native: Scalar>>(
    batch: ValuesWithGaps,
    width: usize,
) -> Result<Vec<ArrayRef>> {
    let values = batch.values.into_vec::<A::Native>()?;
    let rows = values.len() / width;
    let mut valid: Vec<Option<BooleanBufferBuilder>> = (0..width).map(|_| None).collect();
    for gap in batch.gaps {
        let all_valid = || {
            let mut bits = BooleanBufferBuilder::new(rows);
            bits.append_n(rows, true);
            bits
        };
        valid[gap % width].get_or_insert_with(all_valid).set_bit(gap / width, false);
    }
    let columns: Vec<Vec<A::Native>> = match width {
        1 => vec![values],
        _ => {
            (0..width).map(|at| values.iter().skip(at).step_by(width).copied().collect()).collect()
        }
    };
    let array = |(values, valid): (Vec<A::Native>, Option<BooleanBufferBuilder>)| -> ArrayRef {
        let nulls = valid.map(|mut bits| NullBuffer::new(bits.finish()));
        Arc::new(PrimitiveArray::<A>::new(values.into(), nulls))
    };
    Ok(columns.into_iter().zip(valid).map(array).collect())
}
