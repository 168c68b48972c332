//! Makes the hooks of a pass from its terms.

use super::code::{HookWriter, Root, name};
use super::functions::{to_memory, weight, wide};
use super::hooks::{FoldHook, Hooks, ScanHook, Store, Stream};
use super::pass::{Check, Fold, Function, Output, Pass, TermId, TermKind};
use crate::blocks::Op;
use crate::element::DataType;

impl Pass {
    /// The name of its actors in traces and errors, such as `scan+reduce`.
    pub fn name(&self) -> String {
        let has_term = |test: fn(&TermKind) -> bool| self.terms.iter().any(|term| test(&term.kind));
        let has_output = |test: fn(&Output) -> bool| self.outputs.iter().any(test);
        let parts = [
            ("scan", has_term(|kind| matches!(kind, TermKind::Scan { .. }))),
            ("select", has_output(|output| matches!(output, Output::Kept { .. }))),
            ("scatter", has_output(|output| matches!(output, Output::LastPlaces { .. }))),
            ("reduce", has_term(|kind| matches!(kind, TermKind::Fold { .. }))),
        ];
        let names = Vec::from_iter(parts.iter().filter(|(_, has)| *has).map(|(name, _)| *name));
        if names.is_empty() { "map".to_owned() } else { names.join("+") }
    }

    /// Whether it takes every array in order, so that it can take them chunk by chunk.
    pub fn can_stream(&self) -> bool {
        let marks = self.outputs.iter().any(|output| matches!(output, Output::LastPlaces { .. }));
        !marks && !(0..self.arrays.len()).any(|array| self.reads_elsewhere(array))
    }

    fn reads_elsewhere(&self, array: usize) -> bool {
        self.terms.iter().any(|term| match term.kind {
            TermKind::Read { array: own, .. } | TermKind::Stream { array: own, shift: Some(_) } => {
                own == array
            }
            _ => false,
        })
    }

    pub(super) fn hooks(&self) -> Hooks {
        let mut hooks = self.hooks_without_code();
        let (mut flags, mut bodies) = (Vec::new(), Vec::new());
        for (number, scan) in hooks.scans.iter().enumerate() {
            let writer = HookWriter { pass: self, hooks: &hooks, flags: &flags, exists: "EXISTS" };
            let (values, mask) = self.values_of(scan.term);
            let padding = scan.op.identity_in_kernels(scan.data_type);
            let mut body = writer.write(&[(values, mask)]);
            // Places past the end come last, so their values change no result.
            let counts = mask.map_or("ALWAYS".to_owned(), name);
            body += &self.padded(&format!("scan{number}"), values, &counts, &padding);
            if let Some(mask) = mask.filter(|mask| !flags.contains(mask)) {
                body += &format!("set_flags(step->mask{mask}, {});\n", name(mask));
                flags.push(mask);
            }
            bodies.push(body);
        }
        let writer = HookWriter { pass: self, hooks: &hooks, flags: &flags, exists: "EXISTS" };
        bodies.push(self.last_hook(&writer));
        let singles = self.singles(&HookWriter { flags: &[], exists: "ALWAYS", ..writer });
        hooks.flags = flags.iter().map(|mask| format!("mask{mask}")).collect();
        Hooks { bodies, singles, ..hooks }
    }

