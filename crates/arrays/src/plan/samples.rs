//! Calls on zeros, with which a plan's kernels are warmed up.

use super::run::Plan;
use super::scope::Scope;
use crate::array::Outline;
use crate::element::{Tensor, Values, count_of};
use crate::error::Result;
use crate::message::ensure;
use crate::parameter::Parameters;

/// The values tried for each size that a call can choose.
const SIZES: [usize; 4] = [16, 1, 256, 4096];

/// A sample with more values in one input is left out.
const MOST_VALUES: usize = 1 << 20;

/// A call of a plan on zeros.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PlanSample {
    /// The inputs that have no default, by name.
    pub inputs: Vec<(String, Tensor)>,
    /// 1 for each parameter that has no default.
    pub parameters: Parameters,
}

impl Plan {
    /// Calls of a few sizes that the definition accepts. `outline_of` describes the data of a name;
    /// it is an error if that does not suit the input whose default it is.
    pub fn samples(&self, outline_of: impl Fn(&str) -> Result<Outline>) -> Result<Vec<PlanSample>> {
        let fields = &self.fields;
        let mut defaults = Vec::new();
        for input in &fields.inputs {
            let data = input.default.as_deref().map(&outline_of).transpose()?;
            if let Some(Outline { data_type, shape, .. }) = &data {
                let (name, wanted, rank) = (&input.name, input.data_type, input.shape.len());
                ensure!(
                    (*data_type, shape.len()) == (wanted, rank),
                    "{name} is {wanted} of {rank} dimensions, but its default is {data_type} of the shape {shape:?}"
                );
            }
            defaults.push(data);
        }
        let required = fields.parameters.iter().filter(|parameter| parameter.default.is_none());
        let parameters = required.fold(Parameters::default(), |all, own| all.with(&own.name, 1));
        let sample = |size| {
            let shapes = Scope::sample_shapes(fields, &defaults, &parameters, size).ok()?;
            let given =
                fields.inputs.iter().zip(shapes).filter(|(input, _)| input.default.is_none());
            let inputs = given.map(|(input, shape)| {
                let count = count_of(&shape).ok().filter(|&count| count <= MOST_VALUES)?;
                let values = Values::zeros(input.data_type, count);
                Some((input.name.clone(), Tensor { shape, values }))
            });
            Some(PlanSample {
                inputs: inputs.collect::<Option<_>>()?,
                parameters: parameters.clone(),
            })
        };
        let mut samples: Vec<_> = SIZES.into_iter().filter_map(sample).collect();
        samples.dedup();
        Ok(samples)
    }
}
