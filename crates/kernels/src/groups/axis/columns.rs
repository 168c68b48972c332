//! Statistics and scans of a matrix's columns, where they lie.

use cl_actors::{DeviceInfo, NdRange, Pipeline, Program, Result};

use super::matrix::{Lines, Matrix};
use crate::blocks::{Source, look_back_words, with_file};
use crate::fused::Feed;
use crate::groups::call::Statistic;
use crate::launcher::Parameter::{Array, Changed, Generation, Number, Numbers, Persistent, Whole};
use crate::launcher::{Launch, Parameter, launcher, status, step};
use crate::route::Bytes;
use crate::scan::AnyScan;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// One work-item goes through all strips of a column.
const MOST_STRIPS: usize = 1024;

/// The room for a strip's total of a column.
const TOTAL_BYTES: usize = 16;

/// How a matrix is cut; see `strips.cl`.
#[derive(Clone, Copy)]
struct Strips {
    tuning: Tuning,
    span: usize,
    busy_items: usize,
}

impl Strips {
    fn new(tuning: Tuning, device: &DeviceInfo) -> Self {
        let span = if tuning.shape == Shape::Cpu { 256 } else { 1 };
        Self { tuning, span, busy_items: tuning.shape.busy_items(device) }
    }

    fn source(self, source: Source) -> Result<Source> {
        let source = source.groups(self.tuning.shape, self.tuning.group_size)?;
        Ok(with_file!(source.define("SPAN", self.span), "strips.cl"))
    }

    /// The rows of a strip, and the strips.
    fn of(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        let wanted = (self.busy_items / columns.div_ceil(self.span).max(1)).clamp(1, MOST_STRIPS);
        let len = rows.div_ceil(wanted).max(rows.isqrt() / 2).max(32);
        [len, rows.div_ceil(len).max(1)]
    }

    fn sizes(self, shape: [usize; 2]) -> [u64; 8] {
        let [len, strips] = self.of(shape);
        [shape[0], shape[1], len, strips, 0, 0, 0, 0].map(|size| size as u64)
    }

    /// The work-items of every strip, or of the first.
    fn range(self, shape: [usize; 2], of_all: bool) -> NdRange {
        let (Tuning { group_size, launch_len, .. }, [len, strips]) = (self.tuning, self.of(shape));
        let items = shape[1].div_ceil(self.span) * if of_all { strips } else { 1 };
        let slice = (launch_len / (len * self.span)).max(1).next_multiple_of(group_size);
        NdRange::groups(items.div_ceil(group_size), group_size).sliced(slice)
    }

    fn total_bytes(self, shape: [usize; 2]) -> usize {
        self.of(shape)[1] * shape[1] * TOTAL_BYTES
    }
}

pub(super) async fn reduce(feed: &Feed, statistic: Statistic) -> Result<Lines> {
    const JOB: &str = "reduce";
    let (values, strips) = (feed.types()[0], Strips::new(feed.tuning, feed.device.info()));
    let source = strips.source(Source::new(&feed.device))?.hand_over();
    let source = source.define("TILE_LEN", 1).define("STEP_LEN", 1).fold(statistic, values)?;
    let program = with_file!(source, "reduce.cl").build().await?;
    let parameters = || {
        let failure = move |[first, ..]: [u32; 4]| {
            statistic.failure(format_args!("column {}", !first), values)
        };
        [Array, Whole, Numbers, status(failure)]
    };
    // SAFETY: the matrix has its shape's elements, and each strip has a total for each column.
    let (of_strips, of_columns) = unsafe {
        (
            launcher(&program, [JOB, "total_strips"], parameters()).await?,
            launcher(&program, [JOB, "total_columns"], parameters()).await?,
        )
    };
    let size = statistic.result_for(values).bytes();
    let launch = move |array: Bytes, shape: [usize; 2], of_all, bytes| {
        Launch::new(strips.range(shape, of_all)).array(array).bytes(bytes).bits(strips.sizes(shape))
    };
    let at_once = &of_strips
        * Pipeline::rearrange(move |Matrix { values, shape, .. }| {
            launch(values, shape, true, shape[1] * size)
        });
    let to_strips = move |Matrix { values, shape, .. }| {
        Ok((launch(values, shape, true, strips.total_bytes(shape)), shape))
    };
    let in_two = of_columns
        * step(JOB, &of_strips, to_strips, move |mut totals, shape| {
            launch(totals.remove(0), shape, false, shape[1] * size)
        });
    Ok(at_once.when(move |matrix| strips.of(matrix.shape)[1] == 1, &in_two))
}

