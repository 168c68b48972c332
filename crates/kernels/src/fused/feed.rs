//! A pass that feeds another job's kernels, so that its values never pass through memory.

use std::fmt;
use std::sync::Arc;

use cl_actors::{Device, Dynamic, DynamicDeclaration, Error, Pipeline, Program, Result};

use super::hooks::{Hooks, Store};
use super::launch::{Explain, Kernel, Parts, PassCall, declare_inputs, fault_of, input_parts};
use super::layout::Layout;
use super::pass::{Fault, Output, Pass, Term, TermKind};
use super::program::with_hooks;
use super::source::{PassSource, build_rounding};
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// About how many instructions a place may take. A job unrolls the hooks for 32 places.
const HEAVIEST: usize = 64;

/// The values that a [`Grouped`](crate::groups::Grouped) job works on: arrays as they are, or the outputs
/// of a pass, which the job's kernels then work out as they load.
#[derive(Clone)]
pub struct Feed {
    pass: Arc<Pass>,
    /// Its hooks without their outputs, which are no parameters.
    kernel: Arc<Kernel>,
    explain: Explain,
    is_plain: bool,
    pub(crate) device: Device,
    pub(crate) tuning: Tuning,
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Feed").field(&self.pass).finish()
    }
}

impl Feed {
    /// Arrays of these types, for kernels with this tuning or the best.
    pub fn plain(device: &Device, types: &[DataType], tuning: Option<Tuning>) -> Result<Self> {
        let term =
            |(array, &data_type)| Term { kind: TermKind::Stream { array, shift: None }, data_type };
        let pass = Pass {
            arrays: types.to_vec(),
            lead: Some(0),
            scalars: Vec::new(),
            terms: types.iter().enumerate().map(term).collect(),
            outputs: (0..types.len()).map(Output::Each).collect(),
            is_backwards: false,
        };
        // SAFETY: each term has its array's type, and a call is refused unless the lengths are equal.
        let feed =
            unsafe { Self::new(device, pass, tuning, |_| Error::invalid("a load cannot fail")) };
        Ok(Self { is_plain: true, ..feed? })
    }

    /// Whether a pass can be a feed: it only works out each place, and that in few instructions.
    pub fn suits(pass: &Pass) -> bool {
        let hooks = pass.hooks();
        pass.outputs.iter().all(|output| matches!(output, Output::Each(_)))
            && !hooks.has_ledger()
            && hooks.weight <= HEAVIEST
    }

    /// The outputs of a pass that [suits](Self::suits). `explain` makes the error of a call in which a
    /// term failed.
    ///
    /// # Safety
    /// As for [`PassProgram::spawn`](super::PassProgram::spawn).
    pub unsafe fn new(
        device: &Device,
        pass: Pass,
        tuning: Option<Tuning>,
        explain: impl Fn(Fault) -> Error + Send + Sync + 'static,
    ) -> Result<Self> {
        if !Self::suits(&pass) {
            return Err(Error::invalid("this pass cannot feed a job"));
        }
        let tuning = Tuning::or_best(tuning, device.info())?;
        let hooks = Hooks { outputs: Vec::new(), ..pass.hooks() };
        let kernel = Arc::new(Kernel { hooks, layout: layout(tuning, 1) });
        let (pass, explain) = (Arc::new(pass), Arc::new(explain));
        Ok(Self { pass, kernel, explain, is_plain: false, device: device.clone(), tuning })
    }

    /// The type of each array that it gives.
    pub fn types(&self) -> Vec<DataType> {
        let type_of = |output: &Output| match *output {
            Output::Each(term) => Some(self.pass.terms[term].data_type),
            _ => None,
        };
        self.pass.outputs.iter().filter_map(type_of).collect()
    }

    /// Arrays of these types, on the same device and with the same tuning.
    pub(crate) fn alike(&self, types: &[DataType]) -> Result<Self> {
        Self::plain(&self.device, types, Some(self.tuning))
    }

    /// The number of a call's places, or the bound on them.
    pub(crate) fn len(&self, call: &PassCall) -> usize {
        self.kernel.bound_of(call)
    }

