//! What can go wrong. An error keeps its kind and its text across the network.

use std::fmt;

use cl_actors::ErrorKind;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident: $kind:literal, $status:literal;)*) => {
        /// Why a request or a set-up step failed. Each variant holds the whole message.
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* #[error("{0}")] $variant(String),)*
        }

        impl Error {
            /// The name of its kind, as in an HTTP error's `kind` and in the metrics.
            pub fn kind(&self) -> &'static str {
                match self { $(Self::$variant(_) => $kind,)* }
            }

            pub(crate) fn status(&self) -> u16 {
                match self { $(Self::$variant(_) => $status,)* }
            }

            pub(crate) fn from_kind(kind: &str, message: String) -> Self {
                match kind { $($kind => Self::$variant(message),)* _ => Self::Internal(message) }
            }
        }
    };
}

errors! {
    /// The request or the configuration is at fault.
    Invalid: "invalid", 400;
    /// A result does not fit its type.
    Overflow: "overflow", 400;
    /// The token is missing or wrong.
    Unauthorized: "unauthorized", 401;
    /// The request looks as if a web page made it, or NATS refused a permission that it needs.
    Forbidden: "forbidden", 403;
    /// There is no such pipeline, version or resident data.
    NotFound: "not_found", 404;
    /// The other end was too slow in sending.
    Slow: "slow", 408;
    /// The request is past a limit on its size or its work.
    TooLarge: "too_large", 413;
    /// The service is full at present.
    Busy: "busy", 429;
    /// The device lacks a feature, is lost, or hangs.
    Device: "device", 500;
    /// A fault of the service itself.
    Internal: "internal", 500;
    /// The worker is starting or stopping, or went silent.
    Unavailable: "unavailable", 503;
    /// There is no server at the address, or no worker in the group.
    Unreachable: "unreachable", 503;
    /// The deadline passed.
    Deadline: "deadline", 504;
}

impl Error {
    /// Says where it happened.
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self::from_kind(self.kind(), format!("{place}: {self}"))
    }

    /// Whether another try, perhaps on another worker, may succeed.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Busy(_) | Self::Unavailable(_) | Self::Device(_) | Self::Slow(_))
    }
}

impl From<cl_actors::Error> for Error {
    fn from(error: cl_actors::Error) -> Self {
        let variant = match (error.cause(), error.kind()) {
            (cl_actors::Error::TooLarge { .. }, _) => Self::TooLarge,
            (cl_actors::Error::Unsupported(_), _) | (_, ErrorKind::Invalid) => Self::Invalid,
            (_, ErrorKind::Overflow) => Self::Overflow,
            (_, ErrorKind::Busy | ErrorKind::OutOfMemory) => Self::Busy,
            (_, ErrorKind::Deadline) => Self::Deadline,
            (_, ErrorKind::Device) => Self::Device,
            (_, ErrorKind::ShutDown) => Self::Unavailable,
            _ => Self::Internal,
        };
        variant(error.to_string())
    }
}

/// The error of a remote stage. A service that cannot be used counts as a missing device.
impl From<Error> for cl_actors::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Overflow(text) => Self::Overflow(text.replacen("overflow: ", "", 1)),
            Error::Busy(_) => Self::Busy,
            Error::Deadline(_) => Self::Deadline,
            Error::Device(text)
            | Error::Unavailable(text)
            | Error::Unreachable(text)
            | Error::Slow(text) => Self::Unsupported(text),
            other => Self::custom(other),
        }
    }
}

/// An [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::error::Error::Invalid(format!($($message)*)) };
}
pub(crate) use invalid;

/// Returns an [`Error::Invalid`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        if !$condition {
            return Err($crate::error::invalid!($($message)*));
        }
    };
}
pub(crate) use ensure;

/// A caller's text as a message may repeat it: escaped, and short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names with commas between them.
pub(crate) fn listed(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.is_empty() { "none".to_owned() } else { names.join(", ") }
}

/// An error and all that led to it.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut texts: Vec<String> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    texts.dedup_by(|cause, earlier| earlier.contains(cause.as_str()));
    texts.join(": ")
}
