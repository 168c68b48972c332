//! Callers that are slow, or that leave, take nothing from the others.

use cl_actors_service::{Client, Request, ResidentKind, Server, Settings};
use futures::future::join_all;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::resident::matrix;
use crate::{Answer, Served, fails, output, relaxed, scan, until};

impl Served {
    /// Declares a body of `declared` bytes, and sends the first of them.
    async fn send_part(&self, declared: usize, part: &[u8]) -> TcpStream {
        let held = self.metric("cl_actors_queue_bytes").await + part.len() as f64;
        let mut stream =
            self.begin("POST /frame", &format!("Content-Length: {declared}\r\n")).await;
        stream.write_all(part).await.unwrap();
        until(async || self.metric("cl_actors_queue_bytes").await == held).await;
        stream
    }
}

#[tokio::test]
async fn slow_senders_hold_only_what_they_have_sent() {
    let limits = "limits = { in_flight_mib = 32, in_flight_requests = 4, slow_s = 1000 }";
    let served = Served::with(limits).await;
    let frame = scan(vec![1; (1 << 20) - 8]).into_frame().unwrap();
    let mut senders = Vec::new();
    for _ in 0..4 {
        senders.push(served.send_part(frame.len(), &frame[..3 << 20]).await);
    }
    assert_eq!(output::<i64>(served.client.call(scan(vec![1, 2])).await, "scan"), [0, 1]);

    // Together they may fill half of the memory, and the rest stays free for work.
    let length = format!("Content-Length: {}\r\n", frame.len());
    let mut fifth = served.begin("POST /frame", &length).await;
    fifth.write_all(&frame).await.unwrap();
    Answer::from(fifth).await.refuses(429, "still arriving");

    let mut last = senders.pop().unwrap();
    drop(senders);
    until(async || served.metric("cl_actors_queue_bytes").await == f64::from(3 << 20)).await;
    last.write_all(&frame[3 << 20..]).await.unwrap();
    assert_eq!(Answer::from(last).await.status, 200);
    served.until_idle().await;
}

#[tokio::test]
async fn a_request_counts_only_once_it_has_arrived() {
    let served = Served::with("limits = { in_flight_requests = 2, slow_s = 1000 }").await;
    let mut senders = Vec::new();
    for _ in 0..4 {
        senders.push(served.send_part(100, b"C").await);
    }
    assert_eq!(output::<i64>(served.client.call(scan(vec![1, 2])).await, "scan"), [0, 1]);
}

#[tokio::test]
async fn stalled_senders_give_way_to_a_small_request() {
    let served = Served::with("limits = { in_flight_mib = 8, slow_s = 1000 }").await;
    let frame = scan(vec![1; 100_000]).into_frame().unwrap();
    let mut senders = Vec::new();
    for _ in 0..8 {
        senders.push(served.send_part(frame.len(), &frame[..512 << 10]).await);
    }
    // They fill the quota exactly. A body that arrives in one piece needs none of it.
    assert_eq!(served.infer("scan", "{}").await.status, 400);
    until(async || served.ask("POST /frame", "", &frame).await.status == 200).await;
    Answer::from(senders.remove(0)).await.refuses(408, "other requests need its memory");
    drop(senders);
    served.until_idle().await;
}

#[tokio::test]
async fn one_body_cannot_take_more_than_half_of_the_memory() {
    let served = Served::with("limits = { in_flight_mib = 4, slow_s = 1000 }").await;
    let (body, cause) = (vec![0; 3 << 20], "half of limits.in_flight_mib");
    served.ask("POST /frame", "", &body).await.refuses(413, cause);
    let mut stream = served.begin("POST /frame", "Transfer-Encoding: chunked\r\n").await;
    stream.write_all(&[b"300000\r\n", &body[..], b"\r\n0\r\n\r\n"].concat()).await.unwrap();
    Answer::from(stream).await.refuses(413, cause);
}

