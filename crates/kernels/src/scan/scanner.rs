//! The scan in its fastest form for the device and the length.

use cl_actors::{
    Device, MemRef, Memory, Message, PinnedVec, Pipeline, Refused, Reply, Result, SharedMemRef,
};

use std::ops::DerefMut;

use super::Scan;
use super::chunks::{Chunker, ScanChunks};
use super::kernels::overflow;
use crate::blocks::look_back_words;
use crate::glue::{arrange, goes_at_once, or_route};
use crate::number::{Holds, Number};

/// A ready scan. It takes a single launch for short input; for long input, one pass with look-back
/// on NVIDIA and three phases elsewhere. All give the same bits. Clones share the actors.
///
/// | Send | Get |
/// |---|---|
/// | `Vec<T>` or `PinnedVec<T>` | The same of `S`, in the same memory if it is large and `S` is `T`. A `Vec` may be larger than the device. |
/// | `MemRef<T>` | `MemRef<S>`, in the same memory if `S` is as wide as `T` |
/// | `SharedMemRef<T>` | `MemRef<S>`; the input is left as it is for its other holders |
///
/// For any other pair of ends, or a stage to compose, see [`pipeline`](Self::pipeline).
#[derive(Clone, Debug)]
pub struct Scanner<T: Number, S: Number = T> {
    device: Device,
    chunker: Chunker<T, S>,
    on_host: Pipeline<Vec<T>, Vec<S>>,
    pinned: Pipeline<PinnedVec<T>, PinnedVec<S>>,
    in_place: Pipeline<MemRef<T>, MemRef<S>>,
    shared: Pipeline<SharedMemRef<T>, MemRef<S>>,
}

/// What [`Scanner::send`] takes.
pub trait ScanInput<T: Number, S: Number>: Memory<Element = T> {
    /// What it answers with.
    type Answer: Send + 'static;

    #[doc(hidden)]
    fn route(scanner: &Scanner<T, S>) -> &Pipeline<Self, Self::Answer>;
}

macro_rules! inputs {
    ($($input:ident => $answer:ident, $route:ident;)*) => {$(
        impl<T: Number, S: Holds<T>> ScanInput<T, S> for $input<T> {
            type Answer = $answer<S>;

            fn route(scanner: &Scanner<T, S>) -> &Pipeline<Self, $answer<S>> {
                &scanner.$route
            }
        }
    )*};
}

inputs! {
    Vec => Vec, on_host;
    PinnedVec => PinnedVec, pinned;
    MemRef => MemRef, in_place;
    SharedMemRef => MemRef, shared;
}

impl<T: Number, S: Holds<T>> Scanner<T, S> {
    /// A scanner for [`Scan::exclusive`] sums.
    pub async fn exclusive(device: &Device) -> Result<Self> {
        Scan::exclusive().spawn(device).await
    }

    /// A scanner for [`Scan::inclusive`] sums.
    pub async fn inclusive(device: &Device) -> Result<Self> {
        Scan::inclusive().spawn(device).await
    }

    /// Scans an array; see [`Pipeline::send`]. An overflow in a result that stays on the device
    /// shows when that, or anything made from it, is read.
    pub fn send<In: ScanInput<T, S>>(&self, values: In) -> Reply<In::Answer> {
        In::route(self).send(values)
    }

    /// See [`Pipeline::try_send`].
    pub fn try_send<In: ScanInput<T, S>>(
        &self,
        values: In,
    ) -> Result<Reply<In::Answer>, Refused<In>> {
        In::route(self).try_send(values)
    }

    /// See [`Pipeline::send_blocking`].
    pub fn send_blocking<In: ScanInput<T, S>>(&self, values: In) -> Result<In::Answer> {
        In::route(self).send_blocking(values)
    }

    /// This scanner as a stage, with either end on the host or on the device.
    pub fn pipeline<In: Memory<Element = T>, Out: Memory<Element = S>>(&self) -> Pipeline<In, Out> {
        let plain = || self.device.transfer() * &self.shared * self.device.transfer();
        or_route(&self.on_host, || or_route(&self.pinned, plain))
    }

