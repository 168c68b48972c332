//! Builds kernels and runs them once, since some drivers compile again at the first launch.

use futures::{StreamExt, TryStreamExt, future, stream};

use super::Worker;
use super::registry::Kind;
use crate::admission::Ticket;
use crate::custom::Custom;
use crate::error::{Error, Result, invalid};
use crate::model::{DataType, Request, Tensor, Values};

/// Longer than any tile, so that it takes the kernels for long input.
const LONG: usize = 1 << 17;

impl Worker {
    /// Builds and runs the configuration's pipelines, and the jobs for the types in `service.warm`.
    /// An error names what does not build or does not match its declaration.
    pub async fn warm(&self) -> Result<()> {
        for (name, entry) in &self.0.registry.0 {
            if let Kind::Custom(custom) = &entry.kind {
                let warmed = self.warm_own(name, custom).await;
                warmed.map_err(|error| error.within(format_args!("the pipeline {name}")))?;
            }
        }
        let has =
            |data_type: &DataType| *data_type != DataType::F64 || self.device().info().has_f64;
        let samples = self
            .0
            .warm_types
            .iter()
            .copied()
            .filter(has)
            .map(|data_type| samples(data_type, self.0.warm_options))
            .collect::<Result<Vec<_>>>()?;
        let at_once = std::thread::available_parallelism().map_or(1, usize::from);
        let tries: Vec<_> =
            samples.into_iter().flatten().map(|sample| self.try_out(sample)).collect();
        stream::iter(tries).buffer_unordered(at_once).try_collect().await
    }

    async fn warm_own(&self, name: &str, custom: &Custom) -> Result<()> {
        custom.build(&self.0.actors).await?;
        let samples = custom.samples(name, |data| self.0.residents.get(data))?;
        let (count, mut refusals) = (samples.len(), Vec::new());
        for sample in samples {
            match self.try_out(sample).await {
                Err(error @ (Error::Invalid(_) | Error::Overflow(_))) => refusals.push(error),
                other => other?,
            }
        }
        match refusals.first() {
            // A status may well refuse zeros. Anything else lies in the sizes or the definition.
            Some(Error::Invalid(cause)) if refusals.len() == count && !custom.has_status() => {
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

    /// Several at once, so that some go as a batch. A small device or a tight limit may refuse them.
    async fn try_out(&self, sample: Request) -> Result<()> {
        let ticket = Ticket::default();
        match future::try_join_all([(); 3].map(|()| self.run(sample.clone(), &ticket))).await {
            Ok(_) | Err(Error::TooLarge(_) | Error::Busy(_)) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn samples(data_type: DataType, with_options: bool) -> Result<Vec<Request>> {
    let zeros =
        |shape: &[usize]| Tensor::new(shape, Values::zeros(data_type, shape.iter().product()));
    let mut samples = Vec::new();
    for len in [16, LONG] {
        let values = zeros(&[len])?;
        let [scan, reduce, sort] =
            ["scan", "reduce", "sort"].map(|job| Request::new(job).input("values", values.clone()));
        if with_options {
            let table =
                Request::new("scan").input("values", zeros(&[4, len / 4])?).parameter("axis", 1);
            for op in ["min", "max"] {
                let all = [
                    scan.clone(),
                    table.clone(),
                    reduce.clone(),
                    reduce.clone().parameter("index", true),
                ];
                samples.extend(all.map(|request| request.parameter("op", op)));
            }
            let descending = sort.clone().parameter("descending", true);
            samples.extend(
                [&sort, &descending].map(|request| request.clone().parameter("indices", true)),
            );
            samples.extend([table, descending]);
        }
        samples.extend([scan, reduce, sort]);
        samples.push(
            Request::new("search").input("sorted", zeros(&[len])?).input("keys", zeros(&[len])?),
        );
    }
    if data_type.is_float() {
        for (rows, columns) in [(16, 16), (256, 256)] {
            let request = Request::new("matvec")
                .input("matrix", zeros(&[rows, columns])?)
                .input("vector", zeros(&[columns])?);
            samples.extend([request.clone(), request.parameter("transpose", true)]);
        }
        samples.push(
            Request::new("eigen")
                .input("diagonal", zeros(&[16])?)
                .input("off_diagonal", zeros(&[15])?),
        );
    }
    Ok(samples)
}
