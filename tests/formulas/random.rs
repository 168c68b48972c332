//! Random formulas on random data give what the plain evaluator gives, errors included.
//!
//! `FORMULA_SEEDS=100..200` tries other and more formulas.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cl_actors::Device;
use cl_actors_arrays::{ActorCache, DataType, Exact, Parameters, Tensor, Values};
use cl_actors_kernels::{Shape, Tuning};
use cl_actors_tests::{
    device, oclgrind_reports, on_oclgrind_across_groups, small_tunings, tunings,
};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::evaluator::{Evaluator, fit};
use crate::trees::{Drawer, input_names};
use crate::{eval, numbers_of};

/// How often, in a million, a number is one that is likely to fail.
const RISKS: [u32; 4] = [0, 0, 300, 100_000];

fn number(random: &mut StdRng, data_type: DataType, risk: u32) -> Exact {
    let drawn = match (data_type.integers(), random.random_ratio(risk, 1_000_000)) {
        _ if data_type == DataType::Bool => Exact::Integer(random.random_range(0..2)),
        (Some(_), false) => Exact::Integer(random.random_range(1..6)),
        (Some(all), true) => Exact::Integer(
            *[*all.start(), *all.end(), all.start() / 3, all.end() / 3, 0, -1]
                .choose(random)
                .unwrap(),
        ),
        (None, false) => Exact::Float(random.random_range(-3.0..9.0)),
        (None, true) => Exact::Float(
            *[f64::NAN, f64::INFINITY, -0.0, 0.0, -6e4, 3e38, 1e300, 2f64.powi(31)]
                .choose(random)
                .unwrap(),
        ),
    };
    fit(drawn, data_type).unwrap_or_else(|_| number(random, data_type, 0))
}

fn tensor_of(numbers: &[Exact], data_type: DataType) -> Tensor {
    let wide = match data_type.integers() {
        None => Values::from(Vec::from_iter(numbers.iter().map(|own| own.float()))),
        Some(all) if *all.start() < 0 => {
            Vec::from_iter(numbers.iter().map(|own| own.integer().unwrap() as i64)).into()
        }
        Some(_) => Vec::from_iter(numbers.iter().map(|own| own.integer().unwrap() as u64)).into(),
    };
    wide.into_type(data_type).unwrap().into()
}

/// Tries the formula of this seed on arrays of each length. Gives how many calls succeeded and failed.
fn try_formula(actors: &ActorCache, seed: u64, depth: usize, lens: &[usize]) -> [usize; 2] {
    let mut random = StdRng::seed_from_u64(seed);
    let mut types = Vec::from_iter(DataType::ALL.sample(&mut random, 2).copied());
    types.push(
        *[DataType::F32, DataType::I32, DataType::I64, DataType::F64].choose(&mut random).unwrap(),
    );
    let mut drawer = Drawer::new(random, types.clone(), seed.is_multiple_of(8));
    let results = Vec::from_iter((0..1 + seed % 3).map(|_| drawer.result(depth)));
    let text = Vec::from_iter(results.iter().map(|tree| tree.to_string())).join(", ");
    let (mut random, mut outcomes) = (drawer.random, [0; 2]);
    types.push(DataType::Bool);
    for (&len, risk) in lens.iter().flat_map(|len| RISKS.map(|risk| (len, risk))) {
        let (mut inputs, mut arrays) = (HashMap::new(), HashMap::new());
        for (name, data_type) in
            types.iter().flat_map(|&own| input_names(own).map(|name| (name, own)))
        {
            let numbers = Vec::from_iter((0..len).map(|_| number(&mut random, data_type, risk)));
            arrays.insert(name.clone(), tensor_of(&numbers, data_type));
            inputs.insert(name, numbers);
        }
        let place = |_| match random.random_ratio(risk, 1_000_000) {
            true => Exact::Integer(*[len as i128, -1 - len as i128].choose(&mut random).unwrap()),
            false => Exact::Integer(random.random_range(-(len as i128)..len as i128)),
        };
        inputs.insert("places".to_owned(), (0..len).map(place).collect());
        arrays.insert("places".to_owned(), tensor_of(&inputs["places"], DataType::I32));

        let mut evaluator = Evaluator { inputs: &inputs, failures: HashSet::new() };
        let expected = Vec::from_iter(results.iter().map(|tree| evaluator.whole(tree)));
        let arrays =
            Vec::from_iter(arrays.iter().map(|(name, tensor)| (&name[..], tensor.clone())));
        let case = format!("seed {seed}, length {len}, risk {risk}: {text}");
        let outcome = eval(actors, &text, &arrays, &Parameters::default());
        outcomes[usize::from(outcome.is_err())] += 1;
        match outcome {
            Ok(found) => {
                assert_eq!(evaluator.failures.iter().next(), None, "{case}");
                for ((found, expected), tree) in found.into_iter().zip(expected).zip(&results) {
                    assert_eq!(found.values().data_type(), tree.data_type, "{case}");
                    let (found, expected) = (numbers_of(found), expected.cells);
                    assert_eq!(found.len(), expected.len(), "{case}");
                    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
                        assert_eq!(*found, expected.number, "element {index} of {tree}, in {case}");
                    }
                }
            }
            Err(error) => {
                let message = error.to_string();
                let index = message
                    .split_once(" at index ")
                    .and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
                let is_named =
                    |&(words, own): &(&str, Option<usize>)| own == index && message.contains(words);
                let some = Vec::from_iter(evaluator.failures.iter().take(9));
                assert!(
                    evaluator.failures.iter().any(is_named),
                    "{message}\nis none of {some:?}, in {case}"
                );
            }
        }
    }
    outcomes
}

