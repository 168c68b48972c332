//! Makes a command's outputs appear together, once all of them are whole.
//!
//! Each is written to a temporary file beside its destination, and [`commit`] renames them all.

use std::fs::{self, File};
use std::io::{self, ErrorKind, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::{Builder, NamedTempFile, SpooledTempFile, TempPath};

/// The paths of this process's temporary files, for [`remove_unfinished`]. A commit holds the lock,
/// so that a signal cannot interrupt it.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static FINISHED: Mutex<Vec<Staged>> = Mutex::new(Vec::new());

/// Output that is held back for a stream moves to a temporary file beyond this many bytes.
const IN_MEMORY: usize = 16 << 20;

pub trait Rewritable: Read + Write + Seek {}

impl<F: Read + Write + Seek> Rewritable for F {}

/// An output that is being written. Dropping it leaves its destination as it was.
pub struct Staged {
    failure: String,
    destination: Destination,
}

enum Destination {
    /// A temporary file that will replace the file at this path.
    Beside(NamedTempFile, PathBuf),
    /// Bytes that the commit will copy to a pipe, a terminal or a device.
    Held(SpooledTempFile, PathBuf),
    /// A stream that gets the bytes as they are written.
    Direct(Box<dyn Write + Send>),
}

pub fn is_stdout(path: &Path) -> bool {
    ["-", "/dev/stdout", "/dev/fd/1"].map(Path::new).contains(&path)
}

/// Whether an output must be appended to, and not replaced. That includes a descriptor's name such
/// as `/dev/stderr`, behind which may be a file that other processes write to.
pub fn is_stream(path: &Path) -> bool {
    let is_open = ["/dev/stderr", "/dev/fd", "/proc"].iter().any(|own| path.starts_with(own));
    is_stdout(path) || fs::metadata(path).is_ok_and(|file| is_open || !file.is_file())
}

/// The absolute path after following all links. The file itself need not exist.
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
    /// Opens an output. With `hold`, even a stream gets no bytes before the commit.
    pub fn open(path: &Path, hold: bool) -> Result<Self> {
        let failure = Self::failure(path);
        Ok(Self { destination: Destination::open(path, hold).context(failure.clone())?, failure })
    }

    /// The start of the message for any error in writing to this path.
    pub fn failure(path: &Path) -> String {
        match is_stdout(path) {
            true => "cannot write to standard output".to_owned(),
            false => format!("cannot write {}", path.display()),
        }
    }

    /// The temporary file, for rewriting. A stream that is not held back has none.
    pub fn file(&mut self) -> io::Result<&mut dyn Rewritable> {
        match &mut self.destination {
            Destination::Beside(file, _) => Ok(file.as_file_mut()),
            Destination::Held(file, _) => Ok(file),
            Destination::Direct(_) => Err(ErrorKind::NotSeekable.into()),
        }
    }

    /// Tells the file system how many bytes will come, which makes writing them faster.
    pub fn reserve(&mut self, bytes: usize) {
        #[cfg(target_os = "linux")]
        if let (Destination::Beside(file, _), Ok(bytes @ 1_000_000..)) =
            (&self.destination, bytes.try_into())
        {
            let file = std::os::fd::AsRawFd::as_raw_fd(file);
            // SAFETY: the descriptor is open, and the call touches no memory.
            unsafe { libc::fallocate(file, libc::FALLOC_FL_KEEP_SIZE, 0, bytes) };
        }
    }

    /// Marks the output as complete, so that [`commit`] puts it in place.
    pub fn finish(mut self) -> Result<()> {
        self.flush().with_context(|| self.failure.clone())?;
        FINISHED.lock().push(self);
        Ok(())
    }

    fn out(&mut self) -> &mut dyn Write {
        match &mut self.destination {
            Destination::Beside(file, _) => file.as_file_mut(),
            Destination::Held(file, _) => file,
            Destination::Direct(stream) => stream,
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

impl Destination {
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
    // Streams go first, since writing to one is likelier to fail than a rename is.
    for Staged { failure, destination } in std::mem::take(&mut *FINISHED.lock()) {
        match destination {
            Destination::Beside(file, path) => files.push((file, path, failure)),
            Destination::Held(mut file, path) => {
                let copied = file.rewind().and_then(|()| {
                    let mut stream = open_stream(&path)?;
                    io::copy(&mut io::BufReader::with_capacity(1 << 18, file), &mut stream)?;
                    stream.flush()
                });
                unless_closed(copied.context(failure))?;
            }
            Destination::Direct(_) => {}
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

/// A backup of a file: a hard link, or a copy where the file system has no links.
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
            crate::report::note(format_args!(
                "the earlier {} is now {}",
                path.display(),
                kept.display()
            ));
        }
    }
}

/// Ignores a broken pipe, which only means that a consumer such as `head` wants no more.
pub fn unless_closed(written: Result<()>) -> Result<()> {
    let is_closed = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
    match written {
        Err(error) if error.downcast_ref().is_some_and(is_closed) => Ok(()),
        other => other,
    }
}

/// Removes the temporary files of a process that is about to exit without running destructors. It
/// waits for a commit that is under way, and blocks any later one.
pub fn remove_unfinished() {
    if let Some(unfinished) = UNFINISHED.try_lock_for(std::time::Duration::from_secs(5)) {
        unfinished.iter().for_each(|path| drop(fs::remove_file(path)));
        std::mem::forget(unfinished);
    }
}
