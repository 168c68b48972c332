//! What can be done with any operation, from its description alone.

use futures::future::BoxFuture;

use super::description::{Estimate, Operation, Output, ResultShape};
use super::sample::Sample;
use crate::array::{Array, Outline, several_columns};
use crate::context::CallContext;
use crate::element::{DataType, Tensor};
use crate::error::{Error, Result};
use crate::footprint::Footprint;
use crate::message::{ensure, listed, quoted};
use crate::parameter::Parameters;

/// The length of a check's inputs: several tiles of every kernel, and no multiple of any.
const CHECK_LEN: usize = 300_007;

/// What a call of an operation or a plan will take and give, known before any work is done.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Forecast {
    /// The most memory that it holds beside its inputs, without the host's copies of its results.
    pub memory: Footprint,
    /// Each result at its largest.
    pub outputs: Vec<Outline>,
}

impl Forecast {
    /// The forecast of a call that does no work, and gives these arrays.
    pub fn of_outputs(outputs: Vec<Outline>) -> Self {
        Self { memory: Footprint::default(), outputs }
    }
}

/// Looks at a call's forecast before any work, and may refuse it.
pub type Admit<'a> = &'a (dyn Fn(&Forecast) -> Result<()> + Sync);

impl Operation {
    /// What inputs of these types give. It is an error if a parameter is unknown or unsuitable.
    pub fn outputs(&self, types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
        let names = || self.inputs.iter().map(|input| input.name);
        let name = self.name;
        ensure!(types.len() == self.inputs.len(), "the inputs of {name} are: {}", listed(names()));
        for given in parameters.0.keys() {
            ensure!(
                self.parameters.contains(&given.as_str()),
                "{name} has no parameter {}; it has: {}",
                quoted(given),
                listed(self.parameters)
            );
        }
        (self.outputs)(types, parameters)
    }

    /// Checks a call with inputs of these outlines, and says what it will take and give.
    pub fn forecast(
        &self,
        context: CallContext<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<Forecast> {
        let types: Vec<DataType> = inputs.iter().map(|input| input.data_type).collect();
        let outputs = self.outputs(&types, parameters)?;
        let Estimate { memory, vector_len } = (self.estimate)(context, inputs, parameters)?;
        let has_bounds = inputs.iter().any(|input| input.is_upper_bound);
        let outline = |Output { data_type, shape: rule, .. }| {
            let shape = match rule {
                ResultShape::Like(place) => inputs[place].shape.clone(),
                ResultShape::One => vec![1],
                ResultShape::PerColumn(place) => {
                    let takes_single_values = inputs[0].count() == vector_len;
                    let columns = several_columns(&inputs[place].shape, takes_single_values);
                    [vector_len].into_iter().chain(columns).collect()
                }
                ResultShape::Vector | ResultShape::Found => vec![vector_len],
            };
            let is_upper_bound =
                rule == ResultShape::Found || (rule != ResultShape::One && has_bounds);
            Outline { is_upper_bound, ..Outline::on_device(data_type, shape) }
        };
        Ok(Forecast { memory, outputs: outputs.into_iter().map(outline).collect() })
    }

    /// Checks a call and runs it. The results are in the order of [`outputs`](Self::outputs), on
    /// the host or on the device.
    pub async fn call(
        &self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
    ) -> Result<Vec<Array>> {
        self.call_if(context, inputs, parameters, &|_| Ok(())).await
    }

    /// As [`call`](Self::call), unless `admit` refuses the call's forecast.
    pub async fn call_if(
        &self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
        admit: Admit<'_>,
    ) -> Result<Vec<Array>> {
        admit(&self.forecast(context, &Array::outlines(&inputs), parameters)?)?;
        (self.run)(context, inputs, parameters).await
    }

    /// Calls on about `len` values of this type, which between them use each of the operation's kernels.
    pub fn samples(&self, data_type: DataType, len: usize) -> Vec<Sample> {
        let mut samples = (self.samples)(len);
        samples.retain(|sample| data_type.is_float() || !sample.needs_floats);
        for (place, input) in self.inputs.iter().enumerate() {
            if input.fixed_type.unwrap_or(data_type) == DataType::Bool {
                samples.iter_mut().for_each(|sample| sample.make_flags(place));
            }
        }
        samples
    }

    /// A sample's inputs, as values of this type.
    pub fn inputs_of(&self, sample: &Sample, data_type: DataType) -> Result<Vec<Tensor>> {
        let types = self.inputs.iter().map(|input| input.fixed_type.unwrap_or(data_type));
        types.enumerate().map(|(place, data_type)| sample.input(place, data_type)).collect()
    }

    /// Runs the samples whose results the host can work out, on values of this type, and compares.
    /// It gives `false` if there is no such sample for the type.
    pub fn check<'a>(
        &'a self,
        context: CallContext<'a>,
        data_type: DataType,
    ) -> BoxFuture<'a, Result<bool>> {
        Box::pin(async move {
            let mut has_checked = false;
            for sample in self.samples(data_type, CHECK_LEN) {
                let Some(name) = sample.checked_output() else { continue };
                let inputs = self.inputs_of(&sample, data_type)?;
                let types: Vec<_> = inputs.iter().map(|input| input.values().data_type()).collect();
                let outputs = self.outputs(&types, &sample.parameters)?;
                let place = outputs.iter().position(|output| output.name == name);
                let place =
                    place.ok_or_else(|| Error::Internal(format!("there is no output {name}")))?;
                let inputs = inputs.into_iter().map(Array::from).collect();
                let mut results = self.call(context, inputs, &sample.parameters).await?;
                sample.compare(results.swap_remove(place).into_tensor().await?.into_values())?;
                has_checked = true;
            }
            Ok(has_checked)
        })
    }
}
