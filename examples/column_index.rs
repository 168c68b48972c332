//! An index over a column, built and kept on the device.

use cl_actors::{Device, MemRef, Pipeline, Result};
use cl_actors_kernels::{Scanner, Search, Select, Sort, Sorted};

pub struct ColumnIndex {
    /// Each value once, in ascending order.
    pub values: Sorted<u32>,
    /// Where each value's rows begin.
    pub offsets: MemRef<u64>,
    /// The row numbers, value by value.
    pub rows: MemRef<u32>,
}

impl ColumnIndex {
    /// One pipeline from a column to its index. Only the number of values comes back to the host.
    pub async fn builder(device: &Device) -> Result<Pipeline<Vec<u32>, Self>> {
        let sort = Sort::<u32>::ascending().with_indices::<u32>(device).await?;
        let count = Select::<u32>::new().run_lengths(device).await?;
        let (search, scan) = (Search::new(device).await?, Scanner::exclusive(device).await?);

        let sort = sort.pipeline::<Vec<u32>, (MemRef<u32>, MemRef<u32>)>();
        let count = count.pipeline::<MemRef<u32>, (MemRef<u32>, MemRef<u64>)>();
        let locate = search.loader().beside(&scan.pipeline());
        let assemble = Pipeline::inline("assemble", |((values, offsets), rows)| {
            Ok(Self { values, offsets, rows })
        });
        Ok(assemble * (locate * count).carrying() * sort)
    }

    /// The rows that hold a value, in ascending order.
    pub async fn rows_of(&self, value: u32) -> Result<Vec<u32>> {
        let bounds = self.values.send(vec![value]).await?;
        let (start, end) =
            (self.offset(bounds.lower[0]).await?, self.offset(bounds.upper[0]).await?);
        self.rows.read_range(start..end).await
    }

    /// Where the rows of the value at this place begin, or after the last where they end.
    async fn offset(&self, place: u64) -> Result<usize> {
        match place as usize {
            place if place == self.offsets.len() => Ok(self.rows.len()),
            place => Ok(self.offsets.read_range(place..=place).await?[0] as usize),
        }
    }
}
