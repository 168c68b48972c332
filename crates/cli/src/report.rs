//! Notes and errors for the user, on standard error.

use std::io::{self, Write};

/// Tells the user something on standard error, which may be closed.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

/// Says what went wrong, and gives the exit status.
pub fn conclude(outcome: anyhow::Result<()>) -> u8 {
    let Err(error) = outcome else { return 0 };
    let _ = writeln!(io::stderr(), "error: {error:#}");
    1
}
