//! Demonstrations that check themselves against the host.

mod eigen;
mod matvec;
mod prefix_sum;
mod scan;
mod search;
mod times;

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cl_actors::{ComputeSystem, Config, Device, Error};
use clap::{CommandFactory, Parser, ValueEnum};
use rand::SeedableRng;
use rand::rngs::StdRng;
use tracing_subscriber::EnvFilter;

/// Runs a job on an OpenCL device, checks it against the host, and ends with PASSED or FAILED.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Which demo to run
    #[arg(value_enum, default_value_t = Demo::Scan)]
    demo: Demo,
    /// The size of the problem, instead of the demo's own
    #[arg(long, value_name = "N")]
    len: Option<usize>,
    /// The seed of the random input, to repeat a run
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// What the search demo looks for
    #[arg(long, default_value_t = 5)]
    key: u32,
    /// An index, gpu, cpu, or part of a device's name
    #[arg(long, value_name = "D", env = "CL_ACTORS_DEVICE")]
    device: Option<String>,
    /// A TOML file with settings that replace the defaults
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

impl Arguments {
    /// Ends the process as a wrong call if the trace would replace the configuration.
    fn checked(self) -> Self {
        if let (Some(config), Some(trace)) = (&self.config, &self.trace)
            // To compare them opens them, which would disturb a pipe.
            && config.is_file()
            && trace.is_file()
            && same_file::is_same_file(config, trace).unwrap_or(false)
        {
            let message = "--trace is the same file as --config; give it a path of its own";
            Self::command().error(clap::error::ErrorKind::ArgumentConflict, message).exit();
        }
        self
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Demo {
    /// Print the scan of 23 values, made by three composed actors
    Scan,
    /// Time 1,000 scans of 1024 x 1024 floats
    PrefixSum,
    /// Time six classic ways to multiply a matrix by a vector, and the tuned actor
    Matvec,
    /// Find the eigenvalues of a tridiagonal matrix of order 256
    Eigen,
    /// Find a key in 2,048 sorted values
    Search,
}

/// What every demo works with.
struct Setup {
    system: ComputeSystem,
    device: Device,
    len: Option<usize>,
    random: StdRng,
    out: BufWriter<io::Stdout>,
}

impl Setup {
    /// `--len` or `default`, unless an array of so many `T` is too large for the device.
    fn len_of<T>(&self, default: usize) -> Result<usize> {
        let len = self.len.unwrap_or(default);
        self.device.check_len::<T>(len)?;
        Ok(len)
    }
}

async fn run(arguments: Arguments) -> Result<bool> {
    let mut config = arguments.config.map_or_else(|| Ok(Config::default()), Config::from_file)?;
    config.device = arguments.device.unwrap_or(config.device);
    let system = ComputeSystem::with_config(config)?;
    let device = system.default_device()?;
    let seed = arguments.seed.unwrap_or_else(|| rand::random::<u32>().into());
    writeln!(io::stderr(), "device: {}\nseed: {seed}", device.name())?;

    let trace = arguments.trace.map(|path| (system.trace(), path));
    let mut setup = Setup {
        system,
        device,
        len: arguments.len,
        random: StdRng::seed_from_u64(seed),
        out: BufWriter::new(io::stdout()),
    };
    let passed = match arguments.demo {
        Demo::Scan => scan::run(&mut setup).await,
        Demo::PrefixSum => prefix_sum::run(&mut setup).await,
        Demo::Matvec => matvec::run(&mut setup).await,
        Demo::Eigen => eigen::run(&mut setup).await,
        Demo::Search => search::run(&mut setup, arguments.key).await,
    };
    setup.system.shutdown().await;
    if let Some((trace, path)) = trace {
        let written = async { trace.write_chrome(File::create(&path)?).await };
        written.await.map_err(Error::custom).with_context(|| path.display().to_string())?;
    }
    setup.out.flush()?;
    passed
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_default_env())
        .with_writer(io::stderr)
        .init();
    let passed = run(Arguments::parse().checked()).await.unwrap_or_else(|error| {
        if error
            .downcast_ref::<io::Error>()
            .is_none_or(|error| error.kind() != ErrorKind::BrokenPipe)
        {
            let _ = writeln!(io::stderr(), "error: {error:#}");
        }
        false
    });
    let _ = writeln!(io::stdout(), "{}", if passed { "PASSED" } else { "FAILED" });
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