    /// The tiles of kernels whose work-items have so many steps' loads under way. On a GPU a tile is one
    /// batch of `feed.cl`.
    pub(crate) fn tiling(&self, loads: usize) -> Tiling {
        layout(self.tuning, loads).tiling
    }

    /// The start of a job's program: the hooks, and `feed.cl`.
    pub(crate) fn source(&self, loads: usize) -> Result<Source> {
        let mut hooks = self.pass.hooks();
        // No step stores an output of this kind.
        hooks.outputs.iter_mut().for_each(|output| output.0 = Store::Single);
        let both = [&hooks, &self.kernel.hooks];
        let source = with_hooks(Source::new(&self.device), both, &layout(self.tuning, loads))?;
        let gathers = self.pass.terms.iter().any(|term| matches!(term.kind, TermKind::Read { .. }));
        Ok(with_file!(source.flag("GATHERS", gathers), "feed.cl"))
    }

    pub(crate) async fn build(&self, source: Source) -> Result<Program> {
        build_rounding(&self.device, &source.text(), "").await
    }

    /// The same, with a limit on the registers of each `LEAN_KERNEL` on NVIDIA, and more for a pass's terms.
    pub(crate) async fn build_lean(&self, source: Source, registers: usize) -> Result<Program> {
        if self.tuning.shape != Shape::Nvidia {
            return self.build(source).await;
        }
        let registers = if self.kernel.hooks.weight > 0 { registers + 16 } else { registers };
        build_rounding(&self.device, &source.text(), &format!("-cl-nv-maxrregcount={registers}"))
            .await
    }

    /// Declares `FEED_PARAMETERS`. `bits` finds the numbers of [`operands`](Self::operands) in a context.
    pub(crate) fn declare<C: Send + 'static>(
        &self,
        declared: DynamicDeclaration<C>,
        bits: fn(&C, usize) -> u64,
    ) -> DynamicDeclaration<C> {
        let (hooks, explain) = (&self.kernel.hooks, self.explain.clone());
        let after_scalars = hooks.scalars.len();
        let declared = (declare_inputs(declared, hooks, bits).0)
            .scalar_with(move |message: &Dynamic<C>| bits(&message.context, after_scalars));
        match hooks.can_fail {
            true => declared.status(move |status| explain(fault_of(status))),
            false => declared,
        }
    }

    /// The parts and the numbers of a message for `FEED_PARAMETERS`.
    pub(crate) fn operands(&self, call: PassCall) -> Result<(Parts, Vec<u64>)> {
        let len = self.len(&call);
        let mut numbers = self.kernel.check(&call, len)?;
        numbers.push(len as u64);
        Ok((input_parts(&self.kernel.hooks, call), numbers))
    }

    /// A stage that gives the values as arrays, for jobs that move them about.
    pub(crate) async fn stored(&self) -> Result<Pipeline<PassCall, Vec<Bytes>>> {
        if self.is_plain {
            return Ok(Pipeline::rearrange(|call: PassCall| call.arrays));
        }
        let program = PassSource::new(&self.pass, &self.device, Some(self.tuning))?.build().await?;
        let explain = self.explain.clone();
        // SAFETY: whoever made the feed has promised the same.
        Ok(unsafe { program.spawn(move |fault| explain(fault)) }.await?.pipeline())
    }
}

/// The steps do not depend on the pass, so a float result has the same bits with and without fusing.
fn layout(tuning: Tuning, loads: usize) -> Layout {
    let (width, loads, tile_len) = match tuning.shape {
        Shape::Cpu => (8, 1, (4 * tuning.vectors).next_power_of_two().min(4096)),
        _ => (4, loads, tuning.group_size * 4 * loads),
    };
    Layout { tiling: Tiling { tuning, tile_len, value_bytes: 1 }, width, loads, row_len: None }
}

impl From<Vec<Bytes>> for PassCall {
    /// A call of a [plain](Feed::plain) feed.
    fn from(arrays: Vec<Bytes>) -> Self {
        Self { arrays, scalars: Vec::new(), len: 0 }
    }
}
