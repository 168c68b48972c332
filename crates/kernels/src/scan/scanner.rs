//! A ready scan, with its types.

use std::marker::PhantomData;
use std::sync::Arc;

use cl_actors::{
    AnyArray, ArrayKind, Borrowing, Error, Input, MemRef, Memory, Pipeline, Refused, Reply, Result,
    SharedMemRef, block_on, bytemuck,
};

use super::program::Start;
use super::routes::ScanRoutes;
use crate::element::{Holds, Number, Value, bits_of};
use crate::route::{JobCall, next, only, owned, recast, stage, typed};
use crate::slices::{Like, only_slice, zeroed};

/// A slice of up to this size is scanned as a vector, which can go in a batch.
const SHORT_BYTES: usize = 128 << 10;

/// A ready scan. It takes a single launch for short input; for long input, one pass with look-back
/// on NVIDIA and three phases elsewhere. All give the same bits. Clones share the actors.
///
/// | Send | Get |
/// |---|---|
/// | `Vec<T>` or `PinnedVec<T>` | The same of `S`, in the same memory if it is large and `S` is `T`. A `Vec` may be larger than the device. |
/// | `&[T]` | A new `Vec<S>`; see also [`send_into`](Self::send_into) |
/// | `MemRef<T>` | `MemRef<S>`, in the same memory if `S` is as wide as `T` |
/// | `SharedMemRef<T>` | `MemRef<S>`; the input is left as it is for its other holders |
///
/// For any other pair of ends, or a stage to compose, see [`pipeline`](Self::pipeline).
#[derive(Clone, Debug)]
pub struct Scanner<T: Value, S: Number = <T as Value>::Wide> {
    routes: Arc<ScanRoutes>,
    start: S,
    values: PhantomData<T>,
}

impl<T: Value, S: Holds<T>> Scanner<T, S> {
    pub(super) fn new(routes: ScanRoutes, start: S) -> Self {
        Self { routes: Arc::new(routes), start, values: PhantomData }
    }

    /// The same scanner with another [`start`](crate::Scan::start). It shares the actors, so this
    /// costs no more than a clone.
    pub fn starting_at(&self, start: S) -> Self {
        Self { start, ..self.clone() }
    }

    /// Scans an array; see [`Pipeline::send`]. An overflow in a result that stays on the device
    /// shows when that, or anything made from it, is read.
    pub fn send<In>(&self, values: In) -> In::Reply<Like<In, S>>
    where
        In: Input<Owned: Memory<Element = T>>,
    {
        let owned = |values| {
            self.routes.whole.send(call::<_, Like<In, S>>(values, self.start)).map_answer(only)
        };
        values.send_by(owned, |arrays| {
            let (routes, values, start) =
                (self.routes.clone(), only_slice(&arrays), start_at(self.start));
            Borrowing::new(async move {
                let mut results = zeroed::<S>(values.len() / size_of::<T>())?;
                routes.slices.run(values, bytemuck::cast_slice_mut(&mut results), start).await?;
                Ok(typed(AnyArray::new(results)))
            })
        })
    }

    /// Scans a slice into another of the same length. Both may be larger than the device. If the scan
    /// fails or is cancelled, a part of `results` may have been written. A shutdown waits for it while it
    /// is being polled, and otherwise fails it.
    pub fn send_into<'a>(&self, values: &'a [T], results: &'a mut [S]) -> Borrowing<'a, ()> {
        let this = self.clone();
        Borrowing::new(async move {
            let (len, room) = (values.len(), results.len());
            if len != room {
                return Err(Error::invalid(format!(
                    "{len} values cannot be scanned into a slice of {room}"
                )));
            }
            if size_of_val(values) <= SHORT_BYTES {
                return this.send(values).await.map(|sums| results.copy_from_slice(&sums));
            }
            let (values, results) =
                (bytemuck::cast_slice(values), bytemuck::cast_slice_mut(results));
            this.routes.slices.run(values, results, start_at(this.start)).await
        })
    }

    /// See [`Pipeline::try_send`].
    pub fn try_send<In: Memory<Element = T>>(
        &self,
        values: In,
    ) -> Result<Reply<In::Like<S>>, Refused<In>> {
        match self.routes.whole.try_send(call::<_, In::Like<S>>(values, self.start)) {
            Ok(reply) => Ok(reply.map_answer(only)),
            Err(Refused { input, error }) => Err(Refused { input: only(input.arrays), error }),
        }
    }

    /// See [`Pipeline::send_blocking`].
    pub fn send_blocking<In>(&self, values: In) -> Result<Like<In, S>>
    where
        In: Input<Owned: Memory<Element = T>>,
    {
        block_on(self.send(values))
    }

