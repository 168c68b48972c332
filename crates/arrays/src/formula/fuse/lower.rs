//! Turns values into the terms of a pass.
//!
//! A value is worked out where it is used: a slice, a gather or a concatenation only changes the place
//! at which its array's element is taken, and a filter is a mask for as long as it can be.

use cl_actors_kernels::Op;
use cl_actors_kernels::fused::{Fold, Function, Output, TermId, TermKind};

use super::builder::{PassBuilder, Place};
use super::facts::Selection;
use super::schedule::Want;
use super::steps::{Argument, Start};
use crate::element::DataType::{self, Bool, I64};
use crate::formula::graph::{Id, Kind, Reduction};

/// The most terms of a pass, which bounds the time of its build.
pub(super) const MOST_TERMS: usize = 2048;

impl PassBuilder<'_> {
    /// Adds the terms of something that the pass makes, and its output.
    pub fn make(&mut self, want: Want) {
        let (graph, id) = (self.schedule.graph, want.node());
        self.is_after_end = self.schedule.length_of_pass(want).is_none();
        let mask = self.mask_of(id);
        let output = match (want, &graph[id].kind) {
            (Want::Fold(_), _) => {
                self.fold(id);
                return;
            }
            _ if graph[id].length.is_none() => {
                Output::Single(self.value(id, &Place::Nowhere, false))
            }
            (Want::Value(_), &Kind::LastPlaces { base, indices, .. }) => {
                self.match_lengths(id, false);
                let indices = self.index_into(id, base, indices, &Place::OWN, false);
                Output::LastPlaces {
                    indices,
                    len: self.argument(Argument::Size(graph.length(base)), I64),
                }
            }
            _ => {
                let values = match want {
                    Want::Places(_) => self.index_of(id, &Place::OWN),
                    _ => self.value(id, &Place::OWN, mask.is_some()),
                };
                match mask.filter(|_| self.schedule.keeps(want).is_some()) {
                    Some(mask) => Output::Kept { values, mask },
                    None => Output::Each(values),
                }
            }
        };
        self.pass.outputs.push(output);
    }

    /// Whether the pass's own place holds an element of this array, if it is under a selection.
    fn mask_of(&mut self, array: Id) -> Option<TermId> {
        let Selection { mask, is_nested } = self.schedule.facts[array].selection?;
        let outer = if is_nested { self.mask_of(mask) } else { None };
        let own = self.value(mask, &Place::OWN, is_nested);
        let Some(outer) = outer else { return Some(own) };
        let never = self.term(mask, TermKind::Zero, Bool);
        Some(self.unchecked(mask, Function::Where, &[outer, own, never], Bool))
    }

    /// A value's element at a place. With `is_masked` that place is one of the unfiltered array.
    pub fn value(&mut self, id: Id, place: &Place, is_masked: bool) -> TermId {
        let key = match self.schedule.graph[id].length {
            Some(_) => (id, place.clone(), is_masked),
            None => (id, Place::Nowhere, false),
        };
        if let Some(&term) = self.values.get(&key) {
            return term;
        }
        // The pass is refused now, and going on could take very long.
        if self.pass.terms.len() > MOST_TERMS || self.values.len() > 8 * MOST_TERMS {
            self.findings.is_too_large = true;
            return self.term(id, TermKind::Zero, self.schedule.graph[id].data_type);
        }
        let term = self.new_value(id, &key.1, key.2);
        self.values.insert(key, term);
        term
    }

    fn new_value(&mut self, id: Id, place: &Place, is_masked: bool) -> TermId {
        let (node, fact) = (&self.schedule.graph[id], &self.schedule.facts[id]);
        if fact.is_on_host {
            return self.scalar(id, Argument::Size(id), node.data_type);
        }
        if !is_masked && fact.selection.is_some() {
            return self.selected(id, place);
        }
        if !is_masked && self.step.is_some() && self.is_stored(Want::Value(id)) {
            return self.load(Want::Value(id), place, node.data_type);
        }
        self.match_lengths(id, false);
        match &node.kind {
            Kind::Apply(function, operands) => {
                self.apply(id, *function, operands, place, is_masked)
            }
            Kind::Range(_) => self.index_of(id, place),
            Kind::Slice(of, [.., step]) => self.slice(id, *of, step.is_some(), place),
            Kind::Concatenate(parts) => self.concatenation(id, parts, place),
            &Kind::Gather { of, indices } => {
                let index = self.index_into(id, of, indices, place, is_masked);
                let element = self.moved(of, &Place::At(index));
                // The index counts even if the element turns out not to depend on it.
                let always = self.unchecked(id, Function::Equal, &[index, index], Bool);
                self.unchecked(id, Function::Where, &[always, element, element], node.data_type)
            }
            Kind::Filter { of, .. } => {
                self.value(*of, place, fact.selection.is_some_and(|own| own.is_nested))
            }
            Kind::Scan(op, of) if *place == Place::OWN && self.takes_part_in(id) => {
                self.scan(id, *op, *of)
            }
            Kind::Reduce(..) if self.is_after_end && self.takes_part_in(id) => self.fold_result(id),
            Kind::Scan(..) => self.load(self.schedule.handed_on(id), place, node.data_type),
            _ => self.load(Want::Value(id), place, node.data_type),
        }
    }

    /// Whether this pass is the one that works out a scan or a reduction, or in a trial might be.
    fn takes_part_in(&self, id: Id) -> bool {
        self.step.is_none() || self.schedule.owners.get(&id).copied() == self.step
    }

    /// An element of an array under a selection, by its place after the filter.
    fn selected(&mut self, id: Id, place: &Place) -> TermId {
        let (graph, facts) = (self.schedule.graph, &self.schedule.facts);
        if !facts[id].can_fail || self.is_stored(Want::Value(id)) {
            return self.load(Want::Value(id), place, graph[id].data_type);
        }
        let first_alike = (0..id).find(|&other| facts[other].selection == facts[id].selection);
        let unfiltered = self.load(Want::Places(first_alike.unwrap_or(id)), place, I64);
        self.value(id, &Place::At(unfiltered), true)
    }

    /// An element of an array that is taken at other places than the pass's own.
    fn moved(&mut self, array: Id, place: &Place) -> TermId {
        match self.schedule.facts[array].is_worth_storing() {
            true => self.load(Want::Value(array), place, self.schedule.graph[array].data_type),
            false => self.value(array, place, false),
        }
    }

    fn apply(
        &mut self,
        id: Id,
        function: Function,
        operands: &[Id],
        place: &Place,
        is_masked: bool,
    ) -> TermId {
        let node = &self.schedule.graph[id];
        let mut terms = Vec::with_capacity(operands.len());
        for &operand in operands {
            let term = self.value(operand, place, is_masked);
            terms.push(if node.is_weak { self.widened(id, term, node.data_type) } else { term });
        }
        let guard = match function {
            Function::FloorDivide | Function::Remainder => Some(Function::Divisor),
            Function::Power => Some(Function::Exponent),
            _ => None,
        };
        if let Some(guard) = guard.filter(|_| !node.data_type.is_float()) {
            terms[1] = self.checked(id, (guard, &terms[1..]), node.data_type, place);
        }
        self.checked(id, (function, &terms), node.data_type, place)
    }

    /// An element of `indices`, as a place in `array`.
    fn index_into(
        &mut self,
        id: Id,
        array: Id,
        indices: Id,
        place: &Place,
        is_masked: bool,
    ) -> TermId {
        let index = self.value(indices, place, is_masked);
        let len = self.scalar(id, Argument::Size(self.schedule.graph.length(array)), I64);
        self.checked(id, (Function::Index, &[index, len]), I64, place)
    }

    fn slice(&mut self, id: Id, of: Id, has_step: bool, place: &Place) -> TermId {
        if let (Place::Own(starts), false) = (place, has_step) {
            return self.moved(of, &Place::Own(Start::joined(starts, self.schedule.graph, id)));
        }
        let mut index = self.index_of(id, place);
        if has_step {
            let step = self.scalar(id, Argument::Step(id), I64);
            index = self.unchecked(id, Function::Multiply, &[index, step], I64);
        }
        let start = self.scalar(id, Argument::Starts(vec![Start::Of(id)]), I64);
        let index = self.unchecked(id, Function::Add, &[index, start], I64);
        self.moved(of, &Place::At(index))
    }

    fn concatenation(&mut self, id: Id, parts: &[Id], place: &Place) -> TermId {
        let index = self.index_of(id, place);
        let mut chosen = self.moved(parts[0], &Place::At(index));
        for (position, &part) in parts.iter().enumerate().skip(1) {
            let start = self.scalar(id, Argument::PartStart(id, position), I64);
            let is_before = self.unchecked(id, Function::Less, &[index, start], Bool);
            let within = self.unchecked(id, Function::Subtract, &[index, start], I64);
            let element = self.moved(part, &Place::At(within));
            let data_type = self.schedule.graph[id].data_type;
            chosen = self.unchecked(id, Function::Where, &[is_before, chosen, element], data_type);
        }
        chosen
    }

    /// In a trial, notes a scan or a reduction that a pass has already, and stands in for its value.
    fn share(&mut self, id: Id) -> Option<TermId> {
        (self.step.is_none() && self.schedule.owners.contains_key(&id)).then(|| {
            self.findings.shared.push(id);
            self.term(id, TermKind::Zero, self.schedule.graph[id].data_type)
        })
    }

    fn scan(&mut self, id: Id, op: Op, of: Id) -> TermId {
        self.share(id).unwrap_or_else(|| {
            let mask = self.mask_of(of);
            let values = self.value(of, &Place::OWN, mask.is_some());
            self.findings.scans.push(id);
            self.term(id, TermKind::Scan { op, values, mask }, self.schedule.graph[id].data_type)
        })
    }

    fn fold_result(&mut self, id: Id) -> TermId {
        if self.step.is_none() && !self.schedule.has(Want::Fold(id)) {
            self.findings.missing.push(Want::Fold(id));
            return self.term(id, TermKind::Zero, self.schedule.graph[id].data_type);
        }
        self.share(id).unwrap_or_else(|| self.fold(id))
    }

    fn fold(&mut self, id: Id) -> TermId {
        let (graph, to) = (self.schedule.graph, self.schedule.graph[id].data_type);
        let Kind::Reduce(reduction, of) = graph[id].kind else { unreachable!("only these fold") };
        let mask = if let Reduction::PlaceOf(_) = reduction { None } else { self.mask_of(of) };
        let mut values = self.value(of, &Place::OWN, mask.is_some());
        let (fold, folded_type) = match reduction {
            Reduction::By(op) => (Fold::By(op), to),
            Reduction::PlaceOf(op) => (Fold::PlaceOf(op), to),
            Reduction::Mean if self.schedule.has_f64 => (Fold::By(Op::Sum), DataType::F64),
            Reduction::Mean => (Fold::By(Op::Sum), to),
        };
        if reduction == Reduction::Mean && !graph[of].data_type.is_float() {
            values = self.widened(id, values, to);
        }
        let folded = self.term(id, TermKind::Fold { fold, values, mask }, folded_type);
        if reduction == Reduction::By(Op::Sum) {
            return folded;
        }
        let count = mask.map_or(TermKind::Len, |mask| TermKind::Fold {
            fold: Fold::By(Op::Sum),
            values: mask,
            mask: None,
        });
        let count = self.term(id, count, I64);
        if reduction != Reduction::Mean {
            return self.checked(
                id,
                (Function::OfSomething, &[folded, count]),
                to,
                &Place::Nowhere,
            );
        }
        let count = self.widened(id, count, folded_type);
        let mean = self.unchecked(id, Function::Divide, &[folded, count], folded_type);
        self.widened(id, mean, to)
    }
}
