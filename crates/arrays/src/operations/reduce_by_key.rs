//! `reduce_by_key`: each key once, in ascending order, and statistics of its values.

use cl_actors_kernels::groups::{Grouped, Statistic};

use super::grouped::{AsGrouped, footprint, type_of};
use crate::array::Outline;
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "reduce_by_key",
    inputs: &[Input::vector("keys"), Input::vector("values")],
    parameters: &["op"],
    is_shaped_by_values: true,
    outputs,
    estimate,
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped =
    AsGrouped::without_numbers(|_, parameters| statistics(parameters).map(Grouped::ByKey));

/// The parameter `op` may name several, with commas between them.
fn statistics(parameters: &Parameters) -> Result<Vec<Statistic>> {
    let list = |text: &str| {
        let all: Vec<Statistic> =
            text.split(',').map(|name| name.trim().parse().ok()).collect::<Option<_>>()?;
        (0..all.len()).all(|at| !all[..at].contains(&all[at])).then_some(all)
    };
    let wanted = "some of sum, count, mean, min and max, each once and with commas between them";
    Ok(parameters.text("op", wanted, list)?.unwrap_or(vec![Statistic::Sum]))
}

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    let output = |one: Statistic| ResultShape::Found.of(one.name(), type_of(one, types[1]));
    let keys = ResultShape::Found.of("keys", types[0]);
    Ok([keys].into_iter().chain(statistics(parameters)?.into_iter().map(output)).collect())
}

/// The worst case is a sort of keys that all differ. The tables that are tried before it stay in the pool.
fn estimate(_: CallContext<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    inputs[0].must_pair_with("keys", &inputs[1], "values")?;
    let (key, value) = (inputs[0].data_type.bytes(), inputs[1].data_type.bytes());
    let each = 3 * key + 2 * value + 4 * size_of::<u64>() + 10 * statistics(parameters)?.len();
    let least_table = Footprint::on_device(1, 1 << 20);
    Ok(Estimate { memory: footprint(inputs, each) + least_table, vector_len: inputs[0].count() })
}

fn samples(len: usize) -> Vec<Sample> {
    let values = small_numbers(len).into_iter().rev().collect();
    let sums = Sample::new([small_numbers(len), values]).optional(true);
    vec![sums.expecting("sum", |inputs| {
        let mut sums = std::collections::BTreeMap::new();
        for (key, &value) in inputs[0].iter().zip(&inputs[1]) {
            *sums.entry(key).or_default() += f64::from(value);
        }
        sums.into_values().collect()
    })]
}
