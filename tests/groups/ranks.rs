//! The top k, quantiles and histograms.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::{Bins, Histogram, Quantiles, Top, Tuning};
use cl_actors_tests::{
    Sample, arrangements, assert_same, device, device_with, fails, seeded, wait,
};
use rand::RngExt;

use crate::reference::{Summed, Whole, order, stable_order};
use crate::{LENS, in_turn};

pub fn tops_agree<T: Sample>(device: &Device, largest: bool, tunings: &[Tuning], lens: &[usize]) {
    for &tuning in tunings {
        let top = wait(
            if largest { Top::<T>::largest() } else { Top::smallest() }
                .tuning(tuning)
                .spawn(device),
        );
        for (arrangement, values) in
            lens.iter().flat_map(|&len| arrangements::<T>(len).into_iter().enumerate())
        {
            let all = stable_order(&values, largest);
            for k in [0, 1, 100, values.len() / 9] {
                let (places, context) =
                    (&all[..k.min(all.len())], (tuning, values.len(), arrangement, k));
                let (best, indices) = wait(top.send(values.clone(), k));
                assert_same(&indices, places, context);
                assert_same(
                    &best,
                    &Vec::from_iter(places.iter().map(|&place| values[place as usize])),
                    context,
                );
            }
        }
    }
}

#[test]
fn the_largest_floats_are_the_first_of_a_stable_sort() {
    let device = device();
    tops_agree::<f32>(&device, true, &in_turn(&device, 0, 2), &[0, 1, 33, 4097, 100_001]);
}

#[test]
fn the_smallest_integers_are_the_first_of_a_stable_sort() {
    let device = device();
    tops_agree::<i64>(&device, false, &in_turn(&device, 1, 2), &[0, 2, 20_001]);
}

#[test]
fn ties_go_by_place_and_k_may_be_anything() {
    let (device, values) = (device(), vec![5.0, 7.0, 7.0, 7.0, 7.0]);
    let top = wait(Top::<f32>::largest().spawn(&device));
    assert_eq!(wait(top.send(values.clone(), 3)), (vec![7.0; 3], vec![1, 2, 3]));
    assert_eq!(wait(top.send(values.clone(), 0)), (vec![], vec![]));
    assert_eq!(wait(top.send(values, usize::MAX)).1, [1, 2, 3, 4, 0]);
}

pub fn quantiles_agree<T: Summed>(device: &Device, tunings: &[Tuning], lens: &[usize]) {
    let random = &mut seeded(9);
    let few = vec![0.5, 0.0, 1.0, 0.25];
    let many = Vec::from_iter((0..=16).map(|part| f64::from(part) / 16.0));
    for &tuning in tunings {
        let job = wait(Quantiles::<T>::new().tuning(tuning).spawn(device));
        for (&len, most) in lens.iter().flat_map(|len| [(len, 2), (len, 1 << 19)]) {
            let values = Vec::from_iter((0..len).map(|_| T::of(random.random_range(-most..most))));
            let mut sorted = values.clone();
            sorted.sort_by(order);
            // These fractions make every step exact.
            let quantile = |fraction: &f64| {
                let position = (len - 1) as f64 * fraction;
                let [a, b] =
                    [position.floor(), position.ceil()].map(|at| sorted[at as usize].real());
                a + (b - a) * position.fract()
            };
            for fractions in [&few, &many] {
                let got = wait(job.send(values.clone(), fractions.clone()));
                let got = Vec::from_iter(got.iter().map(|value| value.real()));
                assert_eq!(got, Vec::from_iter(fractions.iter().map(quantile)), "{tuning:?} {len}");
            }
        }
    }
}

#[test]
fn quantiles_agree_with_a_sort() {
    let device = device();
    quantiles_agree::<f32>(&device, &in_turn(&device, 0, 2), &LENS[1..]);
    quantiles_agree::<i64>(&device, &in_turn(&device, 1, 5), &LENS[1..9]);
    quantiles_agree::<i16>(&device, &in_turn(&device, 3, 5), &LENS[1..]);
}

