//! `cl-actors devices`

use anyhow::{Result, ensure};
use clap::Args;

use crate::machine::Machine;
use crate::output::to_stdout;

#[derive(Args)]
pub struct Devices {
    /// Print every property, as a JSON array
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn run(self, machine: &Machine) -> Result<()> {
        ensure!(
            machine.remote.is_none(),
            "devices lists those of this machine; a service's answers name its own"
        );
        let system = machine.system()?;
        system.problems().iter().for_each(crate::note);
        let default = system.default_device()?.info().index;
        if self.json {
            let mut devices = serde_json::to_value(system.devices())?;
            for index in 0..system.devices().len() {
                devices[index]["default"] = (index == default).into();
            }
            return to_stdout(|out| writeln!(out, "{devices:#}"));
        }
        to_stdout(|out| {
            system.devices().iter().try_for_each(|device| {
                let gib = |bytes: u64| bytes as f64 / f64::from(1 << 30);
                writeln!(
                    out,
                    "{device}{}",
                    if device.index == default { ", the default" } else { "" }
                )?;
                writeln!(
                    out,
                    "   {} compute units, {:.1} GiB of memory, {:.1} GiB an array, {}, driver {}",
                    device.compute_units,
                    gib(device.global_memory),
                    gib(device.max_buffer),
                    if device.has_f64 { "f64" } else { "no f64" },
                    device.driver_version
                )
            })
        })
    }
}
