//! The radix passes over the long segments of a sort of segments.

use std::sync::Arc;

use cl_actors::bytemuck::{cast_slice, pod_collect_to_vec};
use cl_actors::{Device, Pipeline, Result};

use super::sizes::{DIGITS, SortSizes};
use crate::launcher::{Launch, Launcher};
use crate::route::{Bytes, several};

pub(super) const JOB: &str = "sort";

/// The first read of the marks takes so many long segments, which is most often all of them.
const FIRST_READ: usize = 127;

/// Keys with the marks of `segment_marks.cl`.
#[derive(Clone)]
pub(super) struct Marked {
    pub keys: Bytes,
    pub marks: Bytes,
    pub may_be_long: bool,
}

/// The first entries of the marks, the marked keys, and the results with the short segments in them.
type Listed = (Vec<[u32; 2]>, Marked, Vec<Bytes>);

pub(super) struct LongSegments {
    pub device: Device,
    pub sizes: SortSizes,
    pub count: Launcher,
    pub scan: Pipeline<Bytes, Bytes>,
    /// A pass into new arrays, and one into arrays that are there.
    pub passes: [Launcher; 2],
}

/// The marks' count of long segments, and up to so many `entries` of their list.
fn list_of(marks: &Bytes, entries: usize) -> Result<Bytes> {
    marks.slice(..(8 * (1 + entries)).min(marks.max_len() / 8 * 8))
}

impl LongSegments {
    /// The whole sort, from that of the `short` segments. It reads the list of the long ones while those are
    /// sorted, which fails if the offsets are wrong.
    pub fn after(self, short: &Pipeline<Marked, Vec<Bytes>>) -> Pipeline<Marked, Vec<Bytes>> {
        let list = self.device.transfer::<Bytes, Vec<u8>>().carrying()
            * Pipeline::inline(JOB, |marked: Marked| {
                Ok((list_of(&marked.marks, FIRST_READ)?, marked))
            });
        let listed = Pipeline::rearrange(|((list, marked), results): ((Vec<u8>, _), _)| {
            (pod_collect_to_vec(&list), marked, results)
        }) * list.fan_out(short);
        let this = Arc::new(self);
        let long = Pipeline::from_async(JOB, move |listed| this.clone().sort(listed));
        let none = Pipeline::rearrange(|(.., results): Listed| results);
        none.when(|(list, ..)| list[0][0] == 0, &long) * listed
    }

    async fn sort(self: Arc<Self>, (mut list, marked, results): Listed) -> Result<Vec<Bytes>> {
        let (keys, count) = (marked.keys, list[0][0] as usize);
        if count > FIRST_READ {
            list = pod_collect_to_vec(&list_of(&marked.marks, count)?.read().await?);
        }
        let mut long = list[1..=count].to_vec();
        long.sort_unstable();
        let (tiling, mut tiles, mut end) = (self.sizes.tiling, 0, 0);
        let mut table = Vec::with_capacity(long.len());
        for [start, len] in long {
            table.push([start, len, tiles as u32, start - end]);
            (tiles, end) = (tiles + (len as usize).div_ceil(tiling.tile_len), start + len);
        }
        let count_bytes = 4 * (tiles * DIGITS + table.len());
        let table = self.device.upload(cast_slice(&table).to_vec()).await?.share();
        let (key_bytes, payload_bytes) = (keys.max_len(), self.sizes.all_payload_bytes(&keys));
        // The passes go back and forth between the spare arrays and the results, and end in those.
        let (mut from, mut to) = ([keys.clone(), keys], None);
        let mut results = Some(several::<2>(results));
        for byte in 0..tiling.value_bytes {
            let launch = || Launch::new(tiling.groups(tiles)).array(from[0].clone());
            let count = launch().array(table.clone()).bytes(count_bytes).number(byte);
            let places = self.scan.send(self.count.send(count).await?.remove(0)).await?;
            let launch = launch().array(from[1].clone()).array(table.clone()).array(places);
            if byte == 1 || tiling.value_bytes == 1 {
                to = results.take();
            }
            let moved = match to.take() {
                None => {
                    self.passes[0].send(launch.bytes(key_bytes).bytes(payload_bytes).number(byte))
                }
                Some([keys, payloads]) => {
                    self.passes[1].send(launch.changed(keys).changed(payloads).number(byte))
                }
            };
            to = Some(std::mem::replace(&mut from, several(moved.await?)));
        }
        Ok(from.into())
    }
}
