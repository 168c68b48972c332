//! The steps while they are chosen: what each is to make, and where that is stored.

use std::collections::HashMap;

use super::facts::{Facts, Selection};
use super::steps::{Slot, SlotId};
use crate::element::DataType;
use crate::formula::graph::{Graph, Id, Kind, Reduction};

/// Something that a step makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Want {
    /// A value in memory.
    Value(Id),
    /// The same in memory of its own, for the formula's result at this position.
    Copy(Id, usize),
    /// A scan under a selection, in memory as long as the unfiltered array.
    Unfiltered(Id),
    /// The places that this array's selection keeps.
    Places(Id),
    /// A reduction, for scalars of the same pass.
    Fold(Id),
}

impl Want {
    pub fn node(self) -> Id {
        match self {
            Self::Value(id) | Self::Copy(id, _) | Self::Unfiltered(id) => id,
            Self::Places(id) | Self::Fold(id) => id,
        }
    }
}

/// A pass, or else a job.
#[derive(Default)]
pub(super) struct Draft {
    pub job: Option<Id>,
    pub length: Option<Id>,
    pub wants: Vec<Want>,
    /// The selection whose elements it closes up.
    pub keeps: Option<Selection>,
    pub scans: usize,
    pub terms: usize,
    pub reads: usize,
}

impl Draft {
    pub fn folds(&self) -> usize {
        self.wants.iter().filter(|want| matches!(want, Want::Fold(_))).count()
    }
}

pub(super) struct Schedule<'a> {
    pub graph: &'a Graph,
    pub facts: Facts,
    pub has_f64: bool,
    pub drafts: Vec<Draft>,
    pub slots: Vec<Slot>,
    pub stored: HashMap<Want, SlotId>,
    /// The pass that works out each scan and reduction. Others read it, so all see the same bits.
    pub owners: HashMap<Id, usize>,
}

impl<'a> Schedule<'a> {
    pub fn new(graph: &'a Graph, has_f64: bool) -> Self {
        let inputs = || graph.inputs.iter().map(|input| input.node);
        let slot =
            |id: Id| Slot { data_type: graph[id].data_type, length: graph[id].length, step: None };
        Self {
            graph,
            facts: Facts::of(graph),
            has_f64,
            drafts: Vec::new(),
            slots: inputs().map(slot).collect(),
            stored: inputs().map(Want::Value).zip(0..).collect(),
            owners: HashMap::new(),
        }
    }

    pub fn has(&self, want: Want) -> bool {
        match want {
            Want::Fold(id) => self.owners.contains_key(&id),
            _ => self.stored.contains_key(&want),
        }
    }

    /// Has a step make this, and gives it a slot.
    pub fn assign(&mut self, want: Want, step: usize) {
        self.drafts[step].wants.push(want);
        let node = &self.graph[want.node()];
        let (data_type, length) = match want {
            Want::Fold(id) => return self.owners.extend([(id, step)]),
            Want::Unfiltered(_) => (node.data_type, self.length_of_pass(want)),
            Want::Places(_) => (DataType::I64, node.length),
            Want::Value(_) | Want::Copy(..) => (node.data_type, node.length),
        };
        self.stored.insert(want, self.slots.len());
        self.slots.push(Slot { data_type, length, step: Some(step) });
    }

    /// How other passes get a scan or a reduction from the pass that owns it.
    pub fn handed_on(&self, id: Id) -> Want {
        if self.facts[id].selection.is_some() { Want::Unfiltered(id) } else { Want::Value(id) }
    }

    /// The length of the pass that makes this. `None` for a scalar, which comes after any pass's end.
    pub fn length_of_pass(&self, want: Want) -> Option<Id> {
        let (graph, id) = (self.graph, want.node());
        match (want, &graph[id].kind) {
            (Want::Fold(_), &Kind::Reduce(Reduction::PlaceOf(_), of)) => graph[of].length,
            (Want::Fold(_), &Kind::Reduce(_, of)) => Some(self.facts.unfiltered_length(graph, of)),
            (Want::Value(_), &Kind::LastPlaces { indices, .. }) => graph[indices].length,
            _ => graph[id].length.map(|_| self.facts.unfiltered_length(graph, id)),
        }
    }

    /// The selection whose elements must be closed up to make this.
    pub fn keeps(&self, want: Want) -> Option<Selection> {
        self.facts[want.node()].selection.filter(|_| !matches!(want, Want::Unfiltered(_)))
    }
}
