//! The number of values in each of some bins of equal width.

use cl_actors::{Error, Pipeline, Result};

use super::blocks::real_bits;
use super::call::{Actors, Bins, GroupedCall};
use super::shares::Shares;
use crate::blocks::with_file;
use crate::element::DataType;
use crate::fused::Feed;
use crate::launcher::Parameter::{Fed, Null, Number, Numbers, Persistent, Whole, Zeros};
use crate::launcher::{Launch, launcher};
use crate::shape::Shape;

const JOB: &str = "histogram";
const LOADS: usize = 4;

impl Bins {
    /// The most bins of a histogram.
    pub const MOST: usize = 1 << 28;

    /// The numbers of the kernel's `Bins`, for values that meet the edges as the type `edge`.
    fn numbers(self, edge: DataType) -> Result<[f64; 6]> {
        let Self { count, low, high } = self;
        let (rounded, epsilon, tiny): (fn(f64) -> f64, f64, f64) = match edge {
            DataType::F32 => (|x| (x as f32).into(), f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
            _ => (|x| x, f64::EPSILON, f64::MIN_POSITIVE),
        };
        let refuse = |problem: String| Err(Error::invalid(problem));
        if !(1..=Self::MOST).contains(&count) {
            return refuse(format!("a histogram has from 1 to {} bins, not {count}", Self::MOST));
        }
        if low > high || ![low, high, high - low].iter().all(|&x| rounded(x).is_finite()) {
            return refuse(format!(
                "the bins must rise over a range that is finite in {edge}, not from {low} to {high}"
            ));
        }
        // NumPy gives an empty range the width 1.
        let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
        let (width, size) = ((high - low) / count as f64, low.abs().max(high.abs()));
        if width < (size * epsilon).max(tiny) {
            return refuse(format!("{edge} cannot tell {count} bins from {low} to {high} apart"));
        }
        let error = epsilon * (2.0 * size / width + 2.0 * count as f64);
        Ok([low, width, rounded(low), rounded(high), 1.0 / width, 0.5 - error])
    }
}

pub(super) async fn actors(feed: &Feed) -> Result<Actors> {
    let (values, tuning, info) = (feed.types()[0], feed.tuning, feed.device.info());
    let is_single = values.wide() == DataType::F32 || (values.is_narrow() && !info.has_f64);
    let edge = if is_single { DataType::F32 } else { DataType::F64 };
    let counters = (info.local_memory as usize / 4 - 256).min(match tuning.shape {
        Shape::Cpu => 4 * tuning.vectors.max(64),
        _ => 32 * tuning.group_size.max(8),
    });
    let source = (feed.source(LOADS)?.counters().ends(values, edge)?)
        .define("EDGE", edge.in_kernels())
        .define("EDGE_BYTES", edge.bytes())
        .reals()
        .define("COUNTERS", counters);
    let program = feed.build(with_file!(source, "histogram.cl")).await?;
    let name = [JOB, "histogram"];
    // SAFETY: there is a count for each bin, also in a ledger, and the copies fit the counters. The bins'
    // numbers are checked, so a value between the outer edges gets one of the bins. A ledger is zeros again
    // after each launch.
    let (cleared, with_ledger) = unsafe {
        (
            launcher(&program, name, [Fed(feed), Zeros, Null, Numbers, Number]).await?,
            launcher(&program, name, [Fed(feed), Whole, Persistent, Numbers, Number]).await?,
        )
    };
    // A ledger saves the command that clears the counts, but one work-group has to copy it.
    let has_ledger = move |call: &GroupedCall| {
        tuning.look_back
            && call.arguments.bins.is_some_and(|bins| bins.count <= 8 * tuning.group_size)
    };
    let feed = feed.clone();
    let launch = Pipeline::inline(JOB, move |call: GroupedCall| {
        let has_ledger = has_ledger(&call);
        let bins =
            call.arguments.bins.ok_or_else(|| Error::invalid("a histogram needs its bins"))?;
        let numbers = bins.numbers(edge)?.map(|x| real_bits(x, &feed.device));
        let len = feed.len(&call.fed);
        // Short input is not worth the clearing of many copies.
        let most_copies = tuning.group_size.min(16).min(len / counters + 1);
        let copies = (counters / (bins.count + 1))
            .min(most_copies)
            .checked_ilog2()
            .map_or(0, |log| 1 << log);
        let shares = Shares::new(len, feed.tiling(LOADS), feed.device.info(), 4);
        let launch = Launch::fed(shares.times(1), &feed, call.fed)?.bytes(8 * bins.count);
        let launch = if has_ledger { launch.bytes(8 * (1 + bins.count)) } else { launch };
        Ok(launch.bits(numbers).number(bins.count).number(copies).number(shares.len))
    });
    Ok((with_ledger * &launch).when(has_ledger, &(cleared * &launch)))
}
