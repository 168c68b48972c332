//! A user's expression as the hook of a pass: a [`Map`](crate::Map), or a predicate.

use cl_actors::{Error, Pipeline, Result};

use super::hooks::{Hooks, Store, Stored, Stream};
use super::launch::PassCall;
use super::source::PassSource;
use crate::blocks::Source;
use crate::route::{Needs, Route, at_once};
use crate::tuning::Tuning;

/// The expression sees only elements that exist.
const CALL: &str = "cl_actors_expression(EXPRESSION_INPUT(LANE(loaded->stream0)), OWN_PLACES)";

/// Nothing is known of an expression's cost, and most are short.
const WEIGHT: usize = 8;

/// Elements of one of the types that [`Source::expression`] names.
fn stored(name: &'static str, bytes: usize) -> Stored {
    let plain = Stored { name, bits: name, bytes };
    Stored { bits: plain.unsigned().map_or(name, |bits| bits.in_kernels()), ..plain }
}

/// `source` holds the expression, whose values and results have so many bytes.
pub(crate) async fn map(
    source: Source,
    bytes: [usize; 2],
    tuning: Option<Tuning>,
) -> Result<Route<()>> {
    let output = (Store::Each { over: Some(0) }, stored("cl_actors_out", bytes[1]));
    let body = format!("if (k < count) LANE(step->output0) = {CALL};");
    spawn(source, "map", bytes[0], output, body, tuning).await
}

/// `source` holds the predicate, whose values have so many bytes.
pub(crate) async fn keep_if(
    source: Source,
    bytes: usize,
    tuning: Option<Tuning>,
) -> Result<Route<()>> {
    let body = format!(
        "LANE(step->output0) = LANE(loaded->stream0);\nset_flags(step->kept, k < count && {CALL});"
    );
    spawn(source, "select", bytes, (Store::Kept, stored("cl_actors_stored", bytes)), body, tuning)
        .await
}

async fn spawn(
    source: Source,
    name: &str,
    value_bytes: usize,
    output: (Store, Stored),
    body: String,
    tuning: Option<Tuning>,
) -> Result<Route<()>> {
    let mut stored = [stored("cl_actors_stored", value_bytes), output.1];
    // Elements without vectors go one by one, and then so do those at the other end.
    if stored.iter().any(|own| own.unsigned().is_none()) {
        stored.iter_mut().for_each(|own| own.bits = own.name);
    }
    let hooks = Hooks {
        name: name.to_owned(),
        arrays: vec![stored[0]],
        lead: Some(0),
        streams: vec![Stream { array: 0, shift: None }],
        outputs: vec![(output.0, stored[1])],
        bodies: vec![body],
        weight: WEIGHT,
        ..Hooks::default()
    };
    let device = source.device().clone();
    let program = PassSource::of_hooks(source, hooks, tuning)?.build().await?;
    // SAFETY: the one array is the lead. Whoever made the expression promised that it touches nothing else.
    let actors =
        unsafe { program.spawn(|_| Error::invalid("an expression has no checks")) }.await?;
    let call = Pipeline::rearrange(|(arrays, ())| PassCall { arrays, scalars: Vec::new(), len: 0 });
    // The results may take the values' place.
    let alignment = stored.iter().any(|own| Needs::of_elements(own.bytes).alignment);
    Ok(at_once(&device, &[Needs { length: false, alignment }], &(actors.pipeline() * call)))
}
