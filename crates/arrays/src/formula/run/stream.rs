//! The way of host arrays that are too large for the device: each pass takes them chunk by chunk, and
//! the arrays between passes stay on the host.

use std::sync::Arc;

use cl_actors::{AnyArray, ArrayKind, Conveyor, Device, Pipeline, Result};
use cl_actors_kernels::fused::{JobCall, PassActors};

use super::call::Call;
use crate::formula::fuse::{Fused, SlotId, Work};
use crate::formula::graph::Rank;
use crate::formula::numbers;

/// The slots of the inputs that a call gives as arrays, in its order.
pub(super) fn array_inputs(fused: &Fused) -> Vec<SlotId> {
    let graph = &fused.graph;
    (0..graph.inputs.len())
        .filter(|&slot| graph.rank(graph.inputs[slot].node) != Rank::Scalar)
        .collect()
}

/// Decides whether a call goes in chunks.
#[derive(Clone, Copy)]
pub(super) struct Streaming {
    /// The bytes of one element in all of the formula's arrays, and in the widest.
    pub row_bytes: usize,
    widest_bytes: usize,
    is_one_pass: bool,
}

impl Streaming {
    /// `None` unless each step takes its arrays in their order.
    pub fn of(fused: &Fused) -> Option<Self> {
        let can_stream = |work: &Work| matches!(work, Work::Pass(step) if step.pass.can_stream());
        let arrays = fused.slots.iter().filter(|slot| slot.length.is_some());
        let bytes = arrays.map(|slot| slot.data_type.bytes());
        fused.steps.iter().all(|step| can_stream(&step.work)).then_some(Self {
            row_bytes: bytes.clone().sum(),
            widest_bytes: bytes.max()?,
            is_one_pass: fused.steps.len() == 1,
        })
    }

    /// Whether host arrays of this length go in chunks: because the device has no room for them, or so
    /// that the transfers of one pass overlap.
    pub fn is_used_for(self, device: &Device, len: usize) -> bool {
        let widest = len.saturating_mul(self.widest_bytes);
        let overlaps = self.is_one_pass && !device.info().shares_host_memory;
        device.is_too_small_for(widest.max(len.saturating_mul(self.row_bytes) / 3))
            || (overlaps && widest >= 2 * device.chunk_bytes())
    }
}

/// A route for calls whose arrays and answers are all on the host. `passes` has each step's actors.
pub(super) fn in_chunks(
    device: &Device,
    fused: Arc<Fused>,
    passes: Vec<PassActors>,
) -> Pipeline<JobCall<Box<Call>>, Vec<AnyArray>> {
    let read_back = device.transfer_all("read-back");
    device.conveyor("formula", move |call: JobCall<Box<Call>>, conveyor: &Conveyor| {
        let JobCall { arrays, answers, argument: mut call } = call;
        let mut on_host = Vec::from_iter(fused.slots.iter().map(|_| None));
        array_inputs(&fused)
            .into_iter()
            .zip(arrays)
            .for_each(|(slot, own)| on_host[slot] = Some(own));
        let kind_of = |slot: SlotId| match fused.outputs.iter().position(|&own| own == slot) {
            Some(position) => answers[position],
            None => ArrayKind::of::<Vec<u8>>(),
        };
        let read = |call: &Call, slot: SlotId, kind: ArrayKind| -> Result<AnyArray> {
            let scalar = AnyArray::new(call.array(slot).clone());
            Ok(conveyor.run(&read_back, vec![(scalar, kind)])?.remove(0))
        };
        for (step, actors) in fused.steps.iter().zip(&passes) {
            let Work::Pass(pass) = &step.work else { unreachable!("only passes stream") };
            for (id, slot) in Vec::from_iter(call.to_fetch(step)) {
                let scalar = read(&call, slot, ArrayKind::of::<Vec<u8>>())?;
                let bytes = scalar.on_host().unwrap_or_default();
                call.sizes.tell(id, numbers::from_bytes(bytes, fused.slots[slot].data_type));
            }
            let bytes = |slot: SlotId| {
                on_host[slot].as_ref().and_then(AnyArray::on_host).unwrap_or_default()
            };
            call.check_lengths(&fused, step, |_, slot| bytes(slot).len())?;
            let arrays = Vec::from_iter(step.arrays.iter().map(|&slot| bytes(slot)));
            let kinds = Vec::from_iter(step.results.iter().map(|&slot| kind_of(slot)));
            let results =
                actors.stream(conveyor, call.numbers_for(&fused, pass)?, &arrays, &kinds)?;
            for (&slot, result) in step.results.iter().zip(results) {
                match result.into_typed() {
                    Ok(scalar) => call.slots[slot] = Some(scalar),
                    Err(array) => on_host[slot] = Some(array),
                }
            }
            step.ends.iter().for_each(|&slot| on_host[slot] = None);
        }
        let answer = |&slot: &SlotId| {
            on_host[slot].take().map_or_else(|| read(&call, slot, kind_of(slot)), Ok)
        };
        fused.outputs.iter().map(answer).collect()
    })
}
