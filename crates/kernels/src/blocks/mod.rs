//! The OpenCL C building blocks that the jobs share, and the macros that each one needs.

mod expression;

use std::fmt::{Display, Write};

use cl_actors::{Device, Element, Program, Result};

pub use expression::Expression;

use crate::number::{Holds, Number, require};
use crate::shape::Shape;

/// How far ahead of its own tile a work-group has the cache read. Enough to cover the wait for
/// earlier tiles, and little enough to stay in the cache until it is used.
const PREFETCH_BYTES: usize = 4 << 20;

/// The operator that a job folds with. As in NumPy, a NaN wins every `Min` and `Max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Op {
    /// Addition.
    #[default]
    Sum,
    /// The lesser.
    Min,
    /// The greater.
    Max,
}

impl Op {
    /// The value that this operator leaves any other unchanged with.
    pub fn identity<T: Number>(self) -> T {
        match self {
            Self::Sum => T::NOTHING,
            Self::Min => T::GREATEST,
            Self::Max => T::LEAST,
        }
    }
}

/// A program's text, put together from macros and files.
pub(crate) struct Source {
    device: Device,
    /// A user's code, which comes first.
    users: String,
    text: String,
}

/// Adds a `.cl` file that lies beside the calling one.
macro_rules! with_file {
    ($source:expr, $name:literal) => {
        $source.file($name, include_str!($name))
    };
}
pub(crate) use with_file;

impl Source {
    pub fn new(device: &Device) -> Self {
        let source = Self { device: device.clone(), users: String::new(), text: String::new() };
        with_file!(source, "prelude.cl")
    }

    pub fn define(mut self, name: &str, value: impl Display) -> Self {
        let _ = writeln!(self.text, "#define {name} {value}");
        self
    }

    pub fn flag(self, name: &str, on: bool) -> Self {
        self.define(name, u8::from(on))
    }

    pub fn file(mut self, name: &str, text: &str) -> Self {
        let _ = writeln!(self.text, "#line 1 \"{name}\"\n{text}");
        self
    }

    /// `operator.cl`, for values of type `T` and results of type `S`.
    pub fn operator<T: Number, S: Holds<T>>(self, op: Op) -> Result<Self> {
        require::<S>(&self.device)?;
        let soft = S::FLOAT && op == Op::Sum && !self.device.info().has_f64;
        let (acc, acc_bytes) = match op {
            Op::Sum if soft => ("ulong", 8),
            Op::Sum if S::FLOAT => ("double", 8),
            Op::Sum => (if size_of::<S>() == 4 { "uint" } else { "ulong" }, size_of::<S>()),
            Op::Min | Op::Max => (S::NAME, size_of::<S>()),
        };
        let identity = match op {
            Op::Sum if S::FLOAT => (-0.0f64).to_bits(),
            _ => bits_of(op.identity::<S>()),
        };
        let source = self
            .define("VALUE", T::NAME)
            .define("VALUE_BYTES", size_of::<T>())
            .define("RESULT", S::NAME)
            .define("RESULT_BYTES", size_of::<S>())
            .define("ACC", acc)
            .define("ACC_BYTES", acc_bytes)
            .define("IDENTITY", format_args!("from_bits({identity:#x}ul)"))
            .flag("OP_SUM", op == Op::Sum)
            .flag("OP_MIN", op == Op::Min)
            .flag("FLOATING", S::FLOAT)
            .flag("SIGNED", S::SIGNED)
            .flag("SOFT_F64", soft);
        Ok(with_file!(if soft { source.soft_f64() } else { source }, "operator.cl"))
    }

    /// `soft_f64.cl`.
    pub fn soft_f64(self) -> Self {
        with_file!(self, "soft_f64.cl")
    }

    /// `counting.cl`, in place of the operator.
    pub fn counting(self) -> Self {
        with_file!(self, "counting.cl")
    }

    /// `order.cl`, for values of type `T`.
    pub fn order<T: Number>(self) -> Result<Self> {
        require::<T>(&self.device)?;
        let source = self
            .define("VALUE", T::NAME)
            .define("KEY", T::Bits::NAME)
            .flag("FLOAT_KEYS", T::FLOAT)
            .flag("SIGNED_KEYS", T::SIGNED);
        Ok(with_file!(source, "order.cl"))
    }

    /// `group.cl`, for work-groups of `group_size`.
    pub fn groups(self, shape: Shape, group_size: usize) -> Result<Self> {
        let ptx = shape.ptx(&self.device)?;
        Ok(with_file!(self.define("PTX", ptx).define("GROUP_SIZE", group_size), "group.cl"))
    }

    /// `warp.cl`, after the groups, for lanes that exchange values of type `T`.
    pub fn warps<T: Number>(self) -> Self {
        with_file!(self.define("ACC", T::NAME).define("ACC_BYTES", size_of::<T>()), "warp.cl")
    }

    /// `warp.cl` and `group_scan.cl`, after the operator and the groups.
    pub fn group_scans(self) -> Self {
        with_file!(with_file!(self, "warp.cl"), "group_scan.cl")
    }

    /// The same and `look_back.cl`.
    pub fn scans(self) -> Self {
        with_file!(self.group_scans(), "look_back.cl")
    }

    /// `look_back_counts.cl`, after the scans.
    pub fn look_back_counts(self) -> Self {
        with_file!(self, "look_back_counts.cl")
    }

    /// `tile.cl`, with rows of so many 16-byte vectors, and so many bytes of values in all.
    pub fn tiles(self, vectors: usize, tile_bytes: usize) -> Self {
        let source =
            self.define("VECTORS", vectors).define("PREFETCH_TILES", PREFETCH_BYTES / tile_bytes);
        with_file!(source, "tile.cl")
    }

    pub async fn build(self) -> Result<Program> {
        let doubles = if self.device.info().has_f64 {
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
        } else {
            // Where f64 is only masked, this shows that the kernels do without it.
            "#define double no_double_on_this_device\n"
        };
        let text = [doubles, &expression::kept_apart(&self.users, &self.text), &self.text].concat();
        // PoCL counts its warnings about calling conventions aloud, on standard error.
        self.device.build_with(&text, "-w").await
    }
}

/// The 32-bit words of look-back state for so many tiles; see `look_back.cl`.
pub(crate) fn look_back_words(tiles: usize) -> usize {
    8 * (tiles + 1)
}

fn bits_of<T: Number>(value: T) -> u64 {
    use cl_actors::bytemuck::try_cast;
    try_cast::<T, u64>(value)
        .or_else(|_| try_cast::<T, u32>(value).map(u64::from))
        .unwrap_or_default()
}
