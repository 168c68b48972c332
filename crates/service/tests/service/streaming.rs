//! Large tensors, which pass between the socket and the device in pieces.

use cl_actors_service::{Client, Request, Settings, Tensor, Worker};
use tokio::io::AsyncWriteExt;

use crate::{Served, device, fails, output, relaxed, scan, until};

#[tokio::test]
async fn they_give_the_bits_of_a_call_in_the_process() {
    let served = Served::with("").await;
    let local = Client::from(Worker::new(&device(), &relaxed(Settings::default())).unwrap());
    let floats = |len: u32| {
        Vec::from_iter((0..len).map(|place| (place.wrapping_mul(2_654_435_761) >> 9) as f32 / 7.0))
    };
    let matrix = Tensor::new([1500, 1501], floats(1500 * 1501)).unwrap();
    for request in [
        Request::new("scan").input("values", floats(2 << 20)),
        Request::new("sort").input("values", floats(2_100_001)).parameter("indices", true),
        Request::new("matvec").input("matrix", matrix).input("vector", floats(1501)),
        Request::new("eval")
            .input("x", floats(2_100_001))
            .input("y", floats(2_100_001))
            .parameter("formula", "x + y, sum(x)"),
    ] {
        let (remote, local) =
            (served.client.call(request.clone()).await, local.call(request).await);
        assert!(remote.unwrap().outputs == local.unwrap().outputs);
    }
    // The error is known before the answer begins.
    fails(served.client.call(scan(vec![1 << 43; 2 << 20])).await, "overflow", "overflow");
    until(async || served.metric("cl_actors_queue_bytes").await == 0.0).await;
}

#[tokio::test]
async fn senders_that_stall_leave_room_for_another() {
    let served = Served::with("limits = { in_flight_mib = 256, slow_s = 300 }").await;
    let frame = scan(vec![1; 2 << 20]).into_frame().unwrap();
    let mut stalled = Vec::new();
    for _ in 0..20 {
        let mut stream =
            served.begin("POST /frame", &format!("Content-Length: {}\r\n", frame.len())).await;
        stream.write_all(&frame[..1000]).await.unwrap();
        stalled.push(stream);
    }
    until(async || served.metric("cl_actors_queue_bytes").await == 20_000.0).await;
    let sums = output::<i64>(served.client.call(scan(vec![1; 2 << 20])).await, "scan");
    assert!(sums.into_iter().eq(0..2 << 20));
}
