//! Outputs that stay on the device.

use cl_actors_arrays::OPERATIONS;
use cl_actors_service::{DataType, Request, ResidentKind, Tensor};

use crate::{Served, fails, output};

#[tokio::test]
async fn every_job_takes_handles_and_keeps_what_it_would_have_sent() {
    let Served { client, .. } = Served::with("").await;
    for operation in OPERATIONS {
        let sample = operation.samples(DataType::F32, 100).pop().unwrap();
        let set = |request: Request, (name, value)| request.parameter(name, value);
        let mut sent =
            sample.parameters.0.clone().into_iter().fold(Request::new(operation.name), set);
        let mut by_handle = sent.clone().keep();
        for (input, tensor) in
            operation.inputs.iter().zip(operation.inputs_of(&sample, DataType::F32).unwrap())
        {
            let handle = client.upload(ResidentKind::Values, tensor.clone()).await.unwrap();
            (sent, by_handle) =
                (sent.input(input.name, tensor), by_handle.parameter(input.name, handle));
        }
        let kept = client.call(by_handle).await.unwrap();
        assert!(kept.outputs.is_empty());
        for (name, tensor) in client.call(sent).await.unwrap().outputs {
            let downloaded = client.download(kept.kept(&name).unwrap()).await.unwrap();
            assert_eq!(downloaded, tensor, "{operation:?}");
        }
    }
}

#[tokio::test]
async fn kept_outputs_take_what_they_hold_of_the_quota() {
    let served = Served::with("limits.resident_mib = 2").await;
    let (client, values) = (&served.client, Vec::from_iter(0..200_000i64));
    let select = || {
        let flags = Vec::from_iter(values.iter().map(|&value| i32::from(value < 3)));
        Request::new("select").input("values", values.clone()).input("flags", flags).keep()
    };
    // Each is admitted at its largest, 1.6 MB, and then holds the least share.
    for count in 1..=3 {
        client.call(select()).await.unwrap();
        assert_eq!(served.metric("cl_actors_resident_bytes").await, f64::from(count << 16));
    }
    let scan = |values: &[i64]| crate::scan(values.to_vec()).keep();
    fails(client.call(scan(&[i64::MAX; 200_000])).await, "overflow", "overflow");
    let sums = client.call(scan(&values)).await.unwrap();
    fails(client.call(scan(&values)).await, "busy", "limits.resident_mib");
    fails(client.call(scan(&[1; 300_000])).await, "too_large", "limits.resident_mib");
    client.delete(sums.kept("scan").unwrap()).await.unwrap();
    assert_eq!(served.metric("cl_actors_resident_bytes").await, f64::from(3 << 16));
}

#[tokio::test]
async fn a_pipeline_or_formula_with_its_own_keep_gets_it() {
    let Served { client, .. } = Served::with(
        r#"[pipelines.times]
        inputs = [{ name = "x", type = "i64", shape = ["n"] }]
        parameters = [{ name = "keep", type = "i64", default = 1 }]
        outputs = ["y"]
        steps = [{ formula = "x * keep", outputs = ["y"] }]"#,
    )
    .await;
    let with_x = |name| Request::new(name).input("x", vec![3i64, 1, 4]).parameter("keep", 2);
    assert_eq!(output::<i64>(client.call(with_x("times")).await, "y"), [6, 2, 8]);
    let doubled = client.call(with_x("eval").parameter("formula", "x * keep")).await;
    assert_eq!(output::<i64>(doubled, "result"), [6, 2, 8]);
    fails(client.call(with_x("eval").parameter("formula", "x")).await, "invalid", "true or false");
    let named =
        Request::new("eval").input("x", vec![1i64]).parameter("formula", "device = x; device, x");
    fails(client.call(named.keep()).await, "invalid", "device cannot be kept");
}

#[tokio::test]
async fn a_plain_matrix_gives_what_it_gives_when_it_is_sent() {
    let Served { client, .. } = Served::with("").await;
    let matrix = Tensor::new([2, 2], vec![1f32, 2., 3., 4.]).unwrap();
    let handle = client.upload(ResidentKind::Values, matrix).await.unwrap();
    let product =
        Request::new("matvec").parameter("matrix", handle).input("vector", vec![1f64, 0.5]);
    assert_eq!(output::<f64>(client.call(product).await, "product"), [2.0, 5.0]);
}
