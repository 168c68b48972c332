//! A file for each command.

mod devices;
mod eigen;
mod matvec;
mod scan;
mod search;

use anyhow::Result;
use clap::Subcommand;

use crate::machine::Machine;

#[derive(Subcommand)]
pub enum Command {
    /// List the OpenCL devices
    Devices(devices::Devices),
    /// Running sums, minima or maxima of a column of numbers
    Scan(scan::Scan),
    /// A matrix times a vector
    Matvec(matvec::Matvec),
    /// The eigenvalues of a symmetric tridiagonal matrix, in ascending order
    Eigen(eigen::Eigen),
    /// Where keys belong in a sorted array: a row a key, with its lower bound, upper bound and found
    Search(search::Search),
}

impl Command {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        match self {
            Self::Devices(command) => command.run(machine),
            Self::Scan(command) => command.run(machine).await,
            Self::Matvec(command) => command.run(machine).await,
            Self::Eigen(command) => command.run(machine).await,
            Self::Search(command) => command.run(machine).await,
        }
    }
}
