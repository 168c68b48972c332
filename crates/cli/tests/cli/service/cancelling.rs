//! A request that nobody waits for stops, and a short one does not wait for a long one.
//!
//! The long request takes hundreds or thousands of launches, which the tests count.

use std::io::Write;
use std::time::Duration;

use cl_actors_service::{Client, Request};

use super::nats::{Nats, SMALL_STORE};
use super::{Served, client, configured, until};

const LAUNCHES: &str = "cl_actors_device_launches_total";

fn eigen(order: usize) -> Request {
    Request::new("eigen")
        .input("diagonal", Vec::from_iter((0..order).map(|place| (place % 7) as f32)))
        .input("off_diagonal", vec![1f32; order - 1])
}

fn long() -> Request {
    eigen(1 << 16)
}

async fn short(client: &Client) {
    let eigenvalues = client.call(eigen(4)).await.unwrap().take("eigenvalues").unwrap();
    let sum: f32 = eigenvalues.into_values().into_vec::<f32>().unwrap().iter().sum();
    assert!((sum - 6.0).abs() < 1e-5);
}

impl Served {
    fn until_launching(&self) {
        let before = self.metric(LAUNCHES);
        until(|| (self.metric(LAUNCHES) > before + 2.0).then_some(()));
    }

    /// Asserts that the work ends within `most` further launches.
    #[track_caller]
    fn stops_within(&self, most: f64) {
        let before = self.metric(LAUNCHES);
        until(|| {
            assert!(self.metric(LAUNCHES) <= before + most, "the work goes on");
            self.has_metric("cl_actors_queue_requests 0").then_some(())
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_stops_when_its_deadline_passes_or_its_caller_leaves() {
    let (folder, nats) = (configured(SMALL_STORE), Nats::start(""));
    let served = folder.serve(&format!("--device portable --nats {}", nats.url));
    let over_http = client(&served.url, "").await;
    short(&over_http).await;

    let error = over_http.call(long().timeout(Duration::from_millis(500))).await.unwrap_err();
    assert_eq!(error.kind(), "deadline");
    let start = std::time::Instant::now();
    short(&over_http).await;
    println!("the short request took {:?}", start.elapsed());
    served.stops_within(20.0);

    let frame = long().into_frame().unwrap();
    let mut stream = served.begin("POST /frame", "", frame.len() as u64);
    stream.write_all(&frame).unwrap();
    served.until_launching();
    drop(stream);
    served.stops_within(20.0);

    // Behind NATS the worker learns of it at its next sign of life.
    let over_nats = client(&nats.url, "").await;
    let call = tokio::spawn(async move { over_nats.call(long()).await });
    served.until_launching();
    call.abort();
    served.stops_within(150.0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_short_request_passes_any_number_of_long_ones() {
    let folder = configured("");
    let served = folder.serve("--device portable");
    let client = client(&served.url, "").await;
    short(&client).await;
    let long_ones = [(); 10].map(|()| {
        let client = client.clone();
        tokio::spawn(async move { client.call(long()).await })
    });
    until(|| served.has_metric("cl_actors_queue_requests 10").then_some(()));
    served.until_launching();
    short(&client).await;
    assert!(!long_ones.iter().any(|call| call.is_finished()));
}
