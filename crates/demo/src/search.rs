//! One key in a sorted array with duplicates.

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use cl_actors_kernels::Search;
use rand::RngExt;

use crate::Setup;

pub async fn run(setup: &mut Setup, key: u32) -> Result<bool> {
    let len = setup.len_of::<u32>(2048)?;
    let largest = u32::try_from(len / 2).unwrap_or(u32::MAX);
    let mut values: Vec<u32> = (0..len).map(|_| setup.random.random_range(0..=largest)).collect();
    values.sort_unstable();

    let start = Instant::now();
    let search = Search::<u32>::new(&setup.device).await?;
    let set_up = start.elapsed();
    let (bounds, kernels) = setup.with_kernel_time(search.send(values.clone(), vec![key])).await?;

    let found = if bounds.found()[0] { "found" } else { "not found" };
    writeln!(setup.out, "key {key} in {len} sorted values: {found}")?;
    writeln!(setup.out, "lower bound: {}\nupper bound: {}", bounds.lower[0], bounds.upper[0])?;
    setup.print_times(start, set_up, kernels)?;
    let expected = [
        values.partition_point(|&value| value < key),
        values.partition_point(|&value| value <= key),
    ];
    Ok([bounds.lower[0], bounds.upper[0]] == expected.map(|place| place as u64))
}
