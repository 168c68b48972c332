//! Behind NATS: workers that differ, callers that leave, and a server that goes silent.

use std::time::Duration;

use cl_actors_service::{Request, Tensor};

use super::nats::{Nats, SMALL_STORE, scan_of};
use super::{PATIENCE, client, configured, scan, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_request_finds_a_worker_that_has_its_pipeline_and_version() {
    let with = |from: &str, to: &str| {
        let folder = configured(SMALL_STORE);
        let toml = folder.text("service.toml").replace(from, to);
        folder.and("service.toml", toml)
    };
    let versioned = |version| {
        with("[pipelines.softmax]", &format!("[pipelines.softmax]\nversion = {version:?}"))
    };
    let (folders, nats) =
        ([versioned("1.0"), versioned("2.0"), with(".softmax", ".renamed")], Nats::start(""));
    let workers = folders.each_ref().map(|folder| nats.worker(folder));
    let front = folders[0].serve(&format!("--remote {}", nats.url));
    let client = client(&nats.url, "[client]\nattempts = 1\nsilence_s = 300").await;
    let call = |name| Request::new(name).input("scores", vec![1f32]);
    for _ in 0..10 {
        let requests =
            [call("softmax").version("1.0"), call("softmax").version("2.0"), call("renamed")];
        for (request, worker) in requests.into_iter().zip(&workers) {
            assert_eq!(client.call(request).await.unwrap().origin.worker, worker.worker);
        }
        assert_eq!(front.ask("GET /v2/models/softmax/versions/2.0/ready", "", b"").0, 200);
        client.pipeline::<Tensor, Tensor>(Request::new("softmax").version("1.0")).await.unwrap();
    }
    for request in [call("softmax").version("3.0"), call("softmax").version("* >"), call("fft")] {
        assert_eq!(client.call(request).await.unwrap_err().kind(), "not_found");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_server_is_noticed_by_workers_and_callers() {
    let (folder, nats) = (configured(SMALL_STORE), Nats::start(""));
    let worker = nats.worker(&folder);
    let hurried = client(&nats.url, "[client]\nsilence_s = 1\nreconnect_s = 1").await;
    let status = |probe: &str| worker.ask(&format!("GET /v2/health/{probe}"), "", b"").0;
    assert_eq!(status("ready"), 200);

    nats.process.signal("STOP");
    let error = hurried.call(scan(vec![1]).timeout(Duration::from_secs(30))).await.unwrap_err();
    assert!(error.kind() == "unreachable" && error.to_string().contains("silent"), "{error:?}");
    until(|| (status("ready") == 503).then_some(()));
    assert_eq!(status("live"), 200);

    nats.process.signal("CONT");
    until(|| (status("ready") == 200).then_some(()));
    assert_eq!(scan_of(&client(&nats.url, "").await, 2, 10).await, worker.worker);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_upload_whose_caller_has_left_gives_up_its_quota() {
    let (folder, nats) = (configured(SMALL_STORE), Nats::start(""));
    let worker = nats.worker(&folder);
    let upload = Request::new("upload").input("matrix", Tensor::new([1, 1], vec![1f32]).unwrap());
    client(&nats.url, "").await.call(upload.clone()).await.unwrap();
    let one = worker.metric("cl_actors_resident_bytes");

    let raw = async_nats::connect(&nats.url).await.unwrap();
    let frame = upload.into_frame().unwrap();
    raw.publish_with_reply("cl-actors.run", "_INBOX.nobody", frame).await.unwrap();
    until(|| {
        worker
            .has_metric(r#"cl_actors_requests_total{pipeline="upload",outcome="ok"} 2"#)
            .then_some(())
    });
    until(|| (worker.metric("cl_actors_resident_bytes") == one).then_some(()));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert!(one > 0.0 && worker.metric("cl_actors_resident_bytes") == one);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_store_has_as_many_replicas_as_are_set() {
    let member = |name: &str, route: &str| {
        let cluster = "--cluster_name test --cluster nats://127.0.0.1:-1";
        Nats::start(&format!("--name {name} {cluster} --routes nats://{route}"))
    };
    // A member needs a route to start with, and the first can have only a port that is not listening.
    let deaf = tokio::net::TcpSocket::new_v4().unwrap();
    deaf.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let mut first = member("a", &deaf.local_addr().unwrap().to_string());
    let route = first.process.says("Listening for route connections on");
    let others = ["b", "c"].map(|name| member(name, route.rsplit(' ').next().unwrap()));
    let has_leader = |nats: &Nats| nats.process.log().contains("metadata leader");
    until(|| others.iter().all(has_leader).then_some(()));

    let folder = configured(&[SMALL_STORE, "store_replicas = 3"].concat());
    let worker = first.worker(&folder);
    let jetstream = async_nats::jetstream::new(async_nats::connect(&first.url).await.unwrap());
    let made = async {
        loop {
            match jetstream.get_stream("OBJ_cl-actors").await {
                Ok(store) => break store,
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    };
    let store = tokio::time::timeout(PATIENCE, made).await.unwrap();
    assert_eq!(store.cached_info().config.num_replicas, 3);
    assert_eq!(scan_of(&client(&others[0].url, "").await, 2, 300_000).await, worker.worker);
}
