//! Starting, stopping, and a device that fails.

use std::io::Write;
use std::net::TcpStream;
use std::process::{Command, Stdio};

use cl_actors_service::Request;

use super::nats::Nats;
use super::{Process, Served, answer, client, configured, scan, until};
use crate::{Folder, Run};

#[test]
fn connections_beyond_the_open_files_are_refused_and_do_not_hang() {
    let folder = configured("");
    let serve = folder.serve_command("--device portable");
    let mut command = std::process::Command::new("prlimit");
    command.args(["--nofile=100:296", "--"]).arg(serve.get_program()).args(serve.get_args());
    let served = Served::start(command.current_dir(folder.path("")));
    assert!(served.process.log().contains("lowered to 20"));
    let connect = |_| std::net::TcpStream::connect(served.address()).unwrap();
    let _idle: Vec<_> = (0..300).map(connect).collect();
    assert_eq!(super::answer(connect(0)).unwrap().0, 429);
}

#[test]
fn check_builds_the_configuration_and_names_its_mistakes() {
    let folder = configured("");
    let listed = folder.run("serve --check --config service.toml");
    assert!(listed.code == Some(0) && listed.stdout.contains("softmax "), "{}", listed.stderr);
    folder.run("serve --check --config service.toml --listen 0.0.0.0:0").fails(&["needs a token"]);
    let broken = folder.and("softmax.cl", "kernel void weigh() {\n  nonsense;\n}");
    broken.run("serve --check --config service.toml").fails(&[
        "the pipeline softmax",
        "softmax.cl",
        "nonsense",
    ]);
    configured("[data.ids]\nfile = 'ids'\nkind = 'sorted'")
        .and("ids", "2 1")
        .run("serve --check --config service.toml")
        .fails(&["data.ids", "not sorted"]);
}

#[test]
fn a_gpu_that_is_asked_for_is_never_a_cpu() {
    let folder = Folder::new();
    let mut only_pocl = folder.command("serve --device gpu --listen 127.0.0.1:0");
    std::fs::copy("/etc/OpenCL/vendors/pocl.icd", folder.path("pocl.icd")).unwrap();
    Run::of(only_pocl.env_remove("OCL_ICD_FILENAMES").env("OCL_ICD_VENDORS", folder.path("")))
        .fails(&["no device matches \"gpu\""]);
}

#[test]
fn it_is_live_but_not_ready_until_its_kernels_are_warm() {
    let folder = configured("");
    let gate = folder.path("gate");
    let mut process = Process::start(
        with_failing_driver(&folder, &mut folder.serve_command("")).env("WAITS_FOR", &gate),
    );
    let listening: serde_json::Value =
        serde_json::from_str(&process.says("\"listening\"")).unwrap();
    let mut served = Served {
        process,
        url: listening["url"].as_str().unwrap().to_owned(),
        worker: String::new(),
    };
    let statuses = |served: &Served| {
        ["live", "ready"].map(|probe| served.ask(&format!("GET /v2/health/{probe}"), "", b"").0)
    };
    assert_eq!(statuses(&served), [200, 503]);
    let (status, body) = served.ask("POST /frame", "", &scan(vec![1]).into_frame().unwrap());
    assert!(status == 503 && String::from_utf8(body).unwrap().contains("warming up"));
    std::fs::write(gate, "").unwrap();
    served.process.says("\"ready\"");
    assert_eq!(statuses(&served), [200, 200]);
}

#[test]
fn warm_jobs_have_run_before_the_first_request() {
    let folder =
        Folder::with("service.toml", super::RELAXED.replace("[]", "['f32']\nwarm_options = true"));
    let served = folder.serve("");
    assert!(
        !served.has_metric("cl_actors_device_launches_total 0")
            && served.has_metric("cl_actors_queue_requests 0")
    );
}

/// A request of which all but the last byte is sent, and that byte.
fn under_way(served: &Served) -> (TcpStream, u8) {
    let frame = scan(vec![3, 1, 4]).into_frame().unwrap();
    let (last, first) = frame.split_last().unwrap();
    let mut stream = served.begin("POST /frame", "", frame.len() as u64);
    stream.write_all(first).unwrap();
    until(|| served.has_metric(&format!("cl_actors_queue_bytes {}", first.len())).then_some(()));
    (stream, *last)
}

#[test]
fn sigterm_lets_the_requests_under_way_finish() {
    let folder = configured("drain_s = 300\n[limits]\nslow_s = 300");
    let mut served = folder.serve("");
    let (_idle, (mut stream, last)) =
        (TcpStream::connect(served.address()).unwrap(), under_way(&served));
    served.process.signal("TERM");
    served.process.says("draining");
    stream.write_all(&[last]).unwrap();
    let (status, body) = answer(stream).unwrap();
    assert!(status == 200 && body.ends_with(&[0i64, 3, 4].map(i64::to_le_bytes).concat()));
    assert_eq!(served.process.exit_code(), Some(0));
    assert!(!served.process.log().contains("the time to drain is over"));
}

