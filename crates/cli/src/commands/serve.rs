//! `cl-actors serve`

mod allocators;
mod signals;

use std::io::{self, IsTerminal};
use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cl_actors::block_on;
use cl_actors_service::{Client, Reloader, Server, Settings, Worker};
use clap::{Args, ValueEnum};
use tracing_subscriber::EnvFilter;

use crate::machine::{Machine, load_data};
use crate::output::to_stdout;

pub use signals::take_signals;

/// After its device fails, how long the process gets to end in order.
const LAST_RESORT: Duration = Duration::from_secs(15);

/// The files that the driver, the server's threads and NATS hold open.
const OTHER_FILES: u64 = 256;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  cl-actors serve --config config/example.toml\n  cl-actors serve --nats nats://queue:4222 --device gpu\n  cl-actors serve --remote nats://queue:4222"
)]
pub struct Serve {
    /// Where to listen. Any address but loopback needs CL_ACTORS_TOKEN [default: 127.0.0.1:8000, or any port with --nats]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// Also take requests from the queue group at this NATS server
    #[arg(long, value_name = "URL", env = "CL_ACTORS_NATS", hide_env_values = true)]
    nats: Option<String>,
    /// Check the configuration, load its data, build its kernels, and exit
    #[arg(long)]
    check: bool,
    /// The form of the log on standard error [default: text on a terminal, else json]
    #[arg(long, value_enum)]
    log: Option<Log>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Log {
    Text,
    Json,
}

fn parse_address(text: &str) -> Result<SocketAddr> {
    text.to_socket_addrs()
        .ok()
        .and_then(|mut all| all.next())
        .context("write it as HOST:PORT, such as 127.0.0.1:8000")
}

impl Serve {
    pub fn start_logs(&self) {
        let filter = EnvFilter::try_from_default_env()
            .unwrap_or_else(|_| "warn,cl_actors_service=info".into());
        let (logs, is_terminal) = (
            tracing_subscriber::fmt().with_env_filter(filter).with_writer(io::stderr),
            io::stderr().is_terminal(),
        );
        match self.log.unwrap_or(if is_terminal { Log::Text } else { Log::Json }) {
            Log::Text => logs.with_ansi(is_terminal).init(),
            Log::Json => logs.json().flatten_event(true).init(),
        }
    }

    pub async fn run(self, machine: &Machine) -> Result<()> {
        ensure!(
            self.nats.is_none() || machine.remote.is_none(),
            "--nats makes a worker and --remote a front; a process is one or the other"
        );
        let mut settings = self.with_options(machine, machine.settings.clone());
        Server::check(&settings)?;
        if self.check {
            settings.service.warm.clear();
            return check(machine.full_client(&settings).await?).await;
        }

        settings.limits.connections = room_for(settings.limits.connections)?;
        let stop = signals::stop();
        let backend = machine.full_client(&settings).await?;
        let is_on_host = |worker: &Worker| worker.device().info().shares_host_memory;
        allocators::fit(settings.limits.in_flight_mib, backend.worker().is_some_and(is_on_host));
        if let Some(worker) = backend.worker() {
            exit_after_failure(worker.clone());
        }
        let mut server = Server::bind(backend, &settings).await?;
        if let Some(url) = &self.nats {
            server = server.join(url).await?;
        }
        let reloading = self.reload_at_hangups(machine, server.reloader());
        tokio::select! {
            outcome = server.run(async { drop(stop.await) }) => Ok(outcome?),
            never = reloading => never,
        }
    }

    fn with_options(&self, machine: &Machine, mut settings: Settings) -> Settings {
        // Several workers often share a machine.
        let any_port = self.nats.as_ref().map(|_| ([127, 0, 0, 1], 0).into());
        settings.service.listen = self.listen.or(settings.service.listen).or(any_port);
        settings.service.timeout_s = machine.timeout.unwrap_or(settings.service.timeout_s);
        settings
    }

    async fn reload_at_hangups(&self, machine: &Machine, mut reloader: Reloader) -> ! {
        loop {
            signals::hangup().await;
            let reload = async {
                let mut settings = self.with_options(machine, machine.current_settings()?);
                settings.limits.connections = room_for(settings.limits.connections)?;
                reloader.reload(&settings, async |worker| load_data(worker, &settings).await).await
            };
            if let Err(error) = reload.await {
                let error = format!("{error:#}");
                tracing::error!(target: "cl_actors_service", error, "the reload failed, and nothing has changed");
            }
        }
    }
}

async fn check(backend: Client) -> Result<()> {
    if let Some(worker) = backend.worker() {
        worker.warm().await?;
    }
    let pipelines = backend.pipelines().await?;
    to_stdout(|out| {
        pipelines
            .iter()
            .try_for_each(|pipeline| writeln!(out, "{} {}", pipeline.name, pipeline.versions[0]))
    })
}

/// Raises the limit on open files for so many connections, and gives how many it has room for.
fn room_for(wanted: u32) -> Result<u32> {
    // A front holds a second connection for each request.
    let files = rlimit::increase_nofile_limit(2 * u64::from(wanted) + OTHER_FILES)?;
    let room = (files.saturating_sub(OTHER_FILES) / 2).clamp(1, wanted.into()) as u32;
    if room < wanted {
        tracing::warn!(
            "limits.connections is lowered to {room}, since the process may open only {files} files"
        );
    }
    Ok(room)
}

/// A driver that is stuck can hold up every thread that would end the process.
fn exit_after_failure(worker: Worker) {
    std::thread::spawn(move || {
        let error = block_on(worker.failure());
        std::thread::sleep(LAST_RESORT);
        std::process::exit(crate::report::conclude(Err(error.into())).into());
    });
}
