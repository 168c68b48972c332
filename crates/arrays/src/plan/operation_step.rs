//! A step that runs an operation.

use super::definition::OperationStep;
use super::scope::Scope;
use crate::array::Outline;
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Forecast, Operation, Output};
use crate::parameter::Parameters;

/// The type that a result has in a plan. Booleans become `u32`, so that kernels get just 0 and 1.
pub(super) fn type_in_plan(output: &Output) -> DataType {
    if output.data_type == DataType::Bool { DataType::U32 } else { output.data_type }
}

/// A computed parameter that is not known yet counts as 0. None of them makes an operation take more memory.
fn parameters_of(step: &OperationStep, scope: &Scope) -> Result<Parameters> {
    let mut parameters = step.parameters.clone();
    for (name, expression) in &step.computed {
        let value =
            if scope.is_uncertain(expression) { 0.into() } else { scope.argument(expression)? };
        parameters.0.insert(name.clone(), value);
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

/// The memory that the step takes. Its results' outlines join the scope.
pub(super) fn forecast<'a>(
    context: CallContext<'_>,
    operation: &Operation,
    step: &'a OperationStep,
    scope: &mut Scope<'a>,
) -> Result<Footprint> {
    let parameters = parameters_of(step, scope)?;
    let outputs = outputs_of(operation, step, scope, &parameters)?;
    let inputs: Vec<Outline> =
        input_names(operation, step).map(|name| scope.outlines[name].clone()).collect();
    let Forecast { mut memory, outputs: outlines } =
        operation.forecast(context, &inputs, &parameters)?;
    for (output, outline) in outputs.iter().zip(outlines) {
        if let Some(name) = step.outputs.get(output.name) {
            let data_type = type_in_plan(output);
            memory += outline.device_copy(data_type);
            scope.outlines.insert(name, Outline { data_type, ..outline });
        }
    }
    Ok(memory)
}

/// Runs the step, whose results join the scope on the device. Its inputs are checked again, since a
/// forecast may have known only bounds of their lengths.
pub(super) async fn run<'a>(
    context: CallContext<'_>,
    operation: &Operation,
    step: &'a OperationStep,
    scope: &mut Scope<'a>,
) -> Result<()> {
    let parameters = parameters_of(step, scope)?;
    let outputs = outputs_of(operation, step, scope, &parameters)?;
    let inputs = input_names(operation, step).map(|name| scope.arrays[name].clone()).collect();
    for (output, array) in outputs.iter().zip(operation.call(context, inputs, &parameters).await?) {
        if let Some(name) = step.outputs.get(output.name) {
            scope.insert(name, array.uploaded(context, name, type_in_plan(output)).await?);
        } else if step.outputs.is_empty() {
            // No array in the scope would carry this step's failure.
            array.ready().await?;
        }
    }
    Ok(())
}
