//! Writes one hook of a pass in OpenCL C.
//!
//! A hook first works out its terms, each with a mask of where it fails. It then goes backwards from its
//! results, to find where each term counts, and notes the failures only there.

use std::collections::BTreeMap;

use super::functions::{from_memory, statements, variable_type};
use super::hooks::{Hooks, Stream};
use super::pass::{Check, Function, Pass, TermId, TermKind};

/// Something that a hook must work out, and a mask outside which it does not count.
pub(super) type Root = (TermId, Option<TermId>);

pub(super) struct HookWriter<'a> {
    pub pass: &'a Pass,
    pub hooks: &'a Hooks,
    /// The masks that earlier hooks have left in the step.
    pub flags: &'a [TermId],
    /// The mask of the places that exist.
    pub exists: &'a str,
}

pub(super) fn name(term: TermId) -> String {
    format!("t{term}")
}

impl HookWriter<'_> {
    /// The terms that this one is made of here.
    fn operands(&self, term: TermId) -> &[TermId] {
        match &self.pass.terms[term].kind {
            _ if self.flags.contains(&term) => &[],
            TermKind::Apply { operands, .. } => operands,
            TermKind::Read { index, .. } => std::slice::from_ref(index),
            _ => &[],
        }
    }

    fn check_of(&self, term: TermId) -> Check {
        match self.pass.terms[term].kind {
            TermKind::Apply { check, .. } if !self.flags.contains(&term) => check,
            _ => Check::Off,
        }
    }

    /// Where a root counts.
    pub fn counts(&self, mask: Option<TermId>) -> String {
        mask.map_or(self.exists.to_owned(), |mask| format!("({} & {})", self.exists, name(mask)))
    }

    /// The statements that work out and check these roots.
    pub fn write(&self, roots: &[Root]) -> String {
        let mut is_used = vec![false; self.pass.terms.len()];
        roots
            .iter()
            .flat_map(|&(term, mask)| mask.into_iter().chain([term]))
            .for_each(|own| is_used[own] = true);
        for term in (0..is_used.len()).rev() {
            if is_used[term] {
                self.operands(term).iter().for_each(|&operand| is_used[operand] = true);
                if let Check::At(place) = self.check_of(term) {
                    is_used[place] = true;
                }
            }
        }
        let used = (0..is_used.len()).filter(|&term| is_used[term]);
        used.map(|term| self.value(term) + "\n").chain([self.checks(roots)]).collect()
    }

    fn value(&self, term: TermId) -> String {
        let (own, hooks, result) = (&self.pass.terms[term], self.hooks, name(term));
        let (variable, stored) = (variable_type(own.data_type), own.data_type.in_kernels());
        let position =
            |found: Option<usize>| found.expect("the hooks have all of the pass's terms");
        let value = match own.kind {
            _ if self.flags.contains(&term) => format!("get_flags(step->mask{term})"),
            TermKind::Place => "OWN_PLACES".to_owned(),
            TermKind::Len => "(long)(o->origin + o->len)".to_owned(),
            TermKind::Zero => "0".to_owned(),
            TermKind::Scalar(scalar) => {
                from_memory(&format!("(SIMD_OF({stored}))(o->scalar{scalar})"), own.data_type)
            }
            TermKind::Stream { array, shift } => {
                let stream =
                    position(hooks.streams.iter().position(|own| *own == Stream { array, shift }));
                from_memory(&format!("LANE(loaded->stream{stream})"), own.data_type)
            }
            TermKind::Read { array, index } => {
                let (index, value) =
                    (name(index), from_memory(&format!("read{term}"), own.data_type));
                return format!(
                    "READ({stored}, read{term}, o->array{array}, o->len{array}, {index})\n\
                     const {variable} {result} = {value};"
                );
            }
            TermKind::Scan { .. } => {
                format!(
                    "LANE(step->scan{})",
                    position(hooks.scans.iter().position(|own| own.term == term))
                )
            }
            TermKind::Fold { .. } => {
                format!(
                    "folded->fold{}",
                    position(hooks.folds.iter().position(|own| own.term == term))
                )
            }
            TermKind::Apply { function, ref operands, .. } => {
                let types = [self.pass.terms[operands[0]].data_type, own.data_type];
                let operands = Vec::from_iter(operands.iter().copied().map(name));
                let statements =
                    statements(function, &operands, types, [&result, &format!("fails{term}")]);
                return format!("{variable} {result}; MASK fails{term} = NEVER; {statements}");
            }
        };
        format!("const {variable} {result} = {value};")
    }

    fn checks(&self, roots: &[Root]) -> String {
        let mut can_fail = Vec::new();
        for term in 0..self.pass.terms.len() {
            let inherits = self.operands(term).iter().any(|&operand| can_fail[operand]);
            can_fail.push(inherits || self.check_of(term) != Check::Off);
        }
        // For each term, the masks of where its users need it.
        let mut needs = BTreeMap::<TermId, Vec<String>>::new();
        for &(term, mask) in roots {
            needs.entry(term).or_default().push(self.counts(mask));
            mask.into_iter()
                .for_each(|mask| needs.entry(mask).or_default().push(self.counts(None)));
        }
        let mut code = String::new();
        while let Some((term, masks)) = needs.pop_last() {
            if !can_fail[term] {
                continue;
            }
            code += &format!("const MASK counts{term} = {};\n", masks.join(" | "));
            let place = match self.check_of(term) {
                Check::Off => None,
                Check::On => Some("(SIMD_OF(long))NO_PLACE".to_owned()),
                Check::At(place) => Some(name(place)),
            };
            code.extend(place.map(|place| {
                format!("note_fault(&o->fault, counts{term} & fails{term}, {term}, {place});\n")
            }));
            let operands = self.operands(term);
            let chooses = matches!(
                self.pass.terms[term].kind,
                TermKind::Apply { function: Function::Where, .. }
            );
            for (position, &operand) in operands.iter().enumerate() {
                needs.entry(operand).or_default().push(match position {
                    1 if chooses => format!("(counts{term} & {})", name(operands[0])),
                    2 if chooses => format!("(counts{term} & !{})", name(operands[0])),
                    _ => format!("counts{term}"),
                });
            }
        }
        code
    }
}
