//! The peers in Python. A process for each library and each group of cases compiles them, side by side
//! with the others. Then one at a time is timed.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::case::{Case, Columns};
use crate::harness::{Bench, ROUNDS};

/// Peers sum in `f32`, and NumPy's running sums do so one by one.
const TOLERANCE: f64 = 0.02;

struct Process {
    library: &'static str,
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Process {
    fn start(
        bench: &Bench,
        library: &'static str,
        columns: &Columns,
        cases: &[Case],
    ) -> Result<Self> {
        let cases = Vec::from_iter(
            cases.iter().map(|case| json!([case.theirs, case.len, case.calls(bench)])),
        );
        let mut command = bench.peer_program("formulas");
        command
            .args([library, &ROUNDS.to_string(), &json!(cases).to_string()])
            .arg(columns.folder.path());
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start the peer formulas")?;
        let answers = BufReader::new(child.stdout.take().context("it has a pipe")?);
        Ok(Self { library, child, answers })
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        Ok(line)
    }

    /// The seconds of a case, and the sum of its last result's magnitudes. `None` if it cannot do it.
    fn time(&mut self, case: usize) -> Result<Option<(f64, f64)>> {
        writeln!(self.child.stdin.as_mut().context("it has a pipe")?, "{case}")?;
        serde_json::from_str(&self.line()?).with_context(|| format!("{} has failed", self.library))
    }
}

/// Prints a row for each case and peer, and each group's mean lead over the fastest. Gives our times.
pub async fn compare(
    bench: &Bench,
    columns: &Columns,
    groups: &[Vec<Case>],
) -> Result<Vec<Vec<f64>>> {
    let libraries: &[&str] =
        if bench.has_cuda() { &["torch", "torch.compile", "jax", "cupy"] } else { &["numpy"] };
    let start = |cases: &Vec<Case>| {
        libraries.iter().map(|library| Process::start(bench, library, columns, cases)).collect()
    };
    let mut peers: Vec<Vec<Process>> = groups.iter().map(start).collect::<Result<_>>()?;
    for group in &mut peers {
        group.retain_mut(|peer| {
            let is_ready = peer.line().is_ok_and(|line| line.trim() == "ready");
            if !is_ready {
                eprintln!("the peer {} is left out, since it did not start", peer.library);
            }
            is_ready
        });
    }
    let mut all_times = Vec::new();
    for (cases, mut peers) in groups.iter().zip(peers) {
        let (mut times, mut leads) = (Vec::new(), Vec::new());
        for (position, case) in cases.iter().enumerate() {
            let (seconds, total) = case.time(bench, columns).await?;
            let mut fastest = None::<f64>;
            for peer in &mut peers {
                let Some((theirs, their_total)) = peer.time(position)? else { continue };
                let agrees = (total - their_total).abs() <= TOLERANCE * total;
                ensure!(agrees, "{case} gives {total}, but in {} {their_total}", peer.library);
                bench.row("formula", &case.to_string(), seconds, peer.library, theirs)?;
                fastest = Some(fastest.map_or(theirs, |before| before.min(theirs)));
            }
            times.push(seconds);
            leads.extend(fastest.map(|fastest| fastest / seconds));
        }
        if let Some(least) = leads.iter().copied().reduce(f64::min) {
            let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
            eprintln!(
                "Over the fastest peer of each, those {} lead by {mean:.2}x, and at least {least:.2}x.",
                leads.len()
            );
        }
        all_times.push(times);
    }
    Ok(all_times)
}
