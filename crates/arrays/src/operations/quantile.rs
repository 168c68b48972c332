//! `quantile`: the median or other quantiles, as `numpy.quantile` defines them.

use cl_actors_kernels::groups::{Arguments, Grouped, MOST_SELECTED_QUANTILES, Statistic};

use super::grouped::{AsGrouped, footprint};
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::{Parameter, Parameters};

pub(super) const OPERATION: Operation = Operation {
    name: "quantile",
    inputs: &[Input::vector("values")],
    parameters: &["q"],
    is_shaped_by_values: false,
    outputs,
    estimate: |_, inputs, parameters| {
        inputs[0].must_be_vector("values")?;
        let count = fractions(parameters)?.len();
        let (for_a_value, each) = match count > MOST_SELECTED_QUANTILES {
            true => (2 * inputs[0].data_type.bytes() + 1, 24),
            false => ((count * inputs[0].data_type.bytes()).div_ceil(4), 100 << 10),
        };
        Ok(Estimate {
            memory: footprint(inputs, for_a_value) + Footprint::on_device(count, each),
            vector_len: count,
        })
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped {
    job: |_, _| Ok(Grouped::Quantiles),
    arguments: |_, parameters| {
        Ok(Arguments { fractions: fractions(parameters)?, ..Arguments::default() })
    },
};

/// The parameter `q`, which may list several. Without it, that is the median.
fn fractions(parameters: &Parameters) -> Result<Vec<f64>> {
    let list = |parameter: &Parameter| {
        let all: Vec<f64> = match parameter {
            Parameter::Text(text) => {
                text.split(',').map(|one| one.trim().parse().ok()).collect::<Option<_>>()?
            }
            number => vec![number.to().ok()?],
        };
        all.iter().all(|fraction| (0.0..=1.0).contains(fraction)).then_some(all)
    };
    Ok(parameters
        .get("q", "a number from 0 to 1, or several with commas between them", list)?
        .unwrap_or(vec![0.5]))
}

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    let shape =
        if fractions(parameters)?.len() == 1 { ResultShape::One } else { ResultShape::Vector };
    Ok(vec![shape.of("quantiles", Statistic::Mean.result_for(types[0]))])
}

fn samples(len: usize) -> Vec<Sample> {
    vec![Sample::new([small_numbers(len)]).optional(true).expecting("quantiles", |inputs| {
        let mut sorted = inputs[0].clone();
        sorted.sort();
        vec![f64::from(sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0]
    })]
}
