//! A formula in Rust is a job like any other.

use cl_actors::{Activity, ErrorKind, MemRef, NdRange, Pipeline, SharedMemRef};
use cl_actors_arrays::formula::{Array, Formula, Matrix, Scalar, arange, constant};
use cl_actors_kernels::{Layout, Select};
use cl_actors_tests::{device, fails, system_with, wait};

type Query = (Array<f32>, Array<f32>, Scalar<f32>);

fn revenue() -> Formula<Query, Scalar<f32>> {
    Formula::new(|price: Array<f32>, amount: Array<f32>, limit: Scalar<f32>| {
        (price * amount).filter(price.ge(limit)).sum()
    })
}

#[test]
fn a_formula_takes_arrays_and_scalars_from_either_side_and_answers_in_kind() {
    let device = device();
    let revenue = wait(revenue().spawn(&device));
    let (prices, amounts) = (vec![0.5, 0.7, 4.0], vec![8.0, 10.0, 0.5]);
    assert_eq!(wait(revenue.send((prices.clone(), amounts.clone(), 0.7))), 9.0);

    let (prices, limit) = (wait(device.upload(prices)).share(), wait(device.upload(vec![1.0])));
    let total: MemRef<f32> = wait(revenue.send((prices.clone(), amounts.clone(), limit)));
    assert_eq!(wait(total.read()), [2.0]);
    let views = (prices.slice(1..).unwrap(), prices.slice(..2).unwrap(), 0.0);
    assert_eq!(wait(wait(revenue.send(views)).read()), [0.7 * 0.5 + 4.0 * 0.7]);
    fails(
        revenue.send((prices.clone(), amounts, prices.clone())),
        ErrorKind::Invalid,
        &["one element"],
    );
    fails(
        revenue.send((prices, vec![1.0], 0.0)),
        ErrorKind::Invalid,
        &["lengths, 3 and 1", "in_rust.rs:12:9"],
    );
}

#[test]
fn a_formula_is_a_stage_among_kernel_actors_and_a_trace_shows_its_actors() {
    let system = system_with(|_| {});
    let device = system.default_device().unwrap();
    let program =
        wait(device.build("kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }"));
    let twice = program
        .kernel::<Vec<f32>>("twice")
        .in_out::<MemRef<f32>>()
        .range(|x| NdRange::new(x.len()));
    // SAFETY: a work-item touches only its own element.
    let twice = wait(unsafe { twice.spawn() });
    let shares = wait(Formula::new(|x: Array<f32>| (x / x.sum(), x.argmax())).spawn(&device));
    assert_eq!(
        shares.explain(),
        ["reduce: sum(input_1), argmax(input_1)", "map: input_1 / sum(input_1)"]
    );
    let format = Pipeline::from_fn("format", |(shares, top): (Vec<f32>, i64)| {
        Ok(format!("{shares:?} {top}"))
    });
    let report = format * shares.pipeline() * twice;

    let trace = system.trace();
    assert_eq!(wait(report.send(vec![1.0, 2.0, 1.0])), "[0.25, 0.5, 0.25] 1");
    let mut spans = cl_actors::block_on(trace.take());
    spans.retain(|span| span.activity == Activity::Kernel);
    spans.sort_by_key(|span| span.start);
    assert_eq!(Vec::from_iter(spans.iter().map(|span| &*span.stage)), ["twice", "reduce", "map"]);
}

#[test]
fn scalars_and_lengths_stay_on_the_device_with_no_wait() {
    let device = device();
    let step = Formula::new(|x: Array<f32>, scale: Scalar<f32>| {
        let next = x * scale / x.max();
        (next, next.min() + 1.0)
    });
    let (step, flagged) = (wait(step.spawn(&device)), wait(Select::<f32>::new().flagged(&device)));
    let values = wait(device.upload(vec![9.0, 1.0, 2.0, 4.0]));
    let mut state =
        (wait(flagged.send((values, vec![0u8, 1, 1, 1]))), wait(device.upload(vec![2.0])));
    let waits = device.stats().waits;
    for _ in 0..3 {
        state = wait(step.send(state));
    }
    assert_eq!(device.stats().waits, waits);
    assert_eq!(wait(state.0.read()), [0.34375, 0.6875, 1.375]);
}

