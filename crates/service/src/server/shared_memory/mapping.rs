//! A part of a POSIX shared memory object, which its owner may shrink or remove at any time.
//!
//! Touching a mapped page beyond the object's end would kill the process with SIGBUS. So only the
//! kernel touches the mapping, in `process_vm_readv` and `process_vm_writev`, which then fail. A plain
//! `pwrite` would be safe too, but takes a lock that lets one thread write at a time.

use std::fs::{self, OpenOptions};
use std::io::{Error, Result};
use std::mem::MaybeUninit;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memmap2::{MmapOptions, MmapRaw};

/// Where `shm_open` keeps its objects.
const FOLDER: &str = "/dev/shm";

pub struct Mapping {
    memory: MmapRaw,
    path: PathBuf,
    inode: u64,
    /// The object's byte at which the mapping ends.
    end: u64,
}

impl Mapping {
    pub fn open(key: &str, offset: u64, len: u64) -> Result<Self> {
        let name = key.strip_prefix('/').unwrap_or(key);
        if name.contains('/') || matches!(name, "" | "." | "..") {
            return Err(Error::other("it must be a name with no slash but at its start"));
        }
        let path = Path::new(FOLDER).join(name);
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK | libc::O_NOCTTY;
        let file = OpenOptions::new().read(true).write(true).custom_flags(flags).open(&path)?;
        let (object, end) = (file.metadata()?, offset.saturating_add(len));
        if !object.is_file() {
            return Err(Error::other("it is no shared memory object"));
        } else if end > object.len() {
            let size = object.len();
            return Err(Error::other(format!(
                "it has {size} bytes, too few for {len} at the offset {offset}"
            )));
        }
        let memory = MmapOptions::new().offset(offset).len(len as usize).map_raw(&file)?;
        Ok(Self { memory, path, inode: object.ino(), end })
    }

    /// An error if the object has shrunk, or if its key no longer leads to it.
    pub fn check(&self) -> Result<()> {
        match fs::symlink_metadata(&self.path) {
            Ok(object) if object.ino() == self.inode && object.len() >= self.end => Ok(()),
            Ok(object) if object.ino() == self.inode => {
                Err(Error::other(format!("its object has shrunk to {} bytes", object.len())))
            }
            _ => Err(Error::other("its object was removed; unregister it")),
        }
    }

    /// Unless this fails, it writes every byte of `to`.
    pub fn read(&self, offset: usize, to: &mut [MaybeUninit<u8>]) -> Result<()> {
        // SAFETY: the bytes may be written.
        unsafe { self.copy(libc::process_vm_readv, offset, to.as_mut_ptr().cast(), to.len()) }
    }

    pub fn write(&self, offset: usize, from: &[u8]) -> Result<()> {
        // SAFETY: this call only reads the bytes.
        unsafe { self.copy(libc::process_vm_writev, offset, from.as_ptr().cast_mut(), from.len()) }
    }

    /// # Safety
    /// `call` may do what it does with the `len` bytes at `own`.
    unsafe fn copy(&self, call: Copy, offset: usize, own: *mut u8, len: usize) -> Result<()> {
        assert!(offset + len <= self.memory.len());
        let mut done = 0;
        while done < len {
            let span = |start: *mut u8| libc::iovec {
                iov_base: start.wrapping_add(done).cast(),
                iov_len: len - done,
            };
            let (own, shared) = (span(own), span(self.memory.as_mut_ptr().wrapping_add(offset)));
            // SAFETY: see above; and the other span lies in the mapping, to which no reference exists.
            let copied = unsafe { call(libc::getpid(), &own, 1, &shared, 1, 0) };
            if copied <= 0 {
                let error = Error::last_os_error();
                self.check()?;
                return Err(Error::other(format!("{error}; is {FOLDER} full?")));
            }
            done += copied as usize;
        }
        Ok(())
    }
}

type Copy = unsafe extern "C" fn(
    libc::pid_t,
    *const libc::iovec,
    libc::c_ulong,
    *const libc::iovec,
    libc::c_ulong,
    libc::c_ulong,
) -> libc::ssize_t;
