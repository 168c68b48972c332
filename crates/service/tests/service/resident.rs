//! Data that stays on the device.

use cl_actors_service::{Request, ResidentKind, Tensor};

use crate::{Served, fails, output, until};

#[tokio::test]
async fn an_upload_is_used_by_its_handle_until_it_is_deleted() {
    let Served { client, .. } = Served::with("").await;
    let matrix = Tensor::new([2, 3], vec![1f32, 2., 3., 4., 5., 6.]).unwrap();
    let handle = client.upload(ResidentKind::Matrix, matrix.clone()).await.unwrap();
    assert_ne!(handle, client.upload(ResidentKind::Matrix, matrix).await.unwrap());
    let times = |x: Vec<f32>| {
        Request::new("matvec").parameter("matrix", handle.as_str()).input("vector", x)
    };
    assert_eq!(output::<f32>(client.call(times(vec![1.0; 3])).await, "product"), [6.0, 15.0]);
    assert_eq!(
        output::<f32>(
            client.call(times(vec![1.0; 2]).parameter("transpose", true)).await,
            "product"
        ),
        [5.0, 7.0, 9.0]
    );
    fails(client.call(times(vec![1.0; 2])).await, "invalid", "2x3");
    let columns = Tensor::new([3, 2], vec![1f32, 0., 1., 10., 1., 100.]).unwrap();
    let request = Request::new("matvec").parameter("matrix", handle.as_str());
    let mut several = client.call(request.input("vector", columns)).await.unwrap();
    assert_eq!(
        several.take("product").unwrap(),
        Tensor::new([2, 2], vec![6f32, 320., 15., 650.]).unwrap()
    );
    let waiting = (0..100).map(|scale| client.call(times(vec![scale as f32; 3])));
    for (scale, answer) in futures::future::join_all(waiting).await.into_iter().enumerate() {
        assert_eq!(output::<f32>(answer, "product"), [6.0, 15.0].map(|sum| sum * scale as f32));
    }

    let sorted = client.upload(ResidentKind::Sorted, vec![1i64, 5, 5, 9]).await.unwrap();
    // A job that works in place must not do so here.
    let sums = client.call(Request::new("scan").parameter("values", sorted.as_str())).await;
    assert_eq!(output::<i64>(sums, "scan"), [0, 1, 6, 11]);
    let lower = client
        .pipeline::<Vec<i64>, Vec<u64>>(Request::new("search").parameter("sorted", sorted))
        .await
        .unwrap();
    assert_eq!(lower.send(vec![5, 6]).await.unwrap(), [1, 3]);
    fails(client.upload(ResidentKind::Sorted, vec![2i64, 1]).await, "invalid", "index 1");

    let guess = format!("{}{}", &handle[..17], "0".repeat(32));
    fails(
        client.call(times(vec![1.0; 3]).parameter("matrix", guess)).await,
        "not_found",
        "upload the data again",
    );
    client.delete(&handle).await.unwrap();
    fails(client.call(times(vec![1.0; 3])).await, "not_found", "deleted");
    fails(client.delete(&handle).await, "not_found", "deleted");
}

#[tokio::test]
async fn resident_integers_give_what_they_give_when_they_are_sent() {
    let Served { client, .. } = Served::with("").await;
    let matrix = Tensor::new([2, 2], vec![(1i64 << 40) + 1, 1, 3, 4]).unwrap();
    let handle = client.upload(ResidentKind::Matrix, matrix.clone()).await.unwrap();
    let times = |x: Tensor| ("matrix", Request::new("matvec").input("vector", x));
    for (input, request) in [
        times(vec![2i64, 1].into()),
        times(vec![1i64, 1 << 20].into()),
        times(vec![(1i64 << 20) + 1, 1].into()),
        times(vec![0.5f32, 1.0].into()),
        ("values", Request::new("reduce")),
    ] {
        let outputs = async |request| client.call(request).await.map(|response| response.outputs);
        let sent = outputs(request.clone().input(input, matrix.clone())).await;
        assert_eq!(outputs(request.parameter(input, handle.as_str())).await, sent);
    }
    let too_large = times(vec![(1i64 << 20) + 1, 1].into()).1.parameter("matrix", handle);
    fails(client.call(too_large).await, "overflow", "2^53");
}

pub fn matrix(kib: usize) -> Tensor {
    Tensor::new([kib, 256], vec![0f32; kib * 256]).unwrap()
}

#[tokio::test]
async fn uploads_have_a_quota() {
    let Served { client, .. } = Served::with("limits.resident_mib = 1").await;
    fails(
        client.upload(ResidentKind::Matrix, matrix(1025)).await,
        "too_large",
        "limits.resident_mib",
    );
    let first = client.upload(ResidentKind::Matrix, matrix(1000)).await.unwrap();
    fails(client.upload(ResidentKind::Matrix, matrix(0)).await, "busy", "delete some");
    client.delete(&first).await.unwrap();
    client.upload(ResidentKind::Matrix, matrix(1024)).await.unwrap();
}

#[tokio::test]
async fn an_upload_that_is_not_used_expires() {
    let served = Served::with("limits.resident_expiry_s = 0.1").await;
    let handle = served.client.upload(ResidentKind::Matrix, matrix(1)).await.unwrap();
    until(async || served.metric("cl_actors_resident_bytes").await == 0.0).await;
    let request =
        Request::new("matvec").parameter("matrix", handle).input("vector", vec![0f32; 256]);
    fails(served.client.call(request).await, "not_found", "expired");
}
