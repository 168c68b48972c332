//! gRPC calls that no library's client would make.

use std::time::Duration;

use bytes::Bytes;
use h2::client::SendRequest;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::net::TcpStream;

use super::abuse::{gzipped, huge};
use super::{Served, configured, until};

fn varint(mut number: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    [bytes, vec![number as u8]].concat()
}

/// A protobuf field that says that it has `claimed` bytes.
fn claiming(number: u8, claimed: u64, bytes: &[u8]) -> Vec<u8> {
    [&[number << 3 | 2], &varint(claimed)[..], bytes].concat()
}

fn field(number: u8, bytes: &[u8]) -> Vec<u8> {
    claiming(number, bytes.len() as u64, bytes)
}

/// The input `values`, of `len` values of `i64`, with more fields behind its own.
fn input(len: u64, more: &[u8]) -> Vec<u8> {
    field(5, &[&field(1, b"values"), &field(2, b"INT64"), &field(3, &varint(len)), more].concat())
}

fn ones(len: usize) -> Vec<u8> {
    1i64.to_le_bytes().repeat(len)
}

fn request(model: &str, len: usize) -> Vec<u8> {
    [field(1, model.as_bytes()), input(len as u64, &[]), field(7, &ones(len))].concat()
}

fn framed(flag: u8, message: &[u8]) -> Vec<u8> {
    [&[flag], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

struct Connection(SendRequest<Bytes>);

impl Connection {
    /// `window` is how many bytes of an answer it takes before they are read.
    async fn new(served: &Served, window: u32) -> Self {
        let socket = TcpStream::connect(served.address()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let mut builder = h2::client::Builder::new();
        let (calls, connection) =
            builder.initial_window_size(window).handshake(socket).await.unwrap();
        tokio::spawn(connection);
        Self(calls)
    }

    async fn begin(
        &self,
        method: &str,
        timeout: &str,
        body: Vec<u8>,
    ) -> h2::client::ResponseFuture {
        let head = http::Request::post(format!(
            "http://localhost/inference.GRPCInferenceService/{method}"
        ))
        .header("content-type", "application/grpc")
        .header("grpc-encoding", "gzip")
        .header("grpc-timeout", timeout);
        let mut calls = self.0.clone().ready().await.unwrap();
        let (response, mut sending) = calls.send_request(head.body(()).unwrap(), false).unwrap();
        sending.send_data(body.into(), true).unwrap();
        response
    }

    /// The call's status, its message, and the answer's bytes.
    async fn call(&self, method: &str, timeout: &str, body: Vec<u8>) -> (u8, String, Vec<u8>) {
        let (head, mut body) = self.begin(method, timeout, body).await.await.unwrap().into_parts();
        let mut bytes = Vec::new();
        while let Some(Ok(chunk)) = body.data().await {
            body.flow_control().release_capacity(chunk.len()).unwrap();
            bytes.extend(chunk);
        }
        let end = if head.headers.contains_key("grpc-status") {
            head.headers
        } else {
            body.trailers().await.unwrap().unwrap()
        };
        let text =
            |name| end.get(name).map_or("", |value| value.to_str().unwrap()).replace("%20", " ");
        (text("grpc-status").parse().unwrap(), text("grpc-message"), bytes)
    }

    async fn answers_well(&self, message: &[u8], len: usize) -> bool {
        let (status, _, bytes) = self.call("ModelInfer", "300S", framed(0, message)).await;
        status == 0 && bytes.ends_with(&Vec::from_iter((0..len as i64).flat_map(i64::to_le_bytes)))
    }
}

/// A call's body that is broken in one of many ways, and whether it is sure to be wrong.
fn broken(len: usize, bomb: &[u8], random: &mut SmallRng) -> (Vec<u8>, bool) {
    let (good, name) = (request("scan", len), field(1, b"scan"));
    let whole = framed(0, &good);
    let with = |rest: &[&[u8]]| (framed(0, &[&name[..], &rest.concat()].concat()), true);
    let many = random.random_range(150_000..500_000);
    match random.random_range(0..14) {
        0 => (whole[..random.random_range(0..whole.len())].to_vec(), true),
        1 => ([&[0], &(huge(random) as u32 | 1 << 16).to_be_bytes()[..], &good].concat(), true),
        2 => (framed(random.random_range(1..=255), &good), true),
        3 => with(&[&input(huge(random), &[]), &field(7, &ones(len))]),
        4 => with(&[&input(len as u64, &[]), &claiming(7, huge(random), &ones(len))]),
        5 => {
            let len = huge(random) >> 3;
            with(&[&input(len, &[]), &claiming(7, len << 3, &ones(9))])
        }
        6 => with(&[&claiming(random.random_range(1..10), huge(random), &good)]),
        // Empty messages and short numbers decode to many times their size.
        7 => with(&[&field(random.random_range(4..8), &[]).repeat(many)]),
        8 => with(&[&input(1, &field(3, &vec![1; 2 * many])), &field(7, &ones(1))]),
        9 => with(&[&input(1, &field(5, &field(3, &vec![1; 2 * many])))]),
        10 => with(&[&good, &field(7, &ones(1))]),
        11 if random.random_bool(0.2) => (framed(1, bomb), true),
        _ => {
            let mut body = whole.clone();
            for _ in 0..random.random_range(1..4) {
                body[random.random_range(0..whole.len() - 8 * len)] = random.random();
            }
            (body, false)
        }
    }
}

#[tokio::test]
async fn each_broken_message_is_refused_and_the_next_good_one_is_answered() {
    let folder = configured("[limits]\nrequest_mib = 16\nin_flight_mib = 64\nslow_s = 300");
    let mut served = folder.serve_frugally();
    let connection = Connection::new(&served, 1 << 20).await;
    // Protobuf allows the fields in any order, and unknown ones.
    let shuffled =
        [field(7, &ones(9)), field(15, b"new"), input(9, &[]), field(1, b"scan")].concat();
    assert!(connection.answers_well(&shuffled, 9).await);
    served.cap_memory(256);

    let bomb = gzipped(&vec![0; 8 << 20]).repeat(128);
    for seed in 0..400 {
        let mut random = SmallRng::seed_from_u64(seed);
        let len = random.random_range(1..100);
        let (body, is_wrong) = broken(len, &bomb, &mut random);
        let method =
            ["ModelInfer", "ModelInfer", "ModelStreamInfer", "ModelMetadata"][seed as usize % 4];
        let (status, message, _) = connection.call(method, "300S", body).await;
        // INVALID_ARGUMENT, NOT_FOUND or RESOURCE_EXHAUSTED. A stream may have the error in a message.
        let is_refused = [3, 5, 8].contains(&status) && (10..3000).contains(&message.len());
        assert!(
            is_refused || method != "ModelInfer" || (status == 0 && !is_wrong),
            "seed {seed}: {status} {message}"
        );
        assert!(connection.answers_well(&request("scan", len), len).await, "after seed {seed}");
    }
    assert_eq!(connection.call("Shutdown", "300S", framed(0, &[])).await.0, 12);
    served.is_unharmed();
}

#[tokio::test]
async fn a_call_has_the_deadline_of_its_header() {
    let served = configured("").serve("");
    let (connection, body) =
        (Connection::new(&served, 1 << 20).await, framed(0, &request("sort", 100_000)));
    let (status, message, _) = connection.call("ModelInfer", "1n", body.clone()).await;
    assert!(status == 4 && message.contains("the deadline passed"), "{message}");
    assert_eq!(connection.call("ModelInfer", "soon", body).await.0, 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_caller_that_does_not_read_loses_its_answer_and_its_upload() {
    let mut served = configured("[limits]\nslow_s = 2").serve("");
    let connection = Connection::new(&served, 0).await;
    let mut unread = Vec::new();
    for (model, len) in [("scan", 1 << 21), ("scan", 9), ("upload", 9)] {
        unread.push(
            connection.begin("ModelInfer", "300S", framed(0, &request(model, len))).await.await,
        );
    }
    let uploads = framed(0, &request("upload", 9)).repeat(3);
    unread.push(connection.begin("ModelStreamInfer", "300S", uploads).await.await);
    assert!(unread[0].is_ok());
    while connection.0.clone().ready().await.is_ok() {
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    until(|| served.has_metric("cl_actors_resident_bytes 0").then_some(()));
    served.is_unharmed();
}
