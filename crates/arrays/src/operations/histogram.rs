//! `histogram`: the number of values in each of some bins of equal width, as `numpy.histogram` counts them.

use cl_actors_kernels::groups::{Arguments, Bins, Grouped};

use super::grouped::{AsGrouped, footprint};
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::invalid;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::{Parameter, Parameters};

pub(super) const OPERATION: Operation = Operation {
    name: "histogram",
    inputs: &[Input::vector("values")],
    parameters: &["bins", "low", "high"],
    is_shaped_by_values: false,
    outputs,
    estimate: |_, inputs, parameters| {
        inputs[0].must_be_vector("values")?;
        let vector_len = count(parameters)?;
        Ok(Estimate {
            memory: footprint(inputs, 0) + Footprint::on_device(vector_len, 8),
            vector_len,
        })
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped {
    job: |_, _| Ok(Grouped::Histogram),
    arguments: |_, parameters| {
        let edge = |name| {
            parameters.number(name)?.ok_or_else(|| invalid!("histogram needs the parameter {name}"))
        };
        let bins = Bins { count: count(parameters)?, low: edge("low")?, high: edge("high")? };
        Ok(Arguments { bins: Some(bins), ..Arguments::default() })
    },
};

/// The parameter `bins`, which is 10 unless it is given, as in NumPy.
fn count(parameters: &Parameters) -> Result<usize> {
    let read = |bins: &Parameter| {
        bins.to::<u32>().ok().map(|own| own as usize).filter(|own| (1..=Bins::MOST).contains(own))
    };
    Ok(parameters
        .get("bins", format_args!("a whole number from 1 to {}", Bins::MOST), read)?
        .unwrap_or(10))
}

fn outputs(_: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    count(parameters)?;
    Ok(vec![ResultShape::Vector.of("counts", DataType::U64)])
}

fn samples(len: usize) -> Vec<Sample> {
    let counts = Sample::new([small_numbers(len)]).with("low", 0u32).with("high", 50u32);
    vec![counts.expecting("counts", |inputs| {
        (0..10)
            .map(|bin| inputs[0].iter().filter(|&value| value / 5 == bin).count() as f64)
            .collect()
    })]
}
