//! The model `eval`, and formulas as steps of a pipeline.

use cl_actors_service::{Request, ResidentKind, Settings, Tensor, Worker};
use futures::future::{Either, select};
use serde_json::json;

use crate::{Served, device, fails, output};

fn eval(formula: &str) -> Request {
    Request::new("eval").parameter("formula", formula)
}

#[tokio::test]
async fn a_formula_names_its_inputs_parameters_and_results() {
    let served = Served::with("[limits]\nwork = 1000000").await;
    let tensor = |name, data| json!({"name": name, "datatype": "FP32", "shape": [3], "data": data});
    let body = json!({
        "inputs": [tensor("price", [0.5, 0.7, 4.0]), tensor("amount", [8.0, 10.0, 0.5])],
        "parameters": {"formula": "sum((price * amount)[price >= limit])", "limit": 0.7},
    });
    let answer = served.infer("eval", body).await.json();
    assert_eq!(
        answer["outputs"],
        json!([{"name": "result", "datatype": "FP32", "shape": [1], "data": [9.0]}])
    );

    let matrix = Tensor::new([2, 2], vec![1f32, 2.0, 3.0, 4.0]).unwrap();
    let handle = served.client.upload(ResidentKind::Matrix, matrix).await.unwrap();
    let product =
        || eval("y = A @ x; y, y > 5").parameter("A", handle.as_str()).input("x", vec![1f32, 1.0]);
    assert_eq!(output::<f32>(served.client.call(product()).await, "y"), [3.0, 7.0]);
    let second = served.client.call(product().output("result_2")).await.unwrap();
    assert_eq!(Vec::from_iter(second.outputs.iter().map(|(name, _)| &name[..])), ["result_2"]);
    let explained = served.client.call(product().parameter("explain", true)).await.unwrap();
    assert!(
        explained.outputs.is_empty() && explained.explanation().unwrap().starts_with("matvec: ")
    );

    for (request, kind, cause) in [
        (Request::new("eval"), "invalid", "formula is missing"),
        (eval("x + 1"), "invalid", "no input or parameter \"x\""),
        (eval("2 * priority"), "invalid", "keeps the parameter priority"),
        (eval("1").input("x", vec![1]), "invalid", "does not use \"x\""),
        (eval("x").input("x", vec![1]).parameter("x", 2), "invalid", "twice"),
        (
            eval("x + t").input("x", vec![1]).parameter("t", "0,7"),
            "not_found",
            "\"t\" is no number",
        ),
        (product().output("z"), "invalid", "gives no output \"z\""),
        (eval(&"1 + ".repeat(9000)), "too_large", "8192 bytes"),
        (eval("sum(arange(10**9))"), "too_large", "limits.work"),
    ] {
        fails(served.client.call(request).await, kind, cause);
    }
    let served = Served::with("").await;
    fails(served.client.call(eval("arange(10**11)")).await, "too_large", "limit");
}

#[tokio::test]
async fn other_callers_do_not_wait_for_a_build() {
    let served = Served::with("").await;
    let above = |limit: u32| eval(&format!("sum(x > {limit})")).input("x", vec![1, 5, 9]);
    assert_eq!(output::<i64>(served.client.call(above(0)).await, "result"), [3]);
    // These are three programs, which no driver has in its cache, and so more than are built at once.
    let choices = rand::random::<u32>();
    let term = |bit: usize| if choices >> bit & 1 == 1 { " + sin(x)" } else { " * cos(x + x)" };
    let long = format!("y = x{}; sum(y - sum(y - max(y)))", String::from_iter((0..32).map(term)));
    let building = Box::pin(served.client.call(eval(&long).input("x", vec![0f32; 2])));
    let others = Box::pin(async {
        for limit in 1..9 {
            let expected = if limit < 5 { 2 } else { 1 };
            assert_eq!(output::<i64>(served.client.call(above(limit)).await, "result"), [expected]);
        }
    });
    let Either::Right(((), building)) = select(building, others).await else {
        panic!("the others waited")
    };
    assert_eq!(output::<f32>(building.await, "result"), [0.0]);
}

const PIPELINE: &str = r#"
    [pipelines.large]
    inputs = [{ name = "x", type = "i32", shape = ["n"] }]
    parameters = [{ name = "share", type = "f32", default = 0.5 }]
    outputs = ["sorted", "count"]
    steps = [
      { job = "reduce", inputs.values = "x", parameters.op = "max", outputs.total = "top" },
      { formula = "k = x[x >= top * share]; k, n - len(k)", outputs = ["kept", "count"] },
      { job = "sort", inputs.values = "kept", outputs.sorted = "sorted" },
    ]"#;

#[tokio::test]
async fn a_formula_is_a_step_between_others() {
    let served = Served::with(PIPELINE).await;
    let request = Request::new("large").input("x", vec![8, 1, 4, 3, 6]);
    assert_eq!(output::<i32>(served.client.call(request.clone()).await, "sorted"), [4, 6, 8]);
    assert_eq!(
        output::<i64>(served.client.call(request.parameter("share", 0.8)).await, "count"),
        [4]
    );
    for (sound, broken, cause) in [
        ("top * share", "top * part", "step 2: there is no input or parameter \"part\""),
        ("\"kept\", \"count\"] }", "\"kept\"] }", "2 results, but outputs names 1"),
        ("\"kept\", \"count\"] }", "\"kept\", \"top\"] }", "the name top is taken"),
    ] {
        let settings = Settings::from_toml(&PIPELINE.replace(sound, broken)).unwrap();
        fails(Worker::new(&device(), &settings), "invalid", cause);
    }
}
