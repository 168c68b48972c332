//! How much memory a piece of work takes.

use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// The most pinned host memory that one transfer passes through.
const LARGEST_STAGING: u64 = 32 << 20;

/// Bytes of memory on the host and on the device. Sums stop at `u64::MAX` and do not wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    /// Bytes of host memory.
    pub host: u64,
    /// Bytes of device memory.
    pub device: u64,
}

impl Footprint {
    /// `len` values of `size` bytes each, on the host.
    pub fn on_host(len: usize, size: usize) -> Self {
        Self { host: (len as u64).saturating_mul(size as u64), device: 0 }
    }

    /// `len` values of `size` bytes each, on the device.
    pub fn on_device(len: usize, size: usize) -> Self {
        Self { host: 0, device: Self::on_host(len, size).host }
    }

    /// The host memory that transfers take on top, where the device has memory of its own.
    pub fn staging(self) -> u64 {
        self.device.min(LARGEST_STAGING)
    }

    /// This footprint minus `other`, for the host and the device separately, and never below 0.
    pub fn beyond(self, other: Self) -> Self {
        Self {
            host: self.host.saturating_sub(other.host),
            device: self.device.saturating_sub(other.device),
        }
    }
}

impl Add for Footprint {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            host: self.host.saturating_add(other.host),
            device: self.device.saturating_add(other.device),
        }
    }
}

impl AddAssign for Footprint {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Footprint {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}
