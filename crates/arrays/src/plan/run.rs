//! A checked plan, and how one call of it runs.

use std::fmt;

use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use super::check::{Checked, Environment, Resolved, TensorSpec, check};
use super::definition::{Definition, Fields, KernelStep, Step};
use super::kernel_step::StepKernel;
use super::scope::Scope;
use super::{kernel_step, operation_step};
use crate::actor_cache::ActorCache;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::{ensure, listed, quoted};
use crate::operation::Forecast;
use crate::parameter::Parameters;

/// A checked chain of operations and kernels, whose arrays stay on the device from step to step.
///
/// ```
/// use cl_actors_arrays::{ActorCache, CallContext, Environment, Parameters, Plan, Tensor};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let distinct = r#"
///     inputs = [{ name = "ids", type = "i32", shape = ["n"] }]
///     outputs = ["each_once"]
///     steps = [
///       { job = "sort", inputs.values = "ids", outputs.sorted = "in_order" },
///       { job = "unique", inputs.values = "in_order", outputs.unique = "each_once" },
///     ]"#;
/// let environment = Environment { folder: ".".as_ref(), data: &[], reserved: &[] };
/// let plan = Plan::new(&distinct.parse()?, environment)?;
///
/// let actors = ActorCache::new(&cl_actors::ComputeSystem::start()?.best_device()?);
/// let ids = vec![Tensor::from(vec![7, 2, 7]).into()];
/// let mut results = plan.call(CallContext::unlimited(&actors), ids, &Parameters::default()).await?;
/// assert_eq!(results.remove(0).into_tensor().await?, Tensor::from(vec![2, 7]));
/// # Ok(()) }
/// ```
pub struct Plan {
    pub(super) fields: Fields,
    checked: Checked,
    /// An actor for each kernel step, on the device of the first call.
    kernels: OnceCell<Vec<StepKernel>>,
}

impl Plan {
    /// Checks all of a definition that needs no compiler.
    ///
    /// Its kernels are trusted as your own code is: each must stay inside its buffers for every call
    /// that the definition accepts. On a CPU device it can otherwise corrupt this process.
    pub fn new(definition: &Definition, environment: Environment<'_>) -> Result<Self> {
        let checked = check(definition, environment)?;
        Ok(Self { fields: definition.fields.clone(), checked, kernels: OnceCell::new() })
    }

    /// The inputs, in the order in which a call gives them.
    pub fn inputs(&self) -> &[TensorSpec] {
        &self.checked.inputs
    }

    /// The outputs, in the order in which a call gets them.
    pub fn outputs(&self) -> &[TensorSpec] {
        &self.checked.outputs
    }

    /// The names of the parameters.
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> {
        self.fields.parameters.iter().map(|parameter| parameter.name.as_str())
    }

    /// The version that the definition names, if it names one.
    pub fn version(&self) -> Option<&str> {
        self.fields.version.as_deref()
    }

    /// The definition without its comments, followed by each kernel's file. It changes when the plan does.
    pub fn text(&self) -> &str {
        &self.checked.text
    }

    /// The name of the data that stands for this input if a call leaves it out.
    pub fn default_for(&self, input: &str) -> Option<&str> {
        self.fields.inputs.iter().find(|known| known.name == input)?.default.as_deref()
    }

    /// Whether a valid plan can fail on inputs of all zeros: a kernel has a status, or an
    /// operation's validity or result length depends on the values.
    pub fn may_refuse_zeros(&self) -> bool {
        let refuses = |resolved: &Resolved| matches!(resolved, Resolved::Operation(operation) if operation.is_shaped_by_values);
        self.steps_with_status().next().is_some() || self.checked.steps.iter().any(refuses)
    }

