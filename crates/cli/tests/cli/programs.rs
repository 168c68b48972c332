//! Devices, settings, outputs and exit codes.

use std::fs::File;
use std::process::Stdio;

use crate::{Folder, Run};

#[test]
fn devices_are_listed_as_text_and_as_json() {
    let json: serde_json::Value =
        serde_json::from_str(&Folder::new().run("devices --json").stdout).unwrap();
    let default: Vec<_> =
        json.as_array().unwrap().iter().filter(|device| device["default"] == true).collect();
    assert_eq!(default.len(), 1);
    let text = Folder::new().run("devices").stdout;
    assert!(
        text.lines().any(|line| line.contains(default[0]["name"].as_str().unwrap())
            && line.contains("the default")),
        "{text}"
    );
}

#[test]
fn the_default_device_comes_with_its_reason() {
    let reason = |options| {
        let folder = Folder::new();
        let run = Run::of(folder.command(options).env_remove("CL_ACTORS_DEVICE"));
        run.stdout.split_once("the default: ").unwrap().1.lines().next().unwrap().to_owned()
    };
    assert!(reason("devices").contains("GPU"));
    assert!(reason("devices --device 0").ends_with("asks for \"0\""));
}

#[test]
fn a_device_s_check_runs_every_job_and_names_those_that_fail() {
    let folder = Folder::with("small.toml", "memory_limit_mib = 1");
    let run = folder.run("devices --check");
    assert!(run.code == Some(0) && run.stdout.contains("\nPASSED on "), "{}", run.stdout);
    for job in ["scan", "reduce", "select", "sort", "search", "matvec", "eigen", "map", "operator"]
    {
        assert!(run.stdout.lines().any(|line| line.starts_with(job) && line.ends_with(" ok")));
    }
    let run = folder.run("devices --check --config small.toml");
    assert!(
        run.code == Some(1) && run.stdout.contains("sort             i32 FAILED: "),
        "{}",
        run.stdout
    );
    run.says(&["of the checks failed"]);
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let folder = Folder::new();
    let script = folder.run("completions bash").stdout;
    for command in "devices scan matvec eigen search reduce sort run serve completions".split(' ') {
        let help = folder.run(&format!("{command} --help")).stdout;
        assert!(help.split_once("Example").unwrap().1.contains(&format!("cl-actors {command}")));
        assert!(script.contains(command));
    }
    assert!(script.contains("--inclusive"));
}

#[test]
fn a_missing_device_or_driver_says_what_to_do() {
    let folder = Folder::with("x", "1\n");
    folder.run("scan x --device abacus").fails(&["abacus", "The devices are:\n  0: "]);
    Run::of(folder.command("scan x").env("CL_ACTORS_DEVICE", "abacus")).fails(&["abacus"]);
    Run::of(
        folder
            .command("scan x")
            .env_remove("OCL_ICD_FILENAMES")
            .env("OCL_ICD_VENDORS", folder.path("")),
    )
    .fails(&["no OpenCL device", "pocl-opencl-icd"]);
    let no_library = folder.and("libOpenCL.so.1", "");
    Run::of(no_library.command("devices").env("LD_LIBRARY_PATH", no_library.path("")))
        .fails(&["no OpenCL library", "pocl-opencl-icd"]);
}

#[test]
fn a_configuration_file_is_obeyed_and_checked() {
    let folder = Folder::with("x", "0.5\n".repeat(200_000))
        .and("y", "0.5 1")
        .and("single.toml", "use_f64 = false")
        .and("small.toml", "memory_limit_mib = 1")
        .and("typo.toml", "devise = 'cpu'");
    folder.run("scan y --config single.toml").fails(&["f64", "--type f32"]);
    folder.run("scan y --config single.toml --type f32").prints("0.0 0.5");
    folder.run("search x y --config small.toml").fails(&["1600000 bytes", "1048576 bytes"]);
    folder.run("scan y --config typo.toml").fails(&["typo.toml", "devise"]);
    folder.run("scan y --config missing.toml").fails(&["missing.toml"]);
}

#[test]
fn a_failed_job_leaves_the_output_file_as_it_was() {
    let folder = Folder::with("x", "1\n2\n").and("bad", "1\nx\n").and("out.csv", "precious");
    folder.run("scan bad -o out.csv").fails(&["bad", "line 2"]);
    folder.run("scan missing -o out.csv").fails(&["missing"]);
    folder.run("scan x -o nowhere/out.csv").fails(&["nowhere/out.csv"]);
    folder.run("scan x -o out.csv --trace nowhere/trace").fails(&["nowhere/trace"]);
    folder.run("scan x -o out.npz").fails(&["out.npz", ".npy"]);
    assert_eq!(folder.text("out.csv"), "precious");
    folder.run("scan x -o out.csv").prints("");
    folder.run("scan x --inclusive -o x").prints("");
    assert_eq!([folder.text("out.csv"), folder.text("x")], ["0\n1\n", "1\n3\n"]);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn standard_input_takes_text_and_npy() {
    let folder = Folder::with("x", "1\n2\n");
    folder.run("scan x --inclusive -o y.NPY").prints("");
    for (file, sums) in [("x", "1 3"), ("y.NPY", "1 4")] {
        Run::of(folder.command("scan - --inclusive").stdin(File::open(folder.path(file)).unwrap()))
            .prints(sums);
    }
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_wrong_call_exits_with_2() {
    let folder = Folder::with("x", "1\n".repeat(100_000));
    let mut child =
        folder.command("scan x").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
    for arguments in ["", "scan", "scan x --op mean", "scan x --type f16"] {
        assert_eq!(folder.run(arguments).code, Some(2));
    }
}

#[test]
fn a_trace_names_the_stage_on_the_host_and_the_device() {
    let folder = Folder::with("x", "1\n2\n");
    folder.run("scan x --trace trace.json").prints("0 1");
    let trace: serde_json::Value = serde_json::from_str(&folder.text("trace.json")).unwrap();
    for category in ["host", "kernel"] {
        assert!(trace["traceEvents"].as_array().unwrap().iter().any(|event| event["ph"] == "X"
            && event["name"] == "scan"
            && event["cat"] == category));
    }
}

#[cfg(unix)]
#[test]
fn writing_to_a_descriptor_keeps_what_its_file_holds() {
    let folder = Folder::with("x", "1 2").and("log", "earlier\n");
    let script =
        "for to in stdout fd/3; do \"$0\" scan x -o /dev/$to; echo later; done >>log 3>>log";
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", script, env!("CARGO_BIN_EXE_cl-actors")]).current_dir(folder.path(""));
    Run::of(&mut shell).prints("");
    assert_eq!(folder.text("log"), "earlier\n0\n1\nlater\n0\n1\nlater\n");
}
