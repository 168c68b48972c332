//! A scan that starts again at each segment.

use std::marker::PhantomData;

use cl_actors::{AnyArray, ArrayKind, Device, Input, Memory, Pipeline, Result};

use super::program::{ScanOptions, ScanSource};
use super::segment_actors::actors;
use crate::element::{Holds, Number, Value, bits_of};
use crate::route::{JobCall, Needs, Route, at_once, only, stage};
use crate::slices::{Like, send_one};

/// Scans each segment of an array by itself; see [`Scan::segmented`](crate::Scan::segmented). Clones
/// share the actors.
#[derive(Clone, Debug)]
pub struct SegmentedScanner<T: Value, S: Number = <T as Value>::Wide> {
    device: Device,
    route: Route<u64>,
    start: S,
    values: PhantomData<T>,
}

impl<T: Value, S: Holds<T>> SegmentedScanner<T, S> {
    pub(super) async fn spawn(source: ScanSource, outputs: ScanOptions, start: S) -> Result<Self> {
        let device = source.source.device().clone();
        Ok(Self {
            device,
            route: segments_route(source, outputs).await?,
            start,
            values: PhantomData,
        })
    }

    /// The same scanner with another start for each segment. It shares the actors.
    pub fn starting_at(&self, start: S) -> Self {
        Self { start, ..self.clone() }
    }

    /// Segment `i` is `values[offsets[i]..offsets[i + 1]]`. The offsets start with 0, never fall,
    /// and end with the number of values. The answer is where the values were: on the host or the device.
    pub fn send<In: Input<Owned: Memory<Element = T>>>(
        &self,
        values: In,
        offsets: impl Memory<Element = u64>,
    ) -> In::Reply<Like<In, S>> {
        let (offsets, argument) = (AnyArray::new(offsets), bits_of(self.start));
        let answers = vec![ArrayKind::of::<Like<In, S>>()];
        let call = move |values| JobCall { arrays: vec![values, offsets], answers, argument };
        send_one(&self.device, &self.route, values, call, only)
    }

    /// The same as a stage. Each array may be on the host or on the device.
    pub fn pipeline<In, Offsets, Out>(&self) -> Pipeline<(In, Offsets), Out>
    where
        In: Memory<Element = T>,
        Offsets: Memory<Element = u64>,
        Out: Memory<Element = S>,
    {
        let start = self.start;
        let host_bytes =
            |(values, offsets): &(In, Offsets)| values.host_bytes() + offsets.host_bytes();
        stage(&self.route, host_bytes, move |arrays| call::<Out>(arrays, start), only)
    }
}

/// From the values and the offsets, with the bits of the start, to the results.
pub(crate) async fn segments_route(source: ScanSource, outputs: ScanOptions) -> Result<Route<u64>> {
    let device = source.source.device().clone();
    Ok(at_once(&device, &[Needs::LENGTH; 2], &actors(source, outputs).await?))
}

fn call<Out: Memory<Element: Number>>(
    (values, offsets): (impl Memory, impl Memory),
    start: Out::Element,
) -> JobCall<u64> {
    JobCall::to::<Out>(vec![AnyArray::new(values), AnyArray::new(offsets)], bits_of(start))
}
