//! A pass on its way from its hooks to its actors.

use std::sync::Arc;

use cl_actors::{Device, Error, Program, Result};

use super::actors::PassActors;
use super::hooks::Hooks;
use super::launch::Kernel;
use super::layout::Layout;
use super::pass::{Fault, Pass};
use super::program::program;
use crate::blocks::{OPTIONS, Source};
use crate::fitting::tuned;
use crate::tuning::Tuning;

/// Without this, OpenCL lets quotients and square roots of `f32` be off by a few last places.
const ROUNDING: &str = "-cl-fp32-correctly-rounded-divide-sqrt";

/// A pass's program for one device, before it is built.
#[derive(Clone, Debug)]
pub struct PassSource {
    /// What the program begins with, and the caller's tuning, for a build with smaller work-groups.
    head: Source,
    chosen: Option<Tuning>,
    text: Arc<str>,
    kernel: Arc<Kernel>,
}

/// A pass's built program.
#[derive(Clone, Debug)]
pub struct PassProgram {
    program: Program,
    kernel: Arc<Kernel>,
}

impl PassSource {
    /// The program of a pass, with this tuning or the best.
    ///
    /// # Panics
    /// If the pass names a term, an array or a scalar that it does not have.
    pub fn new(pass: &Pass, device: &Device, tuning: Option<Tuning>) -> Result<Self> {
        Self::of_hooks(Source::new(device), pass.hooks(), tuning)
    }

    pub(super) fn of_hooks(source: Source, hooks: Hooks, tuning: Option<Tuning>) -> Result<Self> {
        let layout = Layout::new(&hooks, tuning, source.device().info())?;
        let text = program(source.clone(), &hooks, &layout)?.text().into();
        Ok(Self { head: source, chosen: tuning, text, kernel: Arc::new(Kernel { hooks, layout }) })
    }

    /// The OpenCL C. Passes of the same text and tuning can share a [`PassProgram`].
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Builds it. Division and square roots are rounded as IEEE 754 says, if the device can do that.
    pub async fn build(&self) -> Result<PassProgram> {
        let build = |tuning| async move {
            if tuning == self.kernel.layout.tiling.tuning {
                return self.build_as_it_is().await;
            }
            let hooks = self.kernel.hooks.clone();
            Self::of_hooks(self.head.clone(), hooks, Some(tuning))?.build_as_it_is().await
        };
        tuned(self.head.device(), self.chosen, build).await
    }

    async fn build_as_it_is(&self) -> Result<PassProgram> {
        let device = self.head.device();
        let program = match self.kernel.hooks.arithmetic {
            None => device.build_with(&self.text, OPTIONS).await?,
            Some(_) => build_rounding(device, &self.text, "").await?,
        };
        program.check_work_groups()?;
        Ok(PassProgram { program, kernel: self.kernel.clone() })
    }
}

pub(super) async fn build_rounding(device: &Device, text: &str, options: &str) -> Result<Program> {
    match device.build_with(text, &format!("{OPTIONS} {ROUNDING} {options}")).await {
        Err(Error::Build { .. } | Error::Driver { .. }) => device.build_with(text, OPTIONS).await,
        built => built,
    }
}

impl PassProgram {
    /// Starts the pass's actors. `explain` makes the error of a call in which a term failed.
    ///
    /// # Safety
    /// The pass must be as [`Pass`] describes it: each term of the type that its users need, each shift a
    /// scalar from the host, and one mask for all that is kept. In every call, each array that the pass
    /// streams must be as long as its places need, also where that length is still on the device.
    pub async unsafe fn spawn(
        &self,
        explain: impl Fn(Fault) -> Error + Send + Sync + 'static,
    ) -> Result<PassActors> {
        PassActors::spawn(self.kernel.clone(), self.program.clone(), Arc::new(explain)).await
    }
}
