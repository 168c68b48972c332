//! Clocks, peers and rows.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors::{Device, DeviceKind, Element, MemRef};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde_json::json;

/// Every figure is the median of this many rounds, after one to warm up.
pub const ROUNDS: usize = 9;

/// How a peer's program ends if its own check fails, or if it lacks its library.
const WRONG_RESULT: i32 = 3;
const NOT_INSTALLED: i32 = 4;

/// The peers' programs, and the environment to run them in.
pub struct Peers {
    folder: PathBuf,
    environment: Vec<(OsString, OsString)>,
}

impl Peers {
    /// Call this before OpenCL is loaded: Khronos's loader cuts `OCL_ICD_FILENAMES` short as it reads it.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, environment: std::env::vars_os().collect() }
    }
}

pub struct Bench {
    pub device: Device,
    peers: Peers,
    json: bool,
}

impl Bench {
    pub fn new(device: Device, peers: Peers, json: bool) -> Result<Self> {
        if !json {
            writeln!(
                io::stdout(),
                "{}\n{:8} {:50} {:>12}  {:16} {:>12} {:>8}",
                device.name(),
                "job",
                "case",
                "ours",
                "peer",
                "peer's",
                "lead"
            )?;
        }
        Ok(Self { device, peers, json })
    }

    pub fn on_gpu(&self) -> bool {
        self.device.info().kind == DeviceKind::Gpu
    }

    pub fn has_cuda(&self) -> bool {
        self.device.info().compute_capability.is_some()
    }

    /// Whether the device, which a peer shares, has room for a case whose largest array has so many bytes.
    pub fn has_room(&self, bytes: usize, job: &str) -> bool {
        let info = self.device.info();
        let fits = bytes as u64 <= info.max_buffer.min(info.global_memory / 6);
        if !fits {
            eprintln!("no room for {job} of {bytes} bytes");
        }
        fits
    }

    /// How many calls over so many bytes make a round of some milliseconds.
    pub fn calls_for(&self, bytes: usize) -> usize {
        if self.on_gpu() {
            ((1 << 34) / bytes.max(1)).clamp(1, 1000)
        } else {
            ((1 << 28) / bytes.max(1)).clamp(2, 200)
        }
    }

    pub fn row(&self, job: &str, case: &str, ours_s: f64, peer: &str, peer_s: f64) -> Result<()> {
        let line = if self.json {
            json!({"job": job, "case": case, "device": self.device.name(), "ours_s": ours_s, "peer": peer, "peer_s": peer_s}).to_string()
        } else {
            format!(
                "{job:8} {case:50} {:>12}  {peer:16} {:>12} {:>7.3}x",
                shown(ours_s),
                shown(peer_s),
                peer_s / ours_s
            )
        };
        Ok(writeln!(io::stdout(), "{line}")?)
    }

    /// A row against CUB where there is CUDA, and else against Boost.Compute.
    pub fn beside_libraries(
        &self,
        job: &str,
        case: &str,
        ours_s: f64,
        calls: usize,
        words: &[&dyn ToString],
    ) -> Result<()> {
        let (peer, program) =
            if self.has_cuda() { ("cub", "cuda") } else { ("boost.compute", "boost") };
        self.peer(program, calls, words)?
            .map_or(Ok(()), |peer_s| self.row(job, case, ours_s, peer, peer_s))
    }

    /// A peer's program, with no arguments yet.
    pub fn peer_program(&self, program: &str) -> Command {
        let mut command = Command::new(self.peers.folder.join(program));
        command.envs(self.peers.environment.clone());
        command
    }

    /// This program, for the same device.
    pub fn own_program(&self) -> Result<Command> {
        let mut command = Command::new(std::env::current_exe()?);
        command.envs(self.peers.environment.clone());
        command.args(["--device", &self.device.info().index.to_string()]);
        Ok(command)
    }

    /// The seconds that a peer's program reports for a call, after checking its own result.
    /// `None` if that fails, or if it was not built; standard error says so.
    pub fn peer(&self, program: &str, calls: usize, case: &[&dyn ToString]) -> Result<Option<f64>> {
        Ok(self.peer_times(program, calls, case)?.pop())
    }

