//! Scans and reductions by a user's operator, with the scan's own kernels.

use cl_actors::bytemuck::bytes_of;
use cl_actors::{Device, Element, Error, MemRef, Pipeline, Result};

use crate::blocks::{Expression, Source, UsersType, users_partial_bytes};
use crate::fitting::tuned;
use crate::job::Job;
use crate::reduce::{ReduceActors, Reducer};
use crate::route::{Bytes, Needs, Route, at_once, recast, single};
use crate::scan::{ScanKernels, ScanOptions, ScanSizes, ScanSource, Start};
use crate::tuning::Tuning;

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
        Ok(Job::new(device, self.build(device, true).await?.scan().await?))
    }

    /// A scan of the elements before each. Its first result is the [`start`](Self::start), which it needs.
    pub async fn exclusive_scan(&self, device: &Device) -> Result<Job<Vec<T>, Vec<T>>> {
        if self.start.is_none() {
            return Err(Error::invalid("an exclusive scan needs a start, as its first result"));
        }
        Ok(Job::new(device, self.build(device, false).await?.scan().await?))
    }

    /// A reduction. Without a [`start`](Self::start), an empty array is an error.
    pub async fn reduce(&self, device: &Device) -> Result<Reducer<T>> {
        Ok(Reducer::new(device, self.build(device, true).await?.reduction().await?))
    }

    async fn build(&self, device: &Device, inclusive: bool) -> Result<Built> {
        let (element, start) = (UsersType::of::<T>(), self.start.as_ref().map(bytes_of));
        Built::new(device, &self.expression, element, start, self.tuning, inclusive).await
    }
}

/// An [`Operator`] without its type.
struct Built {
    kernels: ScanKernels,
    /// The start as a partial result; see `users_operator.cl`.
    start: Option<Bytes>,
}

impl Built {
    async fn new(
        device: &Device,
        expression: &Expression,
        element: UsersType,
        start: Option<&[u8]>,
        tuning: Option<Tuning>,
        inclusive: bool,
    ) -> Result<Self> {
        let bytes = element.bytes;
        if bytes > LARGEST_ELEMENT {
            return Err(Error::invalid(format!(
                "an operator's element has at most {LARGEST_ELEMENT} bytes, not {bytes}"
            )));
        }
        let head = "cl_actors_out cl_actors_expression(cl_actors_in a, cl_actors_in b)";
        let source = Source::new(device).expression(expression, element, Some(element), head)?;
        let outputs = ScanOptions { inclusive, checked: None };
        let build = |tuning| {
            let source = ScanSource::of_users(source.clone(), bytes, tuning);
            async move { source?.build(outputs).await }
        };
        let kernels = tuned(device, tuning, build).await?;
        let Some(start) = start else { return Ok(Self { kernels, start: None }) };
        // The position of the "has a value" flag depends on padding, so every word after the value is
        // set.
        let mut partial = start.to_vec();
        partial.resize(users_partial_bytes(bytes), 1);
        Ok(Self { kernels, start: Some(device.upload(partial).await?.share()) })
    }

    async fn scan(self) -> Result<Route<()>> {
        let Self { kernels, start } = self;
        let started = move |(values, ())| (values, Start { bits: 0, carry: start.clone() });
        let scan = single(kernels.fastest().await? * Pipeline::rearrange(started));
        Ok(at_once(
            kernels.program.device(),
            &[Needs::of_elements(kernels.sizes.result_bytes)],
            &scan,
        ))
    }

    async fn reduction(self) -> Result<ReduceActors> {
        let Self { kernels, start } = self;
        let ScanSizes { tiling, result_bytes, partial_words } = kernels.sizes;
        let nothing = || Error::invalid("the array is empty, and the operator has no start");
        let total = (kernels.program.kernel::<(MemRef<u8>, Option<Bytes>)>("fold_sums"))
            .in_out::<Bytes>()
            .scalar_with(move |(sums, _)| (sums.len() / (8 * partial_words)) as u64)
            .optional_input()
            .scalar(0u64)
            .whole_output::<Bytes>(move |_| result_bytes)
            .status(move |_| nothing())
            .try_range(move |(sums, start)| match sums.is_empty() && start.is_none() {
                true => Err(nothing()),
                false => Ok(tiling.one_group(1)),
            });
        // SAFETY: the kernel stays below the number of sums, and writes its result. Whoever made the
        // expression promised that it touches nothing else.
        let total = unsafe { total.named("reduce").direct().spawn() }.await?;
        let device = kernels.program.device();
        let tiles = Pipeline::rearrange(|(_, sums): (_, MemRef<u64>)| recast(sums.share()))
            * kernels.phase1().await?
            * Pipeline::rearrange(|values| (values,));
        let total = Pipeline::rearrange(|(_, result)| result)
            * total
            * Pipeline::rearrange(move |sums| (sums, start.clone()))
            * device.transfer();
        Ok(ReduceActors {
            whole: &total * &tiles,
            together: None,
            tiles,
            total,
            tile_bytes: tiling.tile_len * result_bytes,
            partial_bytes: 8 * partial_words,
            needs: Needs::of_elements(result_bytes),
        })
    }
}
