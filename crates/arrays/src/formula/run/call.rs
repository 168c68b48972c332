//! One call of a formula, as it passes from step to step.

use cl_actors::AnyArray;
use cl_actors_kernels::fused::{PassCall, ScalarValue};

use crate::array::Array;
use crate::error::{Error, Result};
use crate::formula::fuse::{Argument, Fused, PassStep, SlotId, Start, Step, Work};
use crate::formula::graph::{Id, Kind};
use crate::formula::numbers;
use crate::formula::sizes::Sizes;
use crate::small_kernels::Bytes;

/// What a job needs to know of an input beyond its bytes.
pub(crate) enum Detail {
    /// A matrix's shape in memory, and whether that is its transpose.
    Matrix(Vec<usize>, bool),
    /// The array itself, with whatever was prepared for it.
    Resident(Array),
}

pub(crate) struct Call {
    pub slots: Vec<Option<Bytes>>,
    pub sizes: Sizes,
    pub details: Vec<(SlotId, Detail)>,
}

pub(super) fn is_measured(array: &Bytes) -> bool {
    AnyArray::new(array.clone()).is_measured()
}

impl Call {
    pub fn new(fused: &Fused) -> Box<Self> {
        let (slots, sizes) = (vec![None; fused.slots.len()], Sizes::new(&fused.graph));
        Box::new(Self { slots, sizes, details: Vec::new() })
    }

    pub(super) fn array(&self, slot: SlotId) -> &Bytes {
        self.slots[slot].as_ref().expect("a slot is filled before its use, and emptied after")
    }

    /// The arrays whose lengths the host must know before this step. A pass can run over a length
    /// that is still on the device, if each array that it streams has room for that length's bound.
    pub(super) fn to_measure(&self, fused: &Fused, step: &Step) -> impl Iterator<Item = &Bytes> {
        let room = |slot: SlotId| self.array(slot).max_len() / fused.slots[slot].data_type.bytes();
        let lead = if let Work::Pass(own) = &step.work { own.pass.lead } else { None };
        let lead = lead.map(|lead| step.arrays[lead]);
        let lead = lead.filter(|&lead| step.arrays.iter().any(|&other| room(other) < room(lead)));
        let measured = step.preparation.measured.iter().map(|&(_, slot)| slot);
        measured.chain(lead).map(|slot| self.array(slot)).filter(|array| !is_measured(array))
    }

    /// The sizes that the host must read from the device before this step.
    pub(super) fn to_fetch(&self, step: &Step) -> impl Iterator<Item = (Id, SlotId)> {
        step.preparation.fetched.iter().copied().filter(|&(id, _)| !self.sizes.knows(id))
    }

    pub(super) fn is_ready_for(&self, fused: &Fused, step: &Step) -> bool {
        self.to_measure(fused, step).next().is_none() && self.to_fetch(step).next().is_none()
    }

    /// Waits for what the host must know before this step. An earlier step's failure shows here.
    pub(super) async fn wait_for(&mut self, fused: &Fused, step: &Step) -> cl_actors::Result<()> {
        for array in Vec::from_iter(self.to_measure(fused, step)) {
            array.ready().await?;
        }
        for (id, slot) in Vec::from_iter(self.to_fetch(step)) {
            let bytes = self.array(slot).read().await?;
            self.sizes.tell(id, numbers::from_bytes(&bytes, fused.slots[slot].data_type));
        }
        Ok(())
    }

    /// Learns the lengths that the step needs, from so many bytes in each slot, and checks them.
    pub(super) fn check_lengths(
        &mut self,
        fused: &Fused,
        step: &Step,
        bytes_in: impl Fn(&Self, SlotId) -> usize,
    ) -> Result<()> {
        for &(length, slot) in &step.preparation.measured {
            self.sizes.tell_len(length, bytes_in(self, slot) / fused.slots[slot].data_type.bytes());
        }
        let mut matched = step.preparation.matched.iter();
        matched.try_for_each(|&(id, lengths)| self.sizes.must_match(&fused.graph, id, lengths))
    }

    /// The message for a pass, without its arrays.
    pub(super) fn numbers_for(&mut self, fused: &Fused, step: &PassStep) -> Result<PassCall> {
        let scalars = step.arguments.iter().map(|argument| self.scalar(fused, argument));
        let scalars = scalars.collect::<Result<_>>()?;
        let length = step.length.filter(|_| step.pass.lead.is_none());
        let len = length.map_or(Ok(0), |length| self.sizes.len(&fused.graph, length))?;
        Ok(PassCall { arrays: Vec::new(), scalars, len })
    }

    fn scalar(&mut self, fused: &Fused, argument: &Argument) -> Result<ScalarValue> {
        let (graph, sizes) = (&*fused.graph, &mut self.sizes);
        let integer = match *argument {
            Argument::Stored(slot) => {
                return match &self.slots[slot] {
                    Some(memory) => Ok(ScalarValue::OnDevice(memory.clone())),
                    None => self.scalar(fused, &Argument::Size(graph.inputs[slot].node)),
                };
            }
            Argument::Size(id) if graph[id].length.is_none() => {
                let (number, data_type) = (sizes.number(graph, id)?, graph[id].data_type);
                let fitted = numbers::cast(number, data_type).ok_or_else(|| {
                    let problem = format!("overflow: {data_type} cannot hold {number}");
                    Error::Overflow(graph.describe_at(graph[id].origin, problem))
                })?;
                return Ok(ScalarValue::Bits(numbers::to_bits(fitted, data_type)));
            }
            Argument::Size(length) => sizes.len(graph, length)? as i128,
            Argument::Starts(ref starts) => starts
                .iter()
                .map(|&start| match start {
                    Start::Of(slice) => Ok(sizes.stride(graph, slice)?.start),
                    Start::Fixed(place) => Ok(place),
                })
                .sum::<Result<_>>()?,
            Argument::Step(slice) => sizes.stride(graph, slice)?.step,
            Argument::PartStart(id, position) => match &graph[id].kind {
                Kind::Concatenate(parts) => sizes.total_len(graph, &parts[..position])?,
                _ => unreachable!("only a concatenation has parts"),
            },
        };
        Ok(ScalarValue::Bits(integer as u64))
    }

    /// The step's arrays. Memory that no later step needs is let go of, so that a result can take its place.
    pub(super) fn take_arrays(&mut self, step: &Step) -> Vec<Bytes> {
        let arrays = step.arrays.iter().map(|&slot| self.array(slot).clone()).collect();
        step.ends.iter().for_each(|&slot| self.slots[slot] = None);
        arrays
    }

    pub(super) fn put(&mut self, slots: &[SlotId], arrays: Vec<Bytes>) {
        slots.iter().zip(arrays).for_each(|(&slot, array)| self.slots[slot] = Some(array));
    }
}
