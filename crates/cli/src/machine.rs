//! The compute system as the common options set it up.

use std::fs::File;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cl_actors::{ComputeSystem, Config, Device};
use clap::Args;

use crate::array::Type;

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct Options {
    /// An index, gpu, cpu, or part of a device's name [default: the best with the job's type]
    #[arg(long, global = true, value_name = "D", env = "CL_ACTORS_DEVICE")]
    device: Option<String>,
    /// A TOML file with settings that replace the defaults
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, global = true, value_name = "FILE")]
    trace: Option<PathBuf>,
}

pub struct Machine {
    pub system: ComputeSystem,
    is_device_named: bool,
}

impl Options {
    /// Runs a job, lets the devices finish, and writes the trace even if the job failed.
    pub async fn with_machine(self, job: impl AsyncFnOnce(&Machine) -> Result<()>) -> Result<()> {
        let mut config = self.config.map_or_else(|| Ok(Config::default()), Config::from_file)?;
        config.device = self.device.filter(|device| !device.is_empty()).unwrap_or(config.device);
        let is_device_named = !config.device.eq_ignore_ascii_case("auto");
        let machine = Machine { system: ComputeSystem::with_config(config)?, is_device_named };
        // Made first, so that a bad path fails before the job writes its result.
        let create =
            |path: PathBuf| File::create(&path).with_context(|| path.display().to_string());
        let trace = self.trace.map(create).transpose()?.map(|file| (machine.system.trace(), file));

        let outcome = job(&machine).await;
        machine.system.shutdown().await;
        let Some((trace, file)) = trace else { return outcome };
        outcome.and(trace.write_chrome(file).await.context("cannot write the trace"))
    }
}

impl Machine {
    /// The device that was named, else the best that has this type.
    pub fn device_for(&self, element: Type) -> Result<Device> {
        let suits = |info: &cl_actors::DeviceInfo| element != Type::F64 || info.has_f64;
        let (device, lacking) = if self.is_device_named {
            let device = self.system.default_device()?;
            let lacking = format!("{} has no f64", device.name());
            (Some(device).filter(|device| suits(device.info())), lacking)
        } else {
            (self.system.find_device(suits)?, "no device has f64".to_owned())
        };
        match device {
            Some(device) => Ok(device),
            None => bail!(
                "the input is f64, but {lacking}; pass --type f32 to work in single precision"
            ),
        }
    }
}
