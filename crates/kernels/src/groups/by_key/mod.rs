//! Statistics of the values that share a key, and a scan within each key.
//!
//! Long input is first sampled, and then gathered in tables if its keys are few enough. Short input, and
//! input with too many keys, is sorted.

mod plan;
mod runs;
pub(super) mod sorted;
mod tables;
mod wanted;

use std::sync::Arc;

use cl_actors::{Pipeline, Result};

use tables::{Outcome, Tables};
use wanted::{JOB, Wanted};

use super::call::{Actors, GroupedCall, Statistic};
use crate::fused::Feed;
use crate::shape::Shape;
use crate::sort::MOST_KEYS;

/// Gives the keys in ascending order, and then each statistic.
pub(super) async fn statistics(feed: &Feed, statistics: &[Statistic]) -> Result<Actors> {
    let (wanted, tuning) = (Wanted::new(feed, statistics)?, feed.tuning);
    let (sorted, tables) =
        futures::try_join!(sorted::statistics(feed, &wanted), Tables::spawn(feed, &wanted))?;
    let feed = feed.clone();
    let Some(tables) = tables.map(Arc::new) else {
        return Ok(sorted * Pipeline::rearrange(|call: GroupedCall| call.fed));
    };
    let (attempt, fallback) = (tables.attempt(), sorted.clone());
    let go_on = Pipeline::from_async(JOB, move |mut outcome| {
        let (attempt, sorted) = (attempt.clone(), fallback.clone());
        async move {
            loop {
                outcome = match outcome {
                    Outcome::Done(results) => return Ok(results),
                    Outcome::Open(call, None) => return sorted.send(call).await,
                    open => attempt.send(open).await?,
                };
            }
        }
    });
    let done = Pipeline::rearrange(|outcome| match outcome {
        Outcome::Done(results) => results,
        Outcome::Open(..) => unreachable!("only a request that is done comes here"),
    });
    let in_tables =
        done.when(|outcome| matches!(outcome, Outcome::Done(_)), &go_on) * tables.first_attempt();
    // A table costs two waits for the device, and a sort of short input none. The sort also refuses input
    // that is too long for a table's counters.
    let sorted_key_bytes = match tuning.shape {
        Shape::Cpu => 1 << 15,
        _ => 16 * tuning.group_size.pow(2) * tuning.vectors,
    };
    let fewest = sorted_key_bytes / wanted.keys.bytes().max(4) + 1;
    Ok(in_tables.when(move |call| (fewest..=MOST_KEYS).contains(&feed.len(call)), &sorted)
        * Pipeline::rearrange(|call: GroupedCall| call.fed))
}