    /// Builds the kernels and checks their arguments, which the first call would otherwise do.
    pub fn build<'a>(&'a self, actors: &'a ActorCache) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { self.kernels(actors).await.map(drop) })
    }

    /// Checks a call and runs it. The results are on the device.
    pub async fn call(
        &self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
    ) -> Result<Vec<Array>> {
        self.call_admitted(context, inputs, parameters, |_| Ok(())).await
    }

    /// As [`call`](Self::call), but `admit` sees the forecast first, and can refuse the call before
    /// any work is done.
    pub async fn call_admitted(
        &self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
        admit: impl FnOnce(&Forecast) -> Result<()>,
    ) -> Result<Vec<Array>> {
        let outlines: Vec<Outline> = inputs.iter().map(Array::outline).collect();
        admit(&self.forecast(context, &outlines, parameters)?)?;
        self.run(context, inputs, &outlines, parameters).await
    }

    /// Checks a call with inputs of these outlines, and says what it will take and give.
    ///
    /// A length that depends on the values counts at its worst, so the call never needs more.
    pub fn forecast(
        &self,
        context: CallContext<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<Forecast> {
        let (mut scope, mut memory) = self.begin(context, inputs, parameters)?;
        for both in self.steps() {
            memory += match both {
                (Step::Operation(step), Resolved::Operation(operation)) => {
                    operation_step::forecast(context, operation, step, &mut scope)?
                }
                (Step::Kernel(step), _) => kernel_step::forecast(context, step, &mut scope)?,
                _ => unreachable!("each step is resolved as its kind"),
            };
        }
        let outline = |output: &TensorSpec| scope.outlines[output.name.as_str()].clone();
        Ok(Forecast { memory, outputs: self.outputs().iter().map(outline).collect() })
    }

    fn steps(&self) -> impl Iterator<Item = (&Step, &Resolved)> {
        self.fields.steps.iter().zip(&self.checked.steps)
    }

    fn steps_with_status(&self) -> impl Iterator<Item = &KernelStep> {
        self.fields.steps.iter().filter_map(|step| match step {
            Step::Kernel(step) if step.has_status() => Some(step),
            _ => None,
        })
    }

    async fn kernels(&self, actors: &ActorCache) -> Result<&[StepKernel]> {
        let build = async || {
            let mut kernels = Vec::new();
            for both in self.steps() {
                if let (Step::Kernel(step), Resolved::Kernel { file, types }) = both {
                    kernels.push(StepKernel::spawn(actors.device(), step, file, types).await?);
                }
            }
            Ok(kernels)
        };
        self.kernels.get_or_try_init(build).await.map(Vec::as_slice)
    }

    /// Checks a call, and gives its scope and the memory that its inputs take on the device.
    fn begin(
        &self,
        context: CallContext<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<(Scope<'_>, Footprint)> {
        let names = || self.inputs().iter().map(|input| &input.name);
        ensure!(inputs.len() == self.inputs().len(), "the inputs are: {}", listed(names()));
        for given in parameters.0.keys() {
            ensure!(
                self.parameter_names().any(|known| known == given),
                "there is no parameter {}; there are: {}",
                quoted(given),
                listed(self.parameter_names())
            );
        }
        let mut scope = Scope::new(&self.fields, inputs, parameters)?;
        if let Some(work) = &self.fields.work {
            context.budget.check_work(&format!("the work, {work},"), scope.size(work)? as u128)?;
        }
        let mut memory = Footprint::default();
        for (input, given) in self.inputs().iter().zip(inputs) {
            memory += given.device_copy(input.data_type);
            let mut uploaded = Outline::on_device(input.data_type, given.shape.clone());
            uploaded.preparation = given.preparation.filter(|_| given.data_type == input.data_type);
            scope.outlines.insert(&input.name, uploaded);
        }
        Ok((scope, memory))
    }

    /// No step waits for the device, except to learn a length that depends on the values.
    fn run<'a>(
        &'a self,
        context: CallContext<'a>,
        inputs: Vec<Array>,
        outlines: &'a [Outline],
        parameters: &'a Parameters,
    ) -> BoxFuture<'a, Result<Vec<Array>>> {
        Box::pin(async move {
            let (mut scope, _) = self.begin(context, outlines, parameters)?;
            for (TensorSpec { name, data_type, .. }, array) in self.inputs().iter().zip(inputs) {
                scope.insert(name, array.uploaded(context, name, *data_type).await?);
            }
            let mut kernels = self.kernels(context.actors).await?.iter();
            for (step, resolved) in self.steps() {
                match (step, resolved) {
                    (Step::Operation(step), Resolved::Operation(operation)) => {
                        operation_step::run(context, operation, step, &mut scope).await?;
                    }
                    (Step::Kernel(step), _) => {
                        let kernel = kernels.next().expect("each kernel step is built");
                        kernel.run(context, step, &mut scope).await?;
                    }
                    _ => unreachable!("each step is resolved as its kind"),
                }
            }
            // Check every kernel's status, even if the caller reads none of its outputs. A kernel
            // without outputs has already been waited for.
            for name in self.steps_with_status().filter_map(KernelStep::first_result) {
                if let Some(bytes) = scope.arrays[name].bytes() {
                    bytes.ready().await?;
                }
            }
            Ok(self.fields.outputs.iter().map(|name| scope.arrays[name.as_str()].clone()).collect())
        })
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("inputs", &self.inputs())
            .field("outputs", &self.outputs())
            .finish_non_exhaustive()
    }
}
