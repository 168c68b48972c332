//! NumPy's `.npy` format.

use std::io::{BufRead, ErrorKind};

use anyhow::{Context, Result, anyhow, bail};
use cl_actors_kernels::Layout;
use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar};

use super::{Table, Wanted};
use crate::array::Scalar;

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Narrower types are widened.
pub(super) fn read(mut reader: impl BufRead, wanted: Wanted) -> Result<Table> {
    let header = NpyHeader::from_reader(&mut reader).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("it is cut short in its header"),
        _ => anyhow!("its header cannot be read (if Python 2 wrote it, save it again): {error}"),
    })?;
    let DType::Plain(element) = header.dtype() else {
        bail!("it holds records, not plain numbers")
    };
    match (element.type_char(), element.size_field()) {
        (TypeChar::Bool, _) => read_as::<bool, i32>(reader, header, wanted),
        (TypeChar::Int, 1) => read_as::<i8, i32>(reader, header, wanted),
        (TypeChar::Int, 2) => read_as::<i16, i32>(reader, header, wanted),
        (TypeChar::Int, 4) => read_as::<i32, i32>(reader, header, wanted),
        (TypeChar::Int, 8) => read_as::<i64, i64>(reader, header, wanted),
        (TypeChar::Uint, 1) => read_as::<u8, u32>(reader, header, wanted),
        (TypeChar::Uint, 2) => read_as::<u16, u32>(reader, header, wanted),
        (TypeChar::Uint, 4) => read_as::<u32, u32>(reader, header, wanted),
        (TypeChar::Uint, 8) => read_as::<u64, u64>(reader, header, wanted),
        (TypeChar::Float, 2) => read_as::<npyz::half::f16, f32>(reader, header, wanted),
        (TypeChar::Float, 4) => read_as::<f32, f32>(reader, header, wanted),
        (TypeChar::Float, 8) => read_as::<f64, f64>(reader, header, wanted),
        (TypeChar::Complex, _) => {
            bail!("it holds complex numbers ({element}), and the job needs real ones")
        }
        _ => bail!("its type is {element}, and the job needs integers or floats of up to 64 bits"),
    }
}

fn read_as<Stored: npyz::Deserialize, T: Scalar + From<Stored>>(
    mut reader: impl BufRead,
    header: NpyHeader,
    wanted: Wanted,
) -> Result<Table> {
    let shape =
        header.shape().iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>()?;
    let (rows, width) = match shape[..] {
        [] => (1, 1),
        [rows] => (rows, 1),
        [rows, width] => (rows, width),
        _ => bail!("it has {} dimensions, {shape:?}, and the job takes at most two", shape.len()),
    };
    let count =
        rows.checked_mul(width).with_context(|| format!("no file can hold the shape {shape:?}"))?;
    let column = wanted.column(&[], rows, width)?;
    let by_rows = header.order() == Order::C;

    // The vector grows with what is really there, whatever the header claims.
    let mut values = Vec::new();
    for (index, value) in NpyFile::with_header(header, &mut reader).data::<Stored>()?.enumerate() {
        let value = value.map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => {
                anyhow!("it is cut short: its header promises {count} values, but it holds {index}")
            }
            _ => anyhow!("the value at index {index} cannot be read: {error}"),
        })?;
        if column.is_none_or(|column| column == if by_rows { index % width } else { index / rows })
        {
            values.push(T::from(value));
        }
    }
    if !reader.fill_buf()?.is_empty() {
        bail!("more data follows its {count} values; save each array to a file of its own");
    }
    let layout = if by_rows { Layout::RowMajor } else { Layout::ColumnMajor };
    Ok(Table { values: values.into(), rows, columns: column.map_or(width, |_| 1), layout })
}
