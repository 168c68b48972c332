//! A formula's text has NumPy's types and values. `numpy_cases.py` asks NumPy.

use std::process::Command;

use cl_actors_arrays::{
    ActorCache, Array, CallContext, DataType, Parameters, Tensor, TextFormula, Values,
};
use cl_actors_tests::{device, is_left_out};
use serde_json::Value;

use crate::{eval, numbers_of};

fn tensor_of(described: &Value) -> Tensor {
    let data_type: DataType = described["type"].as_str().unwrap().parse().unwrap();
    let bytes: Vec<u8> = serde_json::from_value(described["bytes"].clone()).unwrap();
    let mut values = Values::zeros(data_type, bytes.len() / data_type.bytes());
    values.bytes_mut().copy_from_slice(&bytes);
    Tensor::new(serde_json::from_value::<Vec<usize>>(described["shape"].clone()).unwrap(), values)
        .unwrap()
}

/// The results' types, which takes no build. There are none if the formula is refused.
fn types_of(
    actors: &ActorCache,
    text: &str,
    arrays: &[(&str, Tensor)],
    parameters: &Parameters,
) -> Vec<DataType> {
    let outlines = Vec::from_iter(
        arrays.iter().map(|(name, own)| (*name, Array::from(own.clone()).outline())),
    );
    let checked = text.parse::<TextFormula>().unwrap().check(actors, &outlines, parameters);
    let outputs =
        checked.map(|checked| checked.forecast(CallContext::unlimited(actors)).unwrap().outputs);
    outputs.unwrap_or_default().iter().map(|output| output.data_type).collect()
}

/// The first element that is further from NumPy's than so many units in the last place.
fn first_difference(found: Tensor, expected: Tensor, last_places: f64) -> Option<String> {
    let types = [&found, &expected].map(|own| (own.values().data_type(), own.values().len()));
    if types[0] != types[1] {
        return Some(format!("{:?}, not {:?}", types[0], types[1]));
    }
    let (epsilon, least) = match types[0].0 {
        DataType::F64 => (f64::EPSILON, f64::MIN_POSITIVE),
        DataType::F32 => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        _ => (0.0, 0.0),
    };
    let both = numbers_of(found).into_iter().zip(numbers_of(expected));
    both.enumerate().find_map(|(index, (found, expected))| {
        let (a, b) = (found.float(), expected.float());
        let is_near = match last_places {
            0.0 => {
                found == expected && (a.is_nan() || a.is_sign_negative() == b.is_sign_negative())
            }
            _ => {
                found == expected
                    || (b.is_finite()
                        && (a - b).abs() <= last_places * epsilon * b.abs().max(least))
            }
        };
        (!is_near).then(|| format!("element {index} is {found}, not {expected}"))
    })
}

#[test]
fn formulas_have_the_types_and_the_values_that_numpy_gives() {
    if is_left_out("NumPy") {
        return;
    }
    // scripts/test installs NumPy there, for pandas.
    let python = std::env::var("NUMPY_PYTHON")
        .unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tables/bin/python").into());
    let output =
        Command::new(python).args(["-c", include_str!("numpy_cases.py")]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let (actors, mut differences) = (ActorCache::new(&device()), Vec::new());
    let cases = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().lines());
    assert!(cases.len() > 3000);
    for case in cases {
        let case: Value = serde_json::from_str(case).unwrap();
        let (text, entries) =
            (case["text"].as_str().unwrap(), |key| case[key].as_object().unwrap().iter());
        let arrays =
            Vec::from_iter(entries("arrays").map(|(name, own)| (&name[..], tensor_of(own))));
        let numbers =
            entries("numbers").map(|(name, own)| (name.clone(), own.as_str().unwrap().into()));
        let parameters = Parameters(numbers.collect());
        let expected = case["results"].as_array().unwrap().iter().map(tensor_of);
        let given = Vec::from_iter(arrays.iter().map(|(_, own)| own.values().data_type()));
        if let Some(last_places) = case["last_places"].as_f64() {
            let found =
                eval(&actors, text, &arrays, &parameters).unwrap_or_else(|error| panic!("{error}"));
            assert_eq!(found.len(), expected.len(), "{text}");
            for (number, (found, expected)) in (1..).zip(found.into_iter().zip(expected)) {
                let difference = first_difference(found, expected, last_places);
                differences.extend(
                    difference.map(|own| format!("{text} of {given:?}, result {number}: {own}")),
                );
            }
        } else {
            let expected = Vec::from_iter(expected.map(|own| own.values().data_type()));
            let found = types_of(&actors, text, &arrays, &parameters);
            if found != expected {
                differences.push(format!(
                    "{text} of {given:?}, {parameters:?}: {found:?}, not {expected:?}"
                ));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}
