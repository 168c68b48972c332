//! Rows for which a Python program in `peers/` times both the `cl-actors` command and its peers.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::harness::Bench;

pub fn run(bench: &Bench, job: &str, script: &str) -> Result<()> {
    let program = std::env::current_exe()?.with_file_name("cl-actors");
    let mut timer = bench.peer_program(script);
    timer.arg(program).arg(bench.device.info().index.to_string()).stdout(Stdio::piped());
    let mut timer = timer.spawn().with_context(|| format!("cannot start the peer {script}"))?;
    for line in BufReader::new(timer.stdout.take().context("it has no output")?).lines() {
        let row: Value = serde_json::from_str(&line?)?;
        let seconds = |value: &Value| value.as_f64().context("a row lacks a time");
        let (case, ours_s) = (row["case"].as_str().unwrap_or_default(), seconds(&row["ours_s"])?);
        for (peer, peer_s) in row["peers"].as_object().into_iter().flatten() {
            bench.row(job, case, ours_s, peer, seconds(peer_s)?)?;
        }
    }
    ensure!(timer.wait()?.success(), "the peer {script} has failed");
    Ok(())
}
