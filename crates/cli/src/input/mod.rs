//! Reads arrays from files as people save them. Where a file is ambiguous, it says so.

mod arrow;
mod columns;
mod format;
mod keys;
mod npy;
mod npz;
mod options;
mod parquet;
mod raw;
mod reader;
mod stream;
mod text;
mod text_columns;
mod wanted;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use cl_actors_service::DataType;

use format::{Format, InputFile};
pub use keys::{KeyKind, KeyedValues, Keys};
use keys::{KeySink, NO_KEY};
pub use options::Options;
use options::SharedOption;
pub use reader::{Reader, Restart};
use text::{Choices, Treatment};
pub use wanted::{Column, SeveralColumns, Wanted};
use wanted::{GapPolicy, KeySpec, ReadSpec};

/// A job's files, which are opened but not yet read.
pub struct Inputs<'a> {
    options: &'a Options,
    files: Vec<(String, InputFile, Format)>,
    gaps: GapPolicy,
    has_places: bool,
}

impl Options {
    /// Opens the files of a job that can leave missing values out.
    pub fn files<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Inputs<'_>> {
        let paths: Vec<&Path> = paths.into_iter().collect();
        ensure!(
            paths.iter().filter(|path| **path == "-").count() <= 1,
            "only one of the files can be standard input"
        );
        let open = |path: &Path| {
            let name =
                if path == "-" { "standard input".into() } else { path.display().to_string() };
            let (file, format) = InputFile::open(path).context(name.clone())?;
            Ok((name, file, format))
        };
        Ok(Inputs {
            options: self,
            files: paths.into_iter().map(open).collect::<Result<_>>()?,
            gaps: if self.missing.is_some() { GapPolicy::Skipped } else { GapPolicy::Unasked },
            has_places: false,
        })
    }

    /// Opens the files of a job that needs every value.
    pub fn whole_files<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> Result<Inputs<'_>> {
        ensure!(
            self.missing.is_none(),
            "--missing skip has no meaning for this job, which needs every value"
        );
        Ok(Inputs { gaps: GapPolicy::Meaningless, ..self.files(paths)? })
    }
}

