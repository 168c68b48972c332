//! Builds error messages, here and in the crates that share [`Error`](crate::Error).

use std::fmt;

/// An [`Error::Invalid`](crate::Error::Invalid) with a formatted message.
#[macro_export]
macro_rules! invalid {
    ($($message:tt)*) => { $crate::Error::Invalid(format!($($message)*)) };
}

/// Returns an [`Error::Invalid`](crate::Error::Invalid) unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::invalid!($($message)*));
        }
    };
}

pub use {ensure, invalid};

/// A caller's text in quotes, escaped and shortened, so that a message can safely repeat it.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The names with commas between them, or `none`.
pub fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}
