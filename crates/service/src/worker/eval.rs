//! The model `eval`, which runs the formula that a request brings.
//!
//! A formula is data. Its size is limited, and its programs are made from its checked tree, so they hold
//! none of its names or numbers.

use cl_actors_arrays::{Array, Parameter, Parameters, TextFormula};

use super::compute::{Call, Results};
use super::registry::{RESERVED, check_wanted};
use crate::error::{Result, invalid, quoted};
use crate::model::{EXPLAIN, FORMULA};

impl Call<'_> {
    /// Gives the formula's results, or if the request asks for that, its explanation.
    pub async fn eval(mut self) -> Result<Results> {
        let text = self.request.parameters.text(FORMULA, "text", Some)?;
        let formula: TextFormula =
            text.ok_or_else(|| invalid!("the parameter {FORMULA} is missing"))?.parse()?;
        let sent = std::mem::take(&mut self.request.inputs);
        let is_sent = |name: &str| sent.iter().any(|own| own.0 == name);
        self.take_common(|name| !is_sent(name) && formula.names().any(|own| own == name))?;
        let mut parameters = std::mem::take(&mut self.request.parameters);
        let explains = parameters.flag(EXPLAIN)?;
        parameters.0.retain(|name, _| name != FORMULA && name != EXPLAIN);

        let is_given = |name: &str| parameters.0.contains_key(name) || is_sent(name);
        if let Some(name) = formula.names().find(|name| RESERVED.contains(name) && !is_given(name))
        {
            return Err(invalid!(
                "the protocol keeps the parameter {name} for itself; choose another name"
            ));
        }
        let mut inputs = self.take_residents(&mut parameters)?;
        for (name, payload) in sent {
            inputs.push((name, payload.into_array()?));
        }
        let outlines =
            Vec::from_iter(inputs.iter().map(|(name, array)| (name.as_str(), array.outline())));
        let checked = formula.check(self.context.actors, &outlines, &parameters)?;
        if explains {
            return Ok((
                Vec::new(),
                Parameters::default().with(EXPLAIN, checked.explain().join("\n")),
            ));
        }
        let names = Vec::from_iter(formula.output_names().iter().map(String::as_str));
        check_wanted(&self.request, &names)?;
        self.admit(&names, &checked.forecast(self.context)?)?;
        let inputs = inputs.into_iter().map(|(_, array)| array).collect();
        self.answer(&names, checked.call(self.context, inputs).await?).await
    }

    /// Takes out the parameters that are no numbers. Each is the handle or the name of resident data.
    fn take_residents(&self, parameters: &mut Parameters) -> Result<Vec<(String, Array)>> {
        let is_handle = |_: &String, value: &mut Parameter| matches!(value, Parameter::Text(text) if text.parse::<f64>().is_err() && text.parse::<bool>().is_err());
        let resident = |(name, value): (String, Parameter)| {
            let Parameter::Text(handle) = value else { unreachable!("only text is taken") };
            let array = self
                .resident(&handle)
                .map_err(|error| error.within(format_args!("{} is no number", quoted(&name))))?;
            Ok((name, array))
        };
        parameters.0.extract_if(.., is_handle).map(resident).collect()
    }
}
