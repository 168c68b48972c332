//! A pass while its terms are added, and what it needs of earlier steps.

use std::collections::{HashMap, HashSet};

use cl_actors_kernels::fused::{Check, Function, Pass, ScalarInput, Term, TermId, TermKind};

use super::schedule::{Schedule, Want};
use super::steps::{Argument, Preparation, SlotId, Start};
use crate::element::DataType;
use crate::formula::graph::{Id, Kind};
use crate::formula::sizes::sources;

/// Where an array's element is taken.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// The value is a scalar.
    Nowhere,
    /// At the pass's own place, plus these starts of slices.
    Own(Vec<Start>),
    At(TermId),
}

impl Place {
    pub const OWN: Self = Self::Own(Vec::new());
}

/// What a trial finds out about something that no step makes yet.
#[derive(Default)]
pub(super) struct Findings {
    /// What earlier steps must make first.
    pub missing: Vec<Want>,
    /// The same for the sake of a length, which any of the others might bring with it.
    pub missing_lengths: Vec<Want>,
    /// The first step at which all that it reads is there.
    pub earliest: usize,
    /// The scans that it works out.
    pub scans: Vec<Id>,
    /// The scans and reductions that it shares with the passes that own them.
    pub shared: Vec<Id>,
    pub is_too_large: bool,
}

pub(super) struct PassBuilder<'a> {
    pub schedule: &'a Schedule<'a>,
    /// The pass's step, or `None` in a trial.
    pub step: Option<usize>,
    /// Whether the terms being added come after the pass's end, where its reductions are known.
    pub is_after_end: bool,
    pub findings: Findings,
    pub pass: Pass,
    pub arrays: Vec<SlotId>,
    pub arguments: Vec<Argument>,
    pub origins: Vec<Id>,
    pub preparation: Preparation,
    /// The term of each value at each place, with or without its selection as a mask.
    pub values: HashMap<(Id, Place, bool), TermId>,
    terms: HashMap<Term, TermId>,
    sizes: HashSet<Id>,
}

