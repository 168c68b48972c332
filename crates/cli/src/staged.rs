//! Makes a command's outputs appear together, once all of them are whole.
//!
//! Each is written to a temporary file beside its destination, and [`commit`] renames them all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::{Builder, NamedTempFile, SpooledTempFile, TempPath};

/// Every temporary name of this process, for [`remove_unfinished`]. A commit holds the lock.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static FINISHED: Mutex<Vec<Staged>> = Mutex::new(Vec::new());

/// More of a stream's output than this waits in a temporary file.
const IN_MEMORY: usize = 16 << 20;

pub trait Rewritable: Read + Write + Seek {}

impl<F: Read + Write + Seek> Rewritable for F {}

/// An output that is being written. Dropping it leaves its destination as it was.
pub struct Staged {
    failure: String,
    kind: Kind,
}

enum Kind {
    /// It will replace the file at this path.
    Beside(NamedTempFile, PathBuf),
    /// It will be copied to a pipe, a terminal or a device.
    Held(SpooledTempFile, PathBuf),
    /// It goes there as it is written.
    Direct(Box<dyn Write + Send>),
}

pub fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path)
}

/// Whether an output is added to what is there. Behind a descriptor's name may be a file that
/// others write to as well.
pub fn is_stream(path: &Path) -> bool {
    let is_open = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own));
    is_stdout(path) || fs::metadata(path).is_ok_and(|file| is_open || !file.is_file())
}

/// Where a path leads, through any links, though no file may be there yet.
pub fn resolved(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = folder.canonicalize()?;
        match fs::read_link(folder.join(name)) {
            Ok(target) => path = folder.join(target),
            Err(_) => return Ok(folder.join(name)),
        }
    }
    path.canonicalize()
}

impl Staged {
    /// With `hold`, even a stream gets nothing before the commit.
    pub fn open(path: &Path, hold: bool) -> Result<Self> {
        let failure = Self::failure(path);
        Ok(Self { kind: Kind::open(path, hold).context(failure.clone())?, failure })
    }

    /// The start of an error's message.
    pub fn failure(path: &Path) -> String {
        match is_stdout(path) {
            true => "cannot write to standard output".to_owned(),
            false => format!("cannot write {}", path.display()),
        }
    }

    /// What has been written, unless it has gone to a stream.
    pub fn file(&mut self) -> io::Result<&mut dyn Rewritable> {
        match &mut self.kind {
            Kind::Beside(file, _) => Ok(file.as_file_mut()),
            Kind::Held(file, _) => Ok(file),
            Kind::Direct(_) => Err(ErrorKind::NotSeekable.into()),
        }
    }

    /// Tells the file system how many bytes will come, which makes writing them faster.
    pub fn reserve(&mut self, bytes: usize) {
        #[cfg(target_os = "linux")]
        if let (Kind::Beside(file, _), Ok(bytes @ 1_000_000..)) = (&self.kind, bytes.try_into()) {
            let file = std::os::fd::AsRawFd::as_raw_fd(file);
            // SAFETY: the descriptor is open, and the call touches no memory.
            unsafe { libc::fallocate(file, libc::FALLOC_FL_KEEP_SIZE, 0, bytes) };
        }
    }

    /// Leaves it to the commit.
    pub fn finish(mut self) -> Result<()> {
        self.flush().with_context(|| self.failure.clone())?;
        FINISHED.lock().push(self);
        Ok(())
    }

    fn out(&mut self) -> &mut dyn Write {
        match &mut self.kind {
            Kind::Beside(file, _) => file.as_file_mut(),
            Kind::Held(file, _) => file,
            Kind::Direct(stream) => stream,
        }
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out().flush()
    }
}

impl Kind {
    fn open(path: &Path, hold: bool) -> io::Result<Self> {
        if is_stream(path) {
            return match hold {
                true => Ok(Self::Held(SpooledTempFile::new(IN_MEMORY), path.to_owned())),
                false => open_stream(path).map(Self::Direct),
            };
        }
        // A link keeps pointing at the file, which keeps its permissions.
        let path = resolved(path)?;
        let mut unfinished = UNFINISHED.lock();
        let file = beside(&path, |name| {
            File::options().read(true).write(true).create_new(true).open(name)
        })?;
        unfinished.push(file.path().to_owned());
        if let Ok(existing) = fs::metadata(&path) {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self::Beside(file, path))
    }
}

fn open_stream(path: &Path) -> io::Result<Box<dyn Write + Send>> {
    if !is_stdout(path) {
        return Ok(Box::new(File::options().append(true).open(path)?));
    } else if io::stdout().is_terminal() {
        crate::progress::hide();
    }
    Ok(Box::new(io::stdout()))
}

fn beside<F>(
    path: &Path,
    make: impl FnMut(&Path) -> io::Result<F>,
) -> io::Result<NamedTempFile<F>> {
    Builder::new().prefix(".cl-actors-").make_in(path.parent().unwrap_or(path), make)
}

/// Drops the outputs that are finished.
pub fn discard() {
    FINISHED.lock().clear();
}

/// Puts the finished outputs in their places. If one fails, the files before it are put back.
pub fn commit() -> Result<()> {
    let mut files = Vec::new();
    // What a stream has been given cannot be taken back, and it is the likelier to fail.
    for Staged { failure, kind } in std::mem::take(&mut *FINISHED.lock()) {
        match kind {
            Kind::Beside(file, path) => files.push((file, path, failure)),
            Kind::Held(mut file, path) => {
                let copied = file.rewind().and_then(|()| {
                    let mut stream = open_stream(&path)?;
                    io::copy(&mut io::BufReader::with_capacity(1 << 18, file), &mut stream)?;
                    stream.flush()
                });
                unless_closed(copied.context(failure))?;
            }
            Kind::Direct(_) => {}
        }
    }
    let (_no_interruption, mut replaced) = (UNFINISHED.lock(), Vec::new());
    while let Some((file, path, failure)) = files.pop() {
        let replace = || -> io::Result<Option<TempPath>> {
            let has_more = !files.is_empty();
            let earlier = (has_more && path.exists()).then(|| copy_of(&path)).transpose()?;
            file.persist(&path)?;
            Ok(earlier)
        };
        match replace() {
            Ok(earlier) => replaced.push((path, earlier)),
            Err(error) => {
                replaced.into_iter().for_each(put_back);
                return Err(error).context(failure);
            }
        }
    }
    Ok(())
}

/// A second name for a file, or a copy where the file system has no such names.
fn copy_of(path: &Path) -> io::Result<TempPath> {
    let link = |name: &Path| match fs::hard_link(path, name) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => fs::copy(path, name).map(drop),
        linked => linked,
    };
    Ok(beside(path, link)?.into_temp_path())
}

fn put_back((path, earlier): (PathBuf, Option<TempPath>)) {
    match earlier.map(|earlier| earlier.persist(&path)) {
        None => drop(fs::remove_file(&path)),
        Some(Ok(())) => {}
        Some(Err(failed)) => {
            let kept = failed.path.keep().unwrap_or_default();
            crate::note(format_args!("the earlier {} is now {}", path.display(), kept.display()));
        }
    }
}

/// A reader that has had enough, as `head` has, is no failure.
pub fn unless_closed(written: Result<()>) -> Result<()> {
    let is_closed = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match written {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
        other => other,
    }
}

/// For a process that ends with no chance to drop its outputs. It waits for a commit that is
/// under way, and no output can be opened or committed afterwards.
pub fn remove_unfinished() {
    if let Some(unfinished) = UNFINISHED.try_lock_for(std::time::Duration::from_secs(5)) {
        unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
        std::mem::forget(unfinished);
    }
}
