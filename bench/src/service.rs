//! The service over loopback, beside axum handlers and a bare socket that do nothing with the same bytes.
//!
//! The servers share one runtime, and the callers have another. A caller is a bare socket, so that
//! its own cost does not bring the two sides closer than they are.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::routing::post;
use axum::serve::ListenerExt;
use cl_actors::bytemuck::cast_slice;
use cl_actors_service::{Client, Request, Server, Settings, Worker};
use rand::RngExt;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use crate::harness::{Bench, ROUNDS, median, random, size};

const CONNECTIONS: usize = 256;

#[derive(Clone, Copy)]
enum Encoding {
    Frame,
    Binary,
    Json,
}

pub async fn run(bench: &Bench) -> Result<()> {
    let servers = Runtime::new()?;
    let outcome = compare(bench, &servers).await;
    servers.shutdown_background();
    outcome
}

async fn compare(bench: &Bench, servers: &Runtime) -> Result<()> {
    let device = bench.device.clone();
    let ours = servers.spawn(async move {
        let settings = Settings::from_toml("service = { listen = '127.0.0.1:0', warm = [] }")?;
        let server = Server::bind(Worker::new(&device, &settings)?.into(), &settings).await?;
        let address: SocketAddr = server.url().replace("http://", "").parse()?;
        tokio::spawn(server.run(std::future::pending()));
        anyhow::Ok(address)
    });
    let ours = ours.await??;
    let empty = servers.spawn(peer(post(async || ()))).await??;
    let echo = servers.spawn(peer(post(async |body: Bytes| body))).await??;

    let small =
        [(Encoding::Frame, "frame"), (Encoding::Binary, "binary"), (Encoding::Json, "JSON")];
    let cases =
        small.map(|(encoding, name)| (encoding, name, 23, CONNECTIONS, 100, empty, "empty axum"));
    let large = small[..2]
        .iter()
        .map(|&(encoding, name)| (encoding, name, 1 << 25, 1, 1, echo, "axum echo"));
    for (encoding, name, len, connections, calls, peer, peer_name) in cases.into_iter().chain(large)
    {
        let values = random(len, |generator| generator.random_range(0..1024u64));
        let (request, expected) = encode(encoding, values)?;
        let mut sides =
            [Callers::new(ours, connections).await?, Callers::new(peer, connections).await?];
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..=ROUNDS {
            for (side, seconds) in sides.iter_mut().zip(&mut seconds) {
                seconds.push(side.round(&request, calls).await?);
            }
            ensure!(
                sides[0].0.iter().all(|caller| caller.body.ends_with(&expected)),
                "the service's scan is wrong"
            );
        }
        let [ours_s, peer_s] = seconds.map(|mut seconds| median(seconds.split_off(1)));
        let crowd =
            if connections > 1 { format!(", {connections} connections") } else { String::new() };
        bench.row(
            "service",
            &format!("u64 {} {name}{crowd}", size(len)),
            ours_s,
            peer_name,
            peer_s,
        )?;
    }
    beside_a_socket(bench, ours).await
}

/// A long scan through the Rust client. The peer sends the same bytes over loopback and then back,
/// between buffers that it uses again.
async fn beside_a_socket(bench: &Bench, ours: SocketAddr) -> Result<()> {
    use std::io::{Read, Write};

    let values = random(60_000_000, |generator| generator.random_range(0..2u8) as f32);
    let (bytes, ones) = (size_of_val(&values[..]), values.iter().filter(|&&own| own > 0.0).count());
    let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
    let mut socket = std::net::TcpStream::connect(listener.local_addr()?)?;
    std::thread::spawn(move || {
        let (mut other_end, mut buffer) = (listener.accept()?.0, vec![0; bytes]);
        while other_end.read_exact(&mut buffer).is_ok() {
            other_end.write_all(&buffer)?;
        }
        std::io::Result::Ok(())
    });
    let client = Client::connect(&format!("http://{ours}"), &Settings::default()).await?;
    let (mut ours_s, mut peer_s, mut echoed) = (Vec::new(), Vec::new(), vec![0; bytes]);
    for _ in 0..=ROUNDS {
        let request =
            Request::new("scan").parameter("inclusive", true).input("values", values.clone());
        let start = Instant::now();
        let mut response = client.call(request).await?;
        ours_s.push(start.elapsed().as_secs_f64());
        let sums: Vec<f32> = response.take("scan")?.into_values().into_vec()?;
        ensure!(sums.last() == Some(&(ones as f32)), "the service's scan is wrong");

        let start = Instant::now();
        socket.write_all(cast_slice(&values)).and_then(|()| socket.read_exact(&mut echoed))?;
        peer_s.push(start.elapsed().as_secs_f64());
    }
    let [ours_s, peer_s] = [ours_s, peer_s].map(|mut seconds| median(seconds.split_off(1)));
    bench.row("service", "f32 60000000 Rust client", ours_s, "bare socket", peer_s)
}

