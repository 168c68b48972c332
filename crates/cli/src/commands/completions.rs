//! `cl-actors completions`

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::output::to_stdout;

#[derive(Args)]
#[command(after_help = "Example:\n  source <(cl-actors completions bash)")]
pub struct Completions {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator panics if it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut crate::Arguments::command(),
            "cl-actors",
            &mut script,
        );
        to_stdout(|out| out.write_all(&script))
    }
}
