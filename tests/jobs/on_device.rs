//! Every job takes device memory, views and lengths that are still on the device, and answers in kind.

use cl_actors::{Device, ErrorKind, MemRef, SharedMemRef};
use cl_actors_kernels::{
    Eigen, Layout, Map, MatVec, Matrix, Op, Operator, Reduce, Scan, Search, Select, Sort,
    Tridiagonal, Tuning,
};
use cl_actors_tests::{
    Sample, device, device_with, fails, on_oclgrind_across_groups, seeded, small_tunings, wait,
};

use crate::expression;

/// A job with two ways in, which must agree.
type Check = Box<dyn Fn(&dyn Fn() -> SharedMemRef<i32>, Vec<i32>)>;

fn checks(device: &Device, tuning: Tuning) -> Vec<Check> {
    macro_rules! check {
        ($job:expr, |$answer:pat_param| $read:expr, |$on_host:pat_param| $expected:expr) => {{
            let job = wait($job);
            Box::new(move |array: &dyn Fn() -> SharedMemRef<i32>, values: Vec<i32>| {
                let ($answer, $on_host) = (wait(job.send(array())), wait(job.send(values)));
                assert!($read == $expected, "{} with {tuning:?}", stringify!($job));
            }) as Check
        }};
        ($job:expr) => {
            check!($job, |array| wait(array.read()), |vector| vector)
        };
    }
    let select = Select::<i32>::new().tuning(tuning);
    let operator = Operator::<i32>::new(expression("b != 0 ? b : a")).start(9).tuning(tuning);
    let sum = Reduce::<i32, i64>::new(Op::Sum).tuning(tuning);
    vec![
        check!(Scan::<i32, i64>::exclusive().tuning(tuning).spawn(device)),
        check!(Scan::<i32>::inclusive().op(Op::Min).tuning(tuning).spawn(device)),
        check!(sum.spawn(device), |one| wait(one.read()), |sum| [sum]),
        check!(operator.reduce(device), |one| wait(one.read()), |last| [last]),
        check!(operator.exclusive_scan(device)),
        check!(Map::<i32, f32>::new(expression("x + i")).tuning(tuning).spawn(device)),
        check!(select.keep_if(&expression("x + i % 2 > 0"), device)),
        check!(select.run_lengths(device), |(a, b)| (wait(a.read()), wait(b.read())), |both| both),
        check!(Sort::<i32>::descending().tuning(tuning).argsort::<u32>(device)),
    ]
}

fn views_and_selections_agree(device: &Device, tuning: Tuning, len: usize) {
    let random = &mut seeded(14);
    let values: Vec<i32> = (0..len).map(|_| i32::small(random)).collect();
    let all = wait(device.upload(values.clone())).share();
    let flagged = wait(Select::<i32>::new().flagged(device));
    let checks = checks(device, tuning);
    for range in [1..len, 2..7, 4..len - 1, 64..len, 3..3] {
        let (view, own) = (all.slice(range.clone()).unwrap(), &values[range]);
        checks.iter().for_each(|check| check(&|| view.clone(), own.to_vec()));
    }
    for kept in [0, 1, len / 2, len] {
        let flags = Vec::from_iter((0..len).map(|place| u8::from(place < kept)));
        let selected = || wait(flagged.send((all.clone(), flags.clone()))).share();
        checks.iter().for_each(|check| check(&selected, values[..kept].to_vec()));
    }
}

#[test]
fn views_and_selections_give_what_their_values_give() {
    let device = device();
    for tuning in small_tunings(&device) {
        views_and_selections_agree(&device, tuning, 9001);
    }
    views_and_selections_agree(&device, Tuning::best(device.info()), 700_001);
}

#[test]
fn views_and_selections_are_clean_under_oclgrind() {
    on_oclgrind_across_groups("-cl-opt-disable", || {
        let device = device();
        views_and_selections_agree(&device, *small_tunings(&device).last().unwrap(), 1100);
    });
}

#[test]
fn a_scan_of_a_selection_makes_no_wait() {
    let device = device();
    let scan = wait(Scan::<u32, u64>::inclusive().spawn(&device));
    let keep_if = wait(Select::<u32>::new().keep_if(&expression("x % 3 == 0"), &device));
    let both = scan.pipeline::<MemRef<u32>, MemRef<u64>>() * keep_if.pipeline::<MemRef<u32>, _>();
    for len in [10, 3_000_000] {
        let values = wait(device.upload((0..len).collect()));
        let before = device.stats();
        let sums = wait(both.send(values));
        let after = device.stats();
        assert_eq!((after.waits, after.downloads), (before.waits, before.downloads));
        let thirds = 0..u64::from(len).div_ceil(3);
        assert!(wait(sums.read()).into_iter().eq(thirds.map(|k| 3 * k * (k + 1) / 2)));
    }
}

