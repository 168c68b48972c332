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
use crate::jobs::{Actors, Array, Context, Extent, Job, Outline};
use crate::model::{DataType, Footprint, Metadata, Parameters, Request, Tensor, Values};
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

    /// Checks a request, and gives its scope and the memory that its inputs take on the device.
    fn begin(
        &self,
        context: Context<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<(Scope<'_>, Footprint)> {
        let mut scope = Scope::new(&self.definition, inputs, parameters)?;
        if let Some(work) = &self.definition.work {
            context.check_work(&format!("the work, {work},"), scope.size(work)? as u128)?;
        }
        let mut memory = Footprint::default();
        for (input, given) in self.definition.inputs.iter().zip(inputs) {
            memory += given.device_copy(input.data_type);
            let mut uploaded = Outline::on_device(input.data_type, given.shape.clone());
            uploaded.is_prepared = given.is_prepared && given.data_type == input.data_type;
            scope.outlines.insert(&input.name, uploaded);
        }
        Ok((scope, memory))
    }

    /// A dry run: the memory that a request works in, and the outlines of its results.
    ///
    /// A length that depends on the values counts at its largest. A later step may refuse that
    /// length and accept the true one, so the dry run then ends early, and `run` claims the rest.
    pub fn foresee(
        &self,
        context: Context<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<(Footprint, Vec<Outline>)> {
        let (mut scope, mut memory) = self.begin(context, inputs, parameters)?;
        let mut is_exact = true;
        for (step, planned) in self.definition.steps.iter().zip(&self.steps) {
            match foresee_step(context, step, planned, &mut scope) {
                Ok((own, is_own_exact)) => {
                    (memory, is_exact) = (memory + own, is_exact && is_own_exact)
                }
                Err(error) if is_exact => return Err(error),
                Err(_) => break,
            }
        }
        let outline = |name: &String| {
            let unknown = || Outline::on_device(DataType::U32, vec![0]);
            scope.outlines.remove(name.as_str()).unwrap_or_else(unknown)
        };
        Ok((memory, self.definition.outputs.iter().map(outline).collect()))
    }

    /// Arrays stay on the device from step to step, and no kernel step waits for it. `claimed` is
    /// what [`foresee`](Self::foresee) gave.
    pub async fn run(
        &self,
        context: Context<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
        mut claimed: Footprint,
    ) -> Result<Vec<Array>> {
        let definition = &self.definition;
        let outlines: Vec<Outline> = inputs.iter().map(Array::outline).collect();
        let (mut scope, mut needed) = self.begin(context, &outlines, parameters)?;
        for (input, array) in definition.inputs.iter().zip(inputs) {
            scope.insert(&input.name, array.uploaded(context, &input.name, input.data_type).await?);
        }
        let mut kernels = self.build(context.actors).await?.iter();
        for (step, planned) in definition.steps.iter().zip(&self.steps) {
            needed += foresee_step(context, step, planned, &mut scope)?.0;
            let missing = needed.beyond(claimed);
            context.ticket.extend(missing).await?;
            claimed += missing;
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
                    Tensor { values: Values::zeros(input.data_type, count), shape },
                );
            }
            Some(request)
        };
        let mut samples: Vec<_> = [16, 1, 256, 4096].into_iter().filter_map(sample).collect();
        samples.dedup();
        Ok(samples)
    }
}

/// The memory that a step takes, and whether its results' lengths are known. Their outlines join the scope.
fn foresee_step<'a>(
    context: Context<'_>,
    step: &'a Step,
    planned: &Planned,
    scope: &mut Scope<'a>,
) -> Result<(Footprint, bool)> {
    let (step, job) = match (step, planned) {
        (Step::Job(step), Planned::Job(job)) => (step, job),
        (Step::Kernel(step), _) => return Ok((kernel::foresee(context, step, scope)?, true)),
        _ => unreachable!("each step is planned as its kind"),
    };
    let parameters = parameters_of(step, scope)?;
    let input = |(name, _): &(&str, _)| scope.outlines[step.inputs[*name].as_str()].clone();
    let inputs: Vec<Outline> = job.inputs.iter().map(input).collect();
    let types: Vec<DataType> = inputs.iter().map(|input| input.data_type).collect();
    let (mut memory, outlines) = job.foresee(context, &inputs, &parameters)?;
    let outputs = (job.outputs)(&types, &parameters)?;
    for (output, mut outline) in outputs.iter().zip(outlines) {
        if let Some(name) = step.outputs.get(output.name) {
            outline.data_type = outline.data_type.as_number();
            memory += outline.host_copy(outline.data_type);
            scope.outlines.insert(name, outline);
        }
    }
    Ok((memory, outputs.iter().all(|output| output.extent != Extent::Vector)))
}

fn parameters_of(step: &JobStep, scope: &Scope) -> Result<Parameters> {
    let mut parameters = step.parameters.clone();
    for (name, expression) in &step.computed {
        parameters.0.insert(name.clone(), scope.argument(expression)?);
    }
    Ok(parameters)
}

async fn run_job<'a>(
    context: Context<'_>,
    job: &Job,
    step: &'a JobStep,
    scope: &mut Scope<'a>,
) -> Result<()> {
    let parameters = parameters_of(step, scope)?;
    let inputs: Vec<Array> = job
        .inputs
        .iter()
        .map(|(name, _)| scope.arrays[step.inputs[*name].as_str()].clone())
        .collect();
    let outputs = (job.outputs)(
        &inputs.iter().map(|input| input.data_type).collect::<Vec<_>>(),
        &parameters,
    )?;
    for (output, array) in outputs.into_iter().zip((job.run)(context, inputs, &parameters).await?) {
        if let Some(name) = step.outputs.get(output.name) {
            scope.insert(name, array.uploaded(context, name, output.data_type.as_number()).await?);
        }
    }
    Ok(())
}
