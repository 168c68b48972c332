//! An expression for each element.

use std::marker::PhantomData;

use cl_actors::{Device, Element, Result};

use crate::blocks::{Expression, Source, UsersType};
use crate::fused;
use crate::job::Job;
use crate::tuning::Tuning;

/// Turns each value of type `T` into a result of type `U`, by an expression in the value `x` and
/// its index `i`, a `long`.
///
/// ```
/// use cl_actors_kernels::{Expression, Map};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// // SAFETY: the expression only reads its variables.
/// let weigh = Map::<i32, f32>::new(unsafe { Expression::new("0.5f * x + i") }).spawn(&device).await?;
/// assert_eq!(weigh.send(vec![3, 1, 4]).await?, [1.5, 1.5, 4.0]);
/// # Ok(()) }
/// ```
///
/// The results take the place of the values if they are as wide, and nobody else holds those.
#[derive(Clone, Debug)]
pub struct Map<T, U = T> {
    expression: Expression,
    tuning: Option<Tuning>,
    types: PhantomData<(T, U)>,
}

impl<T: Element, U: Element> Map<T, U> {
    /// A map by this expression, whose value C converts to `U`.
    pub fn new(expression: Expression) -> Self {
        Self { expression, tuning: None, types: PhantomData }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Builds the kernel and starts the actor.
    pub async fn spawn(&self, device: &Device) -> Result<Job<Vec<T>, Vec<U>>> {
        let head = "cl_actors_out cl_actors_expression(cl_actors_in x, long i)";
        let (input, output) = (UsersType::of::<T>(), UsersType::of::<U>());
        let source = Source::new(device).expression(&self.expression, input, Some(output), head)?;
        Ok(Job::new(device, fused::map(source, [input.bytes, output.bytes], self.tuning).await?))
    }
}
