//! Each limit gives a clear refusal, and leaves the server as it was.

use std::time::Duration;

use cl_actors::DeviceKind;
use cl_actors_service::{Request, Settings, Tensor};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::{Answer, Served, fails, output, scan, until};

fn long_answer() -> Request {
    Request::new("matvec")
        .input("matrix", Tensor::new([1 << 22, 0], Vec::<f32>::new()).unwrap())
        .input("vector", Vec::<f32>::new())
}

impl Served {
    pub(crate) async fn until_idle(&self) {
        until(async || self.metric("cl_actors_queue_requests").await == 0.0).await;
        until(async || self.metric("cl_actors_queue_bytes").await == 0.0).await;
    }

    /// A request that stays under way, since its answer of 16 MiB is never read.
    pub(crate) async fn hold(&self) -> TcpStream {
        self.until_idle().await;
        let frame = long_answer().into_frame().unwrap();
        let mut stream =
            self.begin("POST /frame", &format!("Content-Length: {}\r\n", frame.len())).await;
        stream.write_all(&frame).await.unwrap();
        stream.peek(&mut [0]).await.unwrap();
        stream
    }

    async fn still_works(&self) {
        self.until_idle().await;
        assert_eq!(output::<i64>(self.client.call(scan(vec![1, 2])).await, "scan"), [0, 1]);
    }
}

