//! Times the product, through its public API, beside its peers. `scripts/bench` builds and runs this.

mod actors;
mod by_hand;
mod command;
mod eigen;
mod formulas;
mod harness;
mod matvec;
mod reduce;
mod scan;
mod search;
mod select;
mod service;
mod sort;
mod sweep;
mod transfers;

use std::path::PathBuf;

use anyhow::Result;
use cl_actors::ComputeSystem;
use clap::{Parser, ValueEnum};

use harness::{Bench, Peers};

/// That of the `cl-actors` command. The peers in this process get it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times cl-actors and its peers on one device, checks each result, and prints a row a case.
#[derive(Parser)]
#[command(name = "scripts/bench")]
struct Arguments {
    /// The jobs to time [default: all but sweep, clients and triton]
    #[arg(value_enum)]
    jobs: Vec<Job>,
    /// Print a line of JSON a row
    #[arg(long)]
    json: bool,
    /// An index, gpu, cpu, or part of a device's name
    #[arg(long, value_name = "D", env = "CL_ACTORS_DEVICE", default_value = "auto")]
    device: String,
    /// The folder of the peers' programs
    #[arg(long, hide = true, default_value = "target/peers")]
    peers: PathBuf,
    #[command(flatten)]
    sweep: sweep::SweepOptions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Job {
    Scan,
    Actors,
    Matvec,
    Search,
    Eigen,
    Reduce,
    Select,
    Sort,
    Formulas,
    Service,
    Groups,
    Sweep,
    Files,
    Clients,
    Triton,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Arguments { jobs, json, device, peers, sweep } = Arguments::parse();
    let peers = Peers::new(peers);
    let system = ComputeSystem::start()?;
    let bench = Bench::new(system.device(&device)?, peers, json)?;
    // In a task, as a server's calls are.
    let all = tokio::spawn(async move {
        let usual = Job::value_variants()
            .iter()
            .copied()
            .filter(|job| ![Job::Sweep, Job::Clients, Job::Triton].contains(job));
        for job in if jobs.is_empty() { usual.collect() } else { jobs } {
            match job {
                Job::Scan => {
                    scan::run(&bench).await?;
                    scan::segments(&bench).await?;
                    transfers::run(&bench).await?;
                }
                Job::Actors => actors::run(&bench).await?,
                Job::Matvec => matvec::run(&bench).await?,
                Job::Search => search::run(&bench).await?,
                Job::Eigen => eigen::run(&bench).await?,
                Job::Reduce => reduce::run(&bench).await?,
                Job::Select => select::run(&bench).await?,
                Job::Sort => sort::run(&bench).await?,
                Job::Formulas => formulas::run(&bench).await?,
                Job::Groups => sweep::run_groups(&bench, &sweep).await?,
                Job::Sweep => sweep::run(&bench, &sweep).await?,
                Job::Service => service::run(&bench).await?,
                Job::Files => command::run(&bench, "files", "files")?,
                Job::Clients => command::run(&bench, "clients", "clients")?,
                Job::Triton => command::run(&bench, "triton", "triton")?,
            }
            bench.device.trim();
        }
        anyhow::Ok(())
    });
    let outcome = all.await?;
    system.shutdown().await;
    outcome
}
