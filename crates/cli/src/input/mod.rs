//! Reads arrays from files as people save them. Where a file is ambiguous, it says so.

mod arrow;
mod columns;
mod format;
mod npy;
mod npz;
mod options;
mod origin;
mod parquet;
mod reader;
mod source;
mod text;
mod wanted;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cl_actors_service::DataType;

use format::{Format, Unpacked};
pub use options::Options;
pub use reader::{Again, Reader};
use text::Choices;
use wanted::{Ask, Gaps};
pub use wanted::{Column, SeveralColumns, Wanted};

/// A job's files, which are opened but not yet read.
pub struct Inputs<'a> {
    options: &'a Options,
    files: Vec<(String, Unpacked, Format)>,
    gaps: Gaps,
}

impl Options {
    /// The files of a job that can leave missing values out.
    pub fn files<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Inputs<'_>> {
        let paths: Vec<&Path> = paths.into_iter().collect();
        ensure!(
            paths.iter().filter(|path| **path == "-").count() <= 1,
            "only one of the files can be standard input"
        );
        let open = |path: &Path| {
            let name =
                if path == "-" { "standard input".into() } else { path.display().to_string() };
            let (file, format) = Unpacked::open(path).context(name.clone())?;
            Ok((name, file, format))
        };
        Ok(Inputs {
            options: self,
            files: paths.into_iter().map(open).collect::<Result<_>>()?,
            gaps: if self.missing.is_some() { Gaps::Skipped } else { Gaps::Unasked },
        })
    }

    /// The files of a job that needs every value.
    pub fn whole_files<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Inputs<'_>> {
        ensure!(
            self.missing.is_none(),
            "--missing skip has no meaning for this job, which needs every value"
        );
        Ok(Inputs { gaps: Gaps::Meaningless, ..self.files(paths)? })
    }
}

impl Inputs<'_> {
    /// Whether a file is an `.npz`, in which `--column` names an array.
    pub fn is_archive(&self, place: usize) -> bool {
        self.files[place].2 == Format::Zip
    }

    /// A file whose length may be known only at its end, and which may have to be read [`Again`].
    pub fn stream(&self, wanted: Wanted) -> Result<Reader> {
        let reader = self.reader(0, self.options.choices(0, 1)?.0, wanted, None)?;
        if reader.is_final() {
            self.files[0].1.origin.forget();
        }
        Ok(reader)
    }

    /// A file whose size and type are certain. Without `--type`, its text is read as `like` if
    /// that is given.
    pub fn open(&self, place: usize, wanted: Wanted, like: Option<DataType>) -> Result<Reader> {
        let (choices, mut shared) = self.options.choices(place, self.files.len())?;
        let read = |choices| self.reader(place, choices, wanted, like)?.settled();
        let is_text = |(.., format): &&(String, Unpacked, Format)| *format == Format::Text;
        if !is_text(&&self.files[place]) || self.files.iter().filter(is_text).count() == 1 {
            shared.clear();
        }
        let mut reader = read(choices)?;
        // An option may have been meant for another file, if this one can do without it.
        for (option, without) in shared {
            ensure!(
                read(without).map_or(Ok(true), |other| reader.is_like(other))?,
                "{}: {option} changes its values, but it can be read without, so the option may be meant for another file; give {option} once for each file, in their order{}",
                reader.name,
                if ["--skip", "--footer"].contains(&option) { ", with 0 for none" } else { "" }
            );
        }
        Ok(reader)
    }

    /// A column from each of two files. Two names go to them in order; one is for whichever has it.
    /// If `alike`, the second's text is read as the first's type.
    pub fn open_two(&self, columns: &[Column], alike: bool) -> Result<[Reader; 2]> {
        let wanted = match columns {
            [] => [Wanted::Vector(None); 2],
            [both] => [Wanted::VectorOr(both); 2],
            [first, second] => [first, second].map(|column| Wanted::Vector(Some(column))),
            _ => bail!("--column is given {} times, but there are two files", columns.len()),
        };
        let first = self.open(0, wanted[0], None)?;
        let second = self.open(1, wanted[1], alike.then_some(first.element))?;
        if let [Column(name)] = columns {
            let is_used = first.size().is_picked || second.size().is_picked;
            ensure!(is_used, "neither file has a column {name:?}");
        }
        Ok([first, second])
    }

    fn reader(
        &self,
        place: usize,
        choices: Choices,
        wanted: Wanted,
        like: Option<DataType>,
    ) -> Result<Reader> {
        let (name, file, format) = &self.files[place];
        let ask = Ask { wanted, element: self.options.element, like, gaps: self.gaps };
        let source = match format {
            Format::Text => text::open(file, choices, &ask),
            Format::Npy => {
                file.origin.forget();
                npy::open(file.reader(), file.origin.len().filter(|_| !file.is_gzipped), wanted)
            }
            Format::Zip => npz::open(&file.origin, wanted),
            Format::Parquet => parquet::open(&file.origin, &ask),
            Format::ArrowFile => arrow::open_file(&file.origin, &ask),
            Format::ArrowStream => arrow::open_stream(&file.origin, &ask),
        };
        Ok(Reader::new(name.clone(), source.context(name.clone())?, &ask))
    }
}
