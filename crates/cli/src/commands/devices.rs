//! `cl-actors devices`

use anyhow::{Result, ensure};
use cl_actors::{DeviceInfo, DeviceKind};
use clap::Args;

use crate::machine::Machine;
use crate::output::to_stdout;

#[derive(Args)]
#[command(after_help = "Example:\n  cl-actors devices --check --device gpu")]
pub struct Devices {
    /// Print every property, as a JSON array
    #[arg(long)]
    json: bool,
    /// Run every job on the default device, or that of --device, and compare with the host
    #[arg(long, conflicts_with = "json")]
    check: bool,
}

impl Devices {
    pub async fn run(self, machine: &Machine) -> Result<()> {
        ensure!(
            machine.remote.is_none(),
            "devices lists those of this machine; a service's answers name its own"
        );
        let system = machine.system()?;
        system.problems().iter().for_each(crate::report::note);
        let device = system.default_device()?;
        if self.check {
            return super::check::run(&device).await;
        }
        let default = device.info().index;
        let mark = format!(
            ", the default: {}",
            why(device.info(), system.devices(), &machine.settings.compute.device)
        );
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
                writeln!(out, "{device}{}", if device.index == default { &mark } else { "" })?;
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

/// Why a device is the default, when the settings ask for `wanted`.
fn why(default: &DeviceInfo, all: &[DeviceInfo], wanted: &str) -> String {
    if !["auto", ""].contains(&wanted.trim().to_lowercase().as_str()) {
        return format!("--device, CL_ACTORS_DEVICE or the configuration asks for {wanted:?}");
    }
    let class = |device: &DeviceInfo| match device.kind {
        DeviceKind::Gpu if device.shares_host_memory => "integrated GPU",
        DeviceKind::Gpu => "GPU with memory of its own",
        DeviceKind::Cpu => "CPU",
        DeviceKind::Other => "device",
    };
    let (own, is_gpu) = (class(default), |device: &DeviceInfo| device.kind == DeviceKind::Gpu);
    let among_equals = match all.iter().filter(|device| class(device) == own).count() {
        1 => format!("it is the only {own}"),
        _ => format!("no other {own} that opens has more compute units times clock rate"),
    };
    match (is_gpu(default), all.iter().any(is_gpu)) {
        (true, _) => among_equals,
        (false, true) => format!("no GPU opens, and {among_equals}"),
        (false, false) => format!("there is no GPU, and {among_equals}"),
    }
}