#[test]
fn the_extreme_of_an_empty_selection_is_an_error() {
    let device = device();
    let none = wait(Select::<f32>::new().keep_if(&expression("x > 1"), &device));
    let nothing = || wait(none.send(wait(device.zeros::<f32>(500_000))));
    let maximum = wait(Reduce::<f32>::new(Op::Max).spawn(&device)).pipeline();
    let first = wait(Operator::<f32>::new(expression("a")).reduce(&device)).pipeline();
    fails(maximum.send(nothing()), ErrorKind::Invalid, &["empty"]);
    fails(first.send(nothing()), ErrorKind::Invalid, &["empty"]);
}

#[test]
fn jobs_of_several_arrays_answer_in_kind() {
    let device = device();
    let view = |values: &[f32]| {
        wait(device.upload([&[f32::NAN], values].concat())).share().slice(1..).unwrap()
    };
    let matrix = Matrix::new(view(&[1.0, 2.0, 3.0, 4.0]), 2, 2, Layout::RowMajor).unwrap();
    let product = wait(wait(MatVec::new(&device)).send(matrix, view(&[1.0, 1.0])));
    assert_eq!(wait(product.read()), [3.0, 7.0]);

    let matrix = Tridiagonal::new(view(&[-2.0, -2.0]), view(&[1.0]));
    assert_eq!(wait(wait(wait(Eigen::new(&device)).send(matrix)).read()), [-3.0, -1.0]);

    let search = wait(Search::new(&device));
    let sorted = Vec::from_iter((0..5000u16).map(f32::from));
    for keys in [&sorted[7..9], &sorted] {
        let expected = Vec::from_iter(keys.iter().map(|&key| key as u64));
        assert_eq!(wait(wait(search.send(view(&sorted), view(keys))).lower.read()), expected);
        let loaded = wait(search.load(view(&sorted)));
        assert_eq!(wait(wait(loaded.send(view(keys))).lower.read()), expected);
    }

    let by_key = wait(Sort::<f32>::ascending().with_values::<f32>(&device));
    let (_, values) = wait(by_key.send((view(&[2.0, 1.0]), view(&[5.0, 6.0]))));
    assert_eq!(wait(values.read()), [6.0, 5.0]);

    let segmented = wait(Scan::<f32>::inclusive().segmented(&device)).starting_at(10.0);
    let sums = wait(segmented.send(view(&[3.0, 1.0, 4.0]), vec![0, 2, 3]));
    assert_eq!(wait(sums.read()), [13.0, 14.0, 14.0]);
}

#[test]
fn a_length_from_failed_values_stays_a_failure_when_they_are_overwritten() {
    let device = device();
    let (scan, unique) =
        (wait(Scan::<u32>::inclusive().spawn(&device)), wait(Select::<u32>::new().unique(&device)));
    let sums = || wait(scan.send(wait(device.upload(vec![u32::MAX, 1, 0, 0]))));
    let [mut filled, mut written] = [(); 2].map(|()| wait(unique.send(sums())));
    let mut plain = sums();
    wait(plain.fill(1));
    assert_eq!(wait(plain.read()), [1; 4]);
    fails(
        async {
            filled.fill(1).await?;
            filled.read().await
        },
        ErrorKind::Overflow,
        &[],
    );
    fails(
        async {
            written.write(0, vec![1, 1]).await?;
            written.read().await
        },
        ErrorKind::Overflow,
        &[],
    );
}

#[test]
fn a_short_selection_of_a_large_array_sizes_the_next_job_by_its_length() {
    let device = device_with(|config| config.memory_limit_mib = 16);
    let first = wait(Select::<u32>::new().keep_if(&expression("i < 3"), &device));
    let kept = || wait(first.send(wait(device.upload(vec![1; 3 << 19]))));
    let scan = Scan::<u32, u64>::inclusive();
    let (phase1, phase2, phase3) = wait(scan.phases::<MemRef<u32>, Vec<u64>>(&device));
    assert_eq!(wait((phase3 * phase2 * phase1).send(kept())), [1, 2, 3]);
    assert_eq!(wait(wait(wait(scan.spawn(&device)).send(kept())).read()), [1, 2, 3]);
    let bounds = wait(wait(Search::<u32>::new(&device)).send(vec![0, 1], kept()));
    assert_eq!(wait(bounds.upper.read()), [2; 3]);
}
