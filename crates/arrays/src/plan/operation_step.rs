//! A step that runs an operation.

use super::definition::OperationStep;
use super::scope::Scope;
use crate::array::Outline;
use crate::context::Context;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Extent, Forecast, Operation, Output};
use crate::parameter::Parameters;

fn parameters_of(step: &OperationStep, scope: &Scope) -> Result<Parameters> {
    let mut parameters = step.parameters.clone();
    for (name, expression) in &step.computed {
        parameters.0.insert(name.clone(), scope.argument(expression)?);
    }
    Ok(parameters)
}

/// The plan's names for the operation's inputs, in the operation's order.
fn input_names<'a>(
    operation: &'a Operation,
    step: &'a OperationStep,
) -> impl Iterator<Item = &'a str> {
    operation.inputs.iter().map(|input| step.inputs[input.name].as_str())
}

fn outputs_of(
    operation: &Operation,
    step: &OperationStep,
    scope: &Scope,
    parameters: &Parameters,
) -> Result<Vec<Output>> {
    let types: Vec<DataType> =
        input_names(operation, step).map(|name| scope.outlines[name].data_type).collect();
    operation.outputs(&types, parameters)
}

/// The memory that the step takes, and whether its results' shapes are certain. Their outlines join the scope.
pub(super) fn forecast<'a>(
    context: Context<'_>,
    operation: &Operation,
    step: &'a OperationStep,
    scope: &mut Scope<'a>,
) -> Result<(Footprint, bool)> {
    let parameters = parameters_of(step, scope)?;
    let outputs = outputs_of(operation, step, scope, &parameters)?;
    let inputs: Vec<Outline> =
        input_names(operation, step).map(|name| scope.outlines[name].clone()).collect();
    let Forecast { mut memory, outputs: outlines } =
        operation.forecast(context, &inputs, &parameters)?;
    for (output, outline) in outputs.iter().zip(outlines) {
        if let Some(name) = step.outputs.get(output.name) {
            let number = outline.data_type.as_number();
            memory += outline.device_copy(number);
            scope.outlines.insert(name, Outline::on_device(number, outline.shape));
        }
    }
    Ok((memory, outputs.iter().all(|output| output.extent != Extent::Vector)))
}

/// Runs a step that [`forecast`] has accepted. Its results join the scope, as number types on the device.
pub(super) async fn run<'a>(
    context: Context<'_>,
    operation: &Operation,
    step: &'a OperationStep,
    scope: &mut Scope<'a>,
) -> Result<()> {
    let parameters = parameters_of(step, scope)?;
    let outputs = outputs_of(operation, step, scope, &parameters)?;
    let inputs = input_names(operation, step).map(|name| scope.arrays[name].clone()).collect();
    for (output, array) in outputs.iter().zip((operation.run)(context, inputs, &parameters).await?)
    {
        if let Some(name) = step.outputs.get(output.name) {
            scope.insert(name, array.uploaded(context, name, output.data_type).await?);
        }
    }
    Ok(())
}
