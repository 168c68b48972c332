//! A pass's actors, composed: one launch where that is enough, and otherwise its phases.

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, Program, Result};

use super::launch::{Explain, Extent, Kernel, Parts, PassCall, Role};
use crate::route::Bytes;

/// A call on its way through the phases.
pub(super) struct Phased {
    pub call: PassCall,
    pub extent: Extent,
    pub ledger: Option<MemRef<u8>>,
    /// Each output, once it is written.
    pub outputs: Vec<Option<Bytes>>,
}

type Phase = Pipeline<Phased, Phased>;

/// The running actors of a [`Pass`](super::Pass).
#[derive(Clone, Debug)]
pub struct PassActors {
    pub(super) kernel: Arc<Kernel>,
    pub(super) program: Program,
    whole: Pipeline<PassCall, Vec<Bytes>>,
    /// All phases of one chunk.
    pub(super) chunk: Phase,
    /// What follows the last chunk.
    pub(super) finish: Phase,
}

fn take<T: 'static>(parts: &mut impl Iterator<Item = Box<dyn std::any::Any + Send>>) -> Option<T> {
    parts.next().and_then(|part| part.downcast().ok()).map(|part| *part)
}

impl PassActors {
    /// A stage from a call to the pass's outputs. It does not wait for the device.
    pub fn pipeline(&self) -> Pipeline<PassCall, Vec<Bytes>> {
        self.whole.clone()
    }

    pub(super) async fn spawn(
        kernel: Arc<Kernel>,
        program: Program,
        explain: Explain,
    ) -> Result<Self> {
        let spawner = Spawner { kernel: &kernel, program: &program, explain: &explain };
        let (hooks, layout) = (&kernel.hooks, kernel.layout);
        let (look_back, nothing) =
            (layout.tiling.tuning.look_back, Pipeline::rearrange(|phased| phased));
        let mut chunk = nothing.clone();
        for stage in (0..hooks.stages()).filter(|_| !look_back) {
            chunk = spawner.scan_totals(stage).await?
                * spawner.phase(Role::Totals(stage)).await?
                * chunk;
        }
        let chunk =
            spawner.phase(if hooks.has_ledger() { Role::Part } else { Role::Whole }).await? * chunk;
        let finish =
            if hooks.folds.is_empty() { nothing } else { spawner.phase(Role::Finish).await? };

        let (begin, actor) =
            (kernel.clone(), kernel.spawn(&program, Role::Whole, false, &explain).await?);
        let at_once = Pipeline::rearrange(|parts: Parts| {
            let mut parts = parts.into_iter();
            std::iter::from_fn(|| take(&mut parts)).collect()
        }) * actor
            * Pipeline::rearrange(move |mut call| {
                let extent = begin.extent_of(&mut call);
                begin.message(Role::Whole, call, extent, None)
            });
        let whole = match look_back || !hooks.has_ledger() {
            true => at_once,
            false => {
                let (begin, sizer) = (kernel.clone(), kernel.clone());
                let in_phases = Pipeline::rearrange(|phased: Phased| {
                    phased.outputs.into_iter().flatten().collect()
                }) * &finish
                    * &chunk
                    * Pipeline::rearrange(move |mut call| {
                        let (extent, outputs) =
                            (begin.extent_of(&mut call), vec![None; begin.hooks.outputs.len()]);
                        Phased { call, extent, ledger: None, outputs }
                    });
                at_once.when(move |call| sizer.layout.tiles(sizer.bound_of(call)) == 1, &in_phases)
            }
        };
        Ok(Self { kernel, program, whole, chunk, finish })
    }
}

struct Spawner<'a> {
    kernel: &'a Arc<Kernel>,
    program: &'a Program,
    explain: &'a Explain,
}

impl Spawner<'_> {
    async fn phase(&self, role: Role) -> Result<Phase> {
        let (hooks, look_back) = (&self.kernel.hooks, self.kernel.layout.tiling.tuning.look_back);
        let given = self.launch(role, false).await?;
        let first = if look_back || hooks.stages() == 0 { Role::Part } else { Role::Totals(0) };
        if role != first {
            return Ok(given);
        }
        Ok(given.when(|phased| phased.ledger.is_some(), &self.launch(role, true).await?))
    }

    async fn launch(&self, role: Role, opens_ledger: bool) -> Result<Phase> {
        let actor = self.kernel.spawn(self.program, role, opens_ledger, self.explain).await?;
        let (before, after) = (self.kernel.clone(), self.kernel.clone());
        // The last launch gets the arrays themselves, so that its outputs can take their place.
        let is_last = !matches!(role, Role::Totals(_)) && before.hooks.folds.is_empty();
        let send = Pipeline::rearrange(move |mut phased: Phased| {
            let arrays = if is_last {
                std::mem::take(&mut phased.call.arrays)
            } else {
                phased.call.arrays.clone()
            };
            let call =
                PassCall { arrays, scalars: phased.call.scalars.clone(), len: phased.call.len };
            (before.message(role, call, phased.extent, phased.ledger.take()), phased)
        });
        let receive = Pipeline::rearrange(move |(parts, mut phased): (Parts, Phased)| {
            let mut parts = parts.into_iter();
            for (output, (store, _)) in phased.outputs.iter_mut().zip(&after.hooks.outputs) {
                if role.writes(*store) {
                    *output = take(&mut parts);
                }
            }
            Phased { ledger: take(&mut parts), ..phased }
        });
        Ok(receive * actor.carrying() * send)
    }

    /// Turns a stage's totals into bases.
    async fn scan_totals(&self, stage: usize) -> Result<Phase> {
        let tiling = self.kernel.layout.tiling;
        let scan = (self
            .program
            .kernel::<(MemRef<u8>, [u64; 4])>(&format!("scan_totals_of_stage{stage}")))
        .in_out::<MemRef<u8>>()
        .scalar_sent()
        .range(move |_| tiling.one_group(1));
        // SAFETY: the ledger was made for these sizes, or for those of a longer chunk.
        let scan = unsafe { scan.named(&self.kernel.hooks.name).direct().spawn() }.await?;
        Ok(Pipeline::rearrange(|(ledger, phased)| Phased { ledger: Some(ledger), ..phased })
            * scan.carrying()
            * Pipeline::rearrange(|mut phased: Phased| {
                let ledger = phased.ledger.take().expect("the totals are in a ledger");
                ((ledger, phased.extent.words()), phased)
            }))
    }
}
