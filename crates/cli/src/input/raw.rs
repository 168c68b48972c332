//! The bytes of a file or a pipe, which can be read from any offset and more than once.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;
use tempfile::SpooledTempFile;

/// The copy of a pipe's bytes moves to a temporary file beyond this size.
const IN_MEMORY: usize = 16 << 20;

#[derive(Clone)]
pub struct RawFile(Arc<Backing>);

enum Backing {
    File { file: File, len: u64, reached: AtomicU64 },
    Pipe { spool: Mutex<Spool>, keeps_copy: AtomicBool, cursors: AtomicU64 },
}

struct Spool {
    pipe: Box<dyn Read + Send>,
    copy: SpooledTempFile,
    len: u64,
}

impl RawFile {
    /// Opens a path, where `-` stands for standard input.
    pub fn open(path: &Path) -> io::Result<Self> {
        let mut file = match path == "-" {
            true => same_file::Handle::stdin()?.as_file().try_clone()?,
            false => File::open(path)?,
        };
        if file.metadata()?.is_file() && file.stream_position().is_ok_and(|offset| offset == 0) {
            return Self::of(file);
        }
        let spool = Spool { pipe: Box::new(file), copy: SpooledTempFile::new(IN_MEMORY), len: 0 };
        Ok(Self(Arc::new(Backing::Pipe {
            spool: Mutex::new(spool),
            keeps_copy: true.into(),
            cursors: 0.into(),
        })))
    }

    fn of(file: File) -> io::Result<Self> {
        Ok(Self(Arc::new(Backing::File { len: file.metadata()?.len(), file, reached: 0.into() })))
    }

    /// A cursor at this offset. Only the newest cursor of a pipe can read, since the threads of an
    /// abandoned pass may still hold one and must not take bytes from the next pass.
    pub fn at(&self, offset: u64) -> Cursor {
        let number = match &*self.0 {
            Backing::Pipe { cursors, .. } => cursors.fetch_add(1, SeqCst) + 1,
            Backing::File { .. } => 0,
        };
        Cursor { raw: self.clone(), offset, number }
    }

    /// The length in bytes, which is unknown for a pipe.
    pub fn len(&self) -> Option<u64> {
        if let Backing::File { len, .. } = *self.0 { Some(len) } else { None }
    }

    /// How far the last read has come, from 0 to 1.
    pub fn progress(&self) -> f32 {
        match &*self.0 {
            Backing::File { len, reached, .. } => reached.load(SeqCst) as f32 / *len as f32,
            Backing::Pipe { .. } => 0.0,
        }
    }

    /// Promises that no byte will be read twice, so that a pipe's further bytes need no copy.
    pub fn forget(&self) {
        if let Backing::Pipe { keeps_copy, .. } = &*self.0 {
            keeps_copy.store(false, SeqCst);
        }
    }

    /// The same bytes with a known length, for a format whose index is at its end. A pipe is copied
    /// to a temporary file.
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

/// A reader with an offset of its own, so that several threads can read one file at once.
pub struct Cursor {
    raw: RawFile,
    pub offset: u64,
    number: u64,
}

impl Read for Cursor {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = match &*self.raw.0 {
            Backing::File { file, reached, .. } => {
                reached.store(self.offset, SeqCst);
                #[cfg(unix)]
                let count = std::os::unix::fs::FileExt::read_at(file, bytes, self.offset)?;
                #[cfg(windows)]
                let count = std::os::windows::fs::FileExt::seek_read(file, bytes, self.offset)?;
                count
            }
            Backing::Pipe { spool, keeps_copy, cursors } => {
                let (mut spool, keeps_copy) = (spool.lock(), keeps_copy.load(SeqCst));
                if cursors.load(SeqCst) != self.number {
                    return Err(io::Error::other("it is being read again"));
                }
                spool.read_at(bytes, self.offset, keeps_copy)?
            }
        };
        self.offset += count as u64;
        Ok(count)
    }
}

impl Spool {
    fn read_at(&mut self, bytes: &mut [u8], offset: u64, keeps_copy: bool) -> io::Result<usize> {
        if offset < self.len {
            self.copy.seek(SeekFrom::Start(offset))?;
            return self.copy.read(bytes);
        }
        let count = self.pipe.read(bytes)?;
        if keeps_copy {
            self.copy.seek(SeekFrom::End(0))?;
            self.copy.write_all(&bytes[..count]).map_err(|error| {
                io::Error::other(format!("cannot keep a copy in a temporary file: {error}"))
            })?;
            self.len += count as u64;
        }
        Ok(count)
    }
}

impl Seek for Cursor {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.raw.len().and_then(|len| len.checked_add_signed(step)),
        };
        self.offset = offset.ok_or(ErrorKind::UnexpectedEof)?;
        Ok(self.offset)
    }
}

/// Reads until `bytes` is full or the input ends. Returns the number of bytes read.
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
