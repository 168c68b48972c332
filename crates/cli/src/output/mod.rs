//! Writes a job's result, on a thread of its own and in the format that its file's name asks for.

mod encoder;
mod keyed;
mod npy;
mod parquet;
mod text;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use anyhow::{Context, Result, bail};
use cl_actors_service::Tensor;
use clap::Args;

use crate::gaps::ValuesWithGaps;
use crate::input::Keys;
use crate::staged::{Staged, unless_closed};
pub use encoder::ResultInfo;

#[derive(Args, Default)]
pub struct Output {
    /// Write to this file, as .npy, .parquet, .csv or text by its extension, instead of standard output
    #[arg(short = 'o', long = "output", value_name = "OUT")]
    path: Option<PathBuf>,
    /// Whether the command has other outputs, in which case even a stream waits until all are
    /// whole.
    #[arg(skip)]
    is_one_of_several: bool,
}

impl Output {
    pub fn to(path: PathBuf, is_one_of_several: bool) -> Self {
        Self { path: Some(path), is_one_of_several }
    }

    /// The destination, where `-` stands for standard output.
    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("-"))
    }

    fn extension(&self) -> String {
        self.path().extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
    }

    /// What stands between the cells of a destination that is neither NumPy's nor Parquet.
    fn separator(&self) -> Result<u8> {
        match self.extension().as_str() {
            "csv" => Ok(b','),
            "tsv" => Ok(b'\t'),
            "npz" | "xlsx" | "xls" | "json" | "arrow" | "feather" | "gz" | "zip" => bail!(
                "cannot write {}: the formats are .npy, .parquet, .csv, .tsv and plain text",
                self.path().display()
            ),
            _ => Ok(b' '),
        }
    }

    /// Writes a whole column or table. A Parquet file gives its columns this name.
    pub fn write(&self, name: &str, tensor: Tensor) -> Result<()> {
        let mut writer =
            self.begin(ResultInfo::new(name, tensor.values().data_type(), tensor.shape()))?;
        writer.write(tensor.into_values().into())?;
        writer.finish()
    }

    /// The separator of a text, or `None` for Parquet. It fails for a format that cannot hold keys.
    pub fn keyed_format(&self) -> Result<Option<u8>> {
        match self.extension().as_str() {
            "parquet" => Ok(None),
            "npy" => bail!(
                "cannot write {}: keys and their results need .parquet, .csv, .tsv or plain text",
                self.path().display()
            ),
            _ => self.separator().map(Some),
        }
    }

    /// A Parquet file gives the results' column this name.
    pub fn write_keyed(&self, keys: Keys, name: &str, results: ValuesWithGaps) -> Result<()> {
        let (format, out) = (self.keyed_format()?, Staged::open(self.path(), false)?);
        let written = match format {
            Some(separator) => keyed::as_text(out, keys, results, separator),
            None => keyed::as_parquet(out, keys, name, results),
        };
        written.context(Staged::failure(self.path()))?.finish()
    }

    /// Begins a result that comes piece by piece.
    pub fn begin(&self, info: ResultInfo) -> Result<Writer> {
        let (path, hold) = (self.path(), self.is_one_of_several || !info.is_final);
        let mut encoder = match self.extension().as_str() {
            "npy" => {
                let may_change = !info.is_counted || info.may_have_gaps;
                npy::begin(Staged::open(path, hold || may_change)?, info)
            }
            "parquet" => parquet::begin(Staged::open(path, hold)?, &info)?,
            _ => {
                let separator = self.separator()?;
                text::begin(Staged::open(path, hold)?, &info, separator)
            }
        };
        let (sender, receiver) = sync_channel::<Option<ValuesWithGaps>>(2);
        let failure = Staged::failure(path);
        let write = move || {
            for batch in receiver {
                match batch {
                    Some(batch) => encoder.write(batch).with_context(|| failure.clone())?,
                    None => return encoder.finish().context(failure)?.finish(),
                }
            }
            Ok(())
        };
        let thread = std::thread::Builder::new().name("writer".to_owned()).spawn(write);
        Ok(Writer(Some((sender, thread.context("cannot start a thread")?))))
    }
}

/// A result that is being written. Unless it is finished, its destination stays as it was.
pub struct Writer(Option<Running>);

/// The channel to the writing thread, on which `None` marks the result's end, and that thread.
type Running = (SyncSender<Option<ValuesWithGaps>>, JoinHandle<Result<()>>);

impl Writer {
    /// Queues whole rows for writing. It blocks only while the writing thread is behind.
    pub fn write(&mut self, batch: ValuesWithGaps) -> Result<()> {
        match &self.0 {
            Some((sender, _)) if sender.send(Some(batch)).is_ok() => Ok(()),
            _ => self.join(),
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.iter().for_each(|(sender, _)| drop(sender.send(None)));
        self.join()
    }

    fn join(&mut self) -> Result<()> {
        let (sender, thread) = self.0.take().context("the output has failed")?;
        drop(sender);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let path = Path::new("-");
    let mut out = BufWriter::new(Staged::open(path, false)?);
    unless_closed(write(&mut out).and_then(|()| out.flush()).context(Staged::failure(path)))
}
