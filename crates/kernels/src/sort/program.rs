//! A sort without its types, and its programs.

use cl_actors::{Device, Error, Program, Result};

use super::sizes::SortSizes;
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::Tuning;

const LARGEST_VALUE: usize = 64;

/// The keys, and what moves with them. That is an empty array unless the caller has sent values.
pub(super) type Keyed = (Bytes, Bytes);

/// What is sorted along with the keys (nothing, values or indices), and its element size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Payload {
    None,
    Values(usize),
    Indices(usize),
}

/// A [`Sort`](super::Sort) without its types.
pub(crate) struct Sorting {
    pub device: Device,
    pub key: DataType,
    pub descending: bool,
    pub payload: Payload,
    pub tuning: Tuning,
}

impl Sorting {
    pub(super) fn sizes(&self) -> Result<SortSizes> {
        let bytes = match self.payload {
            Payload::None => 0,
            Payload::Values(bytes) | Payload::Indices(bytes) => bytes,
        };
        if bytes > LARGEST_VALUE {
            return Err(Error::invalid(format!(
                "a sort moves values of at most {LARGEST_VALUE} bytes, not of {bytes}; sort their indices instead"
            )));
        }
        Ok(SortSizes::new(self.tuning, self.key.bytes(), bytes, self.device.info()))
    }

    /// The kernels for tiles of these sizes, and those for short sorts if they are wanted.
    pub(super) async fn build(&self, sizes: SortSizes, has_short: bool) -> Result<Program> {
        let source = self.source(sizes)?;
        let source =
            if sizes.tiling.tuning.look_back { source } else { with_file!(source, "phases.cl") };
        if has_short { with_file!(source, "short.cl") } else { source }.build().await
    }

    /// What the shape does with tiles of these sizes, and with few keys.
    pub(super) fn source(&self, sizes: SortSizes) -> Result<Source> {
        let (tuning, payload_bytes) = (sizes.tiling.tuning, sizes.payload_bytes);
        // A value moves as the widest words that it is a whole number of.
        let word = payload_bytes.trailing_zeros().min(3) as usize;
        let source = Source::new(&self.device)
            .order(self.key)?
            .flag("DESCENDING", self.descending)
            .flag("LOOK_BACK", tuning.look_back)
            .groups(tuning.shape, tuning.group_size)?
            .hand_over()
            .define("ROW_LEN", sizes.tiling.tile_len / tuning.group_size)
            .define("PAYLOAD_WORD", ["uchar", "ushort", "uint", "ulong"][word])
            .define("PAYLOAD_WORDS", payload_bytes >> word)
            .flag("NUMBERED", matches!(self.payload, Payload::Indices(_)))
            .define("SHORT_LEN", sizes.short_len);
        let mut source = with_file!(source, "digits.cl");
        if tuning.shape == Shape::Cpu {
            source = with_file!(with_file!(source, "cpu.cl"), "cpu_short.cl");
        } else {
            source = source.counting()?.scans().define("STATES_A_STEP", sizes.states_a_step);
            source = with_file!(with_file!(source.look_back_counts(), "ranks.cl"), "gpu.cl");
            source = with_file!(source, "gpu_short.cl");
            source = with_file!(source.define("COPIES", sizes.tally_copies), "histogram.cl");
            source = match (tuning.look_back, sizes.is_one_launch) {
                (false, _) => with_file!(source, "gpu_phases.cl"),
                (true, false) => with_file!(source, "one_sweep.cl"),
                (true, true) => with_file!(
                    with_file!(with_file!(source, "runs.cl"), "steps.cl"),
                    "one_launch.cl"
                ),
            };
        }
        Ok(source)
    }
}
