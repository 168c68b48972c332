//! The macros that tell `operands.cl` what a pass loads and stores.

use std::fmt::Display;

use super::hooks::{Hooks, Store, Stored};
use super::layout::Layout;
use crate::blocks::Source;

/// Defines a macro that calls another for each of these entries.
pub(super) fn list(
    source: Source,
    name: &str,
    entries: impl IntoIterator<Item = impl Display>,
) -> Source {
    let calls = String::from_iter(entries.into_iter().map(|entry| format!("X({entry}) ")));
    source.define(&format!("{name}(X)"), calls)
}

/// The parameters are in the order in which `launch.rs` declares them.
pub(super) fn define_operands(source: Source, hooks: &Hooks) -> Source {
    let (mut parameters, mut fields, mut opening) = (String::new(), String::new(), String::new());
    for (n, Stored { name, bytes, .. }) in hooks.arrays.iter().enumerate() {
        fields += &format!("global const {name}* array{n}; ulong len{n}; ");
        if hooks.has_extent(n) {
            parameters += &format!("ARRAY(array{n}), ");
            opening += &format!(
                "o->array{n} = start_of({name}, array{n}); o->len{n} = len_of({name}, array{n}); "
            );
        } else {
            parameters += &format!("global const void* array{n}, ulong bytes{n}, ");
            opening += &format!("o->array{n} = array{n}; o->len{n} = bytes{n} / {bytes}; ");
        }
    }
    opening.extend(hooks.lead.map(|lead| format!("o->len = o->len{lead}; ")));
    for (n, (stored, may_be_on_device)) in hooks.scalars.iter().enumerate() {
        let (name, unsigned) = (stored.name, stored.unsigned().map_or("", |own| own.in_kernels()));
        fields += &format!("{name} scalar{n}; ");
        parameters += &format!("ulong bits{n}, ");
        opening += &format!("o->scalar{n} = AS({name}, ({unsigned})bits{n}); ");
        if *may_be_on_device {
            parameters += &format!("global const void* scalar{n}, ");
            opening += &format!("if (scalar{n}) o->scalar{n} = *(global const {name}*)scalar{n}; ");
        }
    }
    let mut streaming = "false".to_owned();
    for (n, (store, Stored { name, bytes, .. })) in hooks.outputs.iter().enumerate() {
        fields += &format!("global {name}* output{n}; ");
        parameters += &format!("global void* output{n}, ");
        opening += &format!("o->output{n} = output{n}; ");
        match store {
            Store::Kept => {
                fields += &format!("global ulong* count{n}; ");
                parameters += &format!("global void* count{n}, ");
                opening += &format!("o->count{n} = count{n}; ");
            }
            Store::Each { over } => {
                if streaming == "false" {
                    streaming = format!("o->len * {bytes} > CACHE_BYTES");
                }
                streaming.extend(
                    over.map(|over| format!(" && output{n} != (global const void*)o->array{over}")),
                );
            }
            _ => {}
        }
    }
    opening += &format!("o->is_streaming = {streaming}");
    source
        .define("OPERAND_PARAMETERS", parameters)
        .define("OPERAND_FIELDS", fields)
        .define("OPEN_OPERANDS", opening)
}

pub(super) fn define_steps(source: Source, hooks: &Hooks, layout: &Layout) -> Source {
    let field = |Stored { name, bits, .. }: Stored, field: String| {
        format!("STEP_OF({name}, {bits}) {field}; ")
    };
    let scans = hooks
        .scans
        .iter()
        .enumerate()
        .map(|(n, own)| field(own.data_type.into(), format!("scan{n}")));
    let folds = hooks
        .folds
        .iter()
        .enumerate()
        .map(|(n, own)| field(own.values.wide().into(), format!("fold{n}")));
    let outputs =
        hooks.outputs.iter().enumerate().map(|(n, own)| field(own.1, format!("output{n}")));
    let flags =
        hooks.flags.iter().map(|flag| format!("Flags {flag}; ")).chain(["Flags kept;".to_owned()]);
    let source = source
        .define("STEP_FIELDS", String::from_iter(scans.chain(folds).chain(outputs).chain(flags)));

    let stores = Vec::from_iter(hooks.outputs_that(|store| matches!(store, Store::Each { .. })));
    let is_read_once = stores.is_empty() && hooks.stages() == 0 && !hooks.reads_elsewhere;
    let streams = hooks.streams.iter().enumerate().map(|(n, stream)| {
        let (Stored { name, bits, bytes }, array) = (hooks.arrays[stream.array], stream.array);
        match stream.shift {
            Some(shift) => format!(
                "stream{n}, {name}, {bits}, o->array{array} + o->scalar{shift}, load_loose_bits, 1"
            ),
            None if is_read_once && bytes * layout.width == 16 => {
                format!("stream{n}, {name}, {bits}, o->array{array}, load_bits_once, 0")
            }
            None => format!("stream{n}, {name}, {bits}, o->array{array}, load_aligned_bits, 0"),
        }
    });
    let stores = stores.iter().map(|&n| format!("output{n}, {}", hooks.outputs[n].1.bits));
    list(list(source, "EACH_STREAM", streams), "EACH_STORE", stores)
}
