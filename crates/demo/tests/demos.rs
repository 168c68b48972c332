//! The demos, as a user runs them.

use std::process::{Command, Stdio};

fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cl-actors-demo"));
    command.args(arguments.split_whitespace());
    command
}

/// The lines of a demo that passed.
fn passes(arguments: &str) -> Vec<String> {
    let output = command(arguments).output().unwrap();
    let (stdout, stderr) =
        (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(
        output.status.success() && stdout.ends_with("\nPASSED\n") && stderr.starts_with("device: "),
        "{stdout}{stderr}"
    );
    stdout.lines().map(str::to_owned).collect()
}

#[test]
fn the_table_has_every_row_and_the_right_sums() {
    for (arguments, len) in [("", 23), ("scan --len 0", 0), ("--len 150000", 150_000)] {
        let lines = passes(arguments);
        assert_eq!(lines.len(), len + 3);
        let mut sum = 0;
        for (index, line) in lines[2..len + 2].iter().enumerate() {
            let cells: Vec<usize> =
                line.split('|').map(|cell| cell.trim().parse().unwrap()).collect();
            assert!(cells[0] == index && cells[1] <= 1023 && cells[2] == sum, "{line}");
            sum += cells[1];
        }
    }
    assert_eq!(passes("")[..2], [" index | values |  scan", "-------+--------+--------"]);
}

#[test]
fn a_seed_repeats_a_run() {
    assert_eq!(passes("--seed 7"), passes("--seed 7"));
    assert_ne!(passes("--seed 7"), passes("--seed 8"));
}

#[test]
fn the_prefix_sum_reports_its_time_and_error() {
    let text = passes("prefix-sum").concat();
    assert!(
        ["1048576", "1000 times", " ms", "GB/s", "ulp"].iter().all(|word| text.contains(word)),
        "{text}"
    );
}

#[test]
fn a_demo_that_cannot_run_fails_with_the_cause() {
    for (arguments, word) in
        [("--device abacus", "The devices are"), ("--len 99999999999999", "too large")]
    {
        let output = command(arguments).output().unwrap();
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b"FAILED\n"[..]));
        assert!(String::from_utf8_lossy(&output.stderr).contains(word));
    }
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let mut child =
        command("--len 100000").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!(
        (output.status.code(), String::from_utf8_lossy(&output.stderr).lines().count()),
        (Some(1), 2)
    );
}

#[test]
fn the_other_demos_print_their_results_and_times() {
    assert_eq!(passes("matvec --len 3000").iter().filter(|line| line.contains("e-")).count(), 7);
    for arguments in ["matvec --len 0", "eigen --len 0", "eigen --len 1", "search --len 0"] {
        passes(arguments);
    }
    for (arguments, word) in
        [("eigen", "order 256"), ("search", "key 5 in 2048"), ("search --key 9999", "not found")]
    {
        let text = passes(arguments).concat();
        assert!(
            [word, "set-up time", "kernel time", "total time"]
                .iter()
                .all(|word| text.contains(word)),
            "{text}"
        );
    }
}

#[test]
fn a_trace_never_replaces_the_configuration() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    std::fs::write(path("own.toml"), "use_f64 = true").unwrap();
    std::fs::hard_link(path("own.toml"), path("link")).unwrap();
    for (trace, code) in [("own.toml", 2), ("./link", 2), ("trace.json", 0)] {
        let mut demo = command(&format!("--config own.toml --trace {trace}"));
        assert_eq!(demo.current_dir(&folder).output().unwrap().status.code(), Some(code));
        assert_eq!(std::fs::read_to_string(path("own.toml")).unwrap(), "use_f64 = true");
    }
}
