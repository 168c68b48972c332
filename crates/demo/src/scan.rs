//! The scan table, through three composed actors.

use std::io::Write;

use anyhow::Result;
use cl_actors_kernels::Scan;
use rand::RngExt;

use crate::Setup;

pub async fn run(setup: &mut Setup) -> Result<bool> {
    let len = setup.len_of::<u64>(23)?;
    let values: Vec<u32> = (0..len).map(|_| setup.random.random_range(0..=1023)).collect();

    let (phase1, phase2, phase3) = Scan::<u32, u64>::exclusive().phases(&setup.device).await?;
    let scanner = phase3 * phase2 * phase1;
    let sums: Vec<u64> = scanner.send(values.clone()).await?;

    let index_width = len.saturating_sub(1).to_string().len().max(5);
    let sum_width = sums.last().map_or(0, |sum| sum.to_string().len()).max(6);
    let out = &mut setup.out;
    writeln!(out, " {:>index_width$} | values |{:>sum_width$}", "index", "scan")?;
    writeln!(out, "{}+--------+{}", "-".repeat(index_width + 2), "-".repeat(sum_width + 2))?;
    let (mut expected, mut right) = (0, sums.len() == len);
    for (index, (&value, &sum)) in values.iter().zip(&sums).enumerate() {
        writeln!(out, " {index:>index_width$} | {value:>6} | {sum:>sum_width$}")?;
        right &= sum == expected;
        expected += u64::from(value);
    }
    Ok(right)
}