#[test]
fn the_defaults_are_as_promised_and_mistakes_in_a_file_are_named() {
    let defaults = Settings::default();
    assert!(
        defaults.limits.request_mib > 1024 && defaults.service.timeout_s == Duration::from_secs(60)
    );
    for (toml, cause) in [
        ("limits.reqest_mib = 1", "reqest_mib"),
        ("limits.request_mib = 0", "at least 1"),
        ("service.timeout_s = -1", "above 0"),
        ("service.warm = ['f128']", "f128"),
        ("data.x = { file = 'x', kind = 'matrix', type = 'u8' }", "one of u32"),
        ("service = 3", "table"),
        ("servise.drain_s = 3", "servise"),
        ("nats.group = 'a.>'", "letters"),
    ] {
        fails(Settings::from_toml(toml), "invalid", cause);
    }
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused_before_it_is_sent() {
    let served = Served::with("limits = { request_mib = 1, slow_s = 1000 }").await;
    let mut stream =
        served.begin("POST /v2/models/scan/infer", "Content-Length: 1000000000000\r\n").await;
    stream.readable().await.unwrap();
    stream.shutdown().await.unwrap();
    Answer::from(stream).await.refuses(413, "limits.request_mib");

    // One that reads only after it has sent everything gets the refusal too, with or without a length.
    served.ask("POST /frame", "", &vec![0; 32 << 20]).await.refuses(413, "limits.request_mib");
    let mut stream = served.begin("POST /frame", "Transfer-Encoding: chunked\r\n").await;
    stream.write_all(&[b"200000\r\n", &[0; 2 << 20][..], b"\r\n0\r\n\r\n"].concat()).await.unwrap();
    Answer::from(stream).await.refuses(413, "limits.request_mib");
    fails(served.client.call(scan(vec![0; 4 << 20])).await, "too_large", "limits.request_mib");
    served.still_works().await;
}

#[tokio::test]
async fn results_and_work_count_too() {
    let served = Served::with("limits = { in_flight_mib = 4, work = 10000 }").await;
    let no_columns = Tensor::new([1 << 40, 0], Vec::<f32>::new()).unwrap();
    let request =
        Request::new("matvec").input("matrix", no_columns).input("vector", Vec::<f32>::new());
    fails(served.client.call(request).await, "too_large", "limits.in_flight_mib");

    let eigen = Request::new("eigen")
        .input("diagonal", vec![2f32; 101])
        .input("off_diagonal", vec![0f32; 100]);
    fails(served.client.call(eigen.clone()).await, "too_large", "10201");
    assert_eq!(
        output::<f32>(served.client.call(eigen.parameter("range", "..2")).await, "eigenvalues"),
        [2.0; 2]
    );
    served.still_works().await;
}

#[tokio::test]
async fn a_full_server_refuses_at_once() {
    for (limit, key) in
        [("in_flight_requests = 1", "in_flight_requests"), ("in_flight_mib = 33", "in_flight_mib")]
    {
        let served = Served::with(&format!("limits = {{ {limit}, slow_s = 1000 }}")).await;
        let holder = served.hold().await;
        fails(served.client.call(long_answer()).await, "busy", key);
        drop(holder);
        served.still_works().await;
    }
}

#[tokio::test]
async fn a_request_that_is_given_up_counts_until_the_device_is_done_with_it() {
    let (_folder, settings) = crate::pipelines::configured(
        r#"
        limits.in_flight_requests = 2
        [pipelines.spin]
        parameters = [{ name = "rounds", type = "u64", default = 0 }]
        outputs = ["count"]
        [[pipelines.spin.steps]]
        file = "kernels.cl"
        kernel = "spin"
        options = "-D FACTOR=1"
        range = [1]
        arguments = [
          { role = "scalar", type = "u64", value = "rounds" },
          { role = "output", name = "count", type = "u64", shape = [] },
        ]"#,
    );
    let served = Served::start(&settings).await;
    let rounds =
        if crate::device().info().kind == DeviceKind::Gpu { 2_000_000 } else { 1_000_000_000 };
    let hurried = json!({"inputs": [], "parameters": {"rounds": rounds, "timeout": 5000}});
    // One caller, one request at a time, each of which takes far longer than it waits.
    let mut given_up = 0;
    while served.infer("spin", &hurried).await.status != 429 {
        given_up += 1;
        assert!(given_up < 30, "the work piles up");
    }
    served.still_works().await;
}

#[tokio::test]
async fn a_connection_too_many_is_told_so() {
    // The client keeps the first.
    let served = Served::with("limits.connections = 2").await;
    let mut open = Vec::new();
    for _ in 0..2 {
        open.push(TcpStream::connect(&served.address).await.unwrap());
    }
    Answer::from(TcpStream::connect(&served.address).await.unwrap())
        .await
        .refuses(429, "limits.connections");
}

#[tokio::test]
async fn a_slow_sender_and_a_slow_reader_are_cut_off() {
    let served = Served::with("limits.slow_s = 2").await;
    let mut sender =
        served.begin("POST /v2/models/scan/infer", "Content-Length: 1000000\r\n").await;
    // A trickle earns no time.
    while tokio::time::timeout(Duration::from_millis(50), sender.readable()).await.is_err() {
        let _ = sender.write_all(b" ").await;
    }
    Answer::from(sender).await.refuses(408, "limits.slow_s");

    let frame = Request::new("matvec")
        .input("matrix", Tensor::new([1 << 24, 0], Vec::<f32>::new()).unwrap())
        .input("vector", Vec::<f32>::new())
        .into_frame()
        .unwrap();
    let mut reader =
        served.begin("POST /frame", &format!("Content-Length: {}\r\n", frame.len())).await;
    reader.write_all(&frame).await.unwrap();
    reader.readable().await.unwrap();
    served.until_idle().await;
    let answer = Answer::from(reader).await;
    assert!(answer.status == 200 && answer.body.len() < 4 << 24);
}

#[tokio::test]
async fn a_deadline_ends_the_wait() {
    let served = Served::with("").await;
    // However fast the device, each of its rounds goes down the whole diagonal.
    let column =
        |name, len| json!({"name": name, "shape": [len], "datatype": "FP32", "data": vec![1; len]});
    let inputs = [column("diagonal", 100_000), column("off_diagonal", 99_999)];
    let mut body = json!({"inputs": inputs, "parameters": {"timeout": 1, "range": "..64"}});
    // A server that is held up for long enough finds the answer there before it sees the clock.
    until(async || served.infer("eigen", &body).await.status == 504).await;
    let mistyped = json!({"inputs": [], "paramters": {}});
    served.infer("eigen", mistyped).await.refuses(400, "paramters");
    body["parameters"]["timeout"] = u64::MAX.into();
    assert_eq!(served.infer("eigen", &body).await.json()["outputs"][0]["shape"][0], 64);
}
