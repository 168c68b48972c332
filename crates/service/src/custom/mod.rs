//! Operators' own pipelines: kernels and ready-made jobs, chained in the configuration.
//!
//! A request brings numbers and arrays. All text that reaches the compiler comes from the operator's files.

mod check;
mod definition;
mod expression;
mod kernel;
mod scope;

use tokio::sync::OnceCell;

use check::{Checked, Planned};
pub(crate) use definition::{Definition, keep_digits};
use definition::{JobStep, KernelStep, Step};
use kernel::Kernel;
use scope::Scope;

use futures::future::BoxFuture;

use crate::error::{Result, invalid};
use crate::jobs::{Actors, Array, Context, Job};
use crate::model::{Metadata, Parameters, Request, Tensor, Values};
use crate::settings::Settings;

pub(crate) struct Custom {
    definition: Definition,
    steps: Vec<Planned>,
    /// One for each kernel step.
    kernels: OnceCell<Vec<Kernel>>,
}

impl Custom {
    /// Checks all that needs no compiler.
    pub fn new(
        name: &str,
        definition: &Definition,
        settings: &Settings,
    ) -> Result<(Self, Metadata)> {
        let Checked { steps, metadata } = check::check(name, definition, settings)?;
        Ok((Self { definition: definition.clone(), steps, kernels: OnceCell::new() }, metadata))
    }

    /// Builds the kernels, and checks their arguments.
    pub fn build<'a>(&'a self, actors: &'a Actors) -> BoxFuture<'a, Result<&'a [Kernel]>> {
        Box::pin(async move {
            let build = async || {
                let mut kernels = Vec::new();
                for (step, planned) in self.definition.steps.iter().zip(&self.steps) {
                    if let (Step::Kernel(step), Planned::Kernel { file, types }) = (step, planned) {
                        kernels.push(Kernel::spawn(&actors.device, step, file, types).await?);
                    }
                }
                Ok(kernels)
            };
            self.kernels.get_or_try_init(build).await.map(Vec::as_slice)
        })
    }

    fn steps_with_status(&self) -> impl Iterator<Item = &KernelStep> {
        self.definition.steps.iter().filter_map(|step| match step {
            Step::Kernel(step) if step.has_status() => Some(step),
            _ => None,
        })
    }

    /// Whether a kernel of it can refuse values.
    pub fn has_status(&self) -> bool {
        self.steps_with_status().next().is_some()
    }

    /// The resident data that stands for an input which a request leaves out.
    pub fn default_for(&self, input: &str) -> Option<&str> {
        self.definition.inputs.iter().find(|known| known.name == input)?.default.as_deref()
    }

    /// Arrays stay on the device from step to step, and no kernel step waits for it.
    pub async fn run(
        &self,
        context: Context<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
    ) -> Result<Vec<Array>> {
        let definition = &self.definition;
        let mut scope = Scope::new(definition, &inputs, parameters)?;
        if let Some(work) = &definition.work {
            context.check_work(&format!("the work, {work},"), scope.size(work)? as u128)?;
        }
        for (input, array) in definition.inputs.iter().zip(inputs) {
            scope
                .arrays
                .insert(&input.name, array.uploaded(context, &input.name, input.data_type).await?);
        }
        let mut kernels = self.build(context.actors).await?.iter();
        for (step, planned) in definition.steps.iter().zip(&self.steps) {
            match (step, planned) {
                (Step::Job(step), Planned::Job(job)) => {
                    run_job(context, job, step, &mut scope).await?
                }
                (Step::Kernel(step), _) => {
                    kernels
                        .next()
                        .expect("each kernel step is built")
                        .run(context, step, &mut scope)
                        .await?
                }
                _ => unreachable!("each step is planned as its kind"),
            }
        }
        // A status counts whichever outputs are asked for. A kernel without results has been waited for.
        for name in self.steps_with_status().filter_map(KernelStep::first_result) {
            scope.arrays[name].check().await?;
        }
        Ok(definition.outputs.iter().map(|name| scope.arrays[name.as_str()].clone()).collect())
    }

    /// Requests of zeros, of a few sizes that the definition accepts. `resident` finds
    /// default data; it is an error if that does not suit its input.
    pub fn samples(
        &self,
        name: &str,
        resident: impl Fn(&str) -> Result<Array>,
    ) -> Result<Vec<Request>> {
        let mut defaults = Vec::new();
        for input in &self.definition.inputs {
            let data = input.default.as_deref().map(&resident).transpose()?;
            if let Some(data) = data.as_ref().filter(|data| {
                (data.data_type, data.shape.len()) != (input.data_type, input.shape.len())
            }) {
                let (name, wanted) = (&input.name, input.data_type);
                return Err(invalid!(
                    "{name} is {wanted} of {} dimensions, but its default is {} of the shape {:?}",
                    input.shape.len(),
                    data.data_type,
                    data.shape
                ));
            }
            defaults.push(data);
        }
        let mut request = Request::new(name);
        for parameter in
            self.definition.parameters.iter().filter(|parameter| parameter.default.is_none())
        {
            request = request.parameter(&parameter.name, 1);
        }
        let sample = |size| {
            let shapes =
                Scope::sample_shapes(&self.definition, &defaults, &request.parameters, size)
                    .ok()?;
            let mut request = request.clone();
            for (input, shape) in self
                .definition
                .inputs
                .iter()
                .zip(shapes)
                .filter(|(input, _)| input.default.is_none())
            {
                let count =
                    crate::model::count_of(&shape).ok().filter(|&count| count <= 1 << 20)?;
                request = request.input(
                    &input.name,
                    Tensor { values: Values::zeros(input.data_type, count).ok()?, shape },
                );
            }
            Some(request)
        };
        let mut samples: Vec<_> = [16, 1, 256, 4096].into_iter().filter_map(sample).collect();
        samples.dedup();
        Ok(samples)
    }
}

async fn run_job<'a>(
    context: Context<'_>,
    job: &Job,
    step: &'a JobStep,
    scope: &mut Scope<'a>,
) -> Result<()> {
    let mut parameters = step.parameters.clone();
    for (name, expression) in &step.computed {
        parameters.0.insert(name.clone(), scope.argument(expression)?);
    }
    let inputs: Vec<Array> = job
        .inputs
        .iter()
        .map(|(name, _)| scope.arrays[step.inputs[*name].as_str()].clone())
        .collect();
    let outputs = (job.outputs)(
        &inputs.iter().map(|input| input.data_type).collect::<Vec<_>>(),
        &parameters,
    )?;
    for ((output, data_type), array) in
        outputs.into_iter().zip((job.run)(context, inputs, &parameters).await?)
    {
        if let Some(name) = step.outputs.get(output) {
            scope.arrays.insert(name, array.uploaded(context, name, data_type.as_number()).await?);
        }
    }
    Ok(())
}
