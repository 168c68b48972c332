//! Statistics by key in tables, with no sort of the rows.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use cl_actors::bytemuck::pod_read_unaligned;
use cl_actors::{Pipeline, Result};

use super::plan::{Gathered, Plan};
use super::wanted::{JOB, Wanted, has_long_atomics};
use crate::blocks::with_file;
use crate::element::DataType;
use crate::fused::{Feed, PassCall};
use crate::groups::call::Statistic;
use crate::groups::shares::Shares;
use crate::launcher::Parameter::{Array, Changed, Fed, Number, Numbers, Whole, Zeros};
use crate::launcher::{Launch, Launcher, launcher, step};
use crate::route::{Bytes, OnDevice, nested, several};
use crate::shape::Shape;
use crate::sort::{Payload, Sorting};

/// The steps that a GPU's work-item loads at once.
const LOADS: usize = 2;

const REPORT_BYTES: usize = size_of::<[u64; 7]>();
const SLOT_BYTES: usize = size_of::<u32>();

/// Where a request stands.
pub(super) enum Outcome {
    /// The keys, and each wanted statistic.
    Done(Vec<Bytes>),
    /// The table to try next, or `None` if the rows must be sorted.
    Open(PassCall, Option<Plan>),
}

struct Attempt {
    call: PassCall,
    plan: Plan,
    layout: [u64; 8],
}

/// The number of groups unless the table has failed; and the table, its keys and their slots.
type Listed = (Option<usize>, [Bytes; 3], Attempt);

pub(super) struct Tables {
    feed: Feed,
    wanted: Wanted,
    gathered: Gathered,
    /// The groups that a work-group finishes.
    finished: usize,
    survey: Launcher,
    gather: Launcher,
    scatter: Launcher,
    list: Launcher,
    sort: OnDevice<()>,
    finish: Launcher,
}

impl Tables {
    /// `None` if the device has no 64-bit atomics.
    pub async fn spawn(feed: &Feed, wanted: &Wanted) -> Result<Option<Self>> {
        let (device, tuning, info) = (&feed.device, feed.tuning, feed.device.info());
        if !has_long_atomics(info) {
            return Ok(None);
        }
        let (keys, values, is_cpu) = (wanted.keys, wanted.values, tuning.shape == Shape::Cpu);
        let cache_bytes = (info.local_memory as usize - 1024).min(match is_cpu {
            true => 32 * tuning.vectors.max(256),
            false => 184 * tuning.group_size.max(32),
        });
        let gathered = Gathered {
            keys,
            values: values.wide(),
            sums: wanted.needs(Statistic::Sum),
            counts: wanted.needs(Statistic::Count),
            extremes: usize::from(wanted.has(Statistic::Min))
                + usize::from(wanted.has(Statistic::Max)),
            samples: 1 << (cache_bytes / 8).min(4096).ilog2(),
            cache_bytes,
            most_copies: tuning.group_size.min(32),
            most_slots: if is_cpu { 1 << 28 } else { 1 << 23 },
            largest_buffer: info.max_buffer.min(info.global_memory / 4) as usize,
        };
        let finished = if is_cpu { feed.tiling(LOADS).tile_len } else { tuning.group_size };
        let source = (wanted
            .exact_sums(feed.source(LOADS)?.counters().draws().warps(DataType::U32))?)
        .define("RANK_BYTES", gathered.rank_bytes())
        .define("SAMPLES", gathered.samples)
        .define("CACHE_WORDS", cache_bytes / 8)
        .define("FINISHED", finished);
        let source = with_file!(with_file!(source, "survey.cl"), "table.cl");
        let source = with_file!(with_file!(source, "gather.cl"), "finish.cl");
        let payload = Payload::Values(SLOT_BYTES);
        let sorting =
            Sorting { device: device.clone(), key: keys, descending: false, payload, tuning };
        let (program, sort) = futures::try_join!(feed.build(source), sorting.spawn(0..2))?;
        let results = [Array, Numbers, Array, Whole, Whole, Whole, Whole, Whole, wanted.overflow()];
        // SAFETY: the plan gives a table and a cache whose layouts fit their memory, and the kernels test
        // each slot and plane against those. There is room to list every slot, and only the listed ones
        // are read. Each of those is finished into every result that has memory.
        unsafe {
            Ok(Some(Self {
                feed: feed.clone(),
                wanted: wanted.clone(),
                gathered,
                finished,
                survey: launcher(&program, [JOB, "survey"], [Fed(feed), Whole]).await?,
                gather: launcher(
                    &program,
                    [JOB, "gather_rows"],
                    [Fed(feed), Zeros, Numbers, Numbers, Number],
                )
                .await?,
                scatter: launcher(&program, [JOB, "scatter_rows"], [Fed(feed), Zeros, Numbers])
                    .await?,
                list: launcher(&program, [JOB, "list_keys"], [Changed, Numbers, Whole, Whole])
                    .await?,
                sort: nested(&sort, 2),
                finish: launcher(&program, [JOB, "finish_groups"], results).await?,
            }))
        }
    }

