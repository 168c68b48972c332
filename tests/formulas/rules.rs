//! The promises that hold inside a formula.

use cl_actors_arrays::{ActorCache, Parameters, Tensor};
use cl_actors_kernels::{Op, Reduce, Scan};
use cl_actors_tests::{device, device_with, pretending, seeded, small_tunings, wait};
use rand::RngExt;

use crate::eval;

#[track_caller]
fn gives(actors: &ActorCache, text: &str, arrays: &[(&str, Tensor)], expected: &[Tensor]) {
    let found = eval(actors, text, arrays, &Parameters::default().with("t", 0.7));
    assert_eq!(found.unwrap_or_else(|error| panic!("{error}")), expected, "{text}");
}

#[track_caller]
fn fails(actors: &ActorCache, text: &str, arrays: &[(&str, Tensor)], kind: &str, words: &str) {
    let error = eval(actors, text, arrays, &Parameters::default()).unwrap_err();
    assert!(error.to_string().matches("column").count() <= 1, "{text}: {error}");
    assert!(error.kind() == kind && error.to_string().contains(words), "{text}: {error:?}");
}

#[test]
fn subnormals_keep_their_order_and_their_sums_on_a_device_that_flushes_them() {
    pretending("flushing", || {
        let [one, two, three] = [1, 2, 3].map(f32::from_bits);
        let arrays = [("x", vec![three, one, -two].into()), ("y", vec![two; 3].into())];
        let expected = [vec![three], vec![two, one, -two], vec![three, f32::from_bits(4), two]];
        let text = "x[x > y], minimum(x, y), cumsum(x)";
        gives(&ActorCache::new(&device()), text, &arrays, &expected.map(Tensor::from));
    });
}

#[test]
fn a_threshold_has_the_type_of_its_array_and_a_new_one_builds_nothing() {
    let actors = ActorCache::new(&device());
    let x = [("x", vec![0.1f32, 0.7, 0.9].into()), ("secret_name", vec![5.0f32; 9].into())];
    gives(&actors, "x[x >= t]", &x, &[vec![0.7f32, 0.9].into()]);
    gives(&actors, "x[x >= 0.8125]", &x, &[vec![0.9f32].into()]);
    gives(&actors, "secret_name[secret_name >= 31337]", &x, &[Vec::<f32>::new().into()]);
    let [source] = &actors.formula_sources()[..] else { panic!("more than one program was built") };
    assert!(["secret", "31337", "8125", "0.7"].iter().all(|word| !source.contains(word)));
}

#[test]
fn only_elements_that_count_fail_a_request_and_the_error_names_the_first() {
    let device = device();
    let mut b = vec![2; 1_100_000];
    for zero in [1_099_999, 1_050_000, 1_070_000] {
        b[zero] = 0;
    }
    let kept = Tensor::from(vec![3i64 * (1_100_000 - 3)]);
    let arrays = [("a", vec![7; b.len()].into()), ("b", b.into())];
    let actors = ActorCache::new(&device);
    gives(
        &actors,
        "sum((a // b)[b != 0]), sum(where(b != 0, a // b, 0))",
        &arrays,
        &[kept.clone(), kept],
    );
    gives(
        &actors,
        "(a // b)[b != 0][::500000], (a // b)[3]",
        &arrays,
        &[vec![3; 3].into(), vec![3].into()],
    );
    let words = "division by zero at index 1050000, at column 5:\n  1 + a // b\n      ^^^^^^";
    fails(&actors, "1 + a // b", &arrays, "invalid", words);
}

#[test]
fn overflow_casts_indices_and_lengths_are_checked() {
    let actors = ActorCache::new(&device());
    let arrays = [
        ("x", vec![1, 50_000, 3].into()),
        ("one", vec![2].into()),
        ("i", vec![-3i64, 2, 3, -4].into()),
        ("big", vec![3e38f32, 3e38, -3e38].into()),
    ];
    for (text, kind, words) in [
        ("x[i]", "invalid", "out of range at index 2"),
        ("x * x", "overflow", "does not fit i32 at index 1"),
        ("i16(x)", "overflow", "does not fit i16 at index 1"),
        ("x + 2**40", "overflow", "i32 cannot hold 1099511627776"),
        ("x + i", "invalid", "different lengths, 3 and 4"),
        ("x[x > 1] + i[i > 2]", "invalid", "different lengths, 2 and 1"),
        ("dot(x, one)", "invalid", "different lengths, 3 and 1"),
        ("x * 10**-len(x)", "invalid", "make it a float"),
        ("1 + searchsorted(x, 2)", "invalid", "at column 5"),
        ("sort(x * x)", "overflow", "at index 1, at column 6:\n  sort(x * x)\n       ^^^^^"),
        ("cumsum(big)", "overflow", "the running sum does not fit f32 at index 1"),
        ("sum(abs(big))", "overflow", "the sum does not fit f32"),
        ("dot(big, big)", "overflow", "does not fit f32 at index 0"),
        ("x[::0]", "invalid", "cannot be 0"),
        ("arange(2**60)", "too_large", "too long"),
        ("arange(max(x) * 1000)", "too_large", "depends on values"),
    ] {
        fails(&actors, text, &arrays, kind, words);
    }
    gives(
        &actors,
        "sum(big), big + big",
        &arrays,
        &[vec![3e38f32].into(), vec![f32::INFINITY, f32::INFINITY, -f32::INFINITY].into()],
    );
}

