//! `scan_by_key`: a scan within each key, with its results in the order of the rows.

use cl_actors_kernels::groups::{Arguments, Grouped};

use super::grouped::{AsGrouped, footprint};
use super::scanners::ScanParameters;
use crate::element::DataType;
use crate::error::Result;
use crate::operation::{Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "scan_by_key",
    inputs: &[Input::vector("keys"), Input::vector("values")],
    parameters: &["inclusive", "op", "init"],
    is_shaped_by_values: false,
    outputs,
    estimate: |_, inputs, _| {
        inputs[0].must_pair_with("keys", &inputs[1], "values")?;
        // A sort with the rows' places, each key's length and offset, and three copies of the results.
        Ok(footprint(inputs, 3 * inputs[0].data_type.bytes() + 8 + 24 + 26).into())
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped {
    job: |types, parameters| {
        Ok(Grouped::ScanByKey(ScanParameters::new(types[1], parameters)?.untyped()))
    },
    arguments: |types, parameters| {
        Ok(Arguments {
            start: ScanParameters::new(types[1], parameters)?.start_bits(),
            ..Arguments::default()
        })
    },
};

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    let results = ScanParameters::new(types[1], parameters)?.accumulation.results();
    Ok(vec![ResultShape::Like(1).of("scan", results)])
}

fn samples(len: usize) -> Vec<Sample> {
    let values = small_numbers(len).into_iter().rev().collect();
    vec![Sample::new([small_numbers(len), values]).optional(true).expecting("scan", |inputs| {
        let mut sums = [0.0; 50];
        let next = |(&key, &value): (&u32, &u32)| {
            let sum = &mut sums[key as usize];
            std::mem::replace(sum, *sum + f64::from(value))
        };
        inputs[0].iter().zip(&inputs[1]).map(next).collect()
    })]
}
