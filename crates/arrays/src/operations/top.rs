//! `top`: the k largest or smallest values in order, and their places.

use cl_actors_kernels::groups::{Arguments, Grouped};

use super::grouped::{AsGrouped, footprint};
use crate::array::Outline;
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::invalid;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "top",
    inputs: &[Input::vector("values")],
    parameters: &["k", "smallest"],
    is_shaped_by_values: false,
    outputs,
    estimate,
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped {
    job: |_, parameters| Ok(Grouped::Top { largest: !parameters.flag("smallest")? }),
    arguments: |_, parameters| {
        let k =
            parameters.number::<u64>("k")?.ok_or_else(|| invalid!("top needs the parameter k"))?;
        Ok(Arguments { k: k as usize, ..Arguments::default() })
    },
};

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    parameters.flag("smallest")?;
    parameters.number::<u64>("k")?;
    Ok(vec![
        ResultShape::Vector.of("top", types[0]),
        ResultShape::Vector.of("indices", DataType::U64),
    ])
}

/// A formula's k may be known only once it runs.
fn estimate(_: CallContext<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    inputs[0].must_be_vector("values")?;
    let (len, size) = (inputs[0].count(), inputs[0].data_type.bytes());
    let k = parameters.number::<u64>("k")?.map_or(len, |k| len.min(k as usize));
    // The chunks' best values and the candidates, each sorted with their places.
    let sorted = len.min(4 * len.saturating_mul(k).isqrt() + len / 256 + 8192);
    let memory = Footprint::on_device(sorted, 3 * size + 9) + Footprint::on_device(k, size + 16);
    Ok(Estimate { memory: footprint(inputs, 0) + memory, vector_len: k })
}

fn samples(len: usize) -> Vec<Sample> {
    vec![Sample::new([small_numbers(len)]).with("k", 10u32).expecting("indices", |inputs| {
        let mut order = Vec::from_iter(0..inputs[0].len());
        order.sort_by_key(|&place| std::cmp::Reverse(inputs[0][place]));
        order.into_iter().take(10).map(|place| place as f64).collect()
    })]
}
