//! Reads NumPy's `.npy` format.

use std::io::{ErrorKind, Read};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cl_actors::bytemuck::cast_slice_mut;
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, Scalar};
use npyz::{AutoSerialize, DType, NpyHeader, Order, TypeChar, TypeRead};

use super::raw::fill;
use super::stream::{Next, Piece, Size, ValueStream};
use super::wanted::Wanted;

/// The most values that are read at a time if they must be decoded or the file's length is unknown.
/// Memory then grows with the real data, whatever the header claims.
const BLOCK: usize = 1 << 22;

/// Opens an array. Types of fewer than 32 bits are widened.
pub fn open(
    mut reader: Box<dyn Read + Send>,
    file_len: Option<u64>,
    wanted: Wanted,
) -> Result<ValueStream> {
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
    let open = match (element.type_char(), element.size_field()) {
        (TypeChar::Bool, _) => open_as::<bool, i32>,
        (TypeChar::Int, 1) => open_as::<i8, i32>,
        (TypeChar::Int, 2) => open_as::<i16, i32>,
        (TypeChar::Int, 4) => open_as::<i32, i32>,
        (TypeChar::Int, 8) => open_as::<i64, i64>,
        (TypeChar::Uint, 1) => open_as::<u8, u32>,
        (TypeChar::Uint, 2) => open_as::<u16, u32>,
        (TypeChar::Uint, 4) => open_as::<u32, u32>,
        (TypeChar::Uint, 8) => open_as::<u64, u64>,
        (TypeChar::Float, 2) => open_as::<npyz::half::f16, f32>,
        (TypeChar::Float, 4) => open_as::<f32, f32>,
        (TypeChar::Float, 8) => open_as::<f64, f64>,
        (TypeChar::Complex, _) => {
            bail!("it holds complex numbers ({element}), and the job needs real ones")
        }
        _ => bail!("its type is {element}, and the job needs integers or floats of up to 64 bits"),
    };
    let narrow = match (element.type_char(), element.size_field()) {
        (TypeChar::Bool, _) => Some(DataType::Bool),
        (TypeChar::Int, 1) => Some(DataType::I8),
        (TypeChar::Int, 2) => Some(DataType::I16),
        (TypeChar::Uint, 1) => Some(DataType::U8),
        (TypeChar::Uint, 2) => Some(DataType::U16),
        (TypeChar::Float, 2) => Some(DataType::F16),
        _ => None,
    };
    Ok(ValueStream { narrow, ..open(reader, &header, file_len.is_some(), wanted)? })
}

/// The size of the wanted part of an array, and the one column to take from it, if any.
fn size_of_wanted(
    shape: &[usize],
    layout: Layout,
    wanted: Wanted,
) -> Result<(Size, Option<usize>)> {
    let long: Vec<usize> = shape.iter().copied().filter(|&size| size != 1).collect();
    let (shape, column) = match (wanted, shape) {
        (Wanted::Array(rank, None), _) if rank == shape.len() => (shape, None),
        (Wanted::Array(rank, None), _) => {
            bail!("it has the shape {shape:?}, and the job takes {rank} dimensions")
        }
        (_, []) => (&[1][..], wanted.pick(&[], 1, 1, 0)?),
        (_, &[rows]) => (shape, wanted.pick(&[], rows, 1, 0)?),
        (_, &[rows, width]) => (shape, wanted.pick(&[], rows, width, 0)?),
        (Wanted::Vector(None) | Wanted::Vectors(None) | Wanted::VectorOr(_), _)
            if long.len() <= 1 =>
        {
            (if long.is_empty() { &[1] } else { &long[..] }, None)
        }
        _ => bail!("it has {} dimensions, {shape:?}, and the job takes at most two", shape.len()),
    };
    let row_shape = shape[1..].iter().map(|&size| column.map_or(size, |_| 1)).collect();
    let (rows, is_picked) = (Some(shape[0]), column.is_some());
    Ok((Size { rows, row_shape, layout, names: Vec::new(), is_picked }, column))
}

fn open_as<Stored, T>(
    mut reader: Box<dyn Read + Send>,
    header: &NpyHeader,
    is_all_there: bool,
    wanted: Wanted,
) -> Result<ValueStream>
where
    Stored: npyz::Deserialize<TypeReader: Send + 'static>,
    T: Scalar + From<Stored> + AutoSerialize,
{
    let shape =
        header.shape().iter().map(|&size| usize::try_from(size)).collect::<Result<Vec<_>, _>>()?;
    let bound = shape.iter().try_fold(8usize, |bytes, &size| bytes.checked_mul(size.max(1)));
    bound.with_context(|| format!("no file can hold the shape {shape:?}"))?;
    let count: usize = shape.iter().product();
    let by_rows = header.order() == Order::C;
    let layout = if by_rows { Layout::RowMajor } else { Layout::ColumnMajor };
    let (size, column) = size_of_wanted(&shape, layout, wanted)?;
    let rows = size.rows.unwrap_or(0);
    let width = count / rows.max(1);
    let column = column.filter(|_| width > 1);

    let decoder = Stored::reader(&header.dtype())?;
    let is_as_in_memory = header.dtype() == T::default_dtype() && column.is_none();
    let most = if is_as_in_memory && is_all_there { usize::MAX } else { BLOCK };
    let (mut done, mut bytes) = (0, Vec::new());
    let next = move |wanted: usize| {
        if done == count {
            ensure!(
                fill(&mut reader, &mut [0])? == 0,
                "more data follows its {count} values; save each array to a file of its own"
            );
            return Ok(Next::End(Vec::new()));
        }
        let len = (count - done).min(wanted).min(most);
        let mut read = |bytes: &mut [u8]| {
            let held = fill(&mut reader, bytes)? / size_of::<Stored>();
            ensure!(held == len, cut_short(count, done + held));
            Ok(())
        };
        let mut values = Vec::new();
        if is_as_in_memory {
            values = vec![T::default(); len];
            read(cast_slice_mut(&mut values))?;
        } else {
            bytes.resize(len * size_of::<Stored>(), 0);
            read(&mut bytes)?;
            // The wanted indices, counted from the block's start.
            let (range, step) = match column {
                None => (0..len, 1),
                Some(column) if by_rows => ((column + width - done % width) % width..len, width),
                Some(column) => {
                    let clamped = |index: usize| index.saturating_sub(done).min(len);
                    (clamped(column * rows)..clamped((column + 1) * rows), 1)
                }
            };
            values.reserve(range.len().div_ceil(step));
            for index in range.step_by(step) {
                let stored = &bytes[index * size_of::<Stored>()..][..size_of::<Stored>()];
                let unreadable = || format!("the value at index {} cannot be read", done + index);
                values.push(T::from(decoder.read_one(stored).with_context(unreadable)?));
            }
        }
        done += len;
        let progress = done as f32 / count as f32;
        Ok(Next::Piece(Piece { batch: values.into(), rounded: 0, totals: 0, progress }))
    };
    let bytes = (count * size_of::<Stored>()) as u64;
    Ok(ValueStream {
        size,
        element: T::TYPE,
        narrow: None,
        is_final: true,
        bytes,
        next: Box::new(next),
    })
}

fn cut_short(promised: usize, held: usize) -> String {
    format!("it is cut short: its header promises {promised} values, but it holds {held}")
}
