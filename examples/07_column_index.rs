//! Which rows of a column of 20 million hold a value? Sort, run lengths, scan and search compose into
//! an index that stays on the device; `column_index.rs` has the pipeline.

mod column_index;

use std::time::Instant;

use cl_actors::ComputeSystem;
use column_index::ColumnIndex;

const ROWS: u32 = 20_000_000;
const VALUES: u32 = 1_000_000;

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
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
