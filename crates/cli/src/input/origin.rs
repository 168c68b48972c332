//! The bytes of a file or a pipe, which can be read from any place and more than once.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

/// More of a pipe's bytes than this are kept in a temporary file.
const IN_MEMORY: usize = 16 << 20;

#[derive(Clone)]
pub struct Origin(Arc<Kind>);

enum Kind {
    File { file: File, len: u64, reached: AtomicU64 },
    Pipe { spool: Mutex<Spool>, keeps: AtomicBool, cursors: AtomicU64 },
}

struct Spool {
    pipe: Box<dyn Read + Send>,
    kept: SpooledTempFile,
    len: u64,
}

impl Origin {
    /// `-` is standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = match path == "-" {
            true => same_file::Handle::stdin()?.as_file().try_clone()?,
            false => File::open(path)?,
        };
        if file.metadata()?.is_file() && file.stream_position().is_ok_and(|place| place == 0) {
            return Self::of(file);
        }
        let spool = Spool { pipe: Box::new(file), kept: SpooledTempFile::new(IN_MEMORY), len: 0 };
        Ok(Self(Arc::new(Kind::Pipe {
            spool: Mutex::new(spool),
            keeps: true.into(),
            cursors: 0.into(),
        })))
    }

    fn of(file: File) -> io::Result<Self> {
        Ok(Self(Arc::new(Kind::File { len: file.metadata()?.len(), file, reached: 0.into() })))
    }

    /// Of a pipe's cursors, only the newest can read. The threads of a pass that was given up may
    /// still hold one, and must not take bytes from the next.
    pub fn at(&self, place: u64) -> Cursor {
        let number = match &*self.0 {
            Kind::Pipe { cursors, .. } => cursors.fetch_add(1, SeqCst) + 1,
            Kind::File { .. } => 0,
        };
        Cursor { origin: self.clone(), place, number }
    }

    /// Unknown for a pipe.
    pub fn len(&self) -> Option<u64> {
        if let Kind::File { len, .. } = *self.0 { Some(len) } else { None }
    }

    /// How far the last read has come, from 0 to 1.
    pub fn progress(&self) -> f32 {
        match &*self.0 {
            Kind::File { len, reached, .. } => reached.load(SeqCst) as f32 / *len as f32,
            Kind::Pipe { .. } => 0.0,
        }
    }

    /// Says that nothing will be read twice, so a pipe's further bytes need not be kept.
    pub fn forget(&self) {
        if let Kind::Pipe { keeps, .. } = &*self.0 {
            keeps.store(false, SeqCst);
        }
    }

    /// The same bytes with a known length, for a format whose index is at its end.
    pub fn whole(&self) -> io::Result<(Self, u64)> {
        if let Some(len) = self.len() {
            return Ok((self.clone(), len));
        }
        self.forget();
        let mut file = tempfile::tempfile()?;
        let len = io::copy(&mut io::BufReader::with_capacity(1 << 16, self.at(0)), &mut file)?;
        Ok((Self::of(file)?, len))
    }
}

/// A reader with a place of its own, so that several threads can read at once.
pub struct Cursor {
    origin: Origin,
    pub place: u64,
    number: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.origin.0 {
            Kind::File { file, reached, .. } => {
                reached.store(self.place, SeqCst);
                #[cfg(unix)]
                let count = std::os::unix::fs::FileExt::read_at(file, bytes, self.place)?;
                #[cfg(windows)]
                let count = std::os::windows::fs::FileExt::seek_read(file, bytes, self.place)?;
                count
            }
            Kind::Pipe { spool, keeps, cursors } => {
                let (mut spool, keeps) = (spool.lock(), keeps.load(SeqCst));
                if cursors.load(SeqCst) != self.number {
                    return Err(io::Error::other("it is being read again"));
                }
                spool.read_at(bytes, self.place, keeps)?
            }
        };
        self.place += count as u64;
        Ok(count)
    }
}

impl Spool {
    fn read_at(&mut self, bytes: &mut [u8], place: u64, keeps: bool) -> io::Result<usize> {
        if place < self.len {
            self.kept.seek(SeekFrom::Start(place))?;
            return self.kept.read(bytes);
        }
        let count = self.pipe.read(bytes)?;
        if keeps {
            self.kept.seek(SeekFrom::End(0))?;
            self.kept.write_all(&bytes[..count]).map_err(|error| {
                io::Error::other(format!("cannot keep a copy in a temporary file: {error}"))
            })?;
            self.len += count as u64;
        }
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let place = match to {
            SeekFrom::Start(place) => Some(place),
            SeekFrom::Current(step) => self.place.checked_add_signed(step),
            SeekFrom::End(step) => self.origin.len().and_then(|len| len.checked_add_signed(step)),
        };
        self.place = place.ok_or(ErrorKind::UnexpectedEof)?;
        Ok(self.place)
    }
}

/// Fills `bytes` as far as the reader has any, and tells how far that is.
pub fn fill(reader: &mut dyn Read, bytes: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < bytes.len() {
        match reader.read(&mut bytes[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
