//! The subcommands, one to a file. A job's subcommand reads its files into requests for a client.

mod check;
mod chunks;
mod completions;
mod devices;
mod eigen;
mod errors;
mod eval;
mod groups;
mod matvec;
mod named;
mod operator;
mod reduce;
mod run;
mod scan;
mod search;
mod serve;
mod sort;
mod table;

use std::io;

use anyhow::Result;
use clap::Subcommand;
use tracing_subscriber::EnvFilter;

use crate::clashes::Files;
use crate::machine::Machine;

pub use serve::take_signals;

#[derive(Subcommand)]
pub enum Command {
    /// List the OpenCL devices, or test one
    Devices(devices::Devices),
    /// Running sums, minima or maxima of a column of numbers
    Scan(scan::Scan),
    /// A matrix times a vector
    Matvec(matvec::Matvec),
    /// The eigenvalues of a symmetric tridiagonal matrix, in ascending order
    Eigen(eigen::Eigen),
    /// Where keys belong in a sorted array: a row a key, with its lower bound, upper bound and found
    Search(search::Search),
    /// The sum, minimum, maximum, mean or count of a column of numbers
    Reduce(reduce::Reduce),
    /// A column of numbers in order
    Sort(sort::Sort),
    /// Work out a formula in NumPy's notation, over files or the columns of a table
    Eval(eval::Eval),
    /// Run a pipeline of the configuration, or of a service, by its name
    Run(run::Run),
    /// Serve the jobs and the configuration's pipelines over HTTP, gRPC and NATS
    Serve(serve::Serve),
    /// Print a script that completes commands and options in your shell
    Completions(completions::Completions),
}

impl Command {
    /// Whether this is `serve`, which handles signals itself.
    pub fn is_server(&self) -> bool {
        matches!(self, Self::Serve(_))
    }

    pub fn files(&self) -> Files {
        match self {
            Self::Scan(command) => command.files(),
            Self::Matvec(command) => command.files(),
            Self::Eigen(command) => command.files(),
            Self::Search(command) => command.files(),
            Self::Reduce(command) => command.files(),
            Self::Sort(command) => command.files(),
            Self::Eval(command) => command.files(),
            Self::Run(command) => command.files(),
            Self::Devices(_) | Self::Serve(_) | Self::Completions(_) => Files::default(),
        }
    }

    pub fn start_logs(&self) {
        match self {
            Self::Serve(command) => command.start_logs(),
            _ => tracing_subscriber::fmt()
                .with_env_filter(EnvFilter::from_default_env())
                .with_writer(io::stderr)
                .init(),
        }
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        match self {
            Self::Devices(command) => command.run(machine).await,
            Self::Scan(command) => command.run(machine).await,
            Self::Matvec(command) => command.run(machine).await,
            Self::Eigen(command) => command.run(machine).await,
            Self::Search(command) => command.run(machine).await,
            Self::Reduce(command) => command.run(machine).await,
            Self::Sort(command) => command.run(machine).await,
            Self::Eval(command) => command.run(machine).await,
            Self::Run(command) => command.run(machine).await,
            Self::Serve(command) => command.run(machine).await,
            Self::Completions(command) => command.run(),
        }
    }
}
