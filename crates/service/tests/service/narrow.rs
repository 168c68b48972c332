//! Integers of 8 and 16 bits, booleans and half floats, in each form that a request can take.

use cl_actors_service::{Client, DataType, Request, ResidentKind, Tensor, Values, Worker, f16};
use serde_json::json;

use crate::pipelines::configured;
use crate::{Served, device, fails, output};

#[tokio::test]
async fn narrow_values_keep_their_type_in_json_and_in_a_frame() {
    let served = Served::with("").await;
    let flags =
        json!({"name": "flags", "datatype": "BOOL", "shape": [3], "data": [true, false, true]});
    for (datatype, data, selected) in [
        ("BOOL", json!([true, true, false]), json!([true, false])),
        ("UINT8", json!([255, 1, 0]), json!([255, 0])),
        ("INT8", json!([-128, 1, 127]), json!([-128, 127])),
        ("UINT16", json!([65535, 1, 0]), json!([65535, 0])),
        ("INT16", json!([-32768, 1, 0]), json!([-32768, 0])),
        ("FP16", json!([0.1, 1, "-Infinity"]), json!([0.0999755859375, "-Infinity"])),
    ] {
        let values = json!({"name": "values", "datatype": datatype, "shape": [3], "data": data});
        let answer = served.infer("select", json!({"inputs": [values, flags]})).await.json();
        assert_eq!(
            answer["outputs"],
            json!([{"name": "selected", "datatype": datatype, "shape": [2], "data": selected}])
        );
    }
    let all: [Values; 6] = [
        Values::Bool(vec![1, 0]),
        vec![255u8, 0].into(),
        vec![-128i8, 0].into(),
        vec![65535u16, 0].into(),
        vec![-32768i16, 0].into(),
        vec![f16::MAX, f16::ZERO].into(),
    ];
    for values in all {
        let request =
            Request::new("select").input("values", values.clone()).input("flags", vec![1u8, 1]);
        assert_eq!(served.client.call(request).await.unwrap().take("selected"), Ok(values.into()));
    }
}

#[tokio::test]
async fn narrow_resident_data_gives_what_it_gives_when_it_is_sent() {
    let Served { client, .. } = Served::with("").await;
    let halves = Tensor::new([1, 2], [0.5, 3.0].map(f16::from_f32).to_vec()).unwrap();
    let bytes = Tensor::new([1, 2], vec![200u8, 255]).unwrap();
    let times = |x: Tensor| ("matrix", Request::new("matvec").input("vector", x));
    for (kind, data, (input, request)) in [
        (ResidentKind::Matrix, &halves, times(vec![f16::ONE; 2].into())),
        (ResidentKind::Matrix, &halves, times(vec![3u8; 2].into())),
        (ResidentKind::Matrix, &bytes, times(vec![-100i8; 2].into())),
        (ResidentKind::Matrix, &bytes, times(vec![0.1f32; 2].into())),
        (
            ResidentKind::Sorted,
            &bytes,
            ("sorted", Request::new("search").input("keys", vec![255, 256])),
        ),
        (ResidentKind::Sorted, &bytes, ("values", Request::new("reduce").parameter("op", "max"))),
    ] {
        let handle = client.upload(kind, data.clone()).await.unwrap();
        let outputs = async |request| client.call(request).await.unwrap().outputs;
        let sent = outputs(request.clone().input(input, data.clone())).await;
        assert_eq!(outputs(request.parameter(input, handle)).await, sent);
    }
}

#[tokio::test]
async fn a_kernel_step_takes_and_gives_narrow_arrays() {
    let (folder, settings) = configured(
        r#"
        [pipelines.own]
        inputs = [{ name = "x", type = "u8", shape = ["n"] }, { name = "offsets", type = "u8", shape = ["m"] }]
        outputs = ["x", "sums"]
        [[pipelines.own.steps]]
        file = "halve.cl"
        kernel = "halve"
        range = ["n"]
        local = [1]
        arguments = [
          { role = "in_out", name = "x" },
          { role = "output", name = "halves", type = "f16", shape = ["n"] },
        ]
        [[pipelines.own.steps]]
        job = "segmented_scan"
        parameters = { inclusive = true }
        inputs = { values = "halves", offsets = "offsets" }
        outputs = { scan = "sums" }"#,
    );
    let kernel = "kernel void halve(global uchar* x, global half* halves) {
        vstore_half(0.5f * x[get_global_id(0)]++, get_global_id(0), halves);
    }";
    std::fs::write(folder.path().join("halve.cl"), kernel).unwrap();
    let client = Client::from(Worker::new(&device(), &settings).unwrap());
    let call = |x: Vec<i32>| {
        client.call(Request::new("own").input("x", x).input("offsets", vec![0, 1, 3]))
    };
    let answer = call(vec![1, 2, 3]).await;
    assert_eq!(output::<u8>(answer.clone(), "x"), [2, 3, 4]);
    assert_eq!(output::<f32>(answer, "sums"), [0.5, 1.0, 2.5]);
    fails(call(vec![1, 2, 256]).await, "invalid", "x: u8 cannot hold the value 256");
}

#[tokio::test]
async fn a_start_value_is_read_as_the_values_are() {
    let served = Served::with("").await;
    let start = async |datatype: &str, value, init| {
        let values = json!({"name": "values", "datatype": datatype, "shape": [1], "data": [value]});
        served
            .infer("scan", json!({"inputs": [values], "parameters": {"op": "max", "init": init}}))
            .await
    };
    let first = |answer: crate::Answer| answer.json()["outputs"][0]["data"][0].clone();
    assert_eq!(first(start("FP16", json!(0), json!(0.1)).await), 0.0999755859375);
    assert_eq!(first(start("BOOL", json!(false), json!(true)).await), true);
    for init in [json!(2049), json!(1e-9), json!(70000.5)] {
        start("FP16", json!(0), init).await.refuses(400, "init must be a number that f16 can hold");
    }
}

#[tokio::test]
async fn integers_of_up_to_16_bits_leave_a_product_in_f32() {
    let Served { client, .. } = Served::with("").await;
    for (entry, product) in [
        (Values::Bool(vec![1]), DataType::F32),
        (vec![1u8].into(), DataType::F32),
        (vec![1i16].into(), DataType::F32),
        (vec![1i32].into(), DataType::F64),
    ] {
        let request = Request::new("matvec").input("matrix", Tensor::new([1, 1], entry).unwrap());
        let mut answer = client.call(request.input("vector", vec![0.5f32])).await.unwrap();
        let expected = Values::from(vec![0.5f32]).into_type(product).unwrap();
        assert_eq!(answer.take("product").unwrap().into_values(), expected);
    }
}