impl Inputs<'_> {
    /// For a job whose results are places in its first file: each total that is left out of that
    /// file becomes a gap.
    pub fn with_places(self) -> Self {
        Self { has_places: true, ..self }
    }

    /// Whether a file is an `.npz`, in which `--column` names an array.
    pub fn is_archive(&self, index: usize) -> bool {
        self.files[index].2 == Format::Zip
    }

    pub fn is_text(&self, index: usize) -> bool {
        self.files[index].2 == Format::Text
    }

    /// Reads a job's only file as a stream. Its length may be known only at its end, and reading
    /// may fail with [`Restart`].
    pub fn stream(&self, wanted: Wanted) -> Result<Reader> {
        let reader = self.reader(0, self.choices(0)?.0, self.spec(0, wanted, None))?;
        if reader.is_final() {
            self.files[0].1.raw.forget();
        }
        Ok(reader)
    }

    /// Reads a file far enough that its size and type are certain. Without `--type`, text is read
    /// as the type `like`, if that is given.
    pub fn open(&self, index: usize, wanted: Wanted, like: Option<DataType>) -> Result<Reader> {
        let (choices, mut shared) = self.choices(index)?;
        let read = |choices| self.reader(index, choices, self.spec(index, wanted, like))?.settled();
        let is_text = |(.., format): &&(String, InputFile, Format)| *format == Format::Text;
        if !is_text(&&self.files[index]) || self.files.iter().filter(is_text).count() == 1 {
            shared.clear();
        }
        let mut reader = read(choices)?;
        // If this file can be read without a shared option, the option may be meant for another.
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

    /// Opens a column in each of two files. Two names apply to the files in order, and a single
    /// name applies to whichever has it. If `alike`, text in the second is read as the first's
    /// type.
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

    /// Reads the whole of a job's only file.
    pub fn open_keyed(&self, column: &Column, by: &Column) -> Result<KeyedValues> {
        let (choices, sink, (name, _, format)) =
            (self.choices(0)?.0, KeySink::default(), &self.files[0]);
        let keyed = KeySpec { column: by, sink: &sink };
        let spec =
            ReadSpec { keys: Some(keyed), ..self.spec(0, Wanted::Vector(Some(column)), None) };
        let read = |spec| {
            let mut reader = self.reader(0, choices, spec)?.settled()?;
            anyhow::Ok((reader.batch(usize::MAX)?, reader.size().names.first().cloned()))
        };
        let (values, _) = read(spec)?;
        let keys = if *format == Format::Text {
            text::typed_keys(std::mem::take(&mut sink.lock()))
        } else {
            let (mut values, own_name) =
                read(ReadSpec { wanted: Wanted::Keys(by), element: None, ..spec })?;
            let name = own_name.unwrap_or_else(|| by.0.clone());
            let found = std::mem::take(&mut *sink.lock());
            match found.dictionary {
                None => Keys {
                    name,
                    values,
                    kind: found.times.map_or(KeyKind::Numbers, KeyKind::Times),
                },
                Some(dictionary) => {
                    values.fill_gaps(NO_KEY);
                    let texts = dictionary.into_texts().into_iter().map(Some).collect();
                    Keys::of_texts(name, &values.values.into_vec()?, texts)
                }
            }
        };
        let (rows, key_rows) = (values.len(), keys.values.len());
        ensure!(rows == key_rows, "{name}: there are {key_rows} keys, but {rows} values");
        // A total that is left out has neither a key nor a value.
        let lacks_only_key = |row: &&usize| values.gaps.binary_search(row).is_err();
        let lacking = Vec::from_iter(keys.values.gaps.iter().filter(lacks_only_key));
        if let Some(row) = lacking.first() {
            let problem = || {
                format!(
                    "{name}: the key of row {} of its values is missing; {}",
                    *row + 1,
                    self.gaps.advice()
                )
            };
            (self.gaps == GapPolicy::Skipped).then_some(()).with_context(problem)?;
            if *format == Format::Text {
                crate::report::note(format_args!(
                    "{name}: {} of its {rows} rows have a value and no key",
                    lacking.len()
                ));
            }
        }
        Ok(KeyedValues { name: name.clone(), keys, values })
    }

    /// A file's choices, and the options that all files share. It fails if an option would leave
    /// out a part of a file that is no text, and can be meant for no other file.
    fn choices(&self, index: usize) -> Result<(Choices, Vec<SharedOption>)> {
        let (choices, shared) = self.options.choices(index, self.files.len())?;
        let (name, _, format) = &self.files[index];
        let has_text = self.files.iter().any(|(.., format)| *format == Format::Text);
        for (option, leaves_out) in [
            ("--skip", choices.skip > Some(0)),
            ("--footer", choices.footer > Some(0)),
            ("--row-labels", choices.row_labels == Some(Treatment::Skip)),
            ("--totals", choices.totals == Some(Treatment::Skip)),
        ] {
            let is_for_other = has_text && shared.iter().any(|(own, _)| *own == option);
            ensure!(
                *format == Format::Text || !leaves_out || is_for_other,
                "{name}: {option} applies only to text, so it can leave nothing of this file out"
            );
        }
        Ok((choices, shared))
    }

    fn spec<'a>(&self, index: usize, wanted: Wanted<'a>, like: Option<DataType>) -> ReadSpec<'a> {
        let (element, keeps_places) = (self.options.element, self.has_places && index == 0);
        ReadSpec { wanted, element, like, gaps: self.gaps, keeps_places, keys: None }
    }

    fn reader(&self, index: usize, choices: Choices, spec: ReadSpec) -> Result<Reader> {
        let (name, file, format) = &self.files[index];
        let wanted = spec.wanted;
        let stream = match format {
            Format::Text => text::open(file, choices, &spec),
            Format::Npy => {
                if spec.keys.is_none() {
                    file.raw.forget();
                }
                npy::open(file.reader(), file.raw.len().filter(|_| !file.is_gzipped), wanted)
            }
            Format::Zip => npz::open(&file.raw, wanted),
            Format::Parquet => parquet::open(&file.raw, &spec),
            Format::ArrowFile => arrow::open_file(&file.raw, &spec),
            Format::ArrowStream => arrow::open_stream(&file.raw, &spec),
        };
        Ok(Reader::new(name.clone(), stream.context(name.clone())?, &spec))
    }
}
