//! What can go wrong. The service uses the same type, so an error keeps its kind on its way to a caller.

use std::fmt;

use cl_actors::ErrorKind;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! errors {
    ($($(#[$doc:meta])* $variant:ident: $kind:literal;)*) => {
        /// Why a request or a set-up step failed. Each variant holds the whole message.
        #[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
        #[non_exhaustive]
        pub enum Error {
            $($(#[$doc])* #[error("{0}")] $variant(String),)*
        }

        impl Error {
            /// The name of the error's kind, as in an HTTP error's `kind` and in the metrics.
            pub fn kind(&self) -> &'static str {
                match self { $(Self::$variant(_) => $kind,)* }
            }

            /// The error of the kind that [`kind`](Self::kind) names so. An unknown name gives `Internal`.
            pub fn from_kind(kind: &str, message: String) -> Self {
                match kind { $($kind => Self::$variant(message),)* _ => Self::Internal(message) }
            }
        }
    };
}

errors! {
    /// The request or the configuration is at fault.
    Invalid: "invalid";
    /// A result does not fit its type.
    Overflow: "overflow";
    /// The token is missing or wrong.
    Unauthorized: "unauthorized";
    /// The request looks as if a web page made it, or NATS refused a permission that it needs.
    Forbidden: "forbidden";
    /// There is no such pipeline, version or resident data.
    NotFound: "not_found";
    /// The other end was too slow in sending.
    Slow: "slow";
    /// The request is past a limit on its size or its work.
    TooLarge: "too_large";
    /// The service is full at present.
    Busy: "busy";
    /// The device lacks a feature, is lost, or hangs.
    Device: "device";
    /// A fault of the service itself.
    Internal: "internal";
    /// The worker is starting or stopping, or went silent.
    Unavailable: "unavailable";
    /// There is no server at the address, or no worker in the group.
    Unreachable: "unreachable";
    /// The deadline passed.
    Deadline: "deadline";
}

impl Error {
    /// The same error, with the place where it happened put before its message.
    #[must_use]
    pub fn within(self, place: impl fmt::Display) -> Self {
        Self::from_kind(self.kind(), format!("{place}: {self}"))
    }
}

impl From<cl_actors::Error> for Error {
    fn from(error: cl_actors::Error) -> Self {
        if let cl_actors::Error::Custom(own) = error.cause()
            && let Some(own) = own.downcast_ref::<Self>()
        {
            return Self::from_kind(own.kind(), error.to_string());
        }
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
