//! The sorts of segments that take one launch, if no segment is too long; see `fitting_segments.cl`.

use cl_actors::{Pipeline, Program, Result};

use super::long_segments::JOB;
use super::segmented_keys::{SegmentedKeys, failures};
use super::sizes::SortSizes;
use crate::blocks::{Source, with_file};
use crate::launcher::Parameter::{Array, Number, Whole, Zeros};
use crate::launcher::{Launch, launcher, step};
use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::Tiling;

const TINY_LEN: usize = 16;
const NETWORK_LEN: usize = 1024;

/// Below this mean length a network wastes most of its lanes.
const SHORTEST_FOR_NETWORKS: usize = 64;

type Sorter = Pipeline<SegmentedKeys, Vec<Bytes>>;

#[derive(Clone, Copy)]
enum Way {
    /// Each key counts those that go before it.
    Few,
    /// A work-item for each segment.
    Tiny,
    /// A warp for each segment.
    Network,
}

#[derive(Clone, Copy)]
pub(super) struct Fitting(pub SortSizes);

impl Fitting {
    fn has(self, way: Way) -> bool {
        let shape = self.0.tiling.tuning.shape;
        match way {
            Way::Few => true,
            Way::Tiny => shape != Shape::Cpu,
            Way::Network => shape == Shape::Nvidia && self.0.payload_bytes == 0,
        }
    }

    pub fn source(self, source: Source) -> Source {
        let source = source
            .define("TINY_LEN", if self.has(Way::Tiny) { TINY_LEN } else { 0 })
            .define("NETWORK_LEN", if self.has(Way::Network) { NETWORK_LEN } else { 0 });
        with_file!(source, "fitting_segments.cl")
    }

    /// The numbers of keys and of segments.
    fn sizes(self, all: &SegmentedKeys) -> [usize; 2] {
        [self.0.tiling.len(&all.keys), all.offsets.max_len() / 8 - 1]
    }

    /// The longest segment that a way takes among so many keys.
    fn most(self, way: Way, len: usize) -> usize {
        // A GPU makes so many comparisons in about the time of the usual way's launches.
        let comparisons = (self.0.tiling.tuning.group_size.pow(2) << 13).min(1 << 29);
        match way {
            Way::Few => comparisons / len.max(1),
            Way::Tiny => TINY_LEN,
            Way::Network => NETWORK_LEN,
        }
    }

    fn is_sure(self, way: Way, all: &SegmentedKeys) -> bool {
        let [len, _] = self.sizes(all);
        all.longest.unwrap_or(len) <= self.most(way, len)
    }

    /// Whether the segments' mean length suits a way.
    fn suits(self, way: Way, all: &SegmentedKeys) -> bool {
        let [len, segments] = self.sizes(all);
        let least = if let Way::Network = way { SHORTEST_FOR_NETWORKS } else { 0 };
        // Each key searches for its segment, which takes too long among many.
        let are_many = matches!(way, Way::Few) && len.max(segments) > self.most(way, 1024).max(64);
        !are_many
            && (least * segments..=self.most(way, len).saturating_mul(segments)).contains(&len)
    }

    fn launch(self, way: Way, all: &SegmentedKeys) -> Launch {
        let ([len, segments], tiling) = (self.sizes(all), self.0.tiling);
        let (group_size, most) = (tiling.tuning.group_size, self.most(way, len));
        let (groups, tile_len) = match way {
            Way::Few => (len.div_ceil(group_size.min(32)).max(segments.div_ceil(group_size)), 1),
            Way::Tiny => (segments.div_ceil(group_size), group_size * most),
            Way::Network => (segments.div_ceil(group_size / 32), group_size / 32 * most),
        };
        Launch::new(Tiling { tile_len, ..tiling }.groups(groups.max(1)))
            .array(all.keys.clone())
            .array(all.offsets.clone())
            .bytes(all.keys.max_len())
            .bytes(self.0.all_payload_bytes(&all.keys))
            .bytes(if self.is_sure(way, all) { 0 } else { size_of::<u32>() })
            .number(most)
    }

    /// The first way that suits the segments, and the `usual` one if none does or one is a misfit.
    pub async fn or(self, program: &Program, usual: &Sorter) -> Result<Sorter> {
        let few = self.spawn(program, Way::Few, usual).await?;
        let mut chosen = few.when(move |all| self.suits(Way::Few, all), usual);
        for way in [Way::Network, Way::Tiny].into_iter().filter(|&way| self.has(way)) {
            let sorter = self.spawn(program, way, usual).await?;
            chosen = sorter.when(move |all| self.suits(way, all), &chosen);
        }
        // A wait for the device would cost these more than their whole sort.
        let are_few = move |all: &SegmentedKeys| {
            let [len, _] = self.sizes(all);
            len <= self.most(Way::Few, len) && self.suits(Way::Few, all)
        };
        Ok(few.when(are_few, &chosen))
    }

    async fn spawn(self, program: &Program, way: Way, usual: &Sorter) -> Result<Sorter> {
        let kernel =
            ["sort_few_keys", "sort_tiny_segments", "sort_middling_segments"][way as usize];
        let parameters = [Array, Array, Whole, Whole, Zeros, Number, failures()];
        // SAFETY: there is an offset. The kernels keep to the keys whatever the offsets hold, and write every
        // result unless they fail or tell of a misfit. The results are then dropped.
        let sort = unsafe { launcher(program, [JOB, kernel], parameters) }.await?;
        let launch = move |all: SegmentedKeys| Ok((self.launch(way, &all), all));
        let sure = step(JOB, &sort, launch, |results, _| results);
        let tried =
            step(JOB, &sort, launch, |mut results, all| (results.remove(2), (results, all)));
        let done = Pipeline::rearrange(|(_, (results, _))| results);
        let again = usual * Pipeline::rearrange(|(_, (_, all))| all);
        let unsure = done.when(|(misfit, _): &(Vec<u8>, _)| misfit[..] == [0; 4], &again)
            * program.device().transfer::<Bytes, Vec<u8>>().carrying()
            * tried;
        Ok(sure.when(move |all| self.is_sure(way, all), &unsure))
    }
}
