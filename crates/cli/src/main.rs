//! The `cl-actors` command.

mod allocator;
mod clashes;
mod commands;
mod gaps;
mod input;
mod machine;
mod output;
mod prefetch;
mod progress;
mod report;
mod signals;
mod staged;
mod times;

use std::process::ExitCode;

use clap::Parser;

use report::conclude;

/// Runs jobs on a GPU, or any other OpenCL device, with text, CSV, NumPy, Parquet and Arrow files, and serves them.
#[derive(Parser)]
#[command(name = "cl-actors", version)]
struct Arguments {
    #[command(subcommand)]
    command: commands::Command,
    #[command(flatten)]
    machine: machine::Options,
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
    } else if let Err(error) = commands::take_signals() {
        return conclude(Err(error)).into();
    }
    command.start_logs();
    run(command, machine)
}

#[tokio::main]
async fn run(command: commands::Command, machine: machine::Options) -> ExitCode {
    conclude(machine.with_machine(async |machine| command.run(machine).await).await).into()
}
