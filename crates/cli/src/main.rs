//! The `cl-actors` command.

mod array;
mod commands;
mod input;
mod machine;
mod output;
mod progress;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use tracing_subscriber::EnvFilter;

/// Runs jobs on a GPU, or any other OpenCL device, with .npy, CSV and text files.
#[derive(Parser)]
#[command(name = "cl-actors", version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    machine: machine::Options,
}

/// Tells the user something on standard error, which may be closed.
fn note(text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "note: {text}");
}

#[tokio::main]
async fn main() -> ExitCode {
    tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::from_default_env())
        .with_writer(io::stderr)
        .init();
    let Arguments { command, machine } = Arguments::parse();
    match machine.with_machine(async |machine| command.run(machine).await).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
