//! The scan that a call's parameters describe, and its actors without their element types.

use std::sync::Arc;

use cl_actors::{Device, Reply};
use cl_actors_kernels::groups::AnyScan;
use cl_actors_kernels::{Class, Holds, Op, Scan, Scanner, SegmentedScanner};
use futures::TryFutureExt;
use futures::future::BoxFuture;

use super::accumulate::{Accumulation, with_accumulator};
use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Storage, cast, in_kind};
use crate::element::{ArrayElement, DataType, Exact, Scalar, Values, with_type};
use crate::error::Result;
use crate::jobs::Spawning;
use crate::parameter::{Parameter, Parameters};
use crate::small_kernels::Bytes;

/// What the parameters `op`, `inclusive` and `init` ask for.
#[derive(Clone, Copy)]
pub(super) struct ScanParameters {
    pub accumulation: Accumulation,
    inclusive: bool,
    /// `None` for the operator's own start.
    pub start: Option<Exact>,
}

impl ScanParameters {
    pub fn new(values: DataType, parameters: &Parameters) -> Result<Self> {
        let accumulation = Accumulation::new(values, parameters)?;
        let init = match parameters.0.get("init").and_then(Parameter::to_flag) {
            Some(flag) if values == DataType::Bool => Some(Exact::Integer(flag.into())),
            _ => parameters.element("init", accumulation.results())?,
        };
        let start = init.or_else(|| narrow_identity(accumulation));
        Ok(Self { accumulation, inclusive: parameters.flag("inclusive")?, start })
    }

    /// The scan as a part of a grouped job.
    pub fn untyped(self) -> AnyScan {
        let (op, result) = (self.accumulation.op, self.accumulation.accumulator());
        AnyScan { op, result, inclusive: self.inclusive, wrapping: false }
    }

    /// The bits of the value that it starts from.
    pub fn start_bits(self) -> u64 {
        let (op, mut bits) = (self.accumulation.op, [0; 8]);
        with_type!(self.accumulation.accumulator(), S => {
            // An exclusive sum shows its start, which is +0.
            let usual = if op == Op::Sum && !self.inclusive { S::default() } else { op.identity() };
            let start = self.start.and_then(S::nearest).unwrap_or(usual);
            bits[..size_of::<S>()].copy_from_slice(bytemuck::bytes_of(&start));
        });
        u64::from_le_bytes(bits)
    }

    pub async fn scanner(self, actors: &ActorCache) -> Result<Arc<Box<dyn AnyScanner>>> {
        let spawn =
            |device| with_accumulator!(self.accumulation, T, S => self.plain::<T, S>(device));
        actors.get(self.variant(), spawn).await
    }

    pub async fn segmented_scanner(
        self,
        actors: &ActorCache,
    ) -> Result<Arc<Box<dyn AnySegmented>>> {
        let spawn =
            |device| with_accumulator!(self.accumulation, T, S => self.segmented::<T, S>(device));
        actors.get(self.variant(), spawn).await
    }

    fn variant(self) -> Variant {
        let Accumulation { op, values } = self.accumulation;
        Variant::new("scan", values).with([op as u8, self.inclusive.into()])
    }

    fn scan<T: ArrayElement, S: Holds<T>>(self) -> Scan<T, S> {
        if self.inclusive { Scan::inclusive() } else { Scan::exclusive() }.op(self.accumulation.op)
    }

    fn plain<T: ArrayElement, S: Scalar + Holds<T>>(
        self,
        device: &Device,
    ) -> Spawning<'_, dyn AnyScanner> {
        Box::pin(self.scan::<T, S>().spawn(device).map_ok(|scanner| Box::new(scanner) as _))
    }

    fn segmented<T: ArrayElement, S: Scalar + Holds<T>>(
        self,
        device: &Device,
    ) -> Spawning<'_, dyn AnySegmented> {
        Box::pin(self.scan::<T, S>().segmented(device).map_ok(|scanner| Box::new(scanner) as _))
    }
}

/// The start of a minimum or a maximum of narrow integers. The accumulator's own would not fit them.
fn narrow_identity(accumulation: Accumulation) -> Option<Exact> {
    let results = Some(accumulation.results()).filter(|results| results.is_narrow())?;
    let count = 1 << (8 * results.bytes());
    let (least, greatest) = match results.class() {
        Class::Boolean => (0, 1),
        Class::Unsigned => (0, count - 1),
        Class::Signed => (-count / 2, count / 2 - 1),
        Class::Float => return None,
    };
    Some(Exact::Integer(if accumulation.op == Op::Min { greatest } else { least }))
}

/// A [`Scanner`] of any types. Each `start` is that of the [`ScanParameters`] that gave it.
pub(super) trait AnyScanner: Send + Sync {
    fn run(&self, values: Storage, start: Option<Exact>) -> Reply<Storage>;

    /// See [`Scanner::send_rows`].
    fn rows(
        &self,
        values: Bytes,
        row_len: usize,
        start: Option<Exact>,
    ) -> BoxFuture<'_, Result<Storage>>;

    /// See [`Scanner::send_chunk`].
    fn chunk(
        &self,
        values: Values,
        carry: Option<u64>,
        is_last: bool,
        start: Option<Exact>,
    ) -> BoxFuture<'_, Result<(Values, u64)>>;

    fn values_in_a_tile(&self) -> usize;
}

fn started<T: ArrayElement, S: Scalar + Holds<T>>(
    scanner: &Scanner<T, S>,
    start: Option<Exact>,
) -> Scanner<T, S> {
    start.and_then(S::nearest).map_or_else(|| scanner.clone(), |start| scanner.starting_at(start))
}

impl<T: ArrayElement, S: Scalar + Holds<T>> AnyScanner for Scanner<T, S> {
    fn run(&self, values: Storage, start: Option<Exact>) -> Reply<Storage> {
        let scanner = started(self, start);
        in_kind!(values.typed::<T>(), values => scanner.send(values).map_answer(Storage::from))
    }

    fn rows(
        &self,
        values: Bytes,
        row_len: usize,
        start: Option<Exact>,
    ) -> BoxFuture<'_, Result<Storage>> {
        Box::pin(
            async move { Ok(started(self, start).send_rows(cast(values), row_len).await?.into()) },
        )
    }

    fn chunk(
        &self,
        values: Values,
        carry: Option<u64>,
        is_last: bool,
        start: Option<Exact>,
    ) -> BoxFuture<'_, Result<(Values, u64)>> {
        Box::pin(async move {
            let (results, carry) =
                started(self, start).send_chunk(values.into_vec()?, carry, is_last).await?;
            Ok((results.into(), carry))
        })
    }

    fn values_in_a_tile(&self) -> usize {
        self.tile_len()
    }
}

/// A [`SegmentedScanner`] of any types. The offsets are `u64`.
pub(super) trait AnySegmented: Send + Sync {
    fn run(&self, values: Storage, offsets: Bytes, start: Option<Exact>) -> Reply<Storage>;
}

impl<T: ArrayElement, S: Scalar + Holds<T>> AnySegmented for SegmentedScanner<T, S> {
    fn run(&self, values: Storage, offsets: Bytes, start: Option<Exact>) -> Reply<Storage> {
        let started = start.and_then(S::nearest).map(|start| self.starting_at(start));
        let (scanner, offsets) = (started.as_ref().unwrap_or(self), cast::<u8, u64>(offsets));
        in_kind!(values.typed::<T>(), values => scanner.send(values, offsets).map_answer(Storage::from))
    }
}
