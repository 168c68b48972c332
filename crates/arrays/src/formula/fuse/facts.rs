//! What the fusing pass needs to know of each value.

use cl_actors_kernels::fused::Function;

use crate::formula::graph::{Graph, Id, Kind};
use crate::formula::sizes::{is_static, is_weak_cast};

/// An array that is taken at other places is stored first, if working it out takes more steps than this.
const MOST_REPEATED_STEPS: usize = 40;

/// A filter that is still a mask: the array's elements stand at the places of the longer array
/// that they came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Selection {
    pub mask: Id,
    /// Whether the mask, and what it filters, are under a selection themselves.
    pub is_nested: bool,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Fact {
    pub selection: Option<Selection>,
    /// Whether working out an element can fail. Such an array is never stored for the sake of later
    /// steps, since only they can tell which of its elements count.
    pub can_fail: bool,
    /// Whether it is a Python number that the host works out.
    pub is_on_host: bool,
    /// Whether it defines a length that follows from the call alone.
    is_static: bool,
    /// How many steps an element takes, if each use of a value counts.
    steps: usize,
    /// For a length, another that every call is checked to match, or itself.
    same_length: Id,
}

impl Fact {
    pub fn is_worth_storing(&self) -> bool {
        self.steps > MOST_REPEATED_STEPS && !self.can_fail
    }
}

pub(super) struct Facts(Vec<Fact>);

impl std::ops::Index<Id> for Facts {
    type Output = Fact;

    fn index(&self, id: Id) -> &Fact {
        &self.0[id]
    }
}

impl Facts {
    pub fn of(graph: &Graph) -> Self {
        let mut facts = Self(Vec::new());
        for id in 0..graph.nodes.len() {
            let fact = facts.of_next(graph, id);
            facts.0.push(fact);
            for pair in graph.lengths_to_match(id) {
                if facts.are_static(pair) {
                    let [first, second] = pair.map(|length| facts.class_of(length));
                    facts.0[first.max(second)].same_length = first.min(second);
                }
            }
        }
        facts
    }

    fn of_next(&self, graph: &Graph, id: Id) -> Fact {
        let (node, operands) = (&graph[id], graph[id].kind.operands());
        let all = |test: fn(&Fact) -> bool, ids: &[Id]| ids.iter().all(|&own| test(&self[own]));
        let is_on_host = (node.is_weak || is_weak_cast(graph, id))
            && match node.kind {
                Kind::Apply(..) => all(|own| own.is_on_host, &operands),
                Kind::Reduce(..) => false,
                _ => true,
            };
        let inherits = !all(|own| !own.can_fail, &operands);
        let can_fail = match node.kind {
            Kind::Apply(Function::FloorDivide | Function::Remainder, _) => {
                inherits || !node.data_type.is_float()
            }
            Kind::Apply(function, _) => {
                inherits || function.can_fail(graph[operands[0]].data_type, node.data_type)
            }
            Kind::Slice(of, _) | Kind::Filter { of, .. } => self[of].can_fail,
            Kind::Concatenate(_) => inherits,
            Kind::Gather { .. } => true,
            _ => false,
        };
        let steps = |own: &Id| match node.kind {
            Kind::Apply(..) | Kind::Filter { .. } => self[*own].steps,
            Kind::Slice(..) | Kind::Concatenate(_) | Kind::Gather { .. } => {
                if self[*own].is_worth_storing() { 1 } else { self[*own].steps }
            }
            _ => 0,
        };
        Fact {
            selection: self.selection_of(graph, id),
            can_fail: can_fail && !is_on_host,
            is_on_host,
            is_static: node.length == Some(id) && is_static(graph, id),
            steps: node
                .length
                .map_or(0, |_| operands.iter().map(steps).fold(1, usize::saturating_add)),
            same_length: id,
        }
    }

    fn selection_of(&self, graph: &Graph, id: Id) -> Option<Selection> {
        match &graph[id].kind {
            &Kind::Filter { of, mask } => {
                let outer = self[mask].selection;
                Some(Selection { mask, is_nested: outer.is_some() && outer == self[of].selection })
            }
            Kind::Scan(_, of) | Kind::Gather { indices: of, .. } => self[*of].selection,
            Kind::Apply(_, operands) => {
                let arrays = operands.iter().filter(|&&own| graph[own].length.is_some());
                let mut selections = arrays.map(|&own| self[own].selection);
                let first = selections.next()?;
                first.filter(|_| selections.all(|other| other == first))
            }
            _ => None,
        }
    }

    pub fn are_static(&self, lengths: [Id; 2]) -> bool {
        lengths.iter().all(|&length| self[length].is_static)
    }

    /// Lengths of one class are equal in every call that runs.
    pub fn class_of(&self, mut length: Id) -> Id {
        while self[length].same_length != length {
            length = self[length].same_length;
        }
        length
    }

    /// The length of the array at whose places this one's elements stand.
    pub fn unfiltered_length(&self, graph: &Graph, array: Id) -> Id {
        match self[array].selection {
            None => graph.length(array),
            Some(Selection { mask, is_nested: false }) => graph.length(mask),
            Some(Selection { mask, is_nested: true }) => self.unfiltered_length(graph, mask),
        }
    }
}
