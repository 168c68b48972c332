//! The rules for the names of plans, arrays and versions.

use crate::error::Result;
use crate::message::ensure;

/// The most inputs, and the most outputs, that one call may have.
pub const MOST_TENSORS: usize = 64;

/// An error unless the name is safe to put into a URL, a NATS subject or a metric's label.
pub fn check_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    ensure!(
        is_plain && (1..=64).contains(&name.len()),
        "the name {name:?} must be 1 to 64 letters, digits, _ and -"
    );
    Ok(())
}

/// As [`check_name`], but a version may also have points.
pub fn check_version(version: &str) -> Result<()> {
    check_name(&version.replace('.', "_"))
}
