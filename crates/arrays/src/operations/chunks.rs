//! A scan or a reduction whose values come chunk by chunk.

use cl_actors_kernels::{Holds, ReduceChunks, ScanChunks};
use futures::future::BoxFuture;

use super::accumulate::{operator, scanner, with_accumulator};
use super::reduce::{finder, reducer};
use crate::actor_cache::ActorCache;
use crate::element::{DataType, Scalar, Values};
use crate::error::Result;
use crate::message::{ensure, invalid};
use crate::operation::Operation;
use crate::parameter::Parameters;
use crate::with_type;

/// A scan or a reduction of more values than the host can hold, with the result that it would have at once.
pub struct Chunks(Box<dyn Chunked>);

trait Chunked: Send {
    fn next_len(&self) -> Option<usize>;
    fn send(&mut self, values: Values) -> BoxFuture<'_, Result<Values>>;
}

impl Chunks {
    /// How many values the next chunk must have; `None` after the last.
    pub fn next_len(&self) -> Option<usize> {
        self.0.next_len()
    }

    /// Gives a scan's results for this chunk. A reduction gives no value until its last.
    pub async fn send(&mut self, values: Values) -> Result<Values> {
        let wanted = self.next_len();
        ensure!(
            Some(values.len()) == wanted,
            "the next chunk must have {} values, not {}",
            wanted.unwrap_or(0),
            values.len()
        );
        self.0.send(values).await
    }

    /// Begins `scan` or `reduce` on `len` values of this type.
    pub fn begin<'a>(
        actors: &'a ActorCache,
        operation: &'a Operation,
        parameters: &'a Parameters,
        values: DataType,
        len: usize,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            operation.outputs(&vec![values; operation.inputs.len()], parameters)?;
            let op = operator(parameters)?;
            Ok(Self(match operation.name {
                "scan" if !parameters.0.contains_key("axis") => {
                    with_accumulator!(values, parameters, T, S => {
                        Box::new(scanner::<T, S>(actors, parameters).await?.in_chunks(len))
                    })
                }
                "reduce" if parameters.flag("index")? => with_type!(values, T => {
                    Box::new(Reduction { chunks: Some(finder::<T>(actors, op).await?.reducer.in_chunks()), left: len })
                }),
                "reduce" => with_accumulator!(values, parameters, T, S => {
                    Box::new(Reduction { chunks: Some(reducer::<T, S>(actors, op).await?.reducer.in_chunks()), left: len })
                }),
                _ => return Err(invalid!("only reduce, and scan without an axis, go in chunks")),
            }))
        })
    }
}

impl<T: Scalar, S: Scalar + Holds<T>> Chunked for ScanChunks<T, S> {
    fn next_len(&self) -> Option<usize> {
        self.next_len()
    }

    fn send(&mut self, values: Values) -> BoxFuture<'_, Result<Values>> {
        Box::pin(async { Ok(self.send(values.into_vec()?).await?.into()) })
    }
}

struct Reduction<T, S> {
    chunks: Option<ReduceChunks<T, S>>,
    left: usize,
}

impl<T: Scalar, S: Scalar> Chunked for Reduction<T, S> {
    fn next_len(&self) -> Option<usize> {
        self.chunks.as_ref().map(|chunks| chunks.chunk_len().min(self.left))
    }

    fn send(&mut self, values: Values) -> BoxFuture<'_, Result<Values>> {
        Box::pin(async {
            if let Some(chunks) = &mut self.chunks {
                let len = values.len();
                chunks.send(values.into_vec()?).await?;
                self.left -= len;
            }
            match self.chunks.take_if(|_| self.left == 0) {
                Some(chunks) => Ok(vec![chunks.finish().await?].into()),
                None => Ok(Vec::<S>::new().into()),
            }
        })
    }
}
