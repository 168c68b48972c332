//! Formulas, in Rust and as text.

mod evaluator;
mod functions;
mod fusion;
mod in_rust;
mod numpy;
mod random;
mod refusals;
mod rules;
mod streaming;
mod trees;

use cl_actors_arrays::{
    ActorCache, Array, CallContext, Exact, Parameters, Result, Tensor, TextFormula,
};

/// Runs a formula's text on those of the arrays and parameters that it names.
fn eval(
    actors: &ActorCache,
    text: &str,
    arrays: &[(&str, Tensor)],
    parameters: &Parameters,
) -> Result<Vec<Tensor>> {
    let formula: TextFormula = text.parse()?;
    let is_used = |name: &str| formula.names().any(|known| known == name);
    let arrays = || arrays.iter().filter(|(name, _)| is_used(name));
    let given = Vec::from_iter(arrays().map(|(_, tensor)| Array::from(tensor.clone())));
    let outlines =
        Vec::from_iter(arrays().zip(&given).map(|((name, _), array)| (*name, array.outline())));
    let mut parameters = parameters.clone();
    parameters.0.retain(|name, _| is_used(name));
    let checked = formula.check(actors, &outlines, &parameters)?;
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (context, mut results) = (CallContext::unlimited(actors), Vec::new());
        let forecast = checked.forecast(context)?;
        for (result, most) in checked.call(context, given).await?.into_iter().zip(forecast.outputs)
        {
            assert_eq!(result.data_type(), most.data_type, "{text}");
            assert!(result.outline().count() <= most.count(), "{text}: more than the forecast");
            results.push(result.into_tensor().await?);
        }
        Ok(results)
    })
}

fn numbers_of(tensor: Tensor) -> Vec<Exact> {
    let values = tensor.into_values();
    match values.data_type().integers() {
        None => values.into_vec::<f64>().unwrap().into_iter().map(Exact::Float).collect(),
        Some(all) if *all.start() < 0 => values
            .into_vec::<i64>()
            .unwrap()
            .into_iter()
            .map(|own| Exact::Integer(own.into()))
            .collect(),
        Some(_) => values
            .into_vec::<u64>()
            .unwrap()
            .into_iter()
            .map(|own| Exact::Integer(own.into()))
            .collect(),
    }
}
