//! The Rust client, and the requests that it can make.

use cl_actors::{ErrorKind, Pipeline};
use cl_actors_kernels::Scanner;
use cl_actors_service::{Client, Request, Server, Settings, Tensor, Worker};
use futures::future::join_all;

use crate::{Served, device, fails, output, relaxed, scan, until};

#[tokio::test]
async fn a_remote_pipeline_composes_with_local_ones() {
    let Served { client, .. } = Served::with("").await;
    let local =
        Scanner::<i64>::inclusive(&device()).await.unwrap().pipeline::<Vec<i64>, Vec<i64>>();
    let remote = client
        .pipeline::<Vec<i64>, Vec<i64>>(Request::new("sort").parameter("descending", true))
        .await
        .unwrap();
    assert_eq!((&local * &remote * &local).send(vec![1, 2, -5]).await.unwrap(), [3, 4, 2]);

    let search: Pipeline<_, (Vec<u64>, Vec<u32>)> =
        client.pipeline(Request::new("search").output("upper").output("found")).await.unwrap();
    assert_eq!(
        search.send((vec![1i64, 5, 5], vec![5i64, 6])).await.unwrap(),
        (vec![3, 3], vec![1, 0])
    );
    let error = search.send((vec![2, 1], vec![5])).await.unwrap_err();
    assert_eq!((error.kind(), error.stage()), (ErrorKind::Invalid, Some("search")));

    let sums = client.pipeline::<Vec<i64>, Vec<i64>>(Request::new("scan")).await.unwrap();
    assert_eq!(sums.send(vec![i64::MAX, 1, 1]).await.unwrap_err().kind(), ErrorKind::Overflow);
    fails(
        client.pipeline::<Tensor, Tensor>(Request::new("fft")).await,
        "not_found",
        "scan, scan_by_key",
    );
    fails(
        client.pipeline::<(Tensor, Tensor), Tensor>(Request::new("sort")).await,
        "invalid",
        "values",
    );
}

#[tokio::test]
async fn callers_who_share_a_batch_get_their_own_answers_and_errors() {
    let served = Served::with("").await;
    let call = |n: i64| served.client.call(scan(vec![if n % 10 == 0 { i64::MAX } else { n }; 3]));
    for (n, answer) in (0..).zip(join_all((0..200).map(call)).await) {
        match n % 10 {
            0 => fails(answer, "overflow", "i64"),
            _ => assert_eq!(output::<i64>(answer, "scan"), [0, n, 2 * n]),
        }
    }
    assert_eq!(
        served.metric(r#"cl_actors_requests_total{pipeline="scan",outcome="ok"}"#).await,
        180.0
    );
    assert_eq!(
        served.metric(r#"cl_actors_requests_total{pipeline="scan",outcome="overflow"}"#).await,
        20.0
    );
    // The other tests share the device.
    assert!(served.metric("cl_actors_batch_size_sum").await >= 200.0);
    for name in ["batch_size_count", "device_busy_seconds_total", "device_memory_reserved_bytes"] {
        until(async || served.metric(&format!("cl_actors_{name}")).await > 0.0).await;
    }
}

#[tokio::test]
async fn any_number_of_start_values_can_be_named() {
    let client = Client::from(Worker::new(&device(), &relaxed(Settings::default())).unwrap());
    for init in 0..300i64 {
        assert_eq!(
            output::<i64>(client.call(scan(vec![1, 1]).parameter("init", init)).await, "scan"),
            [init, init + 1]
        );
    }
}

#[tokio::test]
async fn a_busy_server_is_tried_again_and_a_missing_one_is_an_error() {
    let served = Served::with("limits = { in_flight_requests = 1, slow_s = 1000 }").await;
    let holder = served.hold().await;
    let mut settings = relaxed(Settings::default());
    settings.client.attempts = 1000;
    let patient = Client::connect(&format!("http://{}", served.address), &settings).await.unwrap();
    let call = tokio::spawn(async move { patient.call(scan(vec![1, 2])).await });
    until(async || served.ask("GET /metrics", "", b"").await.body.contains(r#"outcome="busy""#))
        .await;
    drop(holder);
    assert_eq!(output::<i64>(call.await.unwrap(), "scan"), [0, 1]);

    // The port stays ours, and takes no connection.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nobody = Client::connect(&format!("http://{}", deaf.local_addr().unwrap()), &settings)
        .await
        .unwrap();
    fails(nobody.call(scan(vec![1])).await, "unreachable", "cannot connect");
    fails(Client::connect("localhost:8000", &settings).await, "invalid", "http://");
}

#[tokio::test]
async fn a_server_whose_kernels_do_not_build_is_never_ready() {
    let (_folder, settings) =
        crate::pipelines::configured(&crate::pipelines::FILL.replace("\"fill\"", "\"spill\""));
    let server =
        Server::bind(Worker::new(&device(), &settings).unwrap().into(), &settings).await.unwrap();
    fails(server.run(std::future::pending()).await, "invalid", "no such kernel");
}

#[test]
fn a_frame_of_version_one_keeps_its_bytes() {
    let flags = Tensor::from(cl_actors_service::Values::Bool(vec![1]));
    let frame = Request::new("s").input("v", flags).parameter("p", 1).into_frame().unwrap();
    // The pipeline, three absent fields, the parameter, and the tensor, whose type is the seventh.
    let header = [&b"\x01s\0\0\0"[..], b"\x01\x01p\x01\0\x02", b"\x01\x01v\x06\x01\x01"].concat();
    assert_eq!(frame, [&b"CLAC\x01\0\0\0\x11\0\0\0"[..], &header, b"\x01"].concat());
}
