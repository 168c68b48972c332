//! A step that is a formula. Its names are the plan's own arrays, sizes and parameters.

use super::definition::FormulaStep;
use super::scope::Scope;
use crate::context::CallContext;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::formula::{CheckedFormula, TextFormula};
use crate::operation::Forecast;
use crate::parameter::{Parameter, Parameters};

/// The plan's names for the formula's results.
pub(super) fn output_names<'a>(step: &'a FormulaStep, formula: &'a TextFormula) -> &'a [String] {
    step.outputs.as_deref().unwrap_or(formula.output_names())
}

fn check(context: CallContext<'_>, formula: &TextFormula, scope: &Scope) -> Result<CheckedFormula> {
    let arrays = formula.names().filter_map(|name| Some((name, scope.outlines.get(name)?.clone())));
    let numbers = formula
        .names()
        .filter_map(|name| Some((name.to_owned(), Parameter::Number(scope.number_named(name)?))));
    formula.check(context.actors, &Vec::from_iter(arrays), &Parameters(numbers.collect()))
}

/// The memory that the step takes. Its results' outlines join the scope.
pub(super) fn forecast<'a>(
    context: CallContext<'_>,
    formula: &'a TextFormula,
    step: &'a FormulaStep,
    scope: &mut Scope<'a>,
) -> Result<Footprint> {
    let Forecast { memory, outputs } = check(context, formula, scope)?.forecast(context)?;
    scope.outlines.extend(output_names(step, formula).iter().map(String::as_str).zip(outputs));
    Ok(memory)
}

/// Runs the step, whose results join the scope on the device.
pub(super) async fn run<'a>(
    context: CallContext<'_>,
    formula: &'a TextFormula,
    step: &'a FormulaStep,
    scope: &mut Scope<'a>,
) -> Result<()> {
    let arrays = formula.names().filter_map(|name| scope.arrays.get(name).cloned()).collect();
    let results = check(context, formula, scope)?.call(context, arrays).await?;
    for (name, array) in output_names(step, formula).iter().zip(results) {
        let data_type = array.data_type();
        scope.insert(name, array.uploaded(context, name, data_type).await?);
    }
    Ok(())
}
