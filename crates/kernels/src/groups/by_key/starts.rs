//! Where the runs of sorted keys begin.

use cl_actors::{Error, Pipeline, Result};

use crate::element::DataType;
use crate::fused::{
    Check, Feed, Function, Output, Pass, PassCall, PassSource, ScalarInput, ScalarValue, Term,
    TermId, TermKind,
};
use crate::route::Bytes;

/// From sorted keys to each once, and the place where its rows begin. That takes one pass.
pub(super) async fn starts(feed: &Feed) -> Result<Pipeline<Bytes, Vec<Bytes>>> {
    use DataType::{Bool, I64};
    use Function::{And, Equal, NotEqual, Or, Subtract};
    let (key_type, mut terms) = (feed.types()[0], Vec::new());
    let mut add = |kind, data_type| {
        terms.push(Term { kind, data_type });
        terms.len() - 1
    };
    let of = |function, both: [TermId; 2]| TermKind::Apply {
        function,
        operands: both.into(),
        check: Check::Off,
    };
    let [place, zero, one] =
        [TermKind::Place, TermKind::Zero, TermKind::Scalar(0)].map(|kind| add(kind, I64));
    let index = add(of(Subtract, [place, one]), I64);
    let [key, before] =
        [TermKind::Stream { array: 0, shift: None }, TermKind::Read { array: 0, index }]
            .map(|kind| add(kind, key_type));
    // NaNs come last, and are all one key.
    let [is_first, differs, follows_number] =
        [of(Equal, [place, zero]), of(NotEqual, [key, before]), of(Equal, [before, before])]
            .map(|kind| add(kind, Bool));
    let is_new = add(of(And, [differs, follows_number]), Bool);
    let mask = add(of(Or, [is_first, is_new]), Bool);
    let pass = Pass {
        arrays: vec![key_type],
        lead: Some(0),
        scalars: vec![ScalarInput { data_type: I64, may_be_on_device: false }],
        terms,
        outputs: [key, place].map(|values| Output::Kept { values, mask }).into(),
        is_backwards: false,
    };
    let program = PassSource::new(&pass, &feed.device, Some(feed.tuning))?.build().await?;
    // SAFETY: each term has the type that its users need, and the one array is the lead.
    let actors = unsafe { program.spawn(|_| Error::invalid("a comparison cannot fail")) }.await?;
    Ok(actors.pipeline()
        * Pipeline::rearrange(|keys| PassCall {
            arrays: vec![keys],
            scalars: vec![ScalarValue::Bits(1)],
            len: 0,
        }))
}