async fn peer(handler: axum::routing::MethodRouter) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let routes =
        Router::new().route("/frame", handler.clone()).route("/v2/models/{name}/infer", handler);
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    tokio::spawn(axum::serve(listener, routes.layer(DefaultBodyLimit::disable())).into_future());
    Ok(address)
}

/// A whole HTTP request for a scan, and how its answer must end.
fn encode(encoding: Encoding, values: Vec<u64>) -> Result<(Arc<[u8]>, Vec<u8>)> {
    let sums: Vec<u64> =
        values.iter().scan(0, |sum, value| Some(std::mem::replace(sum, *sum + value))).collect();
    let (infer, mut input) = (
        "/v2/models/scan/infer",
        json!({"name": "values", "datatype": "UINT64", "shape": [values.len()]}),
    );
    let (path, headers, body, ending) = match encoding {
        Encoding::Frame => {
            let frame = Request::new("scan").input("values", values).into_frame()?;
            ("/frame", String::new(), frame.into(), cast_slice(&sums).to_vec())
        }
        Encoding::Binary => {
            input["parameters"] = json!({"binary_data_size": size_of_val(&values[..])});
            let json =
                json!({"inputs": [input], "parameters": {"binary_data_output": true}}).to_string();
            let header = format!("Inference-Header-Content-Length: {}\r\n", json.len());
            (
                infer,
                header,
                [json.as_bytes(), cast_slice(&values)].concat(),
                cast_slice(&sums).to_vec(),
            )
        }
        Encoding::Json => {
            input["data"] = json!(values);
            (
                infer,
                String::new(),
                json!({"inputs": [input]}).to_string().into(),
                format!("{}}}]}}", json!(sums)).into(),
            )
        }
    };
    let body: Vec<u8> = body;
    let head = format!(
        "POST {path} HTTP/1.1\r\nHost: localhost\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    Ok(([head.as_bytes(), &body].concat().into(), ending))
}

struct Caller {
    stream: BufReader<TcpStream>,
    line: String,
    /// The last answer's.
    body: Vec<u8>,
}

impl Caller {
    async fn call(&mut self, request: &[u8]) -> Result<bool> {
        self.stream.write_all(request).await?;
        let (mut is_ok, mut len) = (false, None);
        while self.line != "\r\n" {
            self.line.clear();
            ensure!(self.stream.read_line(&mut self.line).await? > 0, "the server hung up");
            is_ok |= self.line.starts_with("HTTP/1.1 200");
            len = len.or(self
                .line
                .strip_prefix("content-length:")
                .and_then(|len| len.trim().parse().ok()));
        }
        self.line.clear();
        self.body.resize(len.context("the answer has no length")?, 0);
        self.stream.read_exact(&mut self.body).await?;
        Ok(is_ok)
    }
}

struct Callers(Vec<Caller>);

impl Callers {
    /// Each has had an answer, so the server has taken its connection.
    async fn new(address: SocketAddr, count: usize) -> Result<Self> {
        let mut callers = Vec::new();
        for _ in 0..count {
            let stream = TcpStream::connect(address).await?;
            stream.set_nodelay(true)?;
            let mut caller =
                Caller { stream: BufReader::new(stream), line: String::new(), body: Vec::new() };
            caller.call(b"GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\n\r\n").await?;
            callers.push(caller);
        }
        Ok(Self(callers))
    }

    /// The seconds for a call, when each caller makes so many, one after another.
    async fn round(&mut self, request: &Arc<[u8]>, calls: usize) -> Result<f64> {
        let start = Instant::now();
        let spawn = |mut caller: Caller| {
            let request = request.clone();
            tokio::spawn(async move {
                for _ in 0..calls {
                    ensure!(
                        caller.call(&request).await?,
                        "refused: {}",
                        String::from_utf8_lossy(&caller.body)
                    );
                }
                Ok(caller)
            })
        };
        for task in self.0.drain(..).map(spawn).collect::<Vec<_>>() {
            self.0.push(task.await??);
        }
        Ok(start.elapsed().as_secs_f64() / (calls * self.0.len()) as f64)
    }
}
