//! NumPy's `.npy` format.

use std::io::{BufRead, ErrorKind, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cl_actors_kernels::Layout;
use cl_actors_service::Scalar;
use npyz::{DType, NpyHeader, Order, TypeChar, TypeRead};

use super::Wanted;
use super::reader::{Size, Source};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Narrower types are widened.
pub(super) fn open(
    mut reader: Box<dyn BufRead>,
    file_len: Option<u64>,
    wanted: Wanted,
) -> Result<Source> {
    let mut counted = reader.by_ref().take(file_len.unwrap_or(u64::MAX));
    let header = NpyHeader::from_reader(&mut counted).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("it is cut short in its header"),
        _ => anyhow!("its header cannot be read (if Python 2 wrote it, save it again): {error}"),
    })?;
    let DType::Plain(element) = header.dtype() else {
        bail!("it holds records, not plain numbers")
    };
    // Where the length is known, a cut file fails before any result is out.
    let held = counted.limit() / element.num_bytes().unwrap_or(1).max(1) as u64;
    ensure!(
        file_len.is_none() || held >= header.len(),
        cut_short(header.len() as usize, held as usize)
    );
    match (element.type_char(), element.size_field()) {
        (TypeChar::Bool, _) => open_as::<bool, i32>(reader, header, wanted),
        (TypeChar::Int, 1) => open_as::<i8, i32>(reader, header, wanted),
        (TypeChar::Int, 2) => open_as::<i16, i32>(reader, header, wanted),
        (TypeChar::Int, 4) => open_as::<i32, i32>(reader, header, wanted),
        (TypeChar::Int, 8) => open_as::<i64, i64>(reader, header, wanted),
        (TypeChar::Uint, 1) => open_as::<u8, u32>(reader, header, wanted),
        (TypeChar::Uint, 2) => open_as::<u16, u32>(reader, header, wanted),
        (TypeChar::Uint, 4) => open_as::<u32, u32>(reader, header, wanted),
        (TypeChar::Uint, 8) => open_as::<u64, u64>(reader, header, wanted),
        (TypeChar::Float, 2) => open_as::<npyz::half::f16, f32>(reader, header, wanted),
        (TypeChar::Float, 4) => open_as::<f32, f32>(reader, header, wanted),
        (TypeChar::Float, 8) => open_as::<f64, f64>(reader, header, wanted),
        (TypeChar::Complex, _) => {
            bail!("it holds complex numbers ({element}), and the job needs real ones")
        }
        _ => bail!("its type is {element}, and the job needs integers or floats of up to 64 bits"),
    }
}

/// The values that are read from the file at a time. So memory grows with what is really there,
/// whatever the header claims.
const BLOCK: usize = 1 << 16;

fn open_as<Stored: npyz::Deserialize<TypeReader: 'static>, T: Scalar + From<Stored>>(
    mut reader: Box<dyn BufRead>,
    header: NpyHeader,
    wanted: Wanted,
) -> Result<Source> {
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

    let decoder = Stored::reader(&header.dtype())?;

    let (mut done, mut bytes) = (0, Vec::new());
    let read = move |wanted: usize| {
        let mut values = Vec::new();
        while done < count && values.len() < wanted {
            let block = (count - done).min(BLOCK).min(wanted - values.len());
            bytes.clear();
            reader.by_ref().take((block * size_of::<Stored>()) as u64).read_to_end(&mut bytes)?;
            let held = bytes.len() / size_of::<Stored>();
            ensure!(held == block, cut_short(count, done + held));
            for (index, stored) in (done..).zip(bytes.chunks(size_of::<Stored>())) {
                if column.is_none_or(|column| {
                    column == if by_rows { index % width } else { index / rows }
                }) {
                    values.push(T::from(
                        decoder.read_one(stored).with_context(|| {
                            format!("the value at index {index} cannot be read")
                        })?,
                    ));
                }
            }
            done += block;
        }
        ensure!(
            done < count || reader.fill_buf()?.is_empty(),
            "more data follows its {count} values; save each array to a file of its own"
        );
        Ok(values.into())
    };
    let layout = if by_rows { Layout::RowMajor } else { Layout::ColumnMajor };
    let size = Size {
        rows,
        columns: column.map_or(width, |_| 1),
        layout,
        is_flat: shape.len() < 2,
        is_picked: column.is_some(),
    };
    Ok(Source { size, element: T::TYPE, read: Box::new(read) })
}

fn cut_short(promised: usize, held: usize) -> String {
    format!("it is cut short: its header promises {promised} values, but it holds {held}")
}
