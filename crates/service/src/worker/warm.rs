//! Builds kernels and runs them once, since some drivers compile again at the first launch.

use cl_actors_arrays::{ActorCache, DataType, Operation, Plan};
use futures::future::BoxFuture;
use futures::{StreamExt, TryStreamExt, future, stream};

use super::registry::{Kind, Registry};
use crate::error::{Error, Result, invalid};
use crate::model::{Answer, Request};

/// A short input, and one that is longer than any tile, since the two take different kernels.
const LENGTHS: [usize; 2] = [16, 1 << 17];

pub(super) struct WarmUp<'a> {
    pub registry: &'a Registry,
    pub actors: &'a ActorCache,
    /// Runs a request as the worker does.
    pub run: &'a (dyn Fn(Request) -> BoxFuture<'a, Result<Answer>> + Sync),
}

impl WarmUp<'_> {
    pub async fn plans(&self) -> Result<()> {
        for (name, entry) in &self.registry.entries {
            if let Kind::Plan(plan) = &entry.kind {
                let warmed = self.plan(name, plan).await;
                warmed.map_err(|error| error.within(format_args!("the pipeline {name}")))?;
            }
        }
        Ok(())
    }

    /// Runs each operation's samples in each of these types that the device has.
    pub async fn operations(&self, types: &[DataType], with_options: bool) -> Result<()> {
        let has_f64 = self.actors.device().info().has_f64;
        let mut runs = Vec::new();
        for &data_type in types.iter().filter(|&&own| own != DataType::F64 || has_f64) {
            for entry in self.registry.entries.values() {
                if let Kind::Operation(operation) = entry.kind {
                    runs.push(self.operation(operation, data_type, with_options));
                }
            }
        }
        let at_once = std::thread::available_parallelism().map_or(1, usize::from);
        stream::iter(runs).buffer_unordered(at_once).try_collect().await
    }

    async fn operation(
        &self,
        operation: &Operation,
        data_type: DataType,
        with_options: bool,
    ) -> Result<()> {
        for len in LENGTHS {
            for sample in operation.samples(data_type, len) {
                if with_options || !sample.is_optional {
                    let names = operation.inputs.iter().map(|input| input.name.to_owned());
                    let inputs = names
                        .zip(operation.inputs_of(&sample, data_type)?.into_iter().map(Into::into))
                        .collect();
                    let parameters = sample.parameters;
                    self.try_out(Request { inputs, parameters, ..Request::new(operation.name) })
                        .await?;
                }
            }
        }
        Ok(())
    }

    async fn plan(&self, name: &str, plan: &Plan) -> Result<()> {
        plan.build(self.actors).await?;
        let samples = plan.samples(|data| Ok(self.registry.data(data)?.outline()))?;
        let (count, mut refusals) = (samples.len(), Vec::new());
        for sample in samples {
            let inputs = sample.inputs.into_iter().map(|(name, own)| (name, own.into())).collect();
            let parameters = sample.parameters;
            match self.try_out(Request { inputs, parameters, ..Request::new(name) }).await {
                Err(error @ (Error::Invalid(_) | Error::Overflow(_))) => refusals.push(error),
                other => other?,
            }
        }
        match refusals.first() {
            // If zeros cannot explain the failures, the sizes or the definition are wrong.
            Some(Error::Invalid(cause)) if refusals.len() == count && !plan.may_refuse_zeros() => {
                return Err(invalid!(
                    "it failed for each of the sizes tried; mend it, or say in `require` what it needs: {cause}"
                ));
            }
            Some(error) => {
                tracing::warn!(pipeline = name, %error, "it failed on zeros that its definition accepts")
            }
            None if count == 0 => tracing::warn!(
                pipeline = name,
                "it is built but has not run, since it accepts none of the sizes tried"
            ),
            None => {}
        }
        Ok(())
    }

    /// Sends a request several times at once, so that some go as a batch. A small device or a tight
    /// limit may refuse them, which is no error.
    async fn try_out(&self, sample: Request) -> Result<()> {
        match future::try_join_all([(); 3].map(|()| (self.run)(sample.clone()))).await {
            Ok(_) | Err(Error::TooLarge(_) | Error::Busy(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