    /// One scan of `len` values that are sent chunk by chunk, as from a file too large for the host.
    pub fn in_chunks(&self, len: usize) -> ScanChunks<T, S> {
        self.chunker.begin(len)
    }

    /// The number of values in a tile; see [`send_chunk`](Self::send_chunk).
    pub fn tile_len(&self) -> usize {
        self.chunker.tile_len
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
        self.chunker.send(values, carry, is_last).await
    }
}

impl<T: Number, S: Holds<T>> Scan<T, S> {
    /// Builds the kernels and starts the actors.
    pub async fn spawn(self, device: &Device) -> Result<Scanner<T, S>> {
        let shared = self.fastest(device).await?;
        let chunker = Chunker::spawn(self, device).await?;
        let (together, longest) = self.together(device).await?;
        let alone = self.host_to_host::<Vec<T>, Vec<S>>(device, &shared, &chunker).await?;
        Ok(Scanner {
            device: device.clone(),
            on_host: alone
                .batched("scan", &together)
                .when(move |values| values.len() <= longest, &alone),
            pinned: self.host_to_host(device, &shared, &chunker).await?,
            in_place: &shared * arrange("scan", MemRef::share),
            shared,
            chunker,
        })
    }

    /// From host to host: in chunks where that is faster or the only way, else at once.
    async fn host_to_host<In, Out>(
        self,
        device: &Device,
        on_device: &Pipeline<SharedMemRef<T>, MemRef<S>>,
        chunker: &Chunker<T, S>,
    ) -> Result<Pipeline<In, Out>>
    where
        In: Memory<Element = T> + Message<Parts = (In,)> + DerefMut<Target = [T]>,
        Out: Memory<Element = S> + DerefMut<Target = [S]>,
    {
        let at_once = if device.info().shares_host_memory {
            // SAFETY: no kernel here reads or works in place with more than 16 bytes' alignment.
            device.transfer() * on_device * unsafe { device.lend() }
        } else {
            self.fastest(device).await?
        };
        let (device, chunk_bytes) = (device.clone(), chunker.chunk_len * size_of::<S>());
        let fits = move |values: &In| {
            goes_at_once(&device, Memory::len(values) * size_of::<S>(), chunk_bytes)
        };
        Ok(at_once.when(fits, &chunker.whole()))
    }

    pub(crate) async fn fastest<In, Out>(self, device: &Device) -> Result<Pipeline<In, Out>>
    where
        In: Memory<Element = T> + Message<Parts = (In,)>,
        Out: Memory<Element = S>,
    {
        let (program, tiling) = self.build(device).await?;
        // The two kernels begin and end alike.
        let begin = |kernel| {
            program.kernel::<In>(kernel).named("scan").direct().input().scalar(self.start_value())
        };
        let finish = |declaration: cl_actors::Declaration<In, (), ()>| {
            let declaration = declaration
                .output_over::<Out>(0, In::len)
                .scalar_with(|values| values.len() as u64)
                .scalar(u32::from(self.inclusive))
                .scalar(u32::from(!self.wrapping))
                .status(overflow::<S>);
            // SAFETY: the range has a work-group for each tile, and the state a place for each. The
            // kernels stay below the length, read a tile before they write it, and write every result.
            unsafe { declaration.range(move |values| tiling.each_tile(values.len())).spawn() }
        };

        let short = finish(begin("scan_short")).await?;
        let long = if tiling.tuning.look_back {
            let states = move |values: &In| look_back_words(tiling.tiles(values.len()));
            finish(begin("scan_one_pass").persistent::<u32>(states).generation()).await?
        } else {
            let (phase1, phase2, phase3) = self.phases(device).await?;
            phase3 * phase2 * phase1
        };
        Ok(short.when(move |values| values.len() <= tiling.tile_len, &long))
    }
}
