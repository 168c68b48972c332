//! Where jobs run, as the common options say: on a device here, or at a service.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cl_actors::{ComputeSystem, Device, Trace};
use cl_actors_service::{Client, DataType, Request, ResidentKind, Settings, Token, Worker};
use clap::Args;

use crate::clashes::Files;
use crate::input::{self, Wanted};
use crate::staged::{self, Staged};

/// How long a device gets to finish the work of a job that has failed, or was given up.
const WINDING_DOWN: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(next_help_heading = "Device")]
pub struct Options {
    /// An index, gpu, cpu, or part of a device's name [default: the best with the job's type] [env: CL_ACTORS_DEVICE]
    #[arg(long, global = true, value_name = "D")]
    device: Option<String>,
    /// A TOML file with pipelines, and with settings that replace the defaults
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, global = true, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Use the service at this http://, https:// or nats:// URL. Its token goes in CL_ACTORS_TOKEN
    #[arg(long, global = true, value_name = "URL")]
    remote: Option<String>,
    /// The deadline of each request [default: none here, and 60 at a service]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = parse_seconds)]
    timeout: Option<Duration>,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    Duration::try_from_secs_f64(text.parse()?)
        .ok()
        .filter(|time| !time.is_zero())
        .context("it must be above 0, and below 2^64")
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The settings of a configuration file, with what the options and the environment lay over them.
fn read_settings(config: Option<&Path>, device: Option<&str>) -> Result<Settings> {
    let mut settings = config.map_or_else(|| Ok(Settings::default()), Settings::from_file)?;
    // SAFETY: the user who names a configuration vouches for its kernels, as the manual says.
    unsafe { settings.trust_kernels() };
    let named = device.filter(|device| !device.is_empty()).map(str::to_owned);
    if let Some(device) = named.or_else(|| variable("CL_ACTORS_DEVICE")) {
        settings.compute.device = device;
    }
    settings.token = variable("CL_ACTORS_TOKEN")
        .map(|text| Token::new(&text))
        .transpose()
        .context("CL_ACTORS_TOKEN")?;
    Ok(settings)
}

/// Reads the configuration's data files, and keeps them on the worker's device.
pub async fn load_data(worker: &Worker, settings: &Settings) -> Result<()> {
    for (name, data) in &settings.data {
        let load = async {
            let mut options = input::Options::default();
            options.element = data.data_type;
            let (path, column) =
                (settings.path(&data.file), data.column.as_deref().map(str::parse).transpose()?);
            let file = options.whole_files([&*path])?;
            let tensor = match data.kind {
                ResidentKind::Matrix => {
                    file.open(0, Wanted::Table(column.as_ref()), None)?.into_table()?
                }
                _ => file.open(0, Wanted::Vector(column.as_ref()), None)?.into_vector()?,
            };
            anyhow::Ok(worker.keep(name, data.kind, tensor).await?)
        };
        load.await.with_context(|| format!("[data.{name}]"))?;
    }
    Ok(())
}

pub struct Machine {
    pub settings: Settings,
    config: Option<PathBuf>,
    device: Option<String>,
    pub remote: Option<String>,
    pub timeout: Option<Duration>,
    /// The system starts at its first use, so that a remote job needs no driver.
    system: OnceLock<ComputeSystem>,
}

impl Options {
    /// Fails if the command would write over one of its own files.
    pub fn check(&self, files: &Files) -> Result<()> {
        files.check(self.config.as_deref(), self.trace.as_deref())
    }

