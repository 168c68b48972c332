//! SIGHUP.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use cl_actors_service::{Client, Request, ResidentKind, Settings, Token};
use futures::future::join_all;

use super::nats::{Nats, SMALL_STORE};
use super::{Process, RELAXED, Served, client, scan, until};
use crate::Folder;

/// The pipeline `shift` adds a number from its kernel and one from a data file. Both are its version.
fn write_version(folder: &Folder, version: usize, more: &str) {
    let toml = format!(
        r#"{RELAXED}{more}
{SMALL_STORE}
[data.offset]
file = "offset.txt"
kind = "values"
type = "i64"

[pipelines.shift]
version = "{version}"
inputs = [{{ name = "x", type = "i64", shape = ["n"] }}, {{ name = "by", type = "i64", shape = [1], default = "offset" }}]
require = ["n >= 1"]
outputs = ["y"]

[[pipelines.shift.steps]]
file = "shift.cl"
kernel = "shift"
range = ["n"]
local = [1]
arguments = [{{ role = "input", name = "x" }}, {{ role = "input", name = "by" }}, {{ role = "output", name = "y", type = "i64", shape = ["n"] }}]
"#
    );
    // Two kernels take turns, which the driver's cache then holds.
    let kernel = format!(
        "kernel void shift(global const long* x, global const long* by, global long* y) {{
          y[get_global_id(0)] = x[get_global_id(0)] + by[0] + {} * 1000; }}",
        version % 2
    );
    for (name, text) in
        [("service.toml", toml), ("shift.cl", kernel), ("offset.txt", version.to_string())]
    {
        std::fs::write(folder.path(name), text).unwrap();
    }
}

/// Checks that the kernel and the data of an answer are those of its version, and gives that.
async fn shift(client: &Client, request: Request) -> usize {
    let mut response = client.call(request).await.unwrap();
    let version: usize = response.origin.version.parse().unwrap();
    let by = (version + version % 2 * 1000) as i64;
    assert_eq!(response.take("y").unwrap(), vec![3 + by, 1 + by].into());
    version
}

impl Served {
    /// Sends SIGHUP, and gives the line of the log that says how the reload ended.
    fn reload(&self) -> String {
        let ends = || {
            let log = self.process.log();
            let is_end =
                |line: &&str| line.contains("\"reloaded\"") || line.contains("the reload failed");
            Vec::from_iter(
                log.split_inclusive('\n')
                    .filter(|line| line.ends_with('\n'))
                    .filter(is_end)
                    .map(str::to_owned),
            )
        };
        let before = ends().len();
        self.process.signal("HUP");
        until(|| ends().get(before).cloned())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_thousand_requests_across_ten_reloads_get_right_answers() {
    let folder = Folder::new();
    write_version(&folder, 0, "");
    let served = folder.serve("");
    let client = client(&served.url, "[client]\nattempts = 1").await;
    let handle = client.upload(ResidentKind::Values, vec![3i64, 1]).await.unwrap();
    let (answered, newest) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let call = async |_| {
        while newest.load(Relaxed) < 10 || answered.load(Relaxed) < 1100 {
            let at_least = newest.load(Relaxed);
            assert!(
                shift(&client, Request::new("shift").parameter("x", &*handle)).await >= at_least
            );
            answered.fetch_add(1, Relaxed);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let (runtime, reload) = (tokio::runtime::Handle::current(), |version| {
        until(|| (answered.load(Relaxed) >= 100 * version).then_some(()));
        write_version(&folder, version, "");
        let line = served.reload();
        newest.store(version, Relaxed);
        line
    });
    let lines = tokio::task::block_in_place(|| {
        std::thread::scope(|scope| {
            let reloads = scope.spawn(|| Vec::from_iter((1..=10).map(reload)));
            runtime.block_on(join_all((0..8).map(call)));
            reloads.join().unwrap()
        })
    });
    assert!(lines.iter().all(|line| line.contains("reloaded")), "{lines:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_file_changes_nothing_and_a_good_one_changes_the_token_too() {
    let folder = Folder::with("token", "the-first-of-two-tokens");
    write_version(&folder, 0, "token_file = 'token'");
    let served = folder.serve("");
    let signed = async |token| {
        let mut settings = Settings::from_toml(RELAXED).unwrap();
        settings.token = Some(Token::new(token).unwrap());
        Client::connect(&served.url, &settings).await.unwrap()
    };
    let (first, second) =
        (signed("the-first-of-two-tokens").await, signed("the-second-of-two-tokens").await);
    let request = || Request::new("shift").input("x", vec![3i64, 1]);
    for (file, text, cause) in [
        ("service.toml", "[pipelines", "service.toml"),
        ("shift.cl", "kernel void shift() { wrong; }", "the pipeline shift"),
        ("offset.txt", "1 2", "the pipeline shift"),
        ("offset.txt", "1\nx\n", "data.offset"),
        ("token", "short", "at least 16"),
    ] {
        write_version(&folder, 1, "token_file = 'token'");
        std::fs::write(folder.path("token"), "the-second-of-two-tokens").unwrap();
        std::fs::write(folder.path(file), text).unwrap();
        let line = served.reload();
        assert!(line.contains("the reload failed") && line.contains(cause), "{line}");
        assert_eq!(shift(&first, request()).await, 0);
    }
    std::fs::write(folder.path("token"), "the-second-of-two-tokens").unwrap();
    write_version(&folder, 1, "token_file = 'token'\n[limits]\nrequest_mib = 1");
    assert!(served.reload().contains("reloaded"));
    assert!(served.process.log().contains("only at a restart: [limits]"));
    assert_eq!(shift(&second, request()).await, 1);
    assert_eq!(first.call(scan(vec![1])).await.unwrap_err().kind(), "unauthorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn behind_nats_requests_for_a_version_follow_a_reload() {
    let (nats, folder) = (Nats::start(""), Folder::new());
    write_version(&folder, 0, "");
    let workers = [nats.worker(&folder), nats.worker(&folder)];
    let client = client(&nats.url, "").await;
    write_version(&folder, 1, "");
    assert!(workers[1].reload().contains("reloaded"));
    // The worker subscribes for the new version just after it has begun to serve it.
    tokio::time::sleep(Duration::from_secs(1)).await;
    for version in (0..2).cycle().take(40) {
        let request = Request::new("shift").input("x", vec![3i64, 1]).version(version.to_string());
        assert_eq!(shift(&client, request).await, version);
    }
}

#[test]
fn a_reload_during_the_start_waits_for_it_and_spoils_no_build() {
    let folder = Folder::new();
    write_version(&folder, 0, "");
    let mut command = folder.serve_command("");
    let mut process = Process::start(command.env("POCL_CACHE_DIR", folder.path("cache")));
    process.says("listening");
    std::fs::write(folder.path("service.toml"), RELAXED).unwrap();
    until(|| {
        process.signal("HUP");
        let log = process.log();
        (log.contains("\"ready\"") || log.contains("ERROR")).then_some(())
    });
    process.says("reloaded");
    assert!(process.log().split_once("reloaded").unwrap().0.contains("\"ready\""));
}