/// Tries each seed's formula with one of the tunings, in turn.
fn try_formulas(
    device: &Device,
    tunings: &[Tuning],
    usual_seeds: Range<u64>,
    depth: usize,
    long: usize,
) {
    let seeds = std::env::var("FORMULA_SEEDS").map_or(usual_seeds, |range| {
        let (start, end) = range.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    });
    let caches =
        Vec::from_iter(tunings.iter().map(|&tuning| ActorCache::with_tuning(device, tuning)));
    let mut outcomes = [0; 2];
    for seed in seeds {
        let turn = seed as usize % tunings.len();
        let tile = tunings[turn].tile_len::<f32, f32>();
        let own = try_formula(&caches[turn], seed, depth, &[0, 2, 77, long.min(4 * tile + 5)]);
        outcomes = [0, 1].map(|kind| outcomes[kind] + own[kind]);
    }
    println!("{} calls succeeded, and {} failed as they should", outcomes[0], outcomes[1]);
    assert!(outcomes[0] > 0 && outcomes[1] > 0);
}

fn of_shape(device: &Device, is_wanted: fn(Shape) -> bool) -> Vec<Tuning> {
    tunings(device).into_iter().filter(|tuning| is_wanted(tuning.shape)).collect()
}

#[test]
fn random_formulas_agree_with_a_plain_evaluator_in_the_shape_for_cpus() {
    let device = device();
    try_formulas(&device, &of_shape(&device, |shape| shape == Shape::Cpu), 0..8, 3, 70_001);
}

#[test]
fn random_formulas_agree_with_a_plain_evaluator_in_the_shapes_for_gpus() {
    let device = device();
    try_formulas(&device, &of_shape(&device, |shape| shape != Shape::Cpu), 9..15, 3, 40_001);
}

fn under_oclgrind(look_back: bool, seeds: Range<u64>) {
    let device = device();
    let tunings = small_tunings(&device).into_iter().filter(|own| own.look_back == look_back);
    try_formulas(&device, &Vec::from_iter(tunings), seeds, 3, 1100);
}

/// Oclgrind lacks some of the instructions that its optimiser makes.
const UNOPTIMISED: &str = "-cl-opt-disable";

#[test]
fn random_formulas_have_no_race_or_stray_access_under_oclgrind() {
    let reports = oclgrind_reports(UNOPTIMISED, || under_oclgrind(false, 17..21));
    assert_eq!(reports.unwrap_or_default().trim().lines().next(), None);
}

#[test]
fn random_formulas_with_look_back_have_none_within_a_group_under_oclgrind() {
    on_oclgrind_across_groups(UNOPTIMISED, || under_oclgrind(true, 21..23));
}
