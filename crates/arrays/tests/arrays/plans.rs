//! Plans: their arrays stay on the device, and their forecasts cover them.

use cl_actors_arrays::{
    ActorCache, Array, CallContext, Definition, Environment, Parameters, Plan, Tensor, Values,
};

use crate::{context, fails, own_device, read};

fn here() -> Environment<'static> {
    Environment { folder: ".".as_ref(), data: &[], reserved: &[] }
}

fn plan(toml: &str) -> Plan {
    let mut definition: Definition = toml.parse().unwrap();
    // SAFETY: the only kernel that these tests run writes one value to an output of one value.
    unsafe { definition.trust_kernels() };
    Plan::new(&definition, here()).unwrap()
}

const SEVEN: &str = r#"
    outputs = ["y"]
    [[steps]]
    file = "tests/arrays/seven.cl"
    kernel = "seven"
    range = [1]
    arguments = [{ role = "output", name = "y", type = "u32", shape = [1] }]"#;

#[test]
fn a_kernel_step_is_refused_unless_it_is_trusted() {
    fails(Plan::new(&SEVEN.parse().unwrap(), here()), "invalid", "trust_kernels");
}

#[tokio::test]
async fn a_plan_runs_its_kernels_on_the_device_of_each_call() {
    let plan = plan(SEVEN);
    for device in [own_device(), own_device()] {
        let (actors, none) = (ActorCache::new(&device), Parameters::default());
        let results = plan.call(CallContext::unlimited(&actors), Vec::new(), &none).await.unwrap();
        assert_eq!(read(results).await.unwrap(), [vec![7u32].into()]);
        assert!(device.stats().launches > 0);
    }
}

#[tokio::test]
async fn a_step_fails_the_call_even_if_its_results_are_unused() {
    for (step, kind, cause) in [
        (
            "job = 'search', inputs = { sorted = 'x', keys = 'x' }, outputs.lower = 'y'",
            "invalid",
            "sorted",
        ),
        (
            "job = 'search', inputs = { sorted = 'x', keys = 'x' }, outputs = {}",
            "invalid",
            "sorted",
        ),
        ("job = 'scan', inputs.values = 'x', outputs.scan = 'y'", "overflow", "i64"),
        ("job = 'reduce', inputs.values = 'x', outputs.total = 'y'", "overflow", "i64"),
    ] {
        let inputs = "inputs = [{ name = 'x', type = 'i64', shape = ['n'] }]";
        let plan = plan(&format!("{inputs}\noutputs = ['x']\nsteps = [{{ {step} }}]"));
        let x = vec![Tensor::from(vec![i64::MAX, 2, 1]).into()];
        fails(plan.call(context(), x, &Parameters::default()).await, kind, cause);
    }
}

#[tokio::test]
async fn no_step_brings_an_array_to_the_host() {
    let plan = plan(
        r#"
        inputs = [
          { name = "table", type = "i32", shape = [2, 3] },
          { name = "x", type = "i32", shape = [3] },
          { name = "beside", type = "f32", shape = [1] },
          { name = "floats", type = "f16", shape = [2, 2] },
        ]
        outputs = ["down", "along", "product", "spectrum", "places", "is_there", "running"]
        steps = [
          { job = "scan", parameters = { axis = 0, inclusive = true }, inputs.values = "table", outputs.scan = "down" },
          { job = "scan", parameters = { axis = 1, inclusive = true }, inputs.values = "down", outputs.scan = "along" },
          { job = "matvec", inputs = { matrix = "along", vector = "x" }, outputs.product = "product" },
          { job = "eigen", inputs = { diagonal = "product", off_diagonal = "beside" }, outputs.eigenvalues = "spectrum" },
          { job = "search", inputs = { sorted = "product", keys = "x" }, outputs = { upper = "places", found = "is_there" } },
          { job = "scan", parameters = { axis = 0 }, inputs.values = "floats", outputs.scan = "running" },
        ]"#,
    );
    let device = own_device();
    let actors = ActorCache::new(&device);
    let inputs = [
        Tensor::new([2, 3], vec![1, 2, 3, 4, 5, 6]).unwrap(),
        vec![-3, 0, 1].into(),
        vec![0f32].into(),
        Tensor::new([2, 2], vec![1f32, 2.0, 3.0, 4.0]).unwrap(),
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
        Tensor::new([2, 2], vec![0f32, 0.0, 1.0, 2.0]).unwrap(),
    ];
    assert_eq!(read(results).await.unwrap(), expected);
}

#[tokio::test]
async fn a_forecast_covers_steps_whose_lengths_depend_on_values() {
    let plan = plan(
        r#"
        inputs = [
          { name = "x", type = "u8", shape = ["n"] },
          { name = "keep", type = "bool", shape = ["n"] },
          { name = "keys", type = "f32", shape = ["m"] },
        ]
        outputs = ["distinct", "lengths", "sums"]
        steps = [
          { job = "select", inputs = { values = "x", flags = "keep" }, outputs.selected = "kept" },
          { job = "sort_with_values", inputs = { keys = "keys", values = "kept" }, outputs.sorted_values = "in_order" },
          { job = "unique", inputs.values = "in_order", outputs.unique = "distinct" },
          { job = "run_lengths", inputs.values = "in_order", outputs.lengths = "lengths" },
          { job = "scan", computed.init = "60 / len(kept)", inputs.values = "in_order", outputs.scan = "sums" },
        ]"#,
    );
    let inputs = |keep: [u8; 4]| {
        let keep = Values::Bool(keep.to_vec()).into();
        [Tensor::from(vec![10u8, 20, 30, 30]), keep, vec![3f32, 2.0, 1.0].into()].map(Array::from)
    };
    let none = Parameters::default();
    let results = plan.call(context(), inputs([1, 0, 1, 1]).into(), &none).await.unwrap();
    let expected = [vec![30u8, 10].into(), vec![2u64, 1].into(), vec![20u64, 50, 80].into()];
    assert_eq!(read(results).await.unwrap(), expected);
    let forecast =
        plan.forecast(context(), &inputs([1; 4]).map(|input| input.outline()), &none).unwrap();
    assert!(forecast.outputs.iter().all(|output| output.is_upper_bound && output.shape == [4]));
    fails(
        plan.call(context(), inputs([1; 4]).into(), &none).await,
        "invalid",
        "3 keys, but 4 values",
    );
}

#[test]
fn a_size_that_depends_on_values_is_forecast_at_its_worst() {
    let forecast = |size: &str| {
        let plan = plan(&format!(
            r#"
            inputs = [{{ name = "x", type = "f32", shape = ["n"] }}]
            outputs = ["y"]
            [[steps]]
            job = "unique"
            inputs.values = "x"
            outputs.unique = "kept"
            [[steps]]
            file = "src/small_kernels.cl"
            kernel = "never_built"
            range = [1]
            arguments = [{{ role = "output", name = "y", type = "u8", shape = ["{size}"] }}]"#
        ));
        let x = Array::from(Tensor::from(vec![0f32; 100])).outline();
        plan.forecast(context(), &[x], &Parameters::default())
            .map(|forecast| forecast.outputs[0].count())
    };
    for (size, worst) in [
        ("len(kept) - 1", 99),
        ("n - len(kept)", 100),
        ("len(kept) * len(kept)", 10_000),
        ("round_up(len(kept), 64)", 128),
        ("ceil_div(3 * n, len(kept))", 300),
        ("len(kept) % 7 + (len(kept) == 50)", 8),
    ] {
        assert_eq!(forecast(size), Ok(worst), "{size}");
    }
    fails(forecast("1 / (0.5 * len(kept))"), "invalid", "no upper bound");
}
