//! A selection's kernels as actors: one pass with look-back, or count, scan and write.

use cl_actors::{Error, MemRef, NdRange, Pipeline, Program, Result};

use crate::blocks::look_back_words;
use crate::glue::arrange;
use crate::job::{Bytes, NewBytes};
use crate::scan::Scan;
use crate::tuning::Tiling;

/// The values and their flags. Where no flags are read, the values stand in for them.
type Flagged = (Bytes, Bytes);

/// Both forms end in a kernel that has room to keep everything, and tells how much it kept.
type Kept = (NewBytes, Vec<u64>);

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub tiling: Tiling,
    pub value_bytes: usize,
    pub kept_bytes: usize,
    pub has_flags: bool,
}

impl Sizes {
    fn len(self, values: &Bytes) -> usize {
        values.len() / self.value_bytes
    }

    fn tiles(self, values: &Bytes) -> usize {
        self.tiling.tiles(self.len(values))
    }

    fn each_tile(self, values: &Bytes, flags: &Bytes) -> Result<NdRange> {
        match (self.len(values), flags.len()) {
            (values, flags) if self.has_flags && values != flags => {
                Err(Error::invalid(format!("there are {values} values, but {flags} flags")))
            }
            (values, _) => Ok(self.tiling.each_tile(values)),
        }
    }
}

/// Declares the arguments of that last kernel which follow its inputs.
macro_rules! keeping {
    ($declared:expr, $sizes:ident) => {
        $declared
            .whole_output::<NewBytes>(move |(values, ..)| $sizes.len(values) * $sizes.kept_bytes)
            .whole_output::<Vec<u64>>(|_| 1)
            .scalar_with(move |(values, ..)| $sizes.len(values) as u64)
            .try_range(move |(values, flags, ..)| $sizes.each_tile(values, flags))
            .named("select")
            .direct()
    };
}

pub(super) struct Kernels {
    pub program: Program,
    pub sizes: Sizes,
}

impl Kernels {
    pub async fn spawn(&self) -> Result<Pipeline<Flagged, NewBytes>> {
        let Sizes { tiling, kept_bytes, .. } = self.sizes;
        let select = if tiling.tuning.look_back {
            self.one_pass().await?
        } else {
            self.three_phases().await?
        };
        let cut = arrange("select", move |(mut kept, count): Kept| {
            kept.truncate(count[0] as usize * kept_bytes);
            kept
        });
        Ok(cut * select)
    }

    async fn one_pass(&self) -> Result<Pipeline<Flagged, Kept>> {
        let sizes = self.sizes;
        let one_pass = self
            .program
            .kernel::<Flagged>("select_one_pass")
            .input()
            .input()
            .persistent::<u32>(move |(values, _)| look_back_words(sizes.tiles(values)))
            .generation();
        // SAFETY: there is a flag for each value and a state for each tile. The kernel keeps at most
        // every value, and `spawn` cuts off what it leaves unwritten. It trusts only states that carry
        // this launch's generation, which no earlier launch can have left.
        unsafe { keeping!(one_pass, sizes).spawn() }.await
    }

    async fn three_phases(&self) -> Result<Pipeline<Flagged, Kept>> {
        let Self { program, sizes } = self;
        let sizes = *sizes;
        let count = program
            .kernel::<Flagged>("count_kept")
            .named("select")
            .input_kept()
            .input_kept()
            .output::<MemRef<u64>>(move |(values, _)| sizes.tiles(values) + 1)
            .scalar_with(move |(values, _)| sizes.len(values) as u64)
            .try_range(move |(values, flags)| sizes.each_tile(values, flags));
        let scan = Scan::<u64>::exclusive().wrapping().tuning(sizes.tiling.tuning);
        let write =
            program.kernel::<(Bytes, Bytes, MemRef<u64>)>("write_kept").input().input().input();
        // SAFETY: as for one pass; and no tile's base is above the number of values before it.
        let (count, write) = unsafe { (count.direct().spawn(), keeping!(write, sizes).spawn()) };
        Ok(write.await?
            * arrange("select", |(bases, (values, flags))| (values, flags, bases))
            * scan.fastest(program.device()).await?.carrying::<Flagged>()
            * arrange("select", |(values, flags, counts)| (counts, (values, flags)))
            * count.await?)
    }
}
