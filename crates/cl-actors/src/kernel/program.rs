//! OpenCL C source, built for a device.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::{Declaration, Message};
use crate::device::Device;
use crate::driver;
use crate::error::{Error, Result};
use crate::pipeline::off_thread;

/// A program built for one device. The process builds each source once per device and options,
/// unless it has an `#include`. Programs are equal if they are the same build.
#[derive(Clone)]
pub struct Program {
    pub(super) device: Device,
    pub(super) built: Arc<driver::Program>,
    source: Arc<str>,
    pub(super) options: Arc<str>,
}

impl Device {
    /// Builds OpenCL C source. An error holds the compiler's log, with the source's line numbers.
    pub async fn build(&self, source: &str) -> Result<Program> {
        self.build_with(source, "").await
    }

    /// [`build`](Self::build) with compiler options, such as `-D WIDTH=4`.
    pub async fn build_with(&self, source: &str, options: &str) -> Result<Program> {
        let (device, source, options) =
            (self.clone(), Arc::<str>::from(source), Arc::<str>::from(options));
        off_thread(move || {
            device.check_host_buffers();
            Ok(Program {
                built: device.core().context.program(&source, &options)?,
                device,
                source,
                options,
            })
        })
        .await
    }

    /// Builds a file with compiler options. The log names the file. Its `#include`s are looked for
    /// beside it, unless the folder's path holds a space or a quote, which drivers parse differently.
    pub async fn build_file(&self, path: impl AsRef<Path>, options: &str) -> Result<Program> {
        let path = path.as_ref().to_owned();
        let name = path.display().to_string();
        let unreadable = |error| Error::invalid(format!("{name}: {error}"));
        let folder = std::path::absolute(&path)
            .map_err(unreadable)?
            .parent()
            .map(|folder| folder.display().to_string());
        let text = off_thread(|| Ok(std::fs::read(path))).await?.map_err(unreadable)?;

        let source = String::from_utf8_lossy(&text);
        let options = match folder
            .filter(|folder| !folder.contains(|c: char| c.is_whitespace() || "\"'".contains(c)))
        {
            Some(folder) => format!("{options} -I {folder}"),
            None => options.to_owned(),
        };
        // A `#line` could name the file, but NVIDIA's log ignores it and would count its line.
        self.build_with(source.trim_start_matches('\u{feff}'), &options).await.map_err(|error| {
            match error {
                Error::Build { log } => Error::Build { log: format!("in {name}:\n{log}") },
                other => other,
            }
        })
    }
}

impl Program {
    /// The device that it was built for.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The text that it was built from.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The names of its kernels.
    pub fn kernel_names(&self) -> &[String] {
        &self.built.kernel_names
    }

    /// Begins to declare one of its kernels as an actor that takes messages of type `M`.
    pub fn kernel<M: Message>(&self, name: &str) -> Declaration<M, M::Parts, ()> {
        Declaration::new(self.clone(), name)
    }

    /// The largest work-group that a kernel can run in. Its use of registers can put this below the
    /// device's [`max_work_group_size`](crate::DeviceInfo::max_work_group_size).
    pub fn max_work_group_size(&self, kernel: &str) -> Result<usize> {
        Ok(self.create_kernel(kernel)?.max_group_size)
    }

    /// An [`Error::GroupTooLarge`] if a kernel's `reqd_work_group_size` is above its own limit, so that it
    /// must be built again for smaller groups.
    pub fn check_work_groups(&self) -> Result<()> {
        // NVIDIA's compiler fits a kernel to its required size, and its driver reports a lower limit.
        if self.device.info().compute_capability.is_some() {
            return Ok(());
        }
        self.kernel_names().iter().try_for_each(|name| {
            let kernel = self.create_kernel(name)?;
            let required = kernel.required_group.map_or(1, |sizes| sizes.iter().product());
            match kernel.max_group_size {
                limit if limit < required => {
                    Err(Error::GroupTooLarge { kernel: name.clone(), required, limit })
                }
                _ => Ok(()),
            }
        })
    }

    pub(super) fn create_kernel(&self, name: &str) -> Result<driver::Kernel> {
        if !self.kernel_names().iter().any(|known| known == name) {
            let problem = format!(
                "the program has no such kernel; it has: {}",
                self.kernel_names().join(", ")
            );
            return Err(Error::Signature { kernel: name.to_owned(), problem });
        }
        driver::Kernel::new(&self.device.core().context, &self.built, name)
    }

    /// Whether the source still builds with more text at its end. Blocks.
    pub(super) fn builds_with(&self, addition: &str) -> Result<bool> {
        match self
            .device
            .core()
            .context
            .program(&format!("{}\n\n{addition}", self.source), &self.options)
        {
            Ok(_) => Ok(true),
            Err(Error::Build { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program")
            .field("device", &self.device)
            .field("kernels", &self.kernel_names())
            .finish()
    }
}

impl PartialEq for Program {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.built, &other.built)
    }
}