pub(super) async fn scan(feed: &Feed, scan: AnyScan) -> Result<Lines> {
    const JOB: &str = "scan";
    let (values, strips) = (feed.types()[0], Strips::new(feed.tuning, feed.device.info()));
    let source = (strips.source(Source::new(&feed.device))?.values(values)?)
        .results(scan.result.in_kernels(), scan.result.bytes())
        .operator(scan.op, scan.result)?
        .flag("INCLUSIVE", scan.inclusive)
        .flag("CHECKED", !scan.wrapping);
    let mut source = with_file!(source, "scan.cl");
    let own_rows = 4 * (feed.tuning.vectors - 1).min(8) * 4 / values.bytes().max(4);
    if feed.tuning.look_back {
        source = with_file!(source.scans().define("OWN_ROWS", own_rows), "one_pass.cl");
    }
    let program = source.build().await?;
    let parameters = [Array, Array, Whole, Numbers, Number, overflow(scan)];
    // SAFETY: the matrix has its shape's elements, and as many results. Each strip has a total for each
    // column, and only those are read.
    let (totals, bases, finish) = unsafe {
        (
            launcher(&program, [JOB, "total_strips"], [Array, Whole, Numbers]).await?,
            launcher(&program, [JOB, "scan_totals"], [Changed, Numbers, Number]).await?,
            launcher(&program, [JOB, "scan_strips"], parameters).await?,
        )
    };
    let to_totals = move |matrix: Matrix| {
        let launch = Launch::new(strips.range(matrix.shape, true)).array(matrix.values.clone());
        Ok((
            launch.bytes(strips.total_bytes(matrix.shape)).bits(strips.sizes(matrix.shape)),
            matrix,
        ))
    };
    let with_bases = bases.carrying()
        * step(JOB, &totals, to_totals, move |mut totals, matrix| {
            let launch = Launch::new(strips.range(matrix.shape, false)).changed(totals.remove(0));
            (launch.bits(strips.sizes(matrix.shape)).bits([matrix.start]), matrix)
        });
    let without = Pipeline::rearrange(|matrix: Matrix| (vec![matrix.values.clone()], matrix));
    let launch = Pipeline::rearrange(move |(mut bases, matrix): (Vec<Bytes>, Matrix)| {
        let Matrix { values, shape, start } = matrix;
        let launch = Launch::new(strips.range(shape, true)).array(values).array(bases.remove(0));
        launch
            .bytes(shape[0] * shape[1] * scan.result.bytes())
            .bits(strips.sizes(shape))
            .bits([start])
    });
    let has_one_strip = move |matrix: &Matrix| strips.of(matrix.shape)[1] == 1;
    let in_strips = finish * launch * without.when(has_one_strip, &with_bases);
    if !feed.tuning.look_back {
        return Ok(in_strips);
    }
    // Look-back goes down a column a few tiles at a time, which keeps a GPU busy only with many columns.
    let group_size = feed.tuning.group_size;
    let suits = move |matrix: &Matrix| {
        let [rows, columns] = matrix.shape;
        !has_one_strip(matrix) && (columns >= group_size || rows <= 32 * group_size)
    };
    Ok(one_pass(&program, feed.tuning, own_rows, scan).await?.when(suits, &in_strips))
}

fn overflow(scan: AnyScan) -> Parameter<'static> {
    status(move |_| scan.options().overflow())
}

/// See `one_pass.cl`.
async fn one_pass(
    program: &Program,
    tuning: Tuning,
    own_rows: usize,
    scan: AnyScan,
) -> Result<Lines> {
    let parameters = [Array, Whole, Number, Number, Number, Persistent, Generation, overflow(scan)];
    // SAFETY: the matrix has its shape's elements, and as many results. There is a state for each column of
    // each tile.
    let actor = unsafe { launcher(program, ["scan", "scan_columns"], parameters) }.await?;
    let width = tuning.group_size.min(32);
    let tiling = Tiling { tuning, tile_len: tuning.group_size * own_rows, value_bytes: 1 };
    Ok(actor
        * Pipeline::rearrange(move |Matrix { values, shape: [rows, columns], start }| {
            let down = rows.div_ceil(tiling.tile_len / width);
            let launch = Launch::new(tiling.groups(down * columns.div_ceil(width))).array(values);
            let launch =
                launch.bytes(rows * columns * scan.result.bytes()).number(rows).number(columns);
            launch.bits([start]).bytes(4 * look_back_words(down * columns))
        }))
}
