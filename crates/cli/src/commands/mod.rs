//! A file for each command.

mod devices;
mod scan;

use anyhow::Result;
use clap::Subcommand;

use crate::machine::Machine;

#[derive(Subcommand)]
pub enum Command {
    /// List the OpenCL devices
    Devices(devices::Devices),
    /// Running sums, minima or maxima of a column of numbers
    Scan(scan::Scan),
}

impl Command {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        match self {
            Self::Devices(command) => command.run(machine),
            Self::Scan(command) => command.run(machine).await,
        }
    }
}
