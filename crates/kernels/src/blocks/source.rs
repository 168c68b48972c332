//! Puts a program's text together from macros and the `.cl` files beside this one.

use std::fmt::{Display, Write};

use cl_actors::{Device, Program, Result};

use super::names::{kept_apart, with_suffix};
use crate::element::{Class, DataType, require};
use crate::shape::Shape;

/// How far ahead of its own tile a work-group has the cache read. Enough to cover the wait for
/// earlier tiles, and little enough to stay in the cache until it is used.
pub(crate) const PREFETCH_BYTES: usize = 4 << 20;

/// Silences the calling-convention warnings, whose number PoCL prints on standard error.
pub(crate) const OPTIONS: &str = "-w";

/// A program's text, put together from macros and files.
#[derive(Clone, Debug)]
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
        with_file!(source.quirks(), "prelude.cl")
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

    /// Adds generated code.
    pub fn code(mut self, code: &str) -> Self {
        self.text += code;
        self
    }

    /// Adds blocks as one of several instances, as a template would be in C++: each name that they
    /// declare gets the suffix.
    pub fn instance(self, suffix: &str, blocks: impl FnOnce(Self) -> Result<Self>) -> Result<Self> {
        let empty = Self { device: self.device.clone(), users: String::new(), text: String::new() };
        Ok(self.code(&with_suffix(&blocks(empty)?.text, suffix)))
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn after_users_code(self, users: String) -> Self {
        Self { users, ..self }
    }

    /// `values.cl`, for an array of this type.
    pub fn values(self, stored: DataType) -> Result<Self> {
        require(stored.in_kernels(), &self.device)?;
        let [in_memory, loaded] = [stored, stored.wide()].map(|of| (of.in_kernels(), of.bytes()));
        let source = self.flag("IS_HALF", stored == DataType::F16);
        Ok(source.flag("IS_BOOL", stored == DataType::Bool).loads(in_memory, loaded))
    }

    /// `values.cl`, for the elements of a user's expression.
    pub fn users_values(self, bytes: usize) -> Self {
        self.loads(("cl_actors_in", bytes), ("cl_actors_in", bytes))
    }

    fn loads(self, stored: (&str, usize), value: (&str, usize)) -> Self {
        let source = self.define("STORED", stored.0).define("STORED_BYTES", stored.1);
        with_file!(source.define("VALUE", value.0).define("VALUE_BYTES", value.1), "values.cl")
    }

    /// The type that kernels write.
    pub fn results(self, name: &str, bytes: usize) -> Self {
        self.define("RESULT", name).define("RESULT_BYTES", bytes)
    }

    /// `order.cl`, for values of this type.
    pub fn order(self, ordered: DataType) -> Result<Self> {
        require(ordered.in_kernels(), &self.device)?;
        let source = self
            .define("ORDERED", ordered.in_kernels())
            .define("KEY", ordered.unsigned().in_kernels())
            .define("KEY_BYTES", ordered.bytes())
            .flag("BOOL_KEYS", ordered.class() == Class::Boolean)
            .flag("FLOAT_KEYS", ordered.class() == Class::Float)
            .flag("SIGNED_KEYS", matches!(ordered.class(), Class::Signed | Class::Float));
        Ok(with_file!(source, "order.cl"))
    }

    /// `group.cl`, for work-groups of `group_size`.
    pub fn groups(self, shape: Shape, group_size: usize) -> Result<Self> {
        let ptx = shape.ptx(&self.device)?;
        Ok(with_file!(self.define("PTX", ptx).define("GROUP_SIZE", group_size), "group.cl"))
    }

    /// `warp.cl`, after the groups, for lanes that exchange values of this type.
    pub fn warps(self, exchanged: DataType) -> Self {
        let source = self.define("ACC", exchanged.in_kernels());
        with_file!(source.define("ACC_BYTES", exchanged.bytes()), "warp.cl")
    }

    /// `warp.cl` and `group_scan.cl`, after the operator and the groups.
    pub fn group_scans(self) -> Self {
        with_file!(with_file!(self, "warp.cl"), "group_scan.cl")
    }

    /// The same and `look_back.cl`.
    pub fn scans(self) -> Self {
        with_file!(self.group_scans(), "look_back.cl")
    }

    /// `hand_over.cl`, after the groups.
    pub fn hand_over(self) -> Self {
        with_file!(self, "hand_over.cl")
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

    /// `steps.cl`, after its hooks.
    pub fn steps(self) -> Self {
        with_file!(self, "steps.cl")
    }

    /// `close_up.cl`, after the tiles.
    pub fn close_up(self) -> Self {
        with_file!(self, "close_up.cl")
    }

    /// The whole program's text.
    pub fn text(&self) -> String {
        let doubles = if self.device.info().has_f64 {
            "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
        } else {
            // If `use_f64` is off on a device that has f64, make any use of `double` a build error,
            // to prove that the kernels need none.
            "#define double no_double_on_this_device\n"
        };
        [doubles, &kept_apart(&self.users, &self.text), &self.text].concat()
    }

    pub async fn build(self) -> Result<Program> {
        self.build_with("").await
    }

    /// The same with further options for the compiler.
    pub async fn build_with(self, options: &str) -> Result<Program> {
        let program = self.device.build_with(&self.text(), &format!("{OPTIONS} {options}")).await?;
        program.check_work_groups().map(|()| program)
    }
}

/// The 32-bit words of look-back state for so many tiles, whose totals have up to 8 bytes; see
/// `look_back.cl`.
pub(crate) fn look_back_words(tiles: usize) -> usize {
    8 * (tiles + 1)
}
