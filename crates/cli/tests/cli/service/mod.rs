//! `cl-actors serve` as a process, with real clients and a real NATS server.

mod abuse;
mod cancelling;
mod chunked;
mod grpc;
mod lifecycle;
mod narrow;
mod nats;
mod overload;
mod permissions;
mod reload;
mod remote;
mod routing;
mod shared_memory;
mod sign_in;

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use cl_actors_service::{Client, Request, Settings};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::Folder;

/// Far longer than anything should take, on however loaded a machine.
const PATIENCE: Duration = Duration::from_secs(300);

/// No jobs to warm up, and no hurry.
const RELAXED: &str = "[service]\nwarm = []\ntimeout_s = 300\nhang_s = 300\n";

#[track_caller]
fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn in_repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn triton_python() -> PathBuf {
    let python = in_repository("target/clients/bin/python");
    assert!(python.exists(), "tritonclient is not installed; scripts/test does that");
    python
}

/// A folder whose `service.toml` has the shipped example, and more behind the relaxed settings.
fn configured(more: &str) -> Folder {
    let read = |name| std::fs::read_to_string(in_repository(name)).unwrap();
    Folder::with("softmax.cl", read("config/softmax.cl"))
        .and("service.toml", [RELAXED, more, "\n", &read("config/example.toml")].concat())
}

/// A server's process, which ends with the test.
struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let child = command.stderr(File::create(&log).unwrap()).env_remove("RUST_LOG").spawn();
        Self {
            child: child.unwrap_or_else(|error| {
                panic!("{command:?}: {error}; scripts/test installs what the tests need")
            }),
            log,
        }
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    /// The first whole line of its log with these words.
    #[track_caller]
    fn says(&mut self, words: &str) -> String {
        until(|| {
            let (status, log) = (self.child.try_wait().unwrap(), self.log());
            let line =
                log.split_inclusive('\n').find(|line| line.contains(words) && line.ends_with('\n'));
            assert!(
                line.is_some() || status.is_none(),
                "it ended without saying {words:?}:\n{log}"
            );
            line.map(|line| line.trim_end().to_owned())
        })
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    fn exit_code(&mut self) -> Option<i32> {
        until(|| self.child.try_wait().unwrap()).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{:.5000}", self.log());
        }
    }
}

/// A service that is ready.
struct Served {
    process: Process,
    url: String,
    worker: String,
}

impl Folder {
    fn serve_command(&self, arguments: &str) -> Command {
        self.command(&format!("serve --listen 127.0.0.1:0 --config service.toml {arguments}"))
    }

    fn serve(&self, arguments: &str) -> Served {
        Served::start(&mut self.serve_command(arguments))
    }

    /// A service on PoCL whose memory [can be capped](Served::cap_memory). The allocator would
    /// otherwise set a GiB aside before that.
    fn serve_frugally(&self) -> Served {
        Served::start(
            self.serve_command("--device portable").env("MIMALLOC_ARENA_RESERVE", "32MiB"),
        )
    }

    /// Writes `cert.pem` for the loopback address, which signs itself, and `key.pem`.
    fn make_certificate(&self) {
        let certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
        crate::Run::of(
            Command::new("openssl").args(certificate.split(' ')).current_dir(self.path("")),
        )
        .prints("");
    }

    /// Runs one of the scripts that call the service with other projects' clients.
    fn client_script(&self, name: &str, served: &Served, protocol: &str) {
        let mut python = Command::new(triton_python());
        python.arg("-B").arg(in_repository(&format!("crates/cli/tests/clients/{name}.py")));
        crate::Run::of(python.args([served.address(), protocol]).current_dir(self.path("")))
            .prints("");
    }

    /// Checks every model, and all but shared memory, with NVIDIA's client and MLServer's codecs.
    fn real_clients(&self, served: &Served) {
        for protocol in ["http", "grpc"] {
            self.client_script("models", served, protocol);
            self.client_script("extensions", served, protocol);
        }
        self.client_script("with_mlserver", served, "http");
    }
}

impl Served {
    fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command);
        let listening: Value = serde_json::from_str(&process.says("\"listening\"")).unwrap();
        process.says("\"ready\"");
        let field = |name: &str| listening[name].as_str().unwrap_or_default().to_owned();
        Self { url: field("url"), worker: field("worker"), process }
    }

    fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    /// Sends a request's head, and leaves its body to the caller.
    fn begin(&self, line: &str, headers: &str, len: u64) -> TcpStream {
        let mut stream = TcpStream::connect(self.address()).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        let head = format!(
            "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {len}\r\n{headers}\r\n"
        );
        stream.write_all(head.as_bytes()).unwrap();
        stream
    }

    fn ask(&self, line: &str, headers: &str, body: &[u8]) -> (u16, Vec<u8>) {
        let mut stream = self.begin(line, headers, body.len() as u64);
        stream.write_all(body).unwrap();
        answer(stream).expect("there is no answer")
    }

    fn metric(&self, name: &str) -> f64 {
        let text = String::from_utf8(self.ask("GET /metrics", "", b"").1).unwrap();
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }

    /// A line of the process's status, such as `VmRSS`, in MiB.
    fn memory(&self, name: &str) -> u64 {
        let path = format!("/proc/{}/status", self.process.child.id());
        let status = std::fs::read_to_string(path).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
        line.trim_matches([':', '\t', ' ', 'k', 'B']).parse::<u64>().unwrap() >> 10
    }

    /// Makes each allocation fail that would take its memory more than so many MiB above the present.
    fn cap_memory(&self, mib: u64) {
        let cap = format!("--data={}", (self.memory("VmData") + mib) << 20);
        let mut command = Command::new("prlimit");
        command.args([&cap, "--pid", &self.process.child.id().to_string()]);
        assert!(command.status().unwrap().success());
    }

    /// Asserts that it still runs, and that no request holds memory any more.
    fn is_unharmed(&mut self) {
        until(|| self.has_metric("cl_actors_queue_bytes 0").then_some(()));
        assert!(self.process.child.try_wait().unwrap().is_none());
        assert!(!self.process.log().contains("panicked"));
    }

    fn has_metric(&self, line: &str) -> bool {
        String::from_utf8(self.ask("GET /metrics", "", b"").1)
            .unwrap()
            .lines()
            .any(|own| own == line)
    }
}

/// The status and the body.
fn answer(mut stream: TcpStream) -> Option<(u16, Vec<u8>)> {
    let mut bytes = Vec::new();
    // A server that leaves a request unread resets the connection after its answer.
    let _ = stream.read_to_end(&mut bytes);
    let end = bytes.windows(4).position(|four| four == b"\r\n\r\n")?;
    Some((std::str::from_utf8(&bytes[9..12]).unwrap().parse().unwrap(), bytes.split_off(end + 4)))
}

async fn client(url: &str, toml: &str) -> Client {
    Client::connect(url, &Settings::from_toml(&[RELAXED, toml].concat()).unwrap()).await.unwrap()
}

fn scan(values: Vec<i64>) -> Request {
    Request::new("scan").input("values", values)
}
