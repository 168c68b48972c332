//! A fused formula: the steps that run one after another, and the memory that passes between them.

use cl_actors_kernels::fused::Pass;

use crate::element::DataType;
use crate::formula::graph::{Graph, Id, Kind, Literal};

/// The position of an array or a scalar among those that a call holds. The inputs come first.
pub(crate) type SlotId = usize;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub data_type: DataType,
    /// The value that defines its length, unless it is a scalar or a matrix.
    pub length: Option<Id>,
    /// The step that fills it, unless it is an input.
    pub step: Option<usize>,
}

/// Where one of a pass's scalars comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    /// A slot, or the call's number for an input that has no memory.
    Stored(SlotId),
    /// A number or a length that the host works out.
    Size(Id),
    /// The sum of these slices' starts.
    Starts(Vec<Start>),
    /// A slice's step.
    Step(Id),
    /// The place at which a part of a concatenation begins.
    PartStart(Id, usize),
}

/// What the host learns and checks before a step.
#[derive(Clone, Debug, Default)]
pub(crate) struct Preparation {
    /// Lengths, each with a slot that has it.
    pub measured: Vec<(Id, SlotId)>,
    /// Scalars that are sizes, each with its slot.
    pub fetched: Vec<(Id, SlotId)>,
    /// Values, each with two lengths that it needs to be equal.
    pub matched: Vec<(Id, [Id; 2])>,
}

#[derive(Debug)]
pub(crate) struct PassStep {
    pub pass: Pass,
    /// The value that defines the number of places, unless the pass works only on scalars.
    pub length: Option<Id>,
    pub arguments: Vec<Argument>,
    /// The value that each term stands for.
    pub origins: Vec<Id>,
}

#[derive(Debug)]
pub(crate) enum Work {
    Pass(PassStep),
    /// A job, and its results that are used.
    Job(Id, Vec<Id>),
    /// The same for a grouped job, with the pass that feeds it. Its offsets are the step's last array.
    Fed(PassStep, Id, Vec<Id>),
}

#[derive(Debug)]
pub(crate) struct Step {
    pub preparation: Preparation,
    pub work: Work,
    pub arrays: Vec<SlotId>,
    pub results: Vec<SlotId>,
    /// The slots that no later step needs.
    pub ends: Vec<SlotId>,
    /// The values that it makes, for [`explain`](crate::Formula::explain).
    pub makes: Vec<Id>,
}

impl Step {
    pub fn slots_used(&self) -> impl Iterator<Item = SlotId> {
        let Preparation { measured, fetched, .. } = &self.preparation;
        let arguments = if let Work::Pass(pass) | Work::Fed(pass, ..) = &self.work {
            &pass.arguments[..]
        } else {
            &[]
        };
        let scalars = arguments.iter().filter_map(|argument| match argument {
            Argument::Stored(slot) => Some(slot),
            _ => None,
        });
        let prepared = measured.iter().chain(fetched).map(|(_, slot)| slot);
        self.arrays.iter().chain(scalars).chain(prepared).copied()
    }
}

#[derive(Debug)]
pub(crate) struct Fused {
    pub graph: std::sync::Arc<Graph>,
    pub steps: Vec<Step>,
    pub slots: Vec<Slot>,
    /// A slot of its own for each of the graph's results.
    pub outputs: Vec<SlotId>,
}

/// Where a slice begins in its array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Start {
    Of(Id),
    /// The formula states it. It may lie past the array's end, but then the slice is empty.
    Fixed(i128),
}

impl Start {
    /// These starts and that of another slice, which has no step. Stated starts are added up, so that the
    /// terms of repeated differences are shared.
    pub fn joined(starts: &[Self], graph: &Graph, slice: Id) -> Vec<Self> {
        let own = match graph[slice].kind {
            Kind::Slice(_, [None, ..]) => Self::Fixed(0),
            Kind::Slice(_, [Some(start), ..])
                if let Kind::Literal(Literal::Integer(place @ 0..=0xffff_ffff)) =
                    graph[start].kind =>
            {
                Self::Fixed(place)
            }
            _ => Self::Of(slice),
        };
        match (starts, own) {
            ([others @ .., Self::Fixed(a)], Self::Fixed(b)) => {
                [others, &[Self::Fixed(a + b)]].concat()
            }
            _ => [starts, &[own]].concat(),
        }
    }
}
