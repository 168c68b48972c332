//! A checked plan, and how one call of it runs.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::future::{BoxFuture, join_all};

use super::check::{Checked, Environment, Resolved, TensorSpec, check};
use super::definition::{Definition, Fields, Step};
use super::kernel_step::StepKernel;
use super::scope::Scope;
use super::{formula_step, kernel_step, operation_step};
use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::{ensure, listed, quoted};
use crate::operation::{Admit, Forecast};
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
    /// Tells this plan's kernels from other plans' in an [`ActorCache`].
    id: u64,
}

impl Plan {
    /// Checks all of a definition that needs no compiler.
    ///
    /// A definition with a kernel step is refused unless [`Definition::trust_kernels`] was called.
    /// The plan can run on any device. Each [`ActorCache`] builds its kernels once, and keeps them.
    pub fn new(definition: &Definition, environment: Environment<'_>) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let has_kernels =
            definition.fields.steps.iter().any(|step| matches!(step, Step::Kernel(_)));
        ensure!(
            definition.is_trusted || !has_kernels,
            "it has a kernel step, and a kernel that leaves its buffers can corrupt this process; check the kernels, and then call the unsafe method trust_kernels of the Settings or the Definition"
        );
        let checked = check(definition, environment)?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { fields: definition.fields.clone(), checked, id })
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

    /// Whether a valid plan can fail on inputs of all zeros: a kernel has a status, a step is a formula,
    /// or an operation's validity or result length depends on the values.
    pub fn may_refuse_zeros(&self) -> bool {
        self.steps().any(|both| match both {
            (Step::Kernel(step), _) => step.has_status(),
            (Step::Formula(_), _) => true,
            (_, Resolved::Operation(operation)) => operation.is_shaped_by_values,
            _ => unreachable!("each step is resolved as its kind"),
        })
    }

    /// Builds the kernels and checks their arguments, which the first call would otherwise do.
    pub fn build<'a>(&'a self, actors: &'a ActorCache) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { self.kernels(actors).await.map(drop) })
    }

    /// Checks a call and runs it. The results are on the device. If any step fails, so does the call,
    /// even if nothing uses that step's results.
    pub fn call<'a>(
        &'a self,
        context: CallContext<'a>,
        inputs: Vec<Array>,
        parameters: &'a Parameters,
    ) -> BoxFuture<'a, Result<Vec<Array>>> {
        self.call_if(context, inputs, parameters, &|_| Ok(()))
    }

    /// As [`call`](Self::call), unless `admit` refuses the call's forecast.
    pub fn call_if<'a>(
        &'a self,
        context: CallContext<'a>,
        inputs: Vec<Array>,
        parameters: &'a Parameters,
        admit: Admit<'a>,
    ) -> BoxFuture<'a, Result<Vec<Array>>> {
        Box::pin(async move {
            admit(&self.forecast(context, &Array::outlines(&inputs), parameters)?)?;
            self.run(context, inputs, parameters).await
        })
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
                (Step::Formula(step), Resolved::Formula(formula)) => {
                    formula_step::forecast(context, formula, step, &mut scope)?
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

    /// The actor of each kernel step, on the cache's device.
    async fn kernels(&self, actors: &ActorCache) -> Result<Vec<Arc<StepKernel>>> {
        let mut kernels = Vec::new();
        for (place, both) in self.steps().enumerate() {
            if let (Step::Kernel(step), Resolved::Kernel { file, types }) = both {
                let variant = Variant::PlanStep { plan: self.id, place };
                let kernel = actors
                    .get(variant, |device| Box::pin(StepKernel::spawn(device, step, file, types)));
                kernels.push(kernel.await?);
            }
        }
        Ok(kernels)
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

    /// No step waits for the device, except to learn a length that depends on the values, or if it
    /// keeps no result.
    async fn run(
        &self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
    ) -> Result<Vec<Array>> {
        let (mut scope, _) = self.begin(context, &Array::outlines(&inputs), parameters)?;
        for (TensorSpec { name, data_type, .. }, array) in self.inputs().iter().zip(inputs) {
            scope.insert(name, array.uploaded(context, name, *data_type).await?);
        }
        let mut kernels = self.kernels(context.actors).await?.into_iter();
        for (step, resolved) in self.steps() {
            match (step, resolved) {
                (Step::Operation(step), Resolved::Operation(operation)) => {
                    operation_step::run(context, operation, step, &mut scope).await?;
                }
                (Step::Formula(step), Resolved::Formula(formula)) => {
                    formula_step::run(context, formula, step, &mut scope).await?;
                }
                (Step::Kernel(step), _) => {
                    let kernel = kernels.next().expect("each kernel step is built");
                    kernel.run(context, step, &mut scope).await?;
                }
                _ => unreachable!("each step is resolved as its kind"),
            }
        }
        // A failure on the device travels with the step's results, which the caller may never read.
        let waits: Vec<_> = scope.arrays.values().map(Array::ready).collect();
        join_all(waits).await.into_iter().collect::<Result<()>>()?;
        Ok(self.fields.outputs.iter().map(|name| scope.arrays[name.as_str()].clone()).collect())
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