    /// The same for a peer that is slow to start, and so takes several sizes at once.
    pub fn peer_times(
        &self,
        program: &str,
        calls: usize,
        case: &[&dyn ToString],
    ) -> Result<Vec<f64>> {
        if !self.peers.folder.join(program).exists() {
            return Ok(Vec::new());
        }
        let mut command = self.peer_program(program);
        command
            .args([self.device.name(), &ROUNDS.to_string(), &calls.to_string()])
            .args(case.iter().map(|word| word.to_string()));
        let call = format!("{program} {:?}", Vec::from_iter(command.get_args()));
        let output = command.output()?;
        if let Some(code @ (WRONG_RESULT | NOT_INSTALLED)) = output.status.code() {
            eprintln!(
                "no row for {call}: {}",
                if code == WRONG_RESULT { "its result is wrong" } else { "it is not installed" }
            );
            return Ok(Vec::new());
        }
        ensure!(
            output.status.success(),
            "{call} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.lines().map(str::parse).collect::<Result<_, _>>()?)
    }
}

pub fn shown(seconds: f64) -> String {
    if seconds < 2e-3 {
        format!("{:.2} us", seconds * 1e6)
    } else {
        format!("{:.2} ms", seconds * 1e3)
    }
}

/// A size as a case's name has it.
pub fn size(len: usize) -> String {
    if len.is_power_of_two() && len > 1 << 14 {
        format!("2^{}", len.ilog2())
    } else {
        len.to_string()
    }
}

pub fn random<T>(len: usize, mut draw: impl FnMut(&mut SmallRng) -> T) -> Vec<T> {
    let mut generator = SmallRng::seed_from_u64(rand::random());
    (0..len).map(|_| draw(&mut generator)).collect()
}

pub fn median(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

/// The seconds a call, when `calls` are sent back to back with one wait at the end; and the last result.
pub async fn back_to_back<T: Element, F>(
    calls: usize,
    call: impl Fn() -> F,
) -> Result<(f64, MemRef<T>)>
where
    F: Future<Output = cl_actors::Result<MemRef<T>>>,
{
    let mut seconds = Vec::new();
    loop {
        let start = Instant::now();
        for _ in 1..calls {
            call().await?;
        }
        let last = call().await?;
        last.ready().await?;
        seconds.push(start.elapsed().as_secs_f64() / calls as f64);
        if seconds.len() > ROUNDS {
            return Ok((median(seconds.split_off(1)), last));
        }
    }
}

/// The same for a peer, whose `round` makes the calls and waits.
pub fn rounds_of(calls: usize, mut round: impl FnMut() -> Result<()>) -> Result<f64> {
    round()?;
    let timed = |_| {
        let start = Instant::now();
        round().map(|()| start.elapsed().as_secs_f64() / calls as f64)
    };
    Ok(median((0..ROUNDS).map(timed).collect::<Result<_>>()?))
}

/// The median seconds of single calls, ours and a peer's, taking turns round by round. Making an
/// input and dropping a result are not timed.
pub async fn one_at_a_time<In, Out, F>(
    calls: usize,
    input: impl Fn() -> In,
    ours: impl Fn(In) -> F,
    mut peer: impl FnMut() -> Result<()>,
) -> Result<(f64, f64)>
where
    F: Future<Output = cl_actors::Result<Out>>,
{
    let (mut our_seconds, mut peer_seconds) = (Vec::new(), Vec::new());
    for _ in 0..=ROUNDS {
        for _ in 0..calls {
            let input = input();
            let start = Instant::now();
            let _result = ours(input).await?;
            our_seconds.push(start.elapsed().as_secs_f64());
        }
        // Lets our threads fall asleep, so that they take no time from the peer.
        std::thread::sleep(std::time::Duration::from_millis(3));
        for _ in 0..calls {
            let start = Instant::now();
            peer()?;
            peer_seconds.push(start.elapsed().as_secs_f64());
        }
    }
    Ok((median(our_seconds.split_off(calls)), median(peer_seconds.split_off(calls))))
}
