//! The `cl-actors` command.

mod ahead;
mod allocator;
mod batch;
mod clashes;
mod commands;
mod input;
mod machine;
mod output;
mod progress;
mod signals;
mod staged;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

/// Runs jobs on a GPU, or any other OpenCL device, with text, CSV, NumPy, Parquet and Arrow files, and serves them.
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

/// Says what went wrong, and gives the exit status.
fn conclude(outcome: anyhow::Result<()>) -> u8 {
    let Err(error) = outcome else { return 0 };
    let _ = writeln!(io::stderr(), "error: {error:#}");
    1
}

/// The exit status of a wrong call, as clap gives it.
const WRONG_CALL: u8 = 2;

fn main() -> ExitCode {
    let Arguments { command, machine } = Arguments::parse();
    if let Err(error) = machine.check(&command.files()) {
        conclude(Err(error));
        return WRONG_CALL.into();
    }
    if !command.is_server() {
        signals::end_cleanly();
        allocator::fail_cleanly();
    }
    command.start_logs();
    run(command, machine)
}

#[tokio::main]
async fn run(command: commands::Command, machine: machine::Options) -> ExitCode {
    conclude(machine.with_machine(async |machine| command.run(machine).await).await).into()
}
