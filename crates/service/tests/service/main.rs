//! The service as a library, over real sockets. The command line's tests run it as a process.

mod access;
mod client;
mod eval;
mod fairness;
mod kept;
mod limits;
mod narrow;
mod numbers;
mod pipelines;
mod protocol;
mod resident;
mod streaming;

use std::sync::LazyLock;
use std::time::Duration;

use cl_actors::{ComputeSystem, Device};
use cl_actors_service::{ArrayElement, Client, Error, Request, Response, Server, Settings, Worker};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Far longer than anything should take, on however loaded a machine.
const PATIENCE: Duration = Duration::from_secs(300);

fn device() -> Device {
    static SYSTEM: LazyLock<ComputeSystem> = LazyLock::new(|| ComputeSystem::start().unwrap());
    SYSTEM.device(&std::env::var("CL_ACTORS_DEVICE").unwrap_or_default()).unwrap()
}

/// A test's settings, on any port, with no jobs to warm up and no hurry.
fn relaxed(mut settings: Settings) -> Settings {
    settings.service.listen = Some(([127, 0, 0, 1], 0).into());
    settings.service.warm.clear();
    (settings.service.timeout_s, settings.service.hang_s) = (PATIENCE, PATIENCE);
    settings.client.attempts = 1;
    settings
}

async fn until(mut condition: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.expect("the condition never held");
}

/// A server that is ready, and runs until the test ends.
struct Served {
    address: String,
    client: Client,
}

impl Served {
    async fn with(toml: &str) -> Self {
        Self::start(&relaxed(Settings::from_toml(toml).unwrap())).await
    }

    async fn start(settings: &Settings) -> Self {
        let server =
            Server::bind(Worker::new(&device(), settings).unwrap().into(), settings).await.unwrap();
        let url = server.url();
        tokio::spawn(server.run(std::future::pending()));
        let client = Client::connect(&url, settings).await.unwrap();
        until(async || client.pipelines().await.is_ok()).await;
        Self { address: url.replace("http://", ""), client }
    }

    /// Sends a request's head, and leaves its body to the caller.
    async fn begin(&self, line: &str, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).await.unwrap();
        let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
        stream
            .write_all(
                format!("{line} HTTP/1.1\r\n{host}Connection: close\r\n{headers}\r\n").as_bytes(),
            )
            .await
            .unwrap();
        stream
    }

    async fn ask(&self, line: &str, headers: &str, body: &[u8]) -> Answer {
        let mut stream =
            self.begin(line, &format!("{headers}Content-Length: {}\r\n", body.len())).await;
        stream.write_all(body).await.unwrap();
        Answer::from(stream).await
    }

    async fn infer(&self, model: &str, body: impl ToString) -> Answer {
        self.ask(&format!("POST /v2/models/{model}/infer"), "", body.to_string().as_bytes()).await
    }

    async fn metric(&self, name: &str) -> f64 {
        let text = self.ask("GET /metrics", "", b"").await.body;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {name} in {text}")).parse().unwrap()
    }
}

#[derive(Debug)]
struct Answer {
    status: u16,
    body: String,
}

impl Answer {
    async fn from(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A server that leaves a request unread resets the connection after its answer.
        let _ = tokio::time::timeout(PATIENCE, stream.read_to_end(&mut bytes)).await.unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n").expect("there is no answer");
        Self { status: head[9..12].parse().unwrap(), body: body.to_owned() }
    }

    #[track_caller]
    fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    fn refuses(&self, status: u16, cause: &str) {
        let error: Value = serde_json::from_str(&self.body).unwrap();
        assert!(
            self.status == status && error["error"].as_str().unwrap().contains(cause),
            "not {status} and {cause:?}: {self:?}"
        );
    }
}

#[track_caller]
fn fails<T>(outcome: Result<T, Error>, kind: &str, cause: &str) {
    let Err(error) = outcome else { panic!("it did not fail with {cause:?}") };
    assert!(
        error.kind() == kind && error.to_string().contains(cause),
        "not {kind} and {cause:?}: {error:?}"
    );
}

#[track_caller]
fn output<T: ArrayElement>(response: Result<Response, Error>, name: &str) -> Vec<T> {
    let values = response.unwrap().take(name).unwrap().into_values();
    assert_eq!(values.data_type(), T::TYPE);
    values.into_vec().unwrap()
}

fn scan(values: Vec<i64>) -> Request {
    Request::new("scan").input("values", values)
}
