//! The sweep's peers. Each is one process, which answers a line for each line that it gets; see
//! `peers/sweep/cases.hpp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::case::{Case, Mode};
use super::data::Column;
use crate::harness::Bench;

struct Process {
    child: Child,
    answers: BufReader<ChildStdout>,
    takes: Takes,
}

/// Which cases a peer is asked about.
type Takes = fn(&Case) -> bool;

const ON_DEVICE: Takes = |case| case.mode == Mode::Device && case.job != "groups";
const GROUPS: Takes = |case| case.job == "groups";
const FOR_PANDAS: Takes = |case| case.option.starts_with("sum_by");

pub struct SweepPeers {
    processes: Vec<Process>,
    /// Where a case's arrays lie for the peers.
    folder: TempDir,
}

impl SweepPeers {
    /// Starts those that have been built.
    pub fn start(bench: &Bench) -> Result<Self> {
        let with_cuda: [(&str, Takes); 6] = [
            ("sweep-cuda", ON_DEVICE),
            ("sweep-newest-cuda", ON_DEVICE),
            ("sweep-python", |case| case.mode != Mode::Device),
            ("groups-cuda", GROUPS),
            ("groups-newest-cuda", GROUPS),
            // CUB has every other grouped job.
            ("groups-python", |case| case.option == "scan_columns"),
        ];
        let without: [(&str, Takes); 3] = [
            ("sweep-opencl", ON_DEVICE),
            ("sweep-python", |case| case.mode == Mode::Host),
            ("groups-python", FOR_PANDAS),
        ];
        Self::of_programs(bench, if bench.has_cuda() { &with_cuda } else { &without })
    }

    /// The same for `scripts/bench groups`.
    pub fn for_groups(bench: &Bench) -> Result<Self> {
        let with_cuda =
            ["groups-cuda", "groups-newest-cuda", "groups-python"].map(|program| (program, GROUPS));
        Self::of_programs(
            bench,
            if bench.has_cuda() { &with_cuda } else { &[("groups-python", FOR_PANDAS)] },
        )
    }

    fn of_programs(bench: &Bench, programs: &[(&str, Takes)]) -> Result<Self> {
        let (folder, mut processes) = (tempfile::tempdir_in("/dev/shm")?, Vec::new());
        for &(program, takes) in programs {
            let mut command = bench.peer_program(program);
            command.arg(bench.device.name()).arg(folder.path());
            match command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn() {
                Ok(mut child) => {
                    let answers = BufReader::new(child.stdout.take().context("it has a pipe")?);
                    processes.push(Process { child, answers, takes });
                }
                Err(error) => eprintln!("the peer {program} is left out: {error}"),
            }
        }
        Ok(Self { processes, folder })
    }

    pub fn can_take(&self, case: &Case) -> bool {
        self.processes.iter().any(|process| (process.takes)(case))
    }

    /// The fastest peer for a case, and its seconds a call. `None` if no peer has such a function.
    pub fn fastest(
        &mut self,
        case: &Case,
        inputs: &[Column],
        rounds: usize,
        calls: usize,
    ) -> Result<Option<(String, f64)>> {
        for (index, input) in inputs.iter().enumerate() {
            std::fs::write(self.folder.path().join(index.to_string()), &input.bytes)?;
        }
        let Case { job, option, data_type, len, other, .. } = case;
        let mut times = Vec::new();
        for Process { child, answers, takes } in &mut self.processes {
            if !takes(case) {
                continue;
            }
            let questions = child.stdin.as_mut().context("it has a pipe")?;
            writeln!(questions, "{job} {option} {data_type} {len} {other} {rounds} {calls}")?;
            let mut answer = String::new();
            ensure!(answers.read_line(&mut answer)? > 0, "a peer failed at {job} {case}");
            if let Some((name, seconds)) = answer.trim().split_once(' ') {
                times.push((name.to_owned(), seconds.parse::<f64>()?));
            }
        }
        Ok(times.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)))
    }
}