/// The position of an item in a list, to which it is added if it is new.
fn position_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter().position(|known| *known == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl<'a> PassBuilder<'a> {
    pub fn new(schedule: &'a Schedule<'a>, step: Option<usize>) -> Self {
        let (findings, pass, arrays, arguments, origins, preparation, values, terms, sizes) =
            Default::default();
        Self {
            schedule,
            step,
            is_after_end: false,
            findings,
            pass,
            arrays,
            arguments,
            origins,
            preparation,
            values,
            terms,
            sizes,
        }
    }

    /// How many terms take an array's element at a place that is not the pass's own.
    pub fn reads(&self) -> usize {
        self.pass.terms.iter().filter(|term| matches!(term.kind, TermKind::Read { .. })).count()
    }

    /// How many terms can fail.
    pub fn checks(&self) -> usize {
        let is_checked =
            |kind: &TermKind| matches!(kind, TermKind::Apply { check, .. } if *check != Check::Off);
        self.pass.terms.iter().filter(|term| is_checked(&term.kind)).count()
    }

    /// Adds a term that stands for the value `origin`, or for a part of it.
    pub fn term(&mut self, origin: Id, kind: TermKind, data_type: DataType) -> TermId {
        *self.terms.entry(Term { kind, data_type }).or_insert_with_key(|term| {
            self.pass.terms.push(term.clone());
            self.origins.push(origin);
            self.origins.len() - 1
        })
    }

    /// A function that cannot fail, or whose failure does not matter.
    pub fn unchecked(
        &mut self,
        origin: Id,
        function: Function,
        operands: &[TermId],
        to: DataType,
    ) -> TermId {
        let kind = TermKind::Apply { function, operands: operands.to_vec(), check: Check::Off };
        self.term(origin, kind, to)
    }

    /// A function whose failure names this place.
    pub fn checked(
        &mut self,
        origin: Id,
        (function, operands): (Function, &[TermId]),
        to: DataType,
        place: &Place,
    ) -> TermId {
        let check = match place {
            _ if !function.can_fail(self.pass.terms[operands[0]].data_type, to) => Check::Off,
            Place::Nowhere => Check::On,
            place => Check::At(self.index_of(origin, place)),
        };
        self.term(origin, TermKind::Apply { function, operands: operands.to_vec(), check }, to)
    }

    /// The term as a type that holds its values.
    pub fn widened(&mut self, origin: Id, term: TermId, to: DataType) -> TermId {
        let is_other = self.pass.terms[term].data_type != to;
        if is_other { self.unchecked(origin, Function::Cast, &[term], to) } else { term }
    }

    pub fn index_of(&mut self, origin: Id, place: &Place) -> TermId {
        match place {
            Place::At(index) => *index,
            Place::Own(slices) if !slices.is_empty() => {
                let own = self.index_of(origin, &Place::OWN);
                let starts = self.scalar(origin, Argument::Starts(slices.clone()), DataType::I64);
                self.unchecked(origin, Function::Add, &[own, starts], DataType::I64)
            }
            _ => self.term(origin, TermKind::Place, DataType::I64),
        }
    }

    /// The position of this scalar among the pass's.
    pub fn argument(&mut self, argument: Argument, data_type: DataType) -> usize {
        let may_be_on_device = matches!(argument, Argument::Stored(_));
        match &argument {
            Argument::Stored(_) => {}
            Argument::Size(id) | Argument::Step(id) | Argument::PartStart(id, _) => {
                self.need_size(*id)
            }
            Argument::Starts(starts) => {
                for start in starts {
                    if let Start::Of(slice) = *start {
                        self.need_size(slice);
                    }
                }
            }
        }
        let position = position_in(&mut self.arguments, argument);
        if position == self.pass.scalars.len() {
            self.pass.scalars.push(ScalarInput { data_type, may_be_on_device });
        }
        position
    }

    pub fn scalar(&mut self, origin: Id, argument: Argument, data_type: DataType) -> TermId {
        let kind = TermKind::Scalar(self.argument(argument, data_type));
        self.term(origin, kind, data_type)
    }

    /// Whether an earlier step makes this. In a trial every step counts as earlier.
    pub fn is_stored(&self, want: Want) -> bool {
        self.schedule.stored.get(&want).is_some_and(|&slot| self.is_earlier(slot))
    }

    fn is_earlier(&self, slot: SlotId) -> bool {
        self.step.is_none() || self.schedule.slots[slot].step < self.step
    }

    /// Makes the pass come after the step that fills this slot.
    fn after(&mut self, slot: SlotId) -> SlotId {
        let next = self.schedule.slots[slot].step.map_or(0, |step| step + 1);
        self.findings.earliest = self.findings.earliest.max(next);
        slot
    }

    /// The slot of something that an earlier step must make.
    pub fn slot(&mut self, want: Want) -> Option<SlotId> {
        let slot = self.schedule.stored.get(&want).copied();
        self.findings.missing.extend(slot.is_none().then_some(want));
        slot.map(|slot| self.after(slot))
    }

    pub fn array(&mut self, slot: SlotId) -> usize {
        let position = position_in(&mut self.arrays, slot);
        if position == self.pass.arrays.len() {
            self.pass.arrays.push(self.schedule.slots[slot].data_type);
        }
        position
    }

    /// Loads what an earlier step must make.
    pub fn load(&mut self, want: Want, place: &Place, data_type: DataType) -> TermId {
        let kind = match (self.slot(want), place) {
            (None, _) => TermKind::Zero,
            (Some(slot), Place::Nowhere) => {
                TermKind::Scalar(self.argument(Argument::Stored(slot), data_type))
            }
            (Some(slot), &Place::At(index)) => TermKind::Read { array: self.array(slot), index },
            (Some(slot), Place::Own(slices)) => {
                let starts = (!slices.is_empty()).then(|| Argument::Starts(slices.clone()));
                let shift = starts.map(|starts| self.argument(starts, DataType::I64));
                TermKind::Stream { array: self.array(slot), shift }
            }
        };
        self.term(want.node(), kind, data_type)
    }

    /// The first slot that has a length which the host cannot work out.
    fn slot_of_length(&mut self, length: Id) -> Option<SlotId> {
        let Schedule { slots, facts, .. } = self.schedule;
        let alike = (0..slots.len()).filter(|&slot| slots[slot].length == Some(length));
        let first = alike.min_by_key(|&slot| slots[slot].step);
        let want = if facts[length].can_fail { Want::Places(length) } else { Want::Value(length) };
        self.findings.missing_lengths.extend(first.is_none().then_some(want));
        first.map(|slot| self.after(slot))
    }

    /// Has the pass run over this length.
    pub fn run_over(&mut self, length: Id) {
        match sources(self.schedule.graph, length) {
            Some(_) => self.need_size(length),
            None => self.pass.lead = self.slot_of_length(length).map(|slot| self.array(slot)),
        }
    }

    /// Has the host learn all that it needs to work out this scalar or length.
    pub fn need_size(&mut self, id: Id) {
        let graph = self.schedule.graph;
        if !self.sizes.insert(id) {
            return;
        }
        if let Some(sources) = sources(graph, id) {
            sources.into_iter().for_each(|source| self.need_size(source));
        } else if graph[id].length.is_some() {
            let slot = self.slot_of_length(id);
            self.preparation.measured.extend(slot.map(|slot| (id, slot)));
        } else if !(graph[id].is_weak && matches!(graph[id].kind, Kind::Input(_))) {
            let slot = self.slot(Want::Value(id));
            self.preparation.fetched.extend(slot.map(|slot| (id, slot)));
        }
    }

    /// Has the host check the lengths that a value needs to be equal: the static ones, or the others.
    pub fn match_lengths(&mut self, id: Id, are_static: bool) {
        for pair in self.schedule.graph.lengths_to_match(id) {
            let is_new = self.preparation.matched.iter().all(|(_, known)| *known != pair);
            if is_new && self.schedule.facts.are_static(pair) == are_static {
                pair.into_iter().for_each(|length| self.need_size(length));
                self.preparation.matched.push((id, pair));
            }
        }
    }
}
