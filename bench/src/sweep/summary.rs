//! What a sweep comes to: each job's geometric mean, and the worst rows.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::case::{Case, Mode};
use crate::harness::shown;

const WORST_ROWS: usize = 10;

/// A loss of less than this is within the difference between two drivers' empty launches.
const LAUNCH_NOISE_SECONDS: f64 = 2e-6;

pub struct Row {
    pub case: Case,
    pub seconds: f64,
    pub peer_seconds: f64,
}

impl Row {
    fn lead(&self) -> f64 {
        self.peer_seconds / self.seconds
    }
}

pub fn write(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    let mut leads = BTreeMap::<(Mode, &str), Vec<f64>>::new();
    for row in rows {
        for job in [row.case.job, "all"] {
            leads.entry((row.case.mode, job)).or_default().push(row.lead());
        }
    }
    writeln!(
        out,
        "\n{:8} {:8} {:>5} {:>15} {:>7}",
        "mode", "job", "rows", "geometric mean", "least"
    )?;
    for ((mode, job), leads) in leads {
        let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
        let least = leads.iter().copied().fold(f64::INFINITY, f64::min);
        writeln!(out, "{mode:8} {job:8} {:5} {mean:14.2}x {least:6.2}x", leads.len())?;
    }

    let is_close =
        |row: &&Row| (0.0..LAUNCH_NOISE_SECONDS).contains(&(row.seconds - row.peer_seconds));
    let mut worst = Vec::from_iter(rows.iter().filter(|row| !is_close(row)));
    worst.sort_by(|a, b| a.lead().total_cmp(&b.lead()));
    writeln!(out, "\nThe worst rows, without those that lose by less than 2 us:")?;
    for row in worst.into_iter().take(WORST_ROWS) {
        let Row { case, seconds, peer_seconds } = *row;
        let (ours, peers) = (shown(seconds), shown(peer_seconds));
        writeln!(out, "{:8} {case:50} {ours:>12} {peers:>12} {:6.2}x", case.job, row.lead())?;
    }
    Ok(())
}
