//! What can go wrong, and how a caller tells the cases apart.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use opencl3::error_codes::error_text;

/// A result whose error is this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

const INSTALL: &str = "Install your GPU vendor's OpenCL driver, or PoCL to run on the CPU \
    (Debian and Ubuntu: apt install pocl-opencl-icd)";

/// Why a request or a set-up step failed. Match on [`Error::kind`] to decide what to do.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The OpenCL library is not installed.
    #[error("no OpenCL library was found. {INSTALL}")]
    NoDriver,
    /// No platform offers a usable device.
    #[error("no OpenCL device was found. {INSTALL}{}", lines(.problems))]
    NoDevice {
        /// What went wrong with the platforms that were found.
        problems: Vec<String>,
    },
    /// No device matches the one asked for.
    #[error("no device matches {wanted:?}. The devices are:{}", lines(.devices))]
    DeviceNotFound {
        /// What was asked for.
        wanted: String,
        /// One line for each device that exists.
        devices: Vec<String>,
    },
    /// The device lacks something that the job needs.
    #[error("{0}")]
    Unsupported(String),
    /// The compiler refused a program.
    #[error("the program does not build:\n{log}")]
    Build {
        /// The compiler's log.
        log: String,
    },
    /// A declaration does not match its kernel.
    #[error("kernel {kernel}: {problem}")]
    Signature {
        /// The kernel's name.
        kernel: String,
        /// The argument and what is wrong with it.
        problem: String,
    },
    /// A kernel requires larger work-groups than the device can give it, as when it needs many registers.
    #[error(
        "kernel {kernel} requires work-groups of {required}, but the device runs it in at most {limit}"
    )]
    GroupTooLarge {
        /// The kernel's name.
        kernel: String,
        /// The work-items of its `reqd_work_group_size`.
        required: usize,
        /// The kernel's own limit.
        limit: usize,
    },
    /// The input, range or configuration cannot be used as it is.
    #[error("{0}")]
    Invalid(String),
    /// A result does not fit its type.
    #[error("overflow: {0}")]
    Overflow(String),
    /// An array exceeds the largest buffer that the device allows.
    #[error(
        "an array of {bytes} bytes is too large for {device}, which takes at most {limit} bytes in one array"
    )]
    TooLarge {
        /// The array's size.
        bytes: u128,
        /// The largest size that would fit.
        limit: u64,
        /// The device's name.
        device: String,
    },
    /// Memory is short at present. The request may succeed once other memory is dropped.
    #[error(
        "out of memory on {device}: {bytes} more bytes were needed, with {in_use} of {budget} in use"
    )]
    OutOfMemory {
        /// The size that was asked for.
        bytes: u64,
        /// What this system's live buffers hold.
        in_use: u64,
        /// What this system may hold.
        budget: u64,
        /// The device's name.
        device: String,
    },
    /// The host could not provide memory for a result.
    #[error("out of host memory: a result needs {bytes} bytes")]
    OutOfHostMemory {
        /// The size that was asked for.
        bytes: usize,
    },
    /// The driver reported a failure.
    #[error("the OpenCL driver failed in {call}: {} ({code})", error_text(*.code))]
    Driver {
        /// The OpenCL function.
        call: &'static str,
        /// Its error code.
        code: i32,
    },
    /// The device does not finish its work; see [`Device::check_health`](crate::Device::check_health).
    #[error("{device} hangs: its work has made no progress for {patience:?}")]
    Hung {
        /// The device's name.
        device: String,
        /// How long it was waited for.
        patience: std::time::Duration,
    },
    /// The pipeline is at its [`Limits`](crate::Limits).
    #[error("the pipeline is full; try again, or use send, which waits for room")]
    Busy,
    /// The deadline passed before the answer came.
    #[error("the deadline passed")]
    Deadline,
    /// The system takes no more requests.
    #[error("the compute system has shut down")]
    ShutDown,
    /// A closure given to a stage panicked.
    #[error("panicked: {0}")]
    Panic(String),
    /// A user's stage returned an error of its own.
    #[error(transparent)]
    Custom(Arc<dyn std::error::Error + Send + Sync>),
    /// Any of the above, with the stage where it happened.
    #[error("{stage}: {cause}")]
    Stage {
        /// The stage's name.
        stage: Arc<str>,
        /// What happened there.
        cause: Box<Error>,
    },
}

/// The classes of [`Error`] that call for different handling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is at fault, and would fail again.
    Invalid,
    /// A result does not fit its type.
    Overflow,
    /// The pipeline is full. Try again later.
    Busy,
    /// The deadline passed.
    Deadline,
    /// Memory is short at present.
    OutOfMemory,
    /// The device is missing, lacks a feature or has failed.
    Device,
    /// A user's closure panicked.
    Panic,
    /// The system has shut down.
    ShutDown,
}

impl Error {
    /// Rejects a request with a message.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// Wraps an error of your own, which [`Error::Custom`] gives back for downcasting.
    pub fn custom(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(ours) => *ours,
            Err(theirs) => Self::Custom(theirs.into()),
        }
    }

    /// The error's class.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Stage { cause, .. } => cause.kind(),
            Self::NoDriver
            | Self::NoDevice { .. }
            | Self::DeviceNotFound { .. }
            | Self::Unsupported(_)
            | Self::GroupTooLarge { .. }
            | Self::Hung { .. }
            | Self::Driver { .. } => ErrorKind::Device,
            Self::Build { .. }
            | Self::Signature { .. }
            | Self::Invalid(_)
            | Self::TooLarge { .. }
            | Self::Custom(_) => ErrorKind::Invalid,
            Self::Overflow(_) => ErrorKind::Overflow,
            Self::OutOfMemory { .. } | Self::OutOfHostMemory { .. } => ErrorKind::OutOfMemory,
            Self::Busy => ErrorKind::Busy,
            Self::Deadline => ErrorKind::Deadline,
            Self::ShutDown => ErrorKind::ShutDown,
            Self::Panic(_) => ErrorKind::Panic,
        }
    }

    /// The stage that failed, if a request did.
    pub fn stage(&self) -> Option<&str> {
        match self {
            Self::Stage { stage, .. } => Some(stage),
            _ => None,
        }
    }

    /// The error without its stage.
    pub fn cause(&self) -> &Self {
        match self {
            Self::Stage { cause, .. } => cause,
            _ => self,
        }
    }

    /// Names the stage, unless the error already comes from another.
    pub(crate) fn at(self, stage: &Arc<str>) -> Self {
        match self {
            Self::Stage { .. } => self,
            _ => Self::Stage { stage: stage.clone(), cause: Box::new(self) },
        }
    }

    pub(crate) fn unanswered() -> Self {
        Self::Panic("a stage ended without an answer".to_owned())
    }

    pub(crate) fn from_panic(payload: Box<dyn std::any::Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Panic(text.unwrap_or("no message").to_owned())
    }
}

/// Runs a user's closure, so that its panic fails one request and no thread.
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(Error::from_panic(payload)))
}

fn lines(items: &[String]) -> String {
    items.iter().map(|item| format!("\n  {item}")).collect()
}
