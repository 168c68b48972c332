//! Jobs on each segment of an array. Segment `i` runs from `offsets[i]` to `offsets[i + 1]`.

pub(super) mod offsets;
pub(super) mod reduce;

use cl_actors::{Pipeline, Result};

use super::call::{Actors, GroupedCall};
use crate::fused::Feed;
use crate::launcher::step;
use crate::route::{OnDevice, nested};
use crate::scan::{AnyScan, ScanSource, segments_route};
use crate::sort::{Payload, SegmentedKeys, Sorting};

/// The source of a scan of values of the feed's last type.
pub(super) fn scan_source(feed: &Feed, scan: AnyScan) -> Result<ScanSource> {
    let types = [feed.types()[feed.types().len() - 1], scan.result];
    ScanSource::of_numbers(&feed.device, scan.op, types, feed.tuning)
}

/// From such values and offsets, with the bits of the start, to the scan.
pub(super) async fn scanner(feed: &Feed, scan: AnyScan) -> Result<OnDevice<u64>> {
    Ok(nested(&segments_route(scan_source(feed, scan)?, scan.options()).await?, 1))
}

/// A sort of the feed's values. With `indices`, it also gives each value's old place in its segment.
pub(super) fn sorting(feed: &Feed, descending: bool, indices: bool) -> Sorting {
    let payload = if indices { Payload::Indices(size_of::<u64>()) } else { Payload::None };
    let (device, tuning) = (feed.device.clone(), feed.tuning);
    Sorting { device, key: feed.types()[0], descending, payload, tuning }
}

pub(super) async fn sort(feed: &Feed, descending: bool, indices: bool) -> Result<Actors> {
    let sort = sorting(feed, descending, indices).segmented().await?;
    let split = |mut call: GroupedCall| call.take_offsets().map(|offsets| (call.fed, offsets));
    let join =
        |mut keys: Vec<_>, offsets| SegmentedKeys { keys: keys.remove(0), offsets, longest: None };
    Ok(sort * step("sort", &feed.stored().await?, split, join))
}

pub(super) async fn offsets_of_lengths(feed: &Feed) -> Result<Actors> {
    Ok(Pipeline::rearrange(|offsets| vec![offsets])
        * offsets::of_lengths(feed).await?
        * Pipeline::rearrange(|mut lengths: Vec<_>| lengths.remove(0))
        * feed.stored().await?
        * Pipeline::rearrange(|call: GroupedCall| call.fed))
}
