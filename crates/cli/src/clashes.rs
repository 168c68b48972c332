//! Refuses a call that would write over one of its own files, whatever names it gives them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use same_file::Handle;

use crate::staged::{is_stdout, is_stream, resolved};

/// The files that a call names. `-` is standard input or output.
#[derive(Default)]
pub struct Files {
    pub inputs: Vec<PathBuf>,
    pub outputs: Vec<PathBuf>,
}

#[derive(PartialEq)]
enum Identity {
    Existing(Handle),
    /// A file that is not there yet, or that cannot be opened.
    Named(PathBuf),
}

impl Identity {
    /// `None` for a pipe or a device, which holds nothing that could be lost.
    fn of(path: &Path) -> Option<Self> {
        match path.metadata() {
            Ok(file) if !file.is_file() => None,
            _ => match Handle::from_path(path) {
                Ok(handle) => Some(Self::Existing(handle)),
                Err(_) => resolved(path).ok().map(Self::Named),
            },
        }
    }

    /// The identity of the file, if any, to which the shell has redirected a standard stream.
    fn behind(stream: std::io::Result<Handle>) -> Option<Self> {
        let is_file = |handle: &Handle| handle.as_file().metadata().is_ok_and(|own| own.is_file());
        stream.ok().filter(is_file).map(Self::Existing)
    }
}

impl Files {
    pub fn new<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>, output: &Path) -> Self {
        Self { inputs: inputs.into_iter().cloned().collect(), outputs: vec![output.to_owned()] }
    }

    /// Fails if an output or the trace is another file of the call. The exception is an output over
    /// an input, which is replaced only after it has been read.
    pub fn check(&self, config: Option<&Path>, trace: Option<&Path>) -> Result<()> {
        let written = |path: &Path| match is_stdout(path) {
            true => Identity::behind(Handle::stdout()),
            false => Identity::of(path),
        };
        let mut taken: Vec<_> = config.map(configuration).unwrap_or_default();
        let mut streams = Vec::new();
        for path in &self.outputs {
            refuse("-o", path, written(path), &taken)?;
            // Two outputs may append to one stream, but a file output would replace what they
            // wrote.
            let named = (format!("the output {}", path.display()), written(path));
            if is_stream(path) {
                streams.push(named);
            } else {
                refuse("-o", path, written(path), &streams)?;
                taken.push(named);
            }
        }
        taken.extend(streams);
        taken.extend(self.inputs.iter().map(|path| match path == "-" {
            true => ("standard input".to_owned(), Identity::behind(Handle::stdin())),
            false => (format!("the input {}", path.display()), Identity::of(path)),
        }));
        trace.map_or(Ok(()), |path| refuse("--trace", path, written(path), &taken))
    }
}

type Taken = (String, Option<Identity>);

fn refuse(option: &str, path: &Path, own: Option<Identity>, taken: &[Taken]) -> Result<()> {
    if let Some((other, _)) = taken.iter().find(|(_, other)| own.is_some() && *other == own) {
        bail!("{option} {} is the same file as {other}; give it a path of its own", path.display());
    }
    Ok(())
}

/// A configuration file, and the kernels, data and keys that it names under `file`, `*_file` and
/// `tls_*`.
fn configuration(path: &Path) -> Vec<Taken> {
    let mut taken = vec![(format!("the configuration {}", path.display()), Identity::of(path))];
    // A pipe can be read only once.
    let text = path.is_file().then(|| std::fs::read_to_string(path).ok()).flatten();
    let table = text.and_then(|text| text.parse::<toml::Table>().ok());
    let mut values: Vec<(String, toml::Value)> = table.into_iter().flatten().collect();
    while let Some((key, value)) = values.pop() {
        match value {
            toml::Value::Table(table) => values.extend(table),
            toml::Value::Array(all) => values.extend(all.into_iter().map(|own| (key.clone(), own))),
            toml::Value::String(name) if key.ends_with("file") || key.starts_with("tls_") => {
                let identity = Identity::of(&path.with_file_name("").join(&name));
                taken.push((format!("{name}, which the configuration names"), identity));
            }
            _ => {}
        }
    }
    taken
}
