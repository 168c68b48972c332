//! The device's mathematical functions, where a special value lies beside ordinary ones.

use cl_actors_arrays::{ActorCache, Parameters, Tensor};
use cl_actors_tests::{device, seeded};
use rand::RngExt;

use crate::eval;

type Function = fn(f64, f64) -> f64;

const FUNCTIONS: [(&str, Function); 9] = [
    ("x ** y", f64::powf),
    ("sin(x)", |x, _| x.sin()),
    ("cos(x)", |x, _| x.cos()),
    ("tanh(x)", |x, _| x.tanh()),
    ("exp(x)", |x, _| x.exp()),
    ("log(x)", |x, _| x.ln()),
    ("sqrt(x)", |x, _| x.sqrt()),
    ("ceil(x)", |x, _| x.ceil()),
    ("abs(x) % abs(y)", |x, y| x.abs() % y.abs()),
];

/// Pairs in which each special value stands on each side, in each of eight lanes.
fn pairs(least: f64, greatest: f64) -> Vec<[f64; 2]> {
    let mut random = seeded(7);
    let mut ordinary = || [random.random_range(-10.0..10f64).exp(), random.random_range(-3.0..3.0)];
    let specials = [0.0, 1.0, 2.0, 4e6, 1e7, 1e15, 1e30, least, greatest, f64::INFINITY, f64::NAN];
    let mut pairs = Vec::new();
    for special in specials.into_iter().flat_map(|special| [special, -special]) {
        for (side, lane) in (0..16).map(|case| (case / 8, case % 8)) {
            let mut lanes = [(); 8].map(|()| ordinary());
            lanes[lane][side] = special;
            pairs.extend(lanes);
        }
    }
    pairs.extend([(); 16].map(|()| ordinary()));
    pairs
}

/// Checks all functions to within OpenCL's 16 units in the last place, for each length of a last step.
fn check(round: fn(f64) -> f64, tensor: fn(Vec<f64>) -> Tensor, limits: [f64; 3]) {
    let (actors, [least, greatest, epsilon]) = (ActorCache::new(&device()), limits);
    let text = FUNCTIONS.map(|(text, _)| text).join(", ");
    let all = Vec::from_iter(pairs(least, greatest).into_iter().map(|pair| pair.map(round)));
    for pairs in (1..=16).chain([all.len()]).map(|len| &all[all.len() - len..]) {
        let side = |side: usize| tensor(pairs.iter().map(|pair| pair[side]).collect());
        let arrays = [("x", side(0)), ("y", side(1))];
        let results = eval(&actors, &text, &arrays, &Parameters::default()).unwrap();
        for ((name, function), result) in FUNCTIONS.into_iter().zip(results) {
            let result = result.into_values().into_vec::<f64>().unwrap();
            assert_eq!(result.len(), pairs.len());
            for (&[x, y], found) in pairs.iter().zip(result) {
                let expected = round(function(x, y));
                let is_right = match expected.is_finite() {
                    true => (found - expected).abs() <= 16.0 * least.max(epsilon * expected.abs()),
                    false => found == expected || found.is_nan() && expected.is_nan(),
                };
                assert!(is_right, "{name} of {x:e} and {y:e} is {found:e}, and not {expected:e}");
            }
        }
    }
}

#[test]
fn functions_of_f32_are_right_whatever_their_neighbours_are() {
    let tensor = |values: Vec<f64>| Vec::from_iter(values.into_iter().map(|x| x as f32)).into();
    check(
        |x| f64::from(x as f32),
        tensor,
        [f32::from_bits(1), f32::MAX, f32::EPSILON].map(f64::from),
    );
}

#[test]
fn functions_of_f64_are_right_whatever_their_neighbours_are() {
    check(|x| x, Tensor::from, [f64::from_bits(1), f64::MAX, f64::EPSILON]);
}
