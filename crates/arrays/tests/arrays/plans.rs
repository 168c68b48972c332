//! Plans: their arrays stay on the device, and their forecasts cover them.

use std::sync::atomic::{AtomicU64, Ordering};

use cl_actors_arrays::{
    ActorCache, Array, Budget, CallContext, Environment, Footprint, Parameters, Plan, Result, Tensor,
};
use futures::future::BoxFuture;

use crate::{context, own_device, read};

fn plan(toml: &str) -> Plan {
    Plan::new(
        &toml.parse().unwrap(),
        Environment { folder: ".".as_ref(), data: &[], reserved: &[] },
    )
    .unwrap()
}

#[tokio::test]
async fn no_step_brings_an_array_to_the_host() {
    let plan = plan(
        r#"
        inputs = [
          { name = "table", type = "i32", shape = [2, 3] },
          { name = "x", type = "i32", shape = [3] },
          { name = "beside", type = "f32", shape = [1] },
        ]
        outputs = ["down", "along", "product", "spectrum", "places", "is_there"]
        steps = [
          { job = "scan", parameters = { axis = 0, inclusive = true }, inputs.values = "table", outputs.scan = "down" },
          { job = "scan", parameters = { axis = 1, inclusive = true }, inputs.values = "down", outputs.scan = "along" },
          { job = "matvec", inputs = { matrix = "along", vector = "x" }, outputs.product = "product" },
          { job = "eigen", inputs = { diagonal = "product", off_diagonal = "beside" }, outputs.eigenvalues = "spectrum" },
          { job = "search", inputs = { sorted = "product", keys = "x" }, outputs = { upper = "places", found = "is_there" } },
        ]"#,
    );
    let device = own_device();
    let actors = ActorCache::new(&device);
    let inputs = [
        Tensor::new([2, 3], vec![1, 2, 3, 4, 5, 6]).unwrap(),
        vec![-3, 0, 1].into(),
        vec![0f32].into(),
    ];
    let inputs = inputs.map(Array::from).into();
    let results =
        plan.call(CallContext::unlimited(&actors), inputs, &Parameters::default()).await.unwrap();
    assert_eq!(device.stats().downloads, 0);
    let expected = [
        Tensor::new([2, 3], vec![1i64, 2, 3, 5, 7, 9]).unwrap(),
        Tensor::new([2, 3], vec![1i64, 3, 6, 5, 12, 21]).unwrap(),
        vec![3i64, 6].into(),
        vec![3.0, 6.0].into(),
        vec![0u64; 3].into(),
        vec![0u32; 3].into(),
    ];
    assert_eq!(read(results).await.unwrap(), expected);
}

/// Adds up the device memory that is asked for beyond the forecast.
#[derive(Default)]
struct Extensions(AtomicU64);

impl Budget for Extensions {
    fn check_work(&self, _: &str, _: u128) -> Result<()> {
        Ok(())
    }

    fn extend(&self, memory: Footprint) -> BoxFuture<'_, Result<()>> {
        self.0.fetch_add(memory.device, Ordering::Relaxed);
        Box::pin(async { Ok(()) })
    }
}

#[tokio::test]
async fn the_budget_is_asked_only_for_what_the_forecast_could_not_know() {
    let plan = plan(
        r#"
        inputs = [
          { name = "x", type = "f32", shape = ["n"] },
          { name = "keep", type = "u32", shape = ["n"] },
          { name = "keys", type = "f32", shape = ["m"] },
        ]
        outputs = ["in_order"]
        steps = [
          { job = "select", inputs = { values = "x", flags = "keep" }, outputs.selected = "kept" },
          { job = "sort_with_values", inputs = { keys = "keys", values = "kept" }, outputs.sorted_values = "in_order" },
        ]"#,
    );
    let run = async |keep: Vec<u32>, keys: Vec<f32>| {
        let budget = Extensions::default();
        let inputs =
            [Tensor::from(vec![10f32, 20.0, 30.0]), keep.into(), keys.into()].map(Array::from);
        let context = CallContext { budget: &budget, ..context() };
        let results = plan.call(context, inputs.into(), &Parameters::default()).await.unwrap();
        (read(results).await.unwrap().remove(0), budget.0.into_inner())
    };
    assert_eq!(run(vec![1; 3], vec![3.0, 2.0, 1.0]).await, (vec![30f32, 20.0, 10.0].into(), 0));
    // With all three values the second step would be refused, so the forecast ends before it.
    let (results, extended) = run(vec![1, 0, 1], vec![2.0, 1.0]).await;
    assert!(results == vec![30f32, 10.0].into() && extended > 0);
}
