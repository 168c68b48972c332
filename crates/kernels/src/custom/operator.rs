//! Scans and reductions by a user's operator, in three phases.

use cl_actors::bytemuck::bytes_of;
use cl_actors::{Device, Element, Error, MemRef, Pipeline, Program, Result};

use crate::blocks::{Expression, Source, with_file};
use crate::glue::arrange;
use crate::job::{Actors, Bytes, Job, NewBytes, single};
use crate::reduce::{Reducer, Stages};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

const LARGEST_ELEMENT: usize = 1024;

/// An associative operator on elements of type `T`, as an expression in the earlier element `a`
/// and the later one `b`. It need not commute, and needs no identity.
///
/// ```
/// use cl_actors_kernels::{Expression, Operator};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// // SAFETY: the expression only reads its variables.
/// let latest = Operator::<u32>::new(unsafe { Expression::new("b != 0 ? b : a") });
/// let fill_gaps = latest.inclusive_scan(&device).await?;
/// assert_eq!(fill_gaps.send(vec![3, 0, 0, 5, 0]).await?, [3, 3, 3, 5, 5]);
/// # Ok(()) }
/// ```
///
/// Elements are grouped in the same way on every run on a device, so even an operator that rounds
/// gives the same bits each time.
#[derive(Clone, Debug)]
pub struct Operator<T> {
    expression: Expression,
    start: Option<T>,
    tuning: Option<Tuning>,
}

impl<T: Element> Operator<T> {
    /// The operator that this expression computes. `T` has at most 1,024 bytes.
    pub fn new(expression: Expression) -> Self {
        Self { expression, start: None, tuning: None }
    }

    /// An element to start from, as if it stood before the first.
    pub fn start(self, start: T) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// A scan whose results include their own element.
    pub async fn inclusive_scan(&self, device: &Device) -> Result<Job<Vec<T>, Vec<T>>> {
        Ok(Job::new(device, self.build(device).await?.scan(true).await?))
    }

    /// A scan of the elements before each. Its first result is the [`start`](Self::start), which it needs.
    pub async fn exclusive_scan(&self, device: &Device) -> Result<Job<Vec<T>, Vec<T>>> {
        if self.start.is_none() {
            return Err(Error::invalid("an exclusive scan needs a start, as its first result"));
        }
        Ok(Job::new(device, self.build(device).await?.scan(false).await?))
    }

    /// A reduction. Without a [`start`](Self::start), an empty array is an error.
    pub async fn reduce(&self, device: &Device) -> Result<Reducer<T>> {
        Ok(Reducer::new(device, self.build(device).await?.reduction().await?))
    }

    async fn build(&self, device: &Device) -> Result<Kernels> {
        let head = "cl_actors_in cl_actors_expression(cl_actors_in a, cl_actors_in b)";
        let source = Source::new(device).expression::<T, T>(&self.expression, head)?;
        let tuning = Tuning::or_best(self.tuning, device.info())?;
        let start = self.start.as_ref().map(bytes_of);
        Kernels::build(device, source, tuning, size_of::<T>(), start).await
    }
}

struct Kernels {
    program: Program,
    tiling: Tiling,
    element_bytes: usize,
    has_start: bool,
}