    /// This scanner as a stage, with either end on the host or on the device.
    pub fn pipeline<In: Memory<Element = T>, Out: Memory<Element = S>>(&self) -> Pipeline<In, Out> {
        let start = self.start;
        stage(&self.routes.whole, In::host_bytes, move |values| call::<_, Out>(values, start), only)
    }

    /// Scans each row of `row_len` values separately. Each row's result is bit-identical to a scan of
    /// that row alone.
    pub async fn send_rows(&self, values: SharedMemRef<T>, row_len: usize) -> Result<MemRef<S>> {
        let measured = (AnyArray::new(values), ArrayKind::of::<SharedMemRef<T>>().measured());
        let measure = self.routes.device.transfer_all("scan");
        let values: SharedMemRef<T> = only(measure.send(vec![measured]).await?);
        let len = values.len();
        if !len.is_multiple_of(row_len) {
            return Err(Error::invalid(format!("{len} values are not whole rows of {row_len}")));
        }
        if len <= row_len {
            return self.send(values).await;
        }
        if row_len <= self.tile_len() {
            let rows = (recast(values), row_len as u64, bits_of(self.start));
            return Ok(owned(recast(self.routes.rows.send(rows).await?)));
        }
        let mut results = self.routes.device.zeros(len).await?;
        for first in (0..len).step_by(row_len) {
            let row = self.send(values.slice(first..first + row_len)?).await?;
            results.copy_from(first, &row.share()).await?;
        }
        Ok(results)
    }

    /// One scan of `len` values that are sent chunk by chunk, as from a file too large for the host.
    pub fn in_chunks(&self, len: usize) -> ScanChunks<T, S> {
        ScanChunks { scanner: self.clone(), len, done: 0, carry: None }
    }

    /// The number of values in a tile; see [`send_chunk`](Self::send_chunk).
    pub fn tile_len(&self) -> usize {
        self.routes.tile_len
    }

    /// One chunk of a scan whose length is not known. It gives the results, and the `carry` for the
    /// next chunk; the first has none. Float sums have the bits of a scan at once if each chunk but
    /// the last is whole tiles.
    pub async fn send_chunk(
        &self,
        values: Vec<T>,
        carry: Option<u64>,
        is_last: bool,
    ) -> Result<(Vec<S>, u64)> {
        if values.is_empty() {
            return Err(Error::invalid("a chunk of a scan must have values"));
        }
        let carry = carry.map(|bits| AnyArray::new(vec![bits]));
        let call = JobCall {
            arrays: [AnyArray::new(values)].into_iter().chain(carry).collect(),
            answers: vec![ArrayKind::of::<Vec<S>>(), ArrayKind::of::<Vec<u64>>()],
            argument: (bits_of(self.start), is_last),
        };
        let mut results = self.routes.chunk.send(call).await?;
        Ok((next(&mut results), typed::<Vec<u64>>(results.remove(0))[0]))
    }
}

fn call<In: Memory, Out: Memory<Element: Number>>(
    values: In,
    start: Out::Element,
) -> JobCall<Start> {
    JobCall::to::<Out>(vec![AnyArray::new(values)], start_at(start))
}

fn start_at(start: impl Number) -> Start {
    Start { bits: bits_of(start), carry: None }
}

/// One scan whose values come chunk by chunk; see [`Scanner::in_chunks`].
///
/// ```
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let mut scan = cl_actors_kernels::Scanner::<u32>::inclusive(&device).await?.in_chunks(20_000_000);
/// let mut last = None;
/// while let Some(len) = scan.next_len() {
///     last = scan.send(vec![1; len]).await?.pop();
/// }
/// assert_eq!(last, Some(20_000_000));
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct ScanChunks<T: Value, S: Number = <T as Value>::Wide> {
    scanner: Scanner<T, S>,
    len: usize,
    done: usize,
    carry: Option<u64>,
}

impl<T: Value, S: Holds<T>> ScanChunks<T, S> {
    /// How many values the next chunk must have; `None` after the last.
    pub fn next_len(&self) -> Option<usize> {
        Some(self.scanner.routes.chunk_len.min(self.len - self.done)).filter(|&len| len > 0)
    }

    /// The results for the next chunk.
    pub async fn send(&mut self, values: Vec<T>) -> Result<Vec<S>> {
        let wanted = self.next_len().unwrap_or(0);
        if values.len() != wanted {
            return Err(Error::invalid(format!(
                "the next chunk must have {wanted} values, not {}",
                values.len()
            )));
        }
        let carry = self.carry.take();
        if self.done > 0 && carry.is_none() {
            return Err(Error::invalid("an earlier chunk of this scan failed or was cancelled"));
        }
        let is_last = self.done + wanted == self.len;
        let (results, carry) = self.scanner.send_chunk(values, carry, is_last).await?;
        (self.done, self.carry) = (self.done + wanted, Some(carry));
        Ok(results)
    }
}
