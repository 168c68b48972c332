//! Which rows of a column of 20 million hold a value? Sort, run lengths, scan and search compose into
//! an index that stays on the device.

use std::time::Instant;

use cl_actors::{ComputeSystem, Device, MemRef, Pipeline, Result};
use cl_actors_kernels::{Scanner, Search, Select, Sort, Sorted};

const ROWS: u32 = 20_000_000;
const VALUES: u32 = 1_000_000;

struct ColumnIndex {
    /// Each value once, in ascending order.
    values: Sorted<u32>,
    /// Where each value's rows begin.
    offsets: MemRef<u64>,
    /// The row numbers, value by value.
    rows: MemRef<u32>,
}

impl ColumnIndex {
    /// One pipeline from a column to its index. Only the number of values comes back to the host,
    /// which sizes the search's index by it.
    async fn builder(device: &Device) -> Result<Pipeline<Vec<u32>, Self>> {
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
    async fn rows_of(&self, value: u32) -> Result<Vec<u32>> {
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

#[tokio::main]
async fn main() -> Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let builder = ColumnIndex::builder(&device).await?;

    let column: Vec<u32> = (0..ROWS).map(|row| row.wrapping_mul(2_654_435_761) % VALUES).collect();
    let (copy, start) = (column.clone(), Instant::now());
    let index = builder.send(copy).await?;
    index.offsets.ready().await?;
    println!("{ROWS} rows with {} values took {:.1?}", index.offsets.len(), start.elapsed());

    for value in [0, 417, VALUES - 1, VALUES] {
        let rows = index.rows_of(value).await?;
        println!("{value} is in {} rows: {:?} ...", rows.len(), &rows[..rows.len().min(3)]);
        assert!(rows.into_iter().eq((0..ROWS).filter(|&row| column[row as usize] == value)));
    }
    Ok(())
}