    fn hooks_without_code(&self) -> Hooks {
        let mut hooks = Hooks {
            name: self.name(),
            arrays: self.arrays.iter().map(|&data_type| data_type.into()).collect(),
            lead: self.lead,
            is_backwards: self.is_backwards,
            scalars: self
                .scalars
                .iter()
                .map(|own| (own.data_type.into(), own.may_be_on_device))
                .collect(),
            reads_elsewhere: (0..self.arrays.len()).any(|array| self.reads_elsewhere(array)),
            ..Hooks::default()
        };
        let mut types = Vec::new();
        for (term, own) in self.terms.iter().enumerate() {
            let data_type = own.data_type;
            types.extend(Some(data_type.wide()).filter(|wide| !types.contains(wide)));
            match own.kind {
                TermKind::Stream { array, shift } => hooks.streams.push(Stream { array, shift }),
                TermKind::Read { .. } => hooks.weight += 6,
                TermKind::Apply { function, check, .. } => {
                    hooks.weight +=
                        weight(function, data_type) + if check == Check::Off { 0 } else { 5 };
                    hooks.can_fail |= check != Check::Off;
                }
                TermKind::Scan { op, .. } => {
                    hooks.scans.push(ScanHook { op, data_type, term });
                    hooks.can_fail |= op == Op::Sum;
                }
                TermKind::Fold { fold, values, .. } => {
                    let values = self.terms[values].data_type;
                    hooks.folds.push(FoldHook { fold, values, result: data_type, term });
                    hooks.can_fail |= fold == Fold::By(Op::Sum);
                    hooks.weight += 3;
                }
                _ => {}
            }
        }
        hooks.arithmetic = Some(types);
        // An output can take the place of an array that is read at that place alone.
        let mut free =
            Vec::from_iter((0..self.arrays.len()).filter(|&array| !self.reads_elsewhere(array)));
        for &output in &self.outputs {
            let type_of = |term: TermId| self.terms[term].data_type;
            hooks.outputs.push(match output {
                Output::Each(term) => {
                    let alike = free
                        .iter()
                        .position(|&own| self.arrays[own].bytes() == type_of(term).bytes());
                    (Store::Each { over: alike.map(|at| free.remove(at)) }, type_of(term).into())
                }
                Output::Kept { values, .. } => (Store::Kept, type_of(values).into()),
                Output::Single(term) => (Store::Single, type_of(term).into()),
                Output::LastPlaces { len, .. } => (Store::Marked { len }, DataType::U32.into()),
            });
        }
        hooks
    }

    /// What a scan or a fold takes.
    fn values_of(&self, term: TermId) -> Root {
        match self.terms[term].kind {
            TermKind::Scan { values, mask, .. } | TermKind::Fold { values, mask, .. } => {
                (values, mask)
            }
            _ => unreachable!("only scans and folds have hooks"),
        }
    }

    /// Leaves the values in a field of the step, with the padding where they do not count.
    fn padded(&self, field: &str, values: TermId, counts: &str, padding: &str) -> String {
        let data_type = self.terms[values].data_type;
        let value = match data_type {
            DataType::Bool => format!("CHOOSE(uint, {}, 1, 0)", name(values)),
            _ => name(values),
        };
        format!(
            "LANE(step->{field}) = CHOOSE({}, {counts}, {value}, {padding});\n",
            wide(data_type)
        )
    }

    fn store(&self, output: usize, term: TermId) -> String {
        format!(
            "LANE(step->output{output}) = {};\n",
            to_memory(&name(term), self.terms[term].data_type)
        )
    }

    fn last_hook(&self, writer: &HookWriter) -> String {
        let (mut roots, mut ends) = (Vec::new(), String::new());
        for (number, fold) in writer.hooks.folds.iter().enumerate() {
            let padding = match fold.fold {
                // A sum of nothing is +0.
                Fold::By(Op::Sum) => "0".to_owned(),
                Fold::By(op) | Fold::PlaceOf(op) => op.identity_in_kernels(fold.values.wide()),
            };
            let (values, mask) = self.values_of(fold.term);
            roots.push((values, mask));
            ends += &self.padded(&format!("fold{number}"), values, &writer.counts(mask), &padding);
        }
        for (number, &output) in self.outputs.iter().enumerate() {
            match output {
                Output::Each(term) => {
                    roots.push((term, None));
                    ends += &self.store(number, term);
                }
                Output::Kept { values, mask } => {
                    roots.push((values, Some(mask)));
                    ends += &self.store(number, values);
                    ends += &format!("set_flags(step->kept, {});\n", name(mask));
                }
                Output::LastPlaces { indices, len } => {
                    roots.push((indices, None));
                    ends += &format!(
                        "if (writes_outputs(o)) mark_last(o->output{number}, o->scalar{len}, {}, OWN_PLACES, EXISTS);\n",
                        name(indices)
                    );
                }
                Output::Single(_) => {}
            }
        }
        writer.write(&roots) + &ends
    }

    fn singles(&self, writer: &HookWriter) -> String {
        let always_counts = |&term: &TermId| {
            matches!(self.terms[term].kind, TermKind::Apply { function: Function::OfSomething, .. })
        };
        let mut roots =
            Vec::from_iter((0..self.terms.len()).filter(always_counts).map(|term| (term, None)));
        let mut ends = String::new();
        for (number, &output) in self.outputs.iter().enumerate() {
            if let Output::Single(term) = output {
                roots.push((term, None));
                ends += &self.store(number, term);
                ends += &format!("*o->output{number} = step->output{number}.lane[0];\n");
            }
        }
        writer.write(&roots) + &ends
    }
}
