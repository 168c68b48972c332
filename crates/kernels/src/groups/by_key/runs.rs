//! The runs of sorted keys, with their sums, counts and means.

use cl_actors::{Pipeline, Result};

use super::wanted::{JOB, Wanted};
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::fused::Feed;
use crate::groups::call::Statistic;
use crate::launcher::Parameter::{Array, Counted, Null, Number, Whole};
use crate::launcher::{Launch, launcher, step};
use crate::route::{Bytes, several};
use crate::scan;
use crate::shape::Shape;
use crate::tuning::Tiling;

/// Each key once. What else is there depends on what is wanted.
pub(super) struct Runs {
    pub keys: Bytes,
    /// Where each key's rows begin, if an extreme is wanted.
    pub starts: Option<Bytes>,
    /// The sums, the counts and the means.
    pub totals: [Option<Bytes>; 3],
}

/// The sorted keys, and their values or else those keys again.
type Rows = [Bytes; 2];

/// The rows, the counts of the tiles' runs, and the tiles' leads; see `runs.cl`.
type Tiled = (Rows, [Bytes; 2]);

pub(super) async fn actors(feed: &Feed, wanted: &Wanted) -> Result<Pipeline<Rows, Runs>> {
    let (tuning, is_cpu) = (feed.tuning, feed.tuning.shape == Shape::Cpu);
    let row_len = if is_cpu { 2 * feed.tiling(1).tile_len } else { 4 };
    let tile_len = tuning.group_size * row_len;
    let tiling = Tiling { tuning, tile_len, value_bytes: wanted.keys.bytes() };
    let long_run = if is_cpu { tile_len } else { (tile_len / 32).max(32) };
    let source = Source::new(&feed.device).groups(tuning.shape, tuning.group_size)?;
    let source = source.flag("CPU", is_cpu).counting()?.group_scans().counters();
    let source = wanted
        .exact_sums(source)?
        .define("ROW_LEN", row_len)
        .define("LONG_RUN", long_run)
        .define("PLANES", wanted.planes());
    let (program, scan) = futures::try_join!(
        feed.build(with_file!(source, "runs.cl")),
        scan::of_counts(&feed.device, DataType::U32, tuning)
    )?;

    let size = |one: Statistic| wanted.has(one).then(|| one.result_for(wanted.values).bytes());
    let has_extreme = wanted.has(Statistic::Min) || wanted.has(Statistic::Max);
    let sizes = [
        Some(wanted.keys.bytes()),
        has_extreme.then_some(size_of::<u64>()),
        size(Statistic::Sum),
        size(Statistic::Count),
        size(Statistic::Mean),
    ];
    let mut parameters = vec![Array, Array, Array, Array, Number];
    for size in sizes {
        parameters.extend(size.map_or_else(|| vec![Null, Null], |size| vec![Counted(size)]));
    }
    parameters.push(wanted.overflow());
    // SAFETY: there is a value for each key if any is read, and a count and a lead for each tile if there
    // are several. Each result has room for as many runs as there are keys.
    let (count, finish) = unsafe {
        (
            launcher(&program, [JOB, "count_runs"], [Array, Array, Whole, Whole]).await?,
            launcher(&program, [JOB, "finish_runs"], parameters).await?,
        )
    };

    let tiles = move |rows: &Rows| tiling.tiles(&rows[0]).max(1);
    let launch = move |rows: &Rows| {
        Launch::new(tiling.groups(tiles(rows))).array(rows[0].clone()).array(rows[1].clone())
    };
    let tally_bytes = 8 * (1 + wanted.planes());
    let to_count = move |rows: Rows| {
        Ok((launch(&rows).bytes(4 * tiles(&rows)).bytes(tally_bytes * tiles(&rows)), rows))
    };
    let counted = step(JOB, &count, to_count, |all, rows| (rows, several(all)));
    let to_scan = |(rows, [counts, leads]): Tiled| Ok((counts, (rows, leads)));
    let scanned = step(JOB, &scan, to_scan, |bases, (rows, leads)| (rows, [bases, leads]));
    // Up to here, each work-group adds up the counts before its own.
    let are_many = move |rows: &Rows| tiles(rows) > 16 * tuning.group_size;
    let alone = Pipeline::rearrange(|rows: Rows| (rows.clone(), rows));
    let tiled =
        (scanned * &counted).when(are_many, &counted.when(move |rows| tiles(rows) > 1, &alone));

    let to_finish = Pipeline::rearrange(move |(rows, [counts, leads]): Tiled| {
        let first = launch(&rows).array(counts).array(leads).number(are_many(&rows).into());
        let len = tiling.len(&rows[0]);
        sizes.into_iter().flatten().fold(first, |launch, size| launch.bytes(len * size))
    });
    let results = Pipeline::rearrange(move |mut all: Vec<Bytes>| {
        let [keys, starts, totals @ ..] = sizes.map(|size| size.map(|_| all.remove(0)));
        Runs { keys: keys.expect("the keys are always wanted"), starts, totals }
    });
    Ok(results * finish * to_finish * tiled)
}
