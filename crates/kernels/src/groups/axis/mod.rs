//! Statistics, scans and sorts of each row or each column of a matrix.
//!
//! Rows are segments of one length. Columns are reduced and scanned where they lie, unless they are too few
//! to fill a GPU. Those, and columns to be sorted, are turned into rows on the device.

mod columns;
mod matrix;
mod transpose;

use cl_actors::{Pipeline, Result};
use futures::future::try_join_all;
use futures::try_join;

use matrix::{Lines, Matrix};

use super::call::{Actors, Arguments, Axis, GroupedCall, Statistic};
use super::segments::{self, offsets};
use crate::element::DataType;
use crate::fused::Feed;
use crate::launcher::step;
use crate::route::Bytes;
use crate::scan::{AnyScan, of_even_segments};
use crate::shape::Shape;
use crate::sort::SegmentedKeys;

const JOB: &str = "matrix";

pub(super) async fn reduce(feed: &Feed, statistic: Statistic, axis: Axis) -> Result<Actors> {
    let plain = feed.alike(&feed.types())?;
    let line = if axis == Axis::Rows { "row" } else { "column" };
    let (reduce, offsets) =
        try_join!(segments::reduce::actors(&plain, statistic, line, true), with_offsets(feed))?;
    let rows = reduce
        * Pipeline::rearrange(|(offsets, matrix): (Bytes, Matrix)| GroupedCall {
            fed: vec![matrix.values].into(),
            offsets: Some(offsets),
            arguments: Arguments::default(),
        })
        * offsets;
    let lines = match axis {
        Axis::Rows => rows,
        Axis::Columns => {
            unless_few(feed, columns::reduce(feed, statistic).await?, &rows, &[]).await?
        }
    };
    Ok(lines * matrix::of_call(feed).await?)
}

async fn scan_rows(feed: &Feed, scan: AnyScan) -> Result<Lines> {
    if feed.tuning.look_back {
        let scanner = of_even_segments(segments::scan_source(feed, scan)?, scan.options()).await?;
        let even = |Matrix { values, shape, start }| (values, shape[1].max(1) as u64, start);
        return Ok(Pipeline::rearrange(|results| vec![results])
            * scanner
            * Pipeline::rearrange(even));
    }
    let (scanner, offsets) = try_join!(segments::scanner(feed, scan), with_offsets(feed))?;
    let call = Pipeline::rearrange(|(offsets, matrix): (Bytes, Matrix)| {
        (vec![matrix.values, offsets], matrix.start)
    });
    Ok(scanner * call * offsets)
}

pub(super) async fn scan(feed: &Feed, scan: AnyScan, axis: Axis) -> Result<Actors> {
    let rows = scan_rows(feed, scan).await?;
    let lines = match axis {
        Axis::Rows => rows,
        Axis::Columns => {
            unless_few(feed, columns::scan(feed, scan).await?, &rows, &[scan.result]).await?
        }
    };
    Ok(lines * matrix::of_call(feed).await?)
}

pub(super) async fn sort(
    feed: &Feed,
    [descending, indices]: [bool; 2],
    axis: Axis,
) -> Result<Actors> {
    let (sort, offsets) =
        try_join!(segments::sorting(feed, descending, indices).segmented(), with_offsets(feed))?;
    let rows =
        sort * Pipeline::rearrange(|(offsets, Matrix { values, shape, .. })| SegmentedKeys {
            keys: values,
            offsets,
            longest: Some(shape[1]),
        }) * offsets;
    let results = [feed.types()[0], DataType::U64];
    let lines = match axis {
        Axis::Rows => rows,
        Axis::Columns => turned(feed, &rows, &results[..1 + usize::from(indices)]).await?,
    };
    Ok(lines * matrix::of_call(feed).await?)
}

pub(super) async fn transpose(feed: &Feed) -> Result<Actors> {
    Ok(Pipeline::rearrange(|turned| vec![turned])
        * transpose::actors(feed, feed.types()[0]).await?
        * Pipeline::rearrange(|matrix: Matrix| (matrix.values, matrix.shape))
        * matrix::of_call(feed).await?)
}

/// Gives a matrix the offsets of its rows.
async fn with_offsets(feed: &Feed) -> Result<Pipeline<Matrix, (Bytes, Matrix)>> {
    Ok(offsets::even(feed).await?.carrying()
        * Pipeline::rearrange(|matrix: Matrix| (matrix.shape, matrix)))
}

/// The actors of `columns`, or for a GPU's few long columns those of `rows`, [`turned`].
async fn unless_few(
    feed: &Feed,
    columns: Lines,
    rows: &Lines,
    results: &[DataType],
) -> Result<Lines> {
    let tuning = feed.tuning;
    if tuning.shape == Shape::Cpu {
        return Ok(columns);
    }
    let are_few = move |&Matrix { shape: [rows, columns], .. }: &Matrix| {
        columns < tuning.group_size / 8 && rows > 32 * tuning.group_size
    };
    Ok(turned(feed, rows, results).await?.when(are_few, &columns))
}

/// The actors of `rows`, for columns. Their results of these types are matrices, and are turned back.
async fn turned(feed: &Feed, rows: &Lines, results: &[DataType]) -> Result<Lines> {
    let backs = try_join_all(results.iter().map(|&result| transpose::actors(feed, result)));
    let (forth, backs) = try_join!(transpose::actors(feed, feed.types()[0]), backs)?;
    let turn =
        |Matrix { values, shape, start }| Ok(((values, shape), ([shape[1], shape[0]], start)));
    let of_rows = rows.carrying()
        * step(JOB, &forth, turn, |values, (shape, start)| {
            (Matrix { values, shape, start }, shape)
        });
    // Each step takes the first result, and puts it last.
    let back = |actors| {
        let first =
            |(mut all, shape): (Vec<Bytes>, [usize; 2])| Ok(((all.remove(0), shape), (all, shape)));
        step(JOB, actors, first, |turned, (all, shape)| ([all, vec![turned]].concat(), shape))
    };
    let of_columns = Pipeline::rearrange(|(all, _)| all)
        * backs.iter().fold(of_rows, |before, actors| back(actors) * before);
    let as_row =
        Pipeline::rearrange(|column: Matrix| Matrix { shape: [1, column.shape[0]], ..column });
    Ok((rows * as_row).when(|matrix| matrix.shape[1] == 1, &of_columns))
}