/// A server that hands its requests to another.
async fn front_of(served: &Served, toml: &str) -> Served {
    let settings = relaxed(Settings::from_toml(toml).unwrap());
    let server = Server::bind(served.client.clone(), &settings).await.unwrap();
    let url = server.url();
    tokio::spawn(server.run(std::future::pending()));
    let client = Client::connect(&url, &settings).await.unwrap();
    until(async || client.pipelines().await.is_ok()).await;
    Served { address: url.replace("http://", ""), client }
}

#[tokio::test]
async fn a_front_does_not_refuse_an_answer_that_has_been_worked_out() {
    let served = Served::with("").await;
    let front = front_of(&served, "limits.in_flight_mib = 5").await;
    let handle = served.client.upload(ResidentKind::Sorted, vec![1i64; 1 << 19]).await.unwrap();
    // The requests are all admitted before any answer is there, since the kernels are yet to be built.
    let request = Request::new("scan").parameter("values", handle);
    let answers = join_all((0..6).map(|_| front.client.call(request.clone()))).await;
    for answer in answers {
        assert_eq!(output::<i64>(answer, "scan").last(), Some(&((1 << 19) - 1)));
    }
    front.until_idle().await;
}

#[tokio::test]
async fn an_answer_that_a_front_could_not_hold_is_refused_before_its_work() {
    let served = Served::with("").await;
    let handle = served.client.upload(ResidentKind::Sorted, vec![i64::MAX; 1 << 16]).await.unwrap();
    let (inner, request) =
        (front_of(&served, "").await, Request::new("scan").parameter("values", &*handle));
    let outer = front_of(&inner, "limits.in_flight_mib = 1").await;
    // The scan overflows, which shows whether it has run. As JSON its answer would pass the outer limit.
    fails(outer.client.call(request).await, "overflow", "i64");
    let in_json = serde_json::json!({"inputs": [], "parameters": {"values": handle}});
    outer.infer("scan", in_json).await.refuses(413, "in the front (its limits.in_flight_mib)");
    served.ask("POST /frame", "Cl-Actors-Answer-Limits: x\r\n", b"").await.refuses(400, "header");
}

#[tokio::test]
async fn an_upload_whose_answer_is_never_read_gives_up_its_quota() {
    let served = Served::with("limits.resident_mib = 1").await;
    let front = front_of(&served, "").await;
    let frame = Request::new("upload").input("matrix", matrix(1000)).into_frame().unwrap();
    let charged = async || served.metric("cl_actors_resident_bytes").await;
    let send = async |to: &Served, connection: &str| {
        let mut stream = TcpStream::connect(&to.address).await.unwrap();
        let head = format!(
            "POST /frame HTTP/1.1\r\nHost: localhost\r\nConnection: {connection}\r\nContent-Length: {}\r\n\r\n",
            frame.len()
        );
        stream.write_all(&[head.as_bytes(), &frame].concat()).await.unwrap();
        stream.peek(&mut [0]).await.unwrap();
        assert_eq!(charged().await, 1_024_000.0);
        stream
    };
    for (to, connection) in [(&served, "keep-alive"), (&served, "close"), (&front, "keep-alive")] {
        drop(send(to, connection).await);
        until(async || charged().await == 0.0).await;
    }

    // A caller that reads its answer and then closes the connection keeps its data.
    assert_eq!(Answer::from(send(&served, "close").await).await.status, 200);
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    fails(served.client.upload(ResidentKind::Matrix, matrix(1000)).await, "busy", "delete some");
}

#[tokio::test]
async fn an_upload_that_only_seemed_abandoned_is_kept_once_it_is_used() {
    let Served { client, .. } = Served::with("limits.resident_mib = 1").await;
    let handle = client.upload(ResidentKind::Matrix, matrix(1000)).await.unwrap();
    let abandon =
        Request::new("delete").parameter("handle", &*handle).parameter("unless_used", true);
    client.call(abandon).await.unwrap();
    let total = client.call(Request::new("reduce").parameter("values", handle)).await;
    assert_eq!(output::<f32>(total, "total"), [0.0]);
    fails(client.upload(ResidentKind::Matrix, matrix(1000)).await, "busy", "delete some");
}
