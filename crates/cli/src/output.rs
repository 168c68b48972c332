//! Writes a job's result, so that a failure leaves an existing file as it was.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cl_actors_service::{DataType, Scalar, Tensor, Values, with_type};
use clap::Args;
use npyz::{AutoSerialize, WriterBuilder};
use parking_lot::Mutex;

#[derive(Args, Default)]
pub struct Output {
    /// Write to this file, as .npy, .csv or text by its extension, instead of standard output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: Option<PathBuf>,
}

impl Output {
    pub fn to(path: PathBuf) -> Self {
        Self { path: Some(path) }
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
        let is_stdout =
            |path: &Path| ["-", "/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path);
        let path = self.path.as_deref().filter(|path| !is_stdout(path));
        let extension = path.and_then(Path::extension).unwrap_or_default().to_ascii_lowercase();
        let separator = match extension.to_str() {
            Some("npy") => None,
            Some("csv") => Some(','),
            Some("tsv") => Some('\t'),
            Some("npz" | "xlsx" | "xls" | "json" | "parquet" | "gz" | "zip") => {
                bail!(
                    "cannot write {}: the formats are .npy, .csv, .tsv and plain text",
                    path.unwrap_or(Path::new("")).display()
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
        let written = match path {
            Some(path) => {
                replace(path, write).with_context(|| format!("cannot write {}", path.display()))
            }
            None => to_stdout(write),
        };
        failure.map_or(written, Err)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
struct Unwritten(io::Error);

/// A reader that has had enough, as `head` has, is no failure.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    if io::stdout().is_terminal() {
        crate::progress::hide();
    }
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
    // Behind a descriptor's name may be a file that others write to as well.
    let is_open = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own));
    if existing.as_ref().is_some_and(|existing| is_open || !existing.is_file()) {
        return buffered(File::options().append(true).open(path)?, write);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let file = tempfile::Builder::new()
        .prefix(".cl-actors-")
        .make_in(folder, |path| File::create_new(path))?;
    // A long job is often interrupted. Outputs are written one at a time, and the first sets the handler.
    static UNFINISHED: Mutex<PathBuf> = Mutex::new(PathBuf::new());
    *UNFINISHED.lock() = file.path().to_owned();
    let _ = ctrlc::set_handler(|| {
        let _ = fs::remove_file(&*UNFINISHED.lock());
        std::process::exit(130);
    });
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
