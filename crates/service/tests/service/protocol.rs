//! The Open Inference Protocol, where tritonclient does not go.

use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::{Answer, Served};

fn values(datatype: &str, shape: Value, data: Value) -> Value {
    json!({"inputs": [{"name": "values", "datatype": datatype, "shape": shape, "data": data}]})
}

#[tokio::test]
async fn health_and_metadata_are_as_the_specification_has_them() {
    let served = Served::with("").await;
    let get = async |path: &str| served.ask(&format!("GET {path}"), "", b"").await;
    assert_eq!(get("/v2/health/live").await.json()["live"], true);
    assert_eq!(
        get("/v2").await.json()["extensions"],
        json!(["binary_tensor_data", "model_configuration", "parameters", "statistics"])
    );
    let matvec = get("/v2/models/matvec").await.json();
    assert_eq!(
        (&matvec["inputs"][0]["shape"], &matvec["outputs"][0]["name"]),
        (&json!([-1, -1]), &json!("product"))
    );
    let version = matvec["versions"][0].as_str().unwrap();
    assert_eq!(
        get(&format!("/v2/models/matvec/versions/{version}/ready")).await.json(),
        json!({"name": "matvec", "ready": true})
    );
    get("/v2/models/matvec/versions/0").await.refuses(404, version);
    get("/v2/models/fft/ready").await.refuses(404, "fft");
    get("/v2/models/%ff").await.refuses(400, "UTF-8");
    get("/v2/models/scan/infer").await.refuses(405, "GET");
    get("/v3").await.refuses(404, "/v3");
}

#[tokio::test]
async fn json_data_is_read_and_written_exactly() {
    let served = Served::with("").await;
    let mut nested = values("INT64", json!([2, 2]), json!([[i64::MAX - 1, 1], [3, 4]]));
    (nested["id"], nested["parameters"]) =
        (json!("a \"b\"\n"), json!({"axis": 1, "inclusive": true}));
    let answer = served.infer("scan", &nested).await.json();
    assert_eq!(
        answer["outputs"],
        json!([{"name": "scan", "datatype": "INT64", "shape": [2, 2], "data": [i64::MAX - 1, i64::MAX, 3, 7]}])
    );
    assert_eq!((&answer["id"], &answer["model_name"]), (&nested["id"], &json!("scan")));
    assert_eq!(answer["parameters"]["device"], crate::device().name());

    let bare = r#"{"id": "NaN", "inputs": [{"name": "values", "datatype": "FP32", "shape": [4], "data": [NaN, "Infinity", 0.5, -Infinity]}]}"#;
    let answer = served.infer("sort", bare).await.json();
    assert_eq!(
        (&answer["id"], &answer["outputs"][0]["data"]),
        (&json!("NaN"), &json!(["-Infinity", 0.5, "Infinity", "NaN"]))
    );

    let body = values("INT64", json!([0]), json!([])).to_string();
    let mut chunked =
        served.begin("POST /v2/models/scan/infer", "Transfer-Encoding: chunked\r\n").await;
    chunked
        .write_all(
            format!("1\r\n{{\r\n{:x}\r\n{}\r\n0\r\n\r\n", body.len() - 1, &body[1..]).as_bytes(),
        )
        .await
        .unwrap();
    assert_eq!(Answer::from(chunked).await.json()["outputs"][0]["data"], json!([]));
}

#[tokio::test]
async fn a_bad_request_is_told_its_cause() {
    let served = Served::with("").await;
    for (datatype, shape, data, cause) in [
        ("INT64", json!([3]), json!([1, 2]), "3 values"),
        ("INT64", json!([1]), json!([1, 2]), "another number"),
        ("INT64", json!([2, 3]), json!([[1, 2], [3, 4], [5, 6]]), "nested"),
        ("INT64", json!([2]), json!([1, [2]]), "another number"),
        ("INT64", json!([1]), json!([1.5]), "\"1.5\" at index 0 is no INT64"),
        ("UINT32", json!([2]), json!([1, -1]), "index 1"),
        ("FP32", json!([1]), json!([1e39]), "no FP32"),
        ("FP32", json!([1]), json!([null]), "null"),
        ("FP32", json!([1]), json!("1"), "array"),
        ("BF16", json!([1]), json!([1]), "FP32, FP64"),
        ("UINT8", json!([2]), json!([1, 256]), "256 at index 1"),
        ("FP16", json!([1]), json!([1e-9]), "no FP16"),
        ("FP16", json!([1]), json!([2049]), "no FP16"),
        ("FP32", json!([-1]), json!([1]), "shape"),
        ("FP32", json!([1u64 << 62, 4]), json!([]), "no memory"),
        ("FP32", json!([2, 2]), json!([1, 2, 3, 4]), "axis"),
    ] {
        served.infer("scan", values(datatype, shape, data)).await.refuses(400, cause);
    }
    let good = values("INT64", json!([1]), json!([1]));
    for (field, value, cause) in [
        ("parameters", json!({"op": "mean"}), "sum, min or max"),
        ("parameters", json!({"inclusiv": true}), "inclusive, op"),
        ("parameters", json!({"init": 0.5}), "i64"),
        ("parameters", json!({"axis": "1e999"}), "i32"),
        ("parameters", json!({"init": [1]}), "a string, a number or a boolean"),
        ("parameters", json!({"values": "x"}), "twice"),
        ("outputs", json!([{"name": "sums"}]), "it gives: scan"),
        (
            "outputs",
            json!([{"name": "scan", "parameters": {"classification": 1}}]),
            "classification",
        ),
        ("outputs", json!([{"name": "scan", "binary_data": true}]), "binary_data"),
        ("inputs", json!([{"name": "values", "dtype": "FP32"}]), "dtype"),
        ("model_name", json!("sort"), "the URL's is \"scan\""),
        ("inputs", json!([]), "values is missing"),
        ("inputs", json!([good["inputs"][0], good["inputs"][0]]), "twice"),
        ("inputs", json!(vec![&good["inputs"][0]; 65]), "more than 64"),
    ] {
        let mut bad = good.clone();
        bad[field] = value;
        served.infer("scan", bad).await.refuses(400, cause);
    }
    let mut versioned = good.clone();
    (versioned["model_name"], versioned["model_version"]) = (json!("scan"), json!("7"));
    served.infer("scan", &versioned).await.refuses(404, "not \"7\"");
    served.infer("scan/versions/8", &versioned).await.refuses(400, "model_version");
    let sorted = json!({"name": "sorted", "datatype": "INT64", "shape": [1], "data": [1]});
    let unused = json!({"inputs": [sorted], "parameters": {"matrix": "weights"}});
    served.infer("upload", unused).await.refuses(400, "upload takes one input");
    let unused = json!({"inputs": [sorted], "outputs": [{"name": "handle"}]});
    served.infer("upload", unused).await.refuses(400, "no output \"handle\"");
    served.infer("scan", json!({"id": "x".repeat(300_000), "inputs": []})).await.refuses(413, "id");
    served
        .ask("POST /v2/models/scan/infer", "Content-Encoding: gzip\r\n", b"x")
        .await
        .refuses(400, "cannot be read as gzip");

    served.infer("a%22b%0Ac", &good).await.refuses(404, r#""a\"b\nc""#);
    assert_eq!(
        served.metric(r#"cl_actors_requests_total{pipeline="",outcome="not_found"}"#).await,
        1.0
    );
}