#[test]
fn an_empty_selection_has_the_sum_0_an_empty_scan_and_no_maximum() {
    let (actors, x) = (ActorCache::new(&device()), [("x", vec![1f32, 2.0].into())]);
    let found =
        eval(&actors, "y = x[x > 5]; 1 / sum(y), cumsum(y), len(y)", &x, &Parameters::default());
    assert_eq!(
        found.unwrap(),
        [vec![f32::INFINITY].into(), Vec::<f32>::new().into(), vec![0i64].into()]
    );
    fails(&actors, "max(x[x > 5])", &x, "invalid", "an empty array has no maximum");
}

fn reals(seed: u64, len: usize) -> Vec<f32> {
    let mut random = seeded(seed);
    (0..len).map(|_| random.random_range(-1.0..3.0)).collect()
}

#[test]
fn fusing_changes_no_bit_of_elementwise_results() {
    let (actors, none) = (ActorCache::new(&device()), Parameters::default());
    let [a, b, c] = [1, 2, 3].map(|seed| reals(seed, 5003));
    let on_host = Vec::from_iter((0..a.len()).map(|index| a[index] * b[index] + c[index]));
    let mut arrays = vec![("a", a.into()), ("b", b.into()), ("c", c.into())];
    for (name, step) in [("p", "a * b"), ("s", "p + c"), ("e", "exp(s)"), ("q", "e / a")] {
        arrays.push((name, eval(&actors, step, &arrays, &none).unwrap().remove(0)));
    }
    let fused = eval(&actors, "s = a * b + c; s, (exp(s) / a)[a < 9]", &arrays, &none).unwrap();
    assert_eq!(fused, [on_host.into(), arrays.pop().unwrap().1]);
}

#[test]
fn sums_have_the_bits_of_the_plain_jobs_also_without_f64() {
    for device in [device(), device_with(|config| config.use_f64 = false)] {
        let x = reals(4, 300_007);
        let sum = wait(wait(Reduce::<f32>::new(Op::Sum).spawn(&device)).send(x.clone()));
        let sums = wait(wait(Scan::<f32>::inclusive().spawn(&device)).send(x.clone()));
        let (actors, x) = (ActorCache::new(&device), [("x", x.into())]);
        gives(&actors, "sum(x)", &x, &[vec![sum].into()]);
        gives(&actors, "cumsum(x)", &x, &[sums.into()]);
    }
}

#[test]
fn fused_sums_keep_their_accuracy_and_repeat_their_bits_in_each_shape() {
    let (device, none) = (device(), Parameters::default());
    let x = reals(5, 200_003);
    let exact: f64 = x.iter().filter(|&&x| x > 0.5).map(|&x| f64::from(x * x)).sum();
    for tuning in small_tunings(&device) {
        let (actors, x) = (ActorCache::with_tuning(&device, tuning), [("x", x.clone().into())]);
        let run = || eval(&actors, "y = (x * x)[x > 0.5]; sum(y), cumsum(y)", &x, &none).unwrap();
        let first = run();
        assert!((0..3).all(|_| run() == first), "{tuning:?}");
        for result in first {
            let last = *result.into_values().into_vec::<f64>().unwrap().last().unwrap();
            assert!(
                (last - exact).abs() <= exact * f64::from(f32::EPSILON) / 2.0 * 1.001,
                "{tuning:?}"
            );
        }
    }
}

#[test]
fn running_extremes_keep_subnormals_in_order_on_a_device_that_flushes_them() {
    cl_actors_tests::pretending("flushing", || {
        let rising = Vec::from_iter((1..100).map(f32::from_bits));
        let (actors, x) = (ActorCache::new(&device()), [("x", rising.clone().into())]);
        let found = eval(&actors, "cummax(x), cummin(x)", &x, &Parameters::default()).unwrap();
        assert_eq!(found, [rising.clone().into(), vec![rising[0]; 99].into()]);
    });
}