    /// A stage that samples the rows, and tries the first table. There must be at least one row.
    pub fn first_attempt(self: &Arc<Self>) -> Pipeline<PassCall, Outcome> {
        let (this, planner) = (self.clone(), self.clone());
        let survey = move |call: PassCall| {
            let launch =
                Launch::fed(this.feed.tiling(LOADS).one_group(1), &this.feed, call.clone())?;
            Ok((launch.bytes(REPORT_BYTES), call))
        };
        let plan = Pipeline::rearrange(move |(report, call): (Vec<u8>, PassCall)| {
            let plan = planner.gathered.plan(pod_read_unaligned(&report), planner.feed.len(&call));
            Outcome::Open(call, plan)
        });
        self.attempt()
            * plan
            * self.read().carrying()
            * step(JOB, &self.survey, survey, |mut report, call| (report.remove(0), call))
    }

    fn read(&self) -> Pipeline<Bytes, Vec<u8>> {
        self.feed.device.transfer()
    }

    /// A stage that tries the next table, if there is one.
    pub fn attempt(self: &Arc<Self>) -> Pipeline<Outcome, Outcome> {
        let [list, sort, finish] = [(); 3].map(|()| self.clone());
        let adding = |kernel: &Launcher| {
            let this = self.clone();
            let launch = move |outcome| this.gathering(outcome);
            step(JOB, kernel, launch, |mut table, attempt| (table.remove(0), attempt))
        };
        let is_scattered = |outcome: &Outcome| matches!(outcome, Outcome::Open(_, Some(plan)) if plan.is_scattered());
        let header = |(listed, attempt): ([Bytes; 3], Attempt)| {
            Ok((listed[0].slice(..8)?, (listed, attempt)))
        };
        let count = |header: Vec<u8>, (listed, attempt): ([Bytes; 3], Attempt)| {
            let [has_failed, groups]: [u32; 2] = pod_read_unaligned(&header);
            let groups = Some(groups as usize)
                .filter(|&groups| has_failed == 0 && attempt.plan.holds(groups));
            (groups, listed, attempt)
        };
        let listed = step(JOB, &self.read(), header, count)
            * step(
                JOB,
                &self.list,
                move |(table, attempt)| Ok((list.listing(table, &attempt), attempt)),
                |all, attempt| (several(all), attempt),
            )
            * adding(&self.scatter).when(is_scattered, &adding(&self.gather));

        let to_sort = move |(groups, [table, keys, slots], attempt): Listed| {
            let (groups, key_bytes) = (groups.unwrap_or(0), sort.wanted.keys.bytes());
            let listed =
                vec![keys.slice(..groups * key_bytes)?, slots.slice(..groups * SLOT_BYTES)?];
            Ok(((listed, ()), (table, attempt.layout)))
        };
        let to_finish = move |(sorted, (table, layout))| {
            let [keys, slots] = several(sorted);
            Ok((finish.finishing(table, layout, slots), keys))
        };
        let statistics = self.wanted.statistics.clone();
        let done = step(JOB, &self.finish, to_finish, move |all, keys| {
            let results = statistics.iter().map(|&statistic| all[statistic as usize].clone());
            Outcome::Done([keys].into_iter().chain(results).collect())
        }) * step(JOB, &self.sort, to_sort, |sorted, kept| (sorted, kept));
        let failed = Pipeline::rearrange(|(.., attempt): Listed| {
            Outcome::Open(attempt.call, attempt.plan.larger())
        });
        (done.when(|(groups, ..)| groups.is_some(), &failed) * listed).when(
            |outcome| matches!(outcome, Outcome::Open(_, Some(_))),
            &Pipeline::rearrange(|same| same),
        )
    }

    fn gathering(&self, outcome: Outcome) -> Result<(Launch, Attempt)> {
        let Outcome::Open(call, Some(plan)) = outcome else {
            unreachable!("there is a table to try")
        };
        let (feed, layout) = (&self.feed, plan.table_layout(RandomState::new().hash_one(())));
        let (len, tiling) = (feed.len(&call), feed.tiling(LOADS));
        let over =
            |range| Ok(Launch::fed(range, feed, call.clone())?.bytes(plan.bytes()).bits(layout));
        let launch: Result<Launch> = if plan.is_scattered() {
            over(tiling.groups(len.div_ceil(tiling.tile_len)))
        } else {
            let shares = Shares::new(len, tiling, feed.device.info(), 4);
            over(shares.times(1)).map(|launch| launch.bits(plan.cache_layout()).number(shares.len))
        };
        Ok((launch?, Attempt { call, plan, layout }))
    }

    fn listing(&self, table: Bytes, attempt: &Attempt) -> Launch {
        let (tiling, slots) = (self.feed.tiling(LOADS), attempt.plan.slots);
        let launch = Launch::new(tiling.groups(slots.div_ceil(tiling.tile_len))).changed(table);
        launch
            .bits(attempt.layout)
            .bytes(slots * self.wanted.keys.bytes())
            .bytes(slots * SLOT_BYTES)
    }

    fn finishing(&self, table: Bytes, layout: [u64; 8], slots: Bytes) -> Launch {
        let groups = slots.max_len() / SLOT_BYTES;
        let launch = Launch::new(self.feed.tiling(LOADS).groups(groups.div_ceil(self.finished)));
        Statistic::ALL.into_iter().fold(
            launch.array(table).bits(layout).array(slots),
            |launch, statistic| {
                let size = statistic.result_for(self.wanted.values).bytes();
                launch.bytes(if self.wanted.has(statistic) { groups * size } else { 0 })
            },
        )
    }
}
