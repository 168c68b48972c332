//! Every operation, through its description, and the edges of some.

use cl_actors_arrays::{
    ActorCache, Array, CallContext, DataType, OPERATIONS, Parameters, Tensor, Values,
};

use crate::{call, context, fails, on_device, own_device, read};

#[tokio::test]
async fn every_operation_has_a_check_and_passes_it() {
    for operation in OPERATIONS {
        assert_eq!(operation.check(context(), DataType::F32).await, Ok(true), "{}", operation.name);
        for narrow in [DataType::U8, DataType::F16] {
            operation.check(context(), narrow).await.expect(operation.name);
        }
    }
}

#[tokio::test]
async fn every_operation_gives_on_the_device_what_it_gives_on_the_host_within_its_forecast() {
    /// Buffers are rounded up, and statuses have a slab.
    const SLACK: u64 = 128 << 10;
    let device = own_device();
    let actors = ActorCache::new(&device);
    let context = CallContext::unlimited(&actors);
    for operation in OPERATIONS {
        let samples = operation.samples(DataType::F32, 400_000).into_iter();
        // Other operators and directions have the same routes and sizes.
        let is_plain = |name: &String| name != "op" && name != "descending";
        for sample in samples.filter(|sample| sample.parameters.0.keys().all(is_plain)) {
            let (name, parameters) = (operation.name, &sample.parameters);
            let tensors = operation.inputs_of(&sample, DataType::F32).unwrap();
            let mut uploaded = Vec::new();
            for tensor in &tensors {
                uploaded.push(on_device(context, tensor.clone()).await);
            }
            let mut answers = Vec::new();
            for inputs in [tensors.into_iter().map(Array::from).collect(), uploaded.clone()] {
                let outlines: Vec<_> = inputs.iter().map(Array::outline).collect();
                let forecast = operation.forecast(context, &outlines, parameters).unwrap();
                device.trim();
                let before = device.stats().bytes_reserved;
                let results =
                    read(operation.call(context, inputs, parameters).await.unwrap()).await.unwrap();
                let taken = device.stats().bytes_reserved.saturating_sub(before);
                assert!(
                    taken <= forecast.memory.device + SLACK,
                    "{name} {parameters:?} took {taken}: {forecast:?}"
                );
                for (result, outline) in results.iter().zip(&forecast.outputs) {
                    assert_eq!(result.values().data_type(), outline.data_type);
                    assert!(result.values().len() <= outline.count());
                }
                answers.push(results);
            }
            assert!(answers[0] == answers[1], "{name} {parameters:?}");
        }
    }
}

#[tokio::test]
async fn flags_runs_pairs_and_segments_take_edges_and_name_mistakes() {
    let none = Parameters::default();
    let (values, empty) =
        (|| Tensor::from(vec![3f32, 1.0, 4.0]), || Tensor::from(Vec::<f32>::new()));
    let flags = Tensor::from(vec![f32::NAN, -0.0, 0.5]);
    assert_eq!(call("select", [values(), flags], &none).await.unwrap(), [vec![3f32, 4.0].into()]);
    let flags = Tensor::from(Values::Bool(vec![0; 3]));
    assert_eq!(call("select", [values(), flags], &none).await.unwrap(), [empty()]);
    assert_eq!(call("select", [empty(), empty()], &none).await.unwrap(), [empty()]);
    assert_eq!(
        call("run_lengths", [empty()], &none).await.unwrap(),
        [empty(), Vec::<u64>::new().into()]
    );
    let pairs = call("sort_with_values", [values(), vec![-1i64, i64::MAX, 7].into()], &none).await;
    assert_eq!(pairs.unwrap(), [vec![1f32, 3.0, 4.0].into(), vec![i64::MAX, -1, 7].into()]);
    let segments = |offsets: Vec<i64>| [values(), offsets.into()];
    let from_ten = none.clone().with("init", 10);
    let sums = call("segmented_scan", segments(vec![0, 2, 2, 3]), &from_ten).await;
    assert_eq!(sums.unwrap(), [vec![10f32, 13.0, 10.0].into()]);

    fails(call("select", [values(), empty()], &none).await, "invalid", "3 values, but 0 flags");
    fails(
        call("sort_with_values", [values(), empty()], &none).await,
        "invalid",
        "3 keys, but 0 values",
    );
    fails(call("segmented_scan", segments(vec![0, 2]), &none).await, "invalid", "offsets must");
    fails(call("segmented_scan", segments(vec![0, -1, 3]), &none).await, "invalid", "offsets: u64");
    fails(call("select", [values()], &none).await, "invalid", "values, flags");
    fails(call("unique", [values()], &from_ten).await, "invalid", "no parameter \"init\"");
}

#[tokio::test]
async fn a_product_of_integers_on_the_device_is_exact_or_an_error() {
    let matrix = Tensor::new([2, 2], vec![(1i64 << 40) + 1, -(1 << 40), 3, 4]).unwrap();
    let times = async |x: Vec<i64>| {
        let inputs = [on_device(context(), matrix.clone()).await, on_device(context(), x).await];
        call("matvec", inputs, &Parameters::default()).await
    };
    assert_eq!(times(vec![5, 5]).await.unwrap(), [vec![5i64, 35].into()]);
    // The sum is small, but its terms would be rounded.
    fails(times(vec![(1 << 20) + 1; 2]).await, "overflow", "2^53");
}

#[tokio::test]
async fn each_line_of_a_table_of_floats_has_the_bits_that_it_has_alone() {
    let inclusive = Parameters::default().with("inclusive", true);
    for len in [7, 70_000] {
        let row = |first: usize| Vec::from_iter((first..first + len).map(|k| 1.0 / (k + 1) as f32));
        let table = Tensor::new([2, len], [row(0), row(5)].concat()).unwrap();
        let alone = call("scan", [Tensor::from(row(5))], &inclusive).await.unwrap().remove(0);
        for table in [table.clone().into(), on_device(context(), table).await] {
            let rows = call("scan", [table], &inclusive.clone().with("axis", 1)).await.unwrap();
            assert!(rows[0].values().bytes()[4 * len..] == *alone.values().bytes());
        }
    }
}
