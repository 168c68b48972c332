//! Statistics and scans by key.

use std::marker::PhantomData;

use cl_actors::{AnyArray, ArrayKind, Device, Memory, Pipeline, Reply, Result};

use super::job::{Spawning, Totalled};
use crate::element::{Holds, Value};
use crate::groups::call::{Arguments, Statistic};
use crate::groups::grouped::Grouped;
use crate::job::Job;
use crate::route::{JobCall, Route, next};
use crate::scan::Scan;
use crate::tuning::Tuning;

/// From keys and values to each key once, and its result of type `R`.
type Keyed<K, V, R> = Job<(Vec<K>, Vec<V>), (Vec<K>, Vec<R>)>;

/// Makes jobs on the values of type `V` that share a key of type `K`. The keys may come in any order. They
/// are grouped as by `numpy.unique`, and ascend in the results: -0 equals +0, and all NaNs are one last key.
///
/// ```
/// use cl_actors_kernels::ByKey;
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let sums = ByKey::<i32, f32>::new().sum(&device).await?;
/// let (keys, totals) = sums.send((vec![7, -2, 7], vec![1.0, 5.0, 0.5])).await?;
/// assert_eq!((keys, totals), (vec![-2, 7], vec![5.0, 1.5]));
/// # Ok(()) }
/// ```
///
/// A sum that does not fit its type is an [`Overflow`](cl_actors::ErrorKind::Overflow) error. A float sum
/// has the same bits on every run on a device, and is at least as accurate as a [`Reduce`](crate::Reduce)
/// of its group alone.
#[derive(Clone, Copy, Debug, Default)]
pub struct ByKey<K, V = u32> {
    tuning: Option<Tuning>,
    types: PhantomData<(K, V)>,
}

impl<K: Value, V: Totalled> ByKey<K, V> {
    /// With the best tuning for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Other kernels or sizes than [`Tuning::best`] picks. This can change the last bits of float sums.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// The sum of each key's values.
    pub async fn sum(self, device: &Device) -> Result<Keyed<K, V, V::Sum>> {
        self.of(&[Statistic::Sum], device).job().await
    }

    /// Their mean.
    pub async fn mean(self, device: &Device) -> Result<Keyed<K, V, V::Mean>> {
        self.of(&[Statistic::Mean], device).job().await
    }

    /// The least of them. A NaN wins.
    pub async fn min(self, device: &Device) -> Result<Keyed<K, V, V::Wide>> {
        self.of(&[Statistic::Min], device).job().await
    }

    /// The greatest of them. A NaN wins.
    pub async fn max(self, device: &Device) -> Result<Keyed<K, V, V::Wide>> {
        self.of(&[Statistic::Max], device).job().await
    }

    /// How often each key occurs. This job takes the keys alone.
    pub async fn count(self, device: &Device) -> Result<Job<Vec<K>, (Vec<K>, Vec<u64>)>> {
        Spawning { types: const { &[K::TYPE] }, ..self.of(&[Statistic::Count], device) }.job().await
    }

    /// Several statistics at once, for which the rows are grouped only once.
    pub async fn statistics(
        self,
        statistics: &[Statistic],
        device: &Device,
    ) -> Result<Aggregator<K, V>> {
        let route = self.of(statistics, device).route(|()| Arguments::default()).await?;
        let mut wanted = [None; 5];
        wanted.iter_mut().zip(statistics).for_each(|(slot, &statistic)| *slot = Some(statistic));
        Ok(Aggregator { route, wanted, types: PhantomData })
    }

    /// This scan within each key, with its results in the order of the rows, as pandas' `cumsum` of groups.
    pub async fn scan<S: Holds<V>>(
        self,
        scan: Scan<V, S>,
        device: &Device,
    ) -> Result<Job<(Vec<K>, Vec<V>), Vec<S>>> {
        let (scan, start, tuning) = scan.untyped();
        let spawning = Spawning {
            job: Grouped::ScanByKey(scan),
            tuning: self.tuning.or(tuning),
            ..self.of(&[], device)
        };
        Ok(Job::new(
            device,
            spawning.route(move |()| Arguments { start, ..Arguments::default() }).await?,
        ))
    }

    fn of<'a>(self, statistics: &[Statistic], device: &'a Device) -> Spawning<'a> {
        let job = Grouped::ByKey(statistics.to_vec());
        Spawning { job, device, types: const { &[K::TYPE, V::TYPE] }, tuning: self.tuning }
    }
}

/// The answer of an [`Aggregator`]. Its arrays lie where the keys `M` did, and each has an element for each
/// key. The statistics that were not asked for are `None`.
#[non_exhaustive]
pub struct Groups<M: Memory, V: Totalled> {
    /// Each key once, in ascending order.
    pub keys: M::Like<M::Element>,
    /// The sums.
    pub sum: Option<M::Like<V::Sum>>,
    /// The numbers of rows.
    pub count: Option<M::Like<u64>>,
    /// The means.
    pub mean: Option<M::Like<V::Mean>>,
    /// The least values.
    pub min: Option<M::Like<V::Wide>>,
    /// The greatest values.
    pub max: Option<M::Like<V::Wide>>,
}

/// A ready job of several statistics by key; see [`ByKey::statistics`]. Clones share the actors.
#[derive(Clone, Debug)]
pub struct Aggregator<K, V> {
    route: Route<()>,
    wanted: [Option<Statistic>; 5],
    types: PhantomData<(K, V)>,
}

impl<K: Value, V: Totalled> Aggregator<K, V> {
    /// Groups the values by the keys. Each array may be on the host or on the device.
    pub fn send<M: Memory<Element = K>, W: Memory<Element = V>>(
        &self,
        keys: M,
        values: W,
    ) -> Reply<Groups<M, V>> {
        self.pipeline().send((keys, values))
    }

    /// The same as a stage.
    pub fn pipeline<M: Memory<Element = K>, W: Memory<Element = V>>(
        &self,
    ) -> Pipeline<(M, W), Groups<M, V>> {
        let wanted = self.wanted;
        let kind = |statistic| match statistic {
            Statistic::Sum => ArrayKind::of::<M::Like<V::Sum>>(),
            Statistic::Count => ArrayKind::of::<M::Like<u64>>(),
            Statistic::Mean => ArrayKind::of::<M::Like<V::Mean>>(),
            Statistic::Min | Statistic::Max => ArrayKind::of::<M::Like<V::Wide>>(),
        };
        let call = Pipeline::rearrange(move |(keys, values): (M, W)| JobCall {
            arrays: vec![AnyArray::new(keys), AnyArray::new(values)],
            answers: [ArrayKind::of::<M::Like<K>>()]
                .into_iter()
                .chain(wanted.into_iter().flatten().map(kind))
                .collect(),
            argument: (),
        });
        let answer = Pipeline::rearrange(move |mut results: Vec<AnyArray>| {
            let keys = next(&mut results);
            let mut groups =
                Groups { keys, sum: None, count: None, mean: None, min: None, max: None };
            for statistic in wanted.into_iter().flatten() {
                match statistic {
                    Statistic::Sum => groups.sum = Some(next(&mut results)),
                    Statistic::Count => groups.count = Some(next(&mut results)),
                    Statistic::Mean => groups.mean = Some(next(&mut results)),
                    Statistic::Min => groups.min = Some(next(&mut results)),
                    Statistic::Max => groups.max = Some(next(&mut results)),
                }
            }
            groups
        });
        answer
            * &self.route
            * call.weighed(|(keys, values)| keys.host_bytes() + values.host_bytes())
    }
}
