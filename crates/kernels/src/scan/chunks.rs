//! One scan, chunk by chunk. A chunk is whole tiles, and hands its running value on at the precision
//! that it was summed in, so the results have the bits of a scan at once.

use std::any::Any;
use std::ops::DerefMut;

use cl_actors::bytemuck::cast_slice;
use cl_actors::{Device, Error, MemRef, Memory, Pipeline, Result, SharedMemRef};

use super::Scan;
use super::kernels::overflow;
use crate::glue::whole_tiles;
use crate::job::lend_or_upload;
use crate::number::{Holds, Number};

/// Where a chunk stands in its scan.
#[derive(Clone, Copy, Debug)]
struct Place {
    is_first: bool,
    is_last: bool,
}

/// A chunk's values or results, and the running value, which for the first may be anything.
type Step<In, Out> = Pipeline<(In, MemRef<u64>, Place), (Out, MemRef<u64>)>;

#[derive(Clone, Debug)]
pub(super) struct Chunker<T, S> {
    pub chunk_len: usize,
    pub tile_len: usize,
    device: Device,
    step: Step<MemRef<T>, MemRef<S>>,
}

impl<T: Number, S: Holds<T>> Chunker<T, S> {
    pub async fn spawn(scan: Scan<T, S>, device: &Device) -> Result<Self> {
        type Summed<T> = (SharedMemRef<T>, MemRef<u64>, MemRef<u64>, Place);
        let (program, tiling) = scan.build(device).await?;
        let sum = program
            .kernel::<(MemRef<T>, MemRef<u64>, Place)>("sum_tiles")
            .input_kept()
            .whole_output::<MemRef<u64>>(move |(values, ..)| tiling.tiles(values.len()))
            .scalar_with(|(values, ..)| values.len() as u64)
            .carry()
            .carry()
            .range(move |(values, ..)| tiling.each_tile(values.len()));
        let carry = program
            .kernel::<Summed<T>>("carry_sums")
            .carry()
            .in_out::<MemRef<u64>>()
            .in_out::<MemRef<u64>>()
            .scalar_with(|(_, sums, ..)| sums.len() as u64)
            .scalar(scan.start_value())
            .scalar_with(|(.., place)| u32::from(place.is_first))
            .carry()
            .range(move |(_, sums, ..)| tiling.one_group(sums.len()));
        let finish = program
            .kernel::<Summed<T>>("scan_tiles")
            .input()
            .input()
            .output_over::<MemRef<S>>(0, |(values, ..)| values.len())
            .scalar_with(|(values, ..)| values.len() as u64)
            .scalar_with(move |(values, .., place)| {
                if place.is_last { scan.inputs_of(values.len()) } else { values.len() as u64 }
            })
            .scalar(u32::from(scan.inclusive))
            .scalar(u32::from(!scan.wrapping))
            .status(overflow::<S>)
            .carry()
            .skip()
            .range(move |(values, ..)| tiling.each_tile(values.len()));
        // SAFETY: as for the three phases; and this module makes each carry, of one element.
        let (sum, carry, finish) = unsafe {
            (sum.direct().spawn(), carry.direct().spawn(), finish.named("scan").direct().spawn())
        };
        let chunk_len = whole_tiles(device, tiling.tile_len * size_of::<S>()) / size_of::<S>();
        Ok(Self {
            chunk_len,
            tile_len: tiling.tile_len,
            device: device.clone(),
            step: finish.await? * carry.await? * sum.await?,
        })
    }

    /// A stage for a whole host array, which overlaps the chunks' uploads, kernels and downloads.
    pub fn whole<In, Out>(&self) -> Pipeline<In, Out>
    where
        In: Memory<Element = T> + DerefMut<Target = [T]>,
        Out: Memory<Element = S> + DerefMut<Target = [S]>,
    {
        let Self { chunk_len, step, .. } = self.clone();
        self.device.conveyor("scan", move |values: In, conveyor| {
            let len = Memory::len(&values);
            let (mut carry, mut done) = (Some(conveyor.upload(&[0])?), 0);
            let mut scan = |chunk: MemRef<T>| {
                let place = Place { is_first: done == 0, is_last: done + chunk.len() == len };
                done += chunk.len();
                let (results, next) =
                    conveyor.run(&step, (chunk, carry.take().ok_or_else(has_failed)?, place))?;
                carry = Some(next);
                Ok::<_, Error>(results)
            };
            // Where the types are the same, the results replace the values.
            match (Box::new(values) as Box<dyn Any>).downcast::<Out>() {
                Ok(mut both) => {
                    conveyor.each(
                        both.chunks_mut(chunk_len),
                        |chunk| cast_slice(chunk),
                        |uploaded, chunk| Ok([(scan(uploaded)?, chunk)]),
                    )?;
                    Ok(*both)
                }
                Err(values) => {
                    let values = values.downcast::<In>().expect("it was boxed as this type");
                    let mut results = conveyor.vector::<Out>(len)?;
                    let pairs = values.chunks(chunk_len).zip(results.chunks_mut(chunk_len));
                    conveyor.each(
                        pairs,
                        |(chunk, _)| chunk,
                        |uploaded, (_, target)| Ok([(scan(uploaded)?, target)]),
                    )?;
                    Ok(results)
                }
            }
        })
    }

    /// One chunk, with the running value's bits on the host.
    pub async fn send(
        &self,
        values: Vec<T>,
        carry: Option<u64>,
        is_last: bool,
    ) -> Result<(Vec<S>, u64)> {
        if values.is_empty() {
            return Err(Error::invalid("a chunk of a scan must have values"));
        }
        let (device, place) = (&self.device, Place { is_first: carry.is_none(), is_last });
        let values = lend_or_upload::<Vec<T>>(device).send(values).await?;
        let values = values.try_unshare().expect("they have just been sent");
        let carry = device.upload(vec![carry.unwrap_or(0)]).await?;
        let (results, carry) = self.step.send((values, carry, place)).await?;
        let results = device.transfer::<MemRef<S>, Vec<S>>().send(results).await?;
        Ok((results, carry.read().await?[0]))
    }

    pub fn begin(&self, len: usize) -> ScanChunks<T, S> {
        ScanChunks { chunker: self.clone(), len, done: 0, carry: None }
    }
}

fn has_failed() -> Error {
    Error::invalid("an earlier chunk of this scan failed or was cancelled")
}

/// One scan whose values come chunk by chunk; see [`Scanner::in_chunks`](super::Scanner::in_chunks).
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
pub struct ScanChunks<T: Number, S = T> {
    chunker: Chunker<T, S>,
    len: usize,
    done: usize,
    carry: Option<u64>,
}

impl<T: Number, S: Holds<T>> ScanChunks<T, S> {
    /// How many values the next chunk must have; `None` after the last.
    pub fn next_len(&self) -> Option<usize> {
        Some(self.chunker.chunk_len.min(self.len - self.done)).filter(|&len| len > 0)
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
        let carry =
            if self.done == 0 { None } else { Some(self.carry.take().ok_or_else(has_failed)?) };
        let (results, carry) =
            self.chunker.send(values, carry, self.done + wanted == self.len).await?;
        (self.done, self.carry) = (self.done + wanted, Some(carry));
        Ok(results)
    }
}