#[test]
fn a_hangup_reloads_the_service_even_under_nohup() {
    let folder = configured("");
    let serve = folder.serve_command("");
    for words in [&["env", "--default-signal=HUP"][..], &["nohup"]] {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).arg(serve.get_program()).args(serve.get_args());
        let mut served = Served::start(command.current_dir(folder.path("")).stdout(Stdio::null()));
        served.process.signal("HUP");
        served.process.says("reloaded");
        assert_eq!(served.ask("POST /frame", "", &scan(vec![1]).into_frame().unwrap()).0, 200);
        served.process.signal("TERM");
        assert_eq!(served.process.exit_code(), Some(0));
    }
}

#[test]
fn draining_has_a_time_limit() {
    let folder = configured("drain_s = 0.2\n[limits]\nslow_s = 300");
    let mut served = folder.serve("");
    let (stream, _) = under_way(&served);
    served.process.signal("TERM");
    let (status, body) = answer(stream).unwrap();
    assert!(status == 503 && String::from_utf8(body).unwrap().contains("stopped before"));
    assert_eq!(served.process.exit_code(), Some(0));
}

const SPIN: &str = r#"
[service]
warm = []
hang_s = 5

[pipelines.spin]
parameters = [{ name = "rounds", type = "u64", default = 0 }]
outputs = ["count"]

[[pipelines.spin.steps]]
file = "spin.cl"
kernel = "spin"
range = [1]
arguments = [{ role = "scalar", type = "u64", value = "rounds" }, { role = "output", name = "count", type = "u64", shape = [] }]
"#;

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_whose_device_hangs_fails_its_requests_and_exits() {
    let source = "kernel void spin(ulong rounds, volatile global ulong* count) { while (*count < rounds) ++*count; }";
    let folder = Folder::with("spin.cl", source)
        .and("service.toml", SPIN)
        .and("check.toml", SPIN.replace("= 5", "= 300"));
    // PoCL compiles at the first launch, and then has that in its cache.
    assert_eq!(folder.run("serve --check --config check.toml --device portable").code, Some(0));
    let mut served = folder.serve("--device portable");
    let client = client(&served.url, "[client]\nattempts = 1").await;
    let error = client.call(Request::new("spin").parameter("rounds", u64::MAX)).await.unwrap_err();
    assert!(
        error.kind() == "device" && error.to_string().contains("no progress for 5s"),
        "{error:?}"
    );
    assert_eq!(served.process.exit_code(), Some(1));
}

#[tokio::test(flavor = "multi_thread")]
async fn one_request_takes_down_at_most_two_workers() {
    let (folder, nats) = (configured(""), Nats::start(""));
    let mut command = folder.serve_command(&format!("--nats {}", nats.url));
    with_failing_driver(&folder, &mut command).env("FAILS_WITH", folder.path("lost"));
    let workers = [(); 3].map(|()| Served::start(&mut command));
    let client = client(&nats.url, "[client]\nsilence_s = 300").await;

    std::fs::write(folder.path("lost"), "").unwrap();
    let error = client.call(scan(vec![1])).await.unwrap_err();
    assert!(error.kind() == "internal" && error.to_string().contains("twice"), "{error:?}");
    let has_failed = |served: &&Served| served.process.log().contains("CL_OUT_OF_RESOURCES");
    assert!(workers.iter().filter(has_failed).count() <= 2);
}

/// Puts `failing_driver.c` in front of the real OpenCL library.
fn with_failing_driver<'a>(folder: &Folder, command: &'a mut Command) -> &'a mut Command {
    std::fs::write(folder.path("driver.c"), include_str!("failing_driver.c")).unwrap();
    let build = "-shared -fPIC driver.c -o driver.so -Wl,--no-as-needed -l:libOpenCL.so.1";
    Run::of(Command::new("cc").args(build.split(' ')).current_dir(folder.path(""))).prints("");
    command.env("OPENCL_DYLIB_PATH", folder.path("driver.so"))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_whose_device_is_lost_leaves_the_group_and_exits() {
    let (folder, nats) = (configured(""), Nats::start(""));
    let mut command = folder.serve_command(&format!("--nats {}", nats.url));
    let mut served = Served::start(
        with_failing_driver(&folder, &mut command).env("FAILS_WITH", folder.path("lost")),
    );
    let client = client(&nats.url, "[client]\nattempts = 1\nsilence_s = 300").await;
    client.call(scan(vec![1])).await.unwrap();

    std::fs::write(folder.path("lost"), "").unwrap();
    let error = client.call(scan(vec![1])).await.unwrap_err();
    assert!(
        error.kind() == "device" && error.to_string().contains("CL_OUT_OF_RESOURCES"),
        "{error:?}"
    );
    assert_eq!(served.process.exit_code(), Some(1));
    served.process.says("has lost its device");
    nats.until_nobody_answers().await;
}
