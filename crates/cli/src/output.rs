//! Writes a job's result, so that a failure leaves an existing file as it was.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cl_actors_service::{DataType, Scalar, Tensor, Values, with_type};
use clap::Args;
use npyz::{AutoSerialize, WriterBuilder};

use crate::staged::{Staged, unless_closed};

#[derive(Args, Default)]
pub struct Output {
    /// Write to this file, as .npy, .csv or text by its extension, instead of standard output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: Option<PathBuf>,
    /// Whether other outputs go with it, so that even a stream must wait for them.
    #[arg(skip)]
    is_one_of_several: bool,
}

impl Output {
    pub fn to(path: PathBuf, is_one_of_several: bool) -> Self {
        Self { path: Some(path), is_one_of_several }
    }

    /// `-` is standard output.
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("-"))
    }

    /// Writes a column or a table. Further dimensions go on a row, except in a `.npy` file.
    pub fn write(&self, tensor: Tensor) -> Result<()> {
        let shape = tensor.shape().to_vec();
        self.write_parts(tensor.values().data_type(), &shape, |write| write(tensor.into_values()))
    }

    /// The same piece by piece. `make` passes whole rows to its argument as they come.
    pub fn write_parts(
        &self,
        element: DataType,
        shape: &[usize],
        make: impl FnOnce(&mut dyn FnMut(Values) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let path = self.path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let separator = match extension.to_str() {
            Some("npy") => None,
            Some("csv") => Some(','),
            Some("tsv") => Some('\t'),
            Some("npz" | "xlsx" | "xls" | "json" | "parquet" | "gz" | "zip") => {
                bail!(
                    "cannot write {}: the formats are .npy, .csv, .tsv and plain text",
                    path.display()
                )
            }
            _ => Some(' '),
        };
        // The job's own error passes through the writer's.
        let mut failure = None;
        let write = |out: &mut dyn Write| {
            if separator.is_none() {
                write_npy_header(out, element, shape)?;
            }
            let made = make(&mut |values| {
                with_type!(element, T => {
                    let values = values.into_vec::<T>()?;
                    let written = match separator {
                        Some(separator) => write_text(out, &values, shape, separator),
                        // The header names the machine's own byte order.
                        None => out.write_all(cl_actors::bytemuck::cast_slice(&values)),
                    };
                    Ok(written.map_err(Unwritten)?)
                })
            });
            made.map_err(|error| match error.downcast() {
                Ok(Unwritten(error)) => error,
                Err(error) => io::Error::other(failure.insert(error).to_string()),
            })
        };
        let written = write_to(path, self.is_one_of_several, write);
        failure.map_or(written, Err)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Unwritten(io::Error);

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    unless_closed(write_to(Path::new("-"), false, write))
}

fn write_to(
    path: &Path,
    hold: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut staged = Staged::open(path, hold)?;
    let failure = staged.failure.clone();
    let mut out = BufWriter::with_capacity(1 << 16, &mut staged);
    write(&mut out).and_then(|()| out.flush()).context(failure)?;
    drop(out);
    staged.finish()
}

/// `Debug` gives a float the fewest digits that read back to the same bits.
fn write_text<T: Scalar>(
    out: &mut dyn Write,
    values: &[T],
    shape: &[usize],
    separator: char,
) -> io::Result<()> {
    let width: usize = shape.iter().skip(1).product();
    values.iter().enumerate().try_for_each(|(index, value)| {
        write!(out, "{value:?}{}", if (index + 1) % width == 0 { '\n' } else { separator })
    })
}

fn write_npy_header(out: &mut dyn Write, element: DataType, shape: &[usize]) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(with_type!(element, T => T::default_dtype()))
        .shape(&shape)
        .writer(&mut *out)
        .write_header_only()?;
    Ok(())
}