impl Kernels {
    async fn build(
        device: &Device,
        source: Source,
        mut tuning: Tuning,
        element_bytes: usize,
        start: Option<&[u8]>,
    ) -> Result<Self> {
        if element_bytes > LARGEST_ELEMENT {
            return Err(Error::invalid(format!(
                "an operator's element has at most {LARGEST_ELEMENT} bytes, not {element_bytes}"
            )));
        }
        // An odd length puts the rows of a GPU's tile in different banks.
        let row_len = ((tuning.vectors * 16 / element_bytes).max(1) - 1) | 1;
        // The tile, and the group's scan of elements with a flag, which may double their size.
        let local_bytes = |items: usize| {
            items * row_len * element_bytes
                + (items + items.div_ceil(32)) * 2 * element_bytes.max(4)
        };
        while tuning.group_size > 1
            && local_bytes(tuning.group_size) as u64 + 256 > device.info().local_memory
        {
            tuning.group_size /= 2;
        }
        if tuning.shape == Shape::Nvidia && tuning.group_size < 32 {
            tuning.shape = Shape::Gpu;
        }
        let start_bytes: Vec<_> = start.unwrap_or(&[0]).iter().map(u8::to_string).collect();
        let source = source
            .groups(tuning.shape, tuning.group_size)?
            .define("ROW_LEN", row_len)
            .flag("HAS_START", start.is_some())
            .define("START_BYTES", start_bytes.join(","));
        let source = with_file!(source, "operator.cl");
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu.cl"),
            _ => with_file!(source.group_scans(), "gpu.cl"),
        };
        Ok(Self {
            program: with_file!(source, "phases.cl").build().await?,
            tiling: Tiling { tuning, tile_len: tuning.group_size * row_len },
            element_bytes,
            has_start: start.is_some(),
        })
    }

    /// The first phase, which also passes the elements on.
    async fn totals(&self) -> Result<Pipeline<Bytes, (Bytes, NewBytes)>> {
        let Self { tiling, element_bytes, .. } = *self;
        let len = move |elements: &Bytes| elements.len() / element_bytes;
        let totals = self
            .program
            .kernel::<Bytes>("total_tiles")
            .input_kept()
            .whole_output::<NewBytes>(move |elements| tiling.tiles(len(elements)) * element_bytes)
            .scalar_with(move |elements| len(elements) as u64)
            .range(move |elements| tiling.each_tile(len(elements)));
        // SAFETY: the kernel stays below the length, and writes a total for each tile. Whoever made
        // the expression promised that it touches nothing else.
        unsafe { totals.direct().spawn() }.await
    }

    async fn scan(self, inclusive: bool) -> Result<Actors> {
        let Self { tiling, element_bytes, .. } = self;
        let phase2 = self
            .program
            .kernel::<(Bytes, NewBytes)>("scan_totals")
            .carry()
            .in_out::<NewBytes>()
            .scalar_with(move |(_, totals)| (totals.len() / element_bytes) as u64)
            .range(move |(_, totals)| tiling.one_group(totals.len()));
        let phase3 = self
            .program
            .kernel::<(Bytes, NewBytes)>("scan_tiles")
            .named("scan")
            .input()
            .input()
            .output_over::<NewBytes>(0, |(elements, _)| elements.len())
            .scalar_with(move |(elements, _)| (elements.len() / element_bytes) as u64)
            .scalar(u32::from(inclusive))
            .range(move |(elements, _)| tiling.each_tile(elements.len() / element_bytes));
        // SAFETY: as for the first phase, whose totals these get. A tile is read before it is written.
        let (phase2, phase3) = unsafe { (phase2.direct().spawn(), phase3.direct().spawn()) };
        Ok(single(phase3.await? * phase2.await? * self.totals().await?))
    }

    async fn reduction(self) -> Result<Stages> {
        let Self { tiling, element_bytes, has_start, .. } = self;
        let total = self
            .program
            .kernel::<Bytes>("reduce_totals")
            .named("reduce")
            .input()
            .whole_output::<MemRef<u8>>(move |_| element_bytes)
            .scalar_with(move |totals| (totals.len() / element_bytes) as u64)
            .try_range(move |totals| match totals.is_empty() && !has_start {
                true => Err(Error::invalid("the array is empty, and the operator has no start")),
                false => Ok(tiling.one_group(1)),
            });
        // SAFETY: the kernel stays below the length, and there is an element to write.
        let total = unsafe { total.direct().spawn() }.await?;
        let only_totals = arrange("reduce", |(_, totals): (Bytes, NewBytes)| totals.share());
        Ok(Stages {
            tiles: only_totals * self.totals().await?,
            total,
            tile_bytes: tiling.tile_len * element_bytes,
            partial_bytes: element_bytes,
        })
    }
}
