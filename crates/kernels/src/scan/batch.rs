//! Short scans as one launch: a segment each, which a work-group scans as it would alone.
//!
//! The values begin with a table of each segment's place and length, so that a batch is one upload.
//! The results begin with 1 for each segment that overflowed and else 0, so that it is one download.

use cl_actors::bytemuck::cast_slice_mut;
use cl_actors::{Device, NdRange, Pipeline, Result};

use super::Scan;
use super::kernels::overflow;
use crate::glue::arrange;
use crate::number::{Holds, Number};

/// A longer request gains little from company.
const LONGEST: usize = 8192;

/// Segments begin at whole 16-byte vectors.
const ALIGNMENT: usize = 4;

type Together<T, S> = Pipeline<Vec<Vec<T>>, Vec<Result<Vec<S>>>>;

/// Each segment's place and length.
type Table = Vec<[u32; 2]>;

impl<T: Number, S: Holds<T>> Scan<T, S> {
    /// The stage for a batch, and the longest request that may be in one.
    pub(super) async fn together(self, device: &Device) -> Result<(Together<T, S>, usize)> {
        let (program, tiling) = self.build(device).await?;
        let longest = tiling.tile_len.min(LONGEST).min(device.chunk_bytes() / 1024);
        let declared = program
            .kernel::<(Vec<T>, Table)>("scan_each")
            .named("scan")
            .direct()
            .input()
            .whole_output::<Vec<S>>(|(values, _)| values.len())
            .scalar(self.start_value())
            .scalar(u32::from(self.inclusive))
            .carry()
            .range(move |(_, table)| NdRange::groups(table.len(), tiling.tuning.group_size));
        // SAFETY: `pack` makes the table, of segments no longer than a tile. The gaps between them
        // are not written, and `unpack` does not read them.
        let scan = unsafe { declared.spawn() }.await?;
        Ok((
            arrange("scan", move |(results, table)| unpack(results, table, self.wrapping))
                * scan
                * arrange("scan", pack),
            longest,
        ))
    }
}

fn pack<T: Number>(requests: Vec<Vec<T>>) -> (Vec<T>, Table) {
    let table_len = requests.len() * 8 / size_of::<T>();
    let mut values = Vec::with_capacity(
        table_len + requests.iter().map(|request| request.len() + ALIGNMENT).sum::<usize>(),
    );
    values.resize(table_len, T::default());
    let place = |request: &Vec<T>| {
        values.resize(values.len().next_multiple_of(ALIGNMENT), T::default());
        values.extend_from_slice(request);
        [values.len() - request.len(), request.len()].map(|number| number as u32)
    };
    let table: Table = requests.iter().map(place).collect();
    cast_slice_mut(&mut values[..table_len]).copy_from_slice(&table);
    (values, table)
}

fn unpack<S: Number>(results: Vec<S>, table: Table, wrapping: bool) -> Vec<Result<Vec<S>>> {
    let answer = |([place, len], overflowed): ([u32; 2], &S)| match wrapping
        || *overflowed == S::default()
    {
        true => Ok(results[place as usize..][..len as usize].to_vec()),
        false => Err(overflow::<S>([1, 0, 0, 0])),
    };
    table.into_iter().zip(&results).map(answer).collect()
}
