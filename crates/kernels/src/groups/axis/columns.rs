//! Statistics and scans of a matrix's columns, where they lie.

use cl_actors::{DeviceInfo, NdRange, Pipeline, Result};

use super::matrix::{Lines, Matrix};
use crate::blocks::{Source, with_file};
use crate::fused::Feed;
use crate::groups::call::Statistic;
use crate::launcher::Parameter::{Array, Changed, Number, Numbers, Whole};
use crate::launcher::{Launch, launcher, status, step};
use crate::route::Bytes;
use crate::scan::AnyScan;
use crate::shape::Shape;
use crate::tuning::Tuning;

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
        let len = rows.div_ceil(wanted).max(rows.isqrt()).max(32);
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
    let program = with_file!(source, "scan.cl").build().await?;
    let parameters =
        [Array, Array, Whole, Numbers, Number, status(move |_| scan.options().overflow())];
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
    Ok(finish * launch * without.when(move |matrix| strips.of(matrix.shape)[1] == 1, &with_bases))
}