/// The places that `draws.cl` samples among so many.
fn sampled_places(len: usize) -> impl Iterator<Item = usize> {
    let round = |x: u64| (x ^ x >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let mixed = (1..=4096).map(move |draw| round(round(draw))).map(|x| x ^ x >> 32);
    mixed.map(move |x| ((u128::from(x) * len as u128) >> 64) as usize)
}

#[test]
fn a_median_is_right_where_its_sample_misleads_or_its_neighbours_lie_together() {
    let (device, len) = (device(), 2_100_001);
    let ascending = Vec::from_iter((0..len).map(|place| place as f32));
    let mut misleading = ascending.clone();
    sampled_places(len).for_each(|place| misleading[place] = -1.0);
    let mut sorted = misleading.clone();
    sorted.sort_by(order);
    for tuning in in_turn(&device, 0, 2) {
        let median = wait(Quantiles::<f32>::new().tuning(tuning).median(&device));
        assert_eq!(wait(median.send(ascending.clone())), [ascending[len / 2]], "{tuning:?}");
        assert_eq!(wait(median.send(misleading.clone())), [sorted[len / 2]], "{tuning:?}");
        let with_nan = [&ascending[..], &[f32::NAN]].concat();
        assert!(wait(median.send(with_nan))[0].is_nan(), "{tuning:?}");
    }
}

#[test]
fn quantiles_of_unusual_values_follow_numpy() {
    let device = device();
    let (job, median) = (
        wait(Quantiles::<f32>::new().spawn(&device)),
        wait(Quantiles::<f32>::new().median(&device)),
    );
    assert_eq!(wait(median.send(vec![3e38, 3e38, 1.0, f32::INFINITY])), [3e38]);
    assert_eq!(wait(median.send(vec![1.0, f32::INFINITY])), [f32::INFINITY]);
    assert!(wait(job.send(vec![1.0], Vec::new())).is_empty());
    for (len, count) in [(3, 1), (100_000, 1), (3, 9)] {
        let values = [vec![-f32::NAN], vec![1.0; len]].concat();
        assert!(wait(job.send(values, vec![0.5; count])).iter().all(|quantile| quantile.is_nan()));
    }
    fails(median.send(Vec::new()), ErrorKind::Invalid, &["empty array"]);
    for fraction in [-0.1, 1.5, f64::NAN] {
        fails(
            job.send(vec![1.0], vec![fraction]),
            ErrorKind::Invalid,
            &["from 0 to 1", &fraction.to_string()],
        );
    }
}

/// How a number becomes a value of type `T`, and how NumPy rounds an edge for that type.
type Roundings<T> = (fn(f64) -> T, fn(f64) -> f64);

pub fn histograms_agree<T: Whole>(
    device: &Device,
    (value, edge): Roundings<T>,
    tunings: &[Tuning],
    lens: &[usize],
) {
    let random = &mut seeded(10);
    for &tuning in tunings {
        let job = wait(Histogram::<T>::new().tuning(tuning).spawn(device));
        for (&len, (count, low, high)) in lens.iter().flat_map(|len| {
            [(1, 0.0, 1.0), (70, -0.3, 0.7), (100, 0.0, 100.0), (70_000, -900.0, 1e3)]
                .map(|bins| (len, bins))
        }) {
            let width = (high - low) / count as f64;
            let edges = Vec::from_iter((0..count).map(|bin| edge(bin as f64 * width + low)));
            // Half of the values lie on edges.
            let draw = |_| match random.random_range(0..8) {
                0..4 => edges[random.random_range(0..count)],
                4 => [high, f64::NAN, f64::INFINITY, low][random.random_range(0..4)],
                _ => low + (high - low) * random.random_range(-0.1..1.1),
            };
            let (values, mut expected) =
                (Vec::from_iter((0..len).map(draw).map(value)), vec![0u64; count]);
            for x in values.iter().map(|x| x.real()).filter(|x| (edges[0]..=edge(high)).contains(x))
            {
                expected[edges.partition_point(|&edge| edge <= x) - 1] += 1;
            }
            assert_same(
                &wait(job.send(values, Bins { count, low, high })),
                &expected,
                (tuning, len, count),
            );
        }
    }
}

pub const SINGLES: Roundings<f32> = (|x| x as f32, |x| (x as f32).into());

#[test]
fn a_histogram_has_the_edges_of_numpy() {
    let device = device();
    histograms_agree(&device, SINGLES, &in_turn(&device, 0, 1), &[0, 1, 4097, 270_001]);
    histograms_agree::<i32>(&device, (|x| x as i32, |x| x), &in_turn(&device, 1, 2), &[20_001]);
}

#[test]
fn bins_that_make_no_sense_are_refused() {
    let job = wait(Histogram::<f32>::new().spawn(&device_with(|config| config.use_f64 = false)));
    let counts = |count, low, high| job.send(vec![2.0, 2.4], Bins { count, low, high });
    assert_eq!(wait(counts(2, 2.0, 2.0)), [0, 2]);
    fails(counts(0, 0.0, 1.0), ErrorKind::Invalid, &["not 0"]);
    fails(counts(2, 1.0, 0.0), ErrorKind::Invalid, &["from 1 to 0"]);
    fails(counts(2, 0.0, f64::NAN), ErrorKind::Invalid, &["finite"]);
    fails(counts(100, 1e9, 1e9 + 1.0), ErrorKind::Invalid, &["f32 cannot tell 100 bins"]);
}
