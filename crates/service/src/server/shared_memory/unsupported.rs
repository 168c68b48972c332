//! Stands in for `mapping.rs` on systems other than Linux, where no region can be registered.

use std::io::{Error, Result};
use std::mem::MaybeUninit;

pub enum Mapping {}

impl Mapping {
    pub fn open(_: &str, _: u64, _: u64) -> Result<Self> {
        Err(Error::other("shared memory needs Linux"))
    }

    pub fn check(&self) -> Result<()> {
        match *self {}
    }

    pub fn read(&self, _: usize, _: &mut [MaybeUninit<u8>]) -> Result<()> {
        match *self {}
    }

    pub fn write(&self, _: usize, _: &[u8]) -> Result<()> {
        match *self {}
    }
}
