//! The model `eval`, which runs the formula that a request brings.
//!
//! A formula is data. Its size is limited, and its programs are made from its checked tree, so they hold
//! none of its names or numbers.

use cl_actors_arrays::{Array, CallContext, Parameter, Parameters, TextFormula};

use super::compute::{admit, answer};
use super::registry::{RESERVED, check_wanted};
use super::resident::Residents;
use crate::admission::Ticket;
use crate::error::{Result, invalid, quoted};
use crate::model::{EXPLAIN, FORMULA, Request, Response};

/// Fills in the response's outputs, or if the request asks for that, the formula's explanation.
pub(super) async fn eval(
    context: CallContext<'_>,
    ticket: &Ticket,
    residents: &Residents,
    mut request: Request,
    response: &mut Response,
) -> Result<()> {
    let mut parameters = std::mem::take(&mut request.parameters);
    let text = parameters.text(FORMULA, "text", Some)?;
    let formula: TextFormula =
        text.ok_or_else(|| invalid!("the parameter {FORMULA} is missing"))?.parse()?;
    let explains = parameters.flag(EXPLAIN)?;
    parameters.0.retain(|name, _| name != FORMULA && name != EXPLAIN);

    let sent = std::mem::take(&mut request.inputs).into_iter();
    let mut inputs = Vec::from_iter(sent.map(|(name, tensor)| (name, Array::from(tensor))));
    inputs.extend(take_residents(&mut parameters, residents)?);
    let outlines =
        Vec::from_iter(inputs.iter().map(|(name, array)| (name.as_str(), array.outline())));
    let is_given =
        |name: &&str| parameters.0.contains_key(*name) || inputs.iter().any(|own| own.0 == *name);
    if let Some(name) = formula.names().find(|name| RESERVED.contains(name) && !is_given(name)) {
        return Err(invalid!(
            "the protocol keeps the parameter {name} for itself; choose another name"
        ));
    }
    let checked = formula.check(context.actors, &outlines, &parameters)?;
    if explains {
        response.parameters = Parameters::default().with(EXPLAIN, checked.explain().join("\n"));
        return Ok(());
    }
    let names = Vec::from_iter(formula.output_names().iter().map(String::as_str));
    check_wanted(&request, &names)?;
    admit(ticket, &request, &names, &checked.forecast(context)?)?;
    let arrays =
        checked.call(context, inputs.into_iter().map(|(_, array)| array).collect()).await?;
    response.outputs = answer(&request, &names, arrays).await?;
    Ok(())
}

/// Takes out the parameters that are no numbers. Each is the handle or the name of resident data.
fn take_residents(
    parameters: &mut Parameters,
    residents: &Residents,
) -> Result<Vec<(String, Array)>> {
    let is_handle = |_: &String, value: &mut Parameter| matches!(value, Parameter::Text(text) if text.parse::<f64>().is_err() && text.parse::<bool>().is_err());
    let resident = |(name, value): (String, Parameter)| {
        let Parameter::Text(handle) = value else { unreachable!("only text is taken") };
        let array = residents
            .get(&handle)
            .map_err(|error| error.within(format_args!("{} is no number", quoted(&name))))?;
        Ok((name, array))
    };
    parameters.0.extract_if(.., is_handle).map(resident).collect()
}
