//! Writes a job's result, so that a failure leaves an existing file as it was.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use npyz::WriterBuilder;

use crate::array::Scalar;

#[derive(Args)]
pub struct Output {
    /// Write to this file, as .npy, .csv or text by its extension, instead of standard output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: Option<PathBuf>,
}

impl Output {
    /// Writes a column.
    pub fn write<T: Scalar>(&self, values: &[T]) -> Result<()> {
        self.write_shaped(values, &[values.len()])
    }

    /// Writes a column, or a table row by row.
    pub fn write_shaped<T: Scalar>(&self, values: &[T], shape: &[usize]) -> Result<()> {
        let Some(path) = self.path.as_deref().filter(|path| *path != "-") else {
            return to_stdout(|out| write_text(out, values, shape, ' '));
        };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let written = replace(path, |out| match extension.to_str() {
            Some("npy") => write_npy(out, values, shape),
            Some("npz" | "xlsx" | "xls" | "json" | "parquet" | "gz" | "zip") => {
                Err(io::Error::other("the formats are .npy, .csv, .tsv and plain text"))
            }
            Some("csv") => write_text(out, values, shape, ','),
            Some("tsv") => write_text(out, values, shape, '\t'),
            _ => write_text(out, values, shape, ' '),
        });
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}

/// A reader that has had enough, as `head` has, is no failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    match buffered(io::stdout().lock(), write) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

fn buffered(
    out: impl Write,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    write(&mut out)?;
    out.flush()
}

/// Writes beside `path`, then renames. A link keeps pointing at the file, which keeps its permissions.
fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return buffered(File::create(path)?, write);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let file = tempfile::Builder::new()
        .prefix(".cl-actors-")
        .make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    buffered(file.as_file(), write)?;
    file.persist(path)?;
    Ok(())
}

/// `Debug` gives a float the fewest digits that read back to the same bits.
fn write_text<T: Scalar>(
    out: &mut dyn Write,
    values: &[T],
    shape: &[usize],
    separator: char,
) -> io::Result<()> {
    let width = shape.get(1).copied().unwrap_or(1);
    values.iter().enumerate().try_for_each(|(index, value)| {
        write!(out, "{value:?}{}", if (index + 1) % width == 0 { '\n' } else { separator })
    })
}

fn write_npy<T: Scalar>(out: &mut dyn Write, values: &[T], shape: &[usize]) -> io::Result<()> {
    let shape: Vec<u64> = shape.iter().map(|&size| size as u64).collect();
    npyz::WriteOptions::new_header_only()
        .dtype(T::default_dtype())
        .shape(&shape)
        .writer(&mut *out)
        .write_header_only()?;
    // The default type has the machine's own byte order.
    out.write_all(cl_actors::bytemuck::cast_slice(values))
}