#[test]
fn results_that_are_inputs_or_repeats_get_memory_of_their_own() {
    let device = device();
    let formula =
        Formula::new(|x: Array<u16>, n: Scalar<u8>| (x, x.sort(), x.sort(), n, x.slice(.., n)));
    let x: SharedMemRef<u16> = wait(device.upload(vec![7, 3])).share();
    let (mut same, sorted, mut again, n, first) =
        wait(wait(formula.spawn(&device)).send((x.clone(), 1)));
    wait(same.fill(0));
    wait(again.fill(0));
    assert_eq!(
        [x, sorted.share(), first.share()].map(|own| wait(own.read())),
        [vec![7, 3], vec![3, 7], vec![7]]
    );
    assert_eq!(wait(n.read()), [1]);
}

#[test]
fn a_formula_takes_more_arrays_than_a_kernel_has_room_to_describe() {
    let total = Formula::new(|columns: [Array<i32>; 40]| {
        columns.into_iter().reduce(|a, b| a + b).unwrap().cumsum()
    });
    let columns: [Vec<i32>; 40] = std::array::from_fn(|column| vec![column as i32, 1]);
    assert_eq!(wait(wait(total.spawn(&device())).send(columns)), [780, 820]);
}

#[test]
fn the_methods_mean_what_numpy_means() {
    let formula = Formula::new(|x: Array<i32>, a: Matrix<f32>| {
        let (places, zero) = (arange(x.len()), constant(0));
        (
            (10 - x).floor_div(4) * x.floor_mod(-3).abs() + (-x).pow(3).maximum(-30),
            (x.gt(2) & !x.eq(4) | x.le(1))
                .select(x.slice(1, ..).concat(zero), x.strided(.., .., -1)),
            x.scatter(places.floor_div(2), x.cummin()).gather(x.argsort()),
            x.unique().upper_bound(x) - x.sort().lower_bound(3),
            a * x.cast::<f32>().sqrt().floor(),
            (x.lt(0).any(), x.ne(0).all(), x.mean(), x.dot(x)),
        )
    });
    let matrix = cl_actors_kernels::Matrix::new(
        vec![1.0, 0.0, 1.0, 1.0, 1.0, 2.0, 1.0, 3.0],
        2,
        4,
        Layout::ColumnMajor,
    );
    let (a, b, c, d, e, (any, all, mean, dot)) =
        wait(wait(formula.spawn(&device())).send((vec![3, 1, 4, 1], matrix.unwrap())));
    assert_eq!((a, b, c), (vec![-27, 3, -28, 3], vec![1, 4, 1, 0], vec![1, 1, 1, 4]));
    assert_eq!((d, e), (vec![0, -1, 1, -1], vec![5.0, 8.0]));
    assert_eq!((any.into(), all.into(), mean, dot), (false, true, 2.25, 27));
}

#[test]
fn a_value_of_another_formula_is_refused() {
    let mut kept = None;
    Formula::new(|x: Array<f32>| *kept.insert(x)).explain().unwrap();
    let mixed = Formula::new(|y: Array<f32>| y + kept.unwrap());
    fails(mixed.spawn(&device()), ErrorKind::Invalid, &["another formula", "in_rust.rs"]);
}

#[test]
fn slices_stand_for_arrays_and_matrices() {
    let formula =
        Formula::new(|m: Matrix<f32>, x: Array<f32>, factor: Scalar<f32>, y: Array<f32>| {
            (m * x * factor + y, x.sum())
        });
    let job = wait(formula.spawn(&device()));
    for len in [3, 40_000] {
        let ones = vec![1.0; 2 * len];
        let matrix = cl_actors_kernels::Matrix::new(&ones[..], 2, len, Layout::RowMajor).unwrap();
        let found = wait(job.send_borrowed((matrix, &ones[..len], 2.0, vec![0.0, 1.0])));
        assert_eq!(found, (vec![2.0 * len as f32, 2.0 * len as f32 + 1.0], len as f32));
    }
}
