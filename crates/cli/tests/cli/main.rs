//! The command line, as a user runs it.

mod eval;
mod formats;
mod groups;
mod jobs;
mod large;
mod missing;
mod npy;
mod outputs;
mod programs;
mod scan;
#[cfg(target_os = "linux")]
mod service;
mod text;
mod text_random;
mod text_rules;
mod text_totals;

use std::path::PathBuf;
use std::process::Command;

/// A folder to run commands in.
struct Folder(tempfile::TempDir);

struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::new().and(name, content)
    }

    fn and(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        std::fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_cl-actors"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs a script with NumPy as `np`. `run(arguments)` calls the command, `printed(arguments)`
    /// also gives its output's words, and `fails(arguments, *words)` wants an error with these words.
    #[track_caller]
    fn numpy(&self, script: &str) {
        self.python(std::env::var("PYTHON").unwrap_or("python3".into()), script);
    }

    /// The same with pandas as `pd`, polars as `pl`, and pyarrow as `pa` and `pq`.
    #[track_caller]
    fn tables(&self, script: &str) {
        let python = concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/tables/bin/python");
        assert!(
            std::fs::exists(python).unwrap(),
            "pyarrow is not installed; scripts/test does that"
        );
        let imports = "import pandas as pd, polars as pl, pyarrow as pa, pyarrow.parquet as pq\n";
        self.python(python.into(), &[imports, script].concat());
    }

    #[track_caller]
    fn python(&self, program: String, script: &str) {
        let prelude = r#"import numpy as np, subprocess, sys
def run(words, **more): return subprocess.run([sys.argv[1], *words.split()], check=True, **more)
def printed(words, **more): return run(words, stdout=subprocess.PIPE, **more).stdout.decode().split()
def fails(words, *causes, before=[]):
    done = subprocess.run([*before, sys.argv[1], *words.split()], capture_output=True, text=True)
    assert done.returncode == 1 and "error: " in done.stderr, (words, done)
    assert all(cause in done.stderr for cause in causes), (words, done.stderr)
"#;
        let mut python = Command::new(program);
        python.args(["-c", &format!("{prelude}{script}"), env!("CARGO_BIN_EXE_cl-actors")]);
        Run::of(python.current_dir(self.0.path())).prints("");
    }
}

impl Run {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// Asserts success, and these lines, given with spaces between them.
    #[track_caller]
    fn prints(self, lines: &str) -> Self {
        assert_eq!(
            (self.code, self.stdout.replace('\n', " ").trim()),
            (Some(0), lines),
            "{}",
            self.stderr
        );
        self
    }

    #[track_caller]
    fn says(self, words: &[&str]) {
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "not all of {words:?} are in: {}",
            self.stderr
        );
    }

    #[track_caller]
    fn fails(self, words: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(1), ""), "{}", self.stderr);
        self.says(words);
    }
}