    /// Runs a job, lets the devices finish, and puts the job's outputs in place. The trace is written
    /// even if the job failed.
    pub async fn with_machine(self, job: impl AsyncFnOnce(&Machine) -> Result<()>) -> Result<()> {
        let is_local = self.device.is_some() || self.trace.is_some();
        ensure!(
            self.remote.is_none() || !is_local,
            "--device and --trace are about this machine, and do not go with --remote"
        );
        let (config, device) = (self.config, self.device);
        let machine = Machine {
            settings: read_settings(config.as_deref(), device.as_deref())?,
            config,
            device,
            remote: self.remote,
            timeout: self.timeout,
            system: OnceLock::new(),
        };
        let begin = |path: PathBuf| -> Result<(Trace, PathBuf)> {
            // A bad path should fail before the work. A pipe must be opened only once.
            if !staged::is_stream(&path) {
                Staged::open(&path, false)?;
            }
            Ok((machine.system()?.trace(), path))
        };
        let trace = self.trace.map(begin).transpose()?;

        let outcome = staged::unless_closed(job(&machine).await);
        if outcome.is_err() {
            staged::discard();
        }
        if let Some(system) = machine.system.get()
            && tokio::time::timeout(WINDING_DOWN, system.shutdown()).await.is_err()
        {
            // A running kernel cannot be stopped, and dropping the tokio runtime would block on the
            // tasks that wait for it.
            std::process::exit(crate::report::conclude(outcome.and(staged::commit())).into());
        }
        let traced = match trace {
            Some((trace, path)) => write_trace(&trace, &path).await,
            None => Ok(()),
        };
        if traced.is_err() {
            staged::discard();
        }
        outcome.and(traced).and(staged::commit())
    }
}

async fn write_trace(trace: &Trace, path: &Path) -> Result<()> {
    let mut out = Staged::open(path, false)?;
    trace.write_chrome(&mut out).await.context(Staged::failure(path))?;
    out.finish()
}

impl Machine {
    pub fn system(&self) -> Result<&ComputeSystem> {
        if let Some(system) = self.system.get() {
            return Ok(system);
        }
        let system = ComputeSystem::with_config(self.settings.compute.clone())?;
        Ok(self.system.get_or_init(|| system))
    }

    /// The settings as the configuration file has them now.
    pub fn current_settings(&self) -> Result<Settings> {
        read_settings(self.config.as_deref(), self.device.as_deref())
    }

    /// Reads files while the driver starts, which can take half a second.
    pub fn while_starting<T: Send>(&self, read: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        std::thread::scope(|scope| {
            let reading = std::thread::Builder::new().spawn_scoped(scope, read)?;
            // An error is ignored here, since the job gets it again if it needs this device.
            if self.remote.is_none() {
                let _ = self.system().map(ComputeSystem::default_device);
            }
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// A request with the user's deadline.
    pub fn request(&self, pipeline: &str) -> Request {
        self.timeout.into_iter().fold(Request::new(pipeline), Request::timeout)
    }

    /// The settings for one job. A local job has none of a service's limits.
    pub fn job_settings(&self) -> Settings {
        let mut settings = self.settings.clone();
        if self.remote.is_none() {
            settings = settings.without_limits();
        }
        settings.service.timeout_s = self.timeout.unwrap_or(settings.service.timeout_s);
        settings
    }

    /// A client of the remote service, or else of a local worker whose device supports this type.
    pub async fn client_for(&self, element: DataType) -> Result<Client> {
        Ok(match &self.remote {
            Some(url) => Client::connect(url, &self.job_settings()).await?,
            None => Worker::new(&self.device_for(element)?, &self.job_settings())?.into(),
        })
    }

    /// A client of the remote service, or else of a local worker on the default device that has
    /// loaded the configuration's data files.
    pub async fn full_client(&self, settings: &Settings) -> Result<Client> {
        if let Some(url) = &self.remote {
            return Ok(Client::connect(url, settings).await?);
        }
        let worker = Worker::new(&self.system()?.default_device()?, settings)?;
        load_data(&worker, settings).await?;
        Ok(worker.into())
    }

    /// The device that the user named, or else the best one that supports this type.
    fn device_for(&self, element: DataType) -> Result<Device> {
        let suits = |info: &cl_actors::DeviceInfo| element != DataType::F64 || info.has_f64;
        let (device, lacking) = if self.settings.compute.device.eq_ignore_ascii_case("auto") {
            (self.system()?.find_device(suits)?, "no device has f64".to_owned())
        } else {
            let device = self.system()?.default_device()?;
            let lacking = format!("{} has no f64", device.name());
            (Some(device).filter(|device| suits(device.info())), lacking)
        };
        match device {
            Some(device) => Ok(device),
            None => bail!(
                "the input is f64, but {lacking}; pass --type f32 to work in single precision"
            ),
        }
    }
}
