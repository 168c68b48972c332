//! Whether a case's results are right, by plain loops on the host.

use cl_actors_kernels::DataType;
use rayon::prelude::*;

use super::case::Case;
use super::data::Column;

/// The element types of a case's results.
pub fn result_types(case: &Case) -> Vec<DataType> {
    let own = case.data_type;
    match (case.job, case.option) {
        (_, "wide") if own.is_float() => vec![DataType::F64],
        (_, "wide") => vec![own.of_sums()],
        (_, "argmin" | "argmax" | "lower") => vec![DataType::U64],
        (_, "bounds") => vec![DataType::U64; 2],
        (_, "argsort") => vec![DataType::U32],
        (_, "values") => vec![own, DataType::U32],
        (_, "run_lengths") => vec![own, DataType::U64],
        ("scan" | "reduce", _) => vec![own.wide()],
        _ => vec![own],
    }
}

pub fn is_right(case: &Case, inputs: &[Column], results: &[Column]) -> bool {
    match case.job {
        "scan" => scan(case, inputs, &results[0]),
        "reduce" => reduce(case, &inputs[0], &results[0]),
        "select" => select(case, inputs, results),
        "sort" => sort(case, inputs, results),
        "search" => search(inputs, results),
        "matvec" => matvec(case, inputs, &results[0]),
        _ => eigen(inputs, &results[0]),
    }
}

pub fn all(len: usize, holds: impl Fn(usize) -> bool + Sync + Send) -> bool {
    (0..len).into_par_iter().with_min_len(1 << 14).all(holds)
}

/// A running sum: exact for integers, and for floats with the sum of the magnitudes.
#[derive(Default)]
pub struct Sum {
    integer: i128,
    float: f64,
    magnitudes: f64,
}

impl Sum {
    pub fn add(&mut self, values: &Column, index: usize) {
        if values.data_type.is_float() {
            self.float += values.number(index);
            self.magnitudes += values.number(index).abs();
        } else {
            self.integer += values.integer(index);
        }
    }

    pub fn is_at(&self, results: &Column, index: usize) -> bool {
        let rounding = match results.data_type {
            DataType::F32 => f64::from(f32::EPSILON) * self.float.abs(),
            DataType::F64 => 0.0,
            _ => return results.integer(index) == self.integer,
        };
        // This loop's own rounding errors add up, at worst, to about 10^-8 of the magnitudes.
        (results.number(index) - self.float).abs() <= rounding + 1e-8 * self.magnitudes
    }
}

fn scan(case: &Case, inputs: &[Column], results: &Column) -> bool {
    let (values, len) = (&inputs[0], case.len);
    let step = |combine: fn(f64, f64) -> f64| {
        let before =
            |index: usize| if index == 0 { values.number(0) } else { results.number(index - 1) };
        all(len, |index| results.number(index) == combine(before(index), values.number(index)))
    };
    let sums = |mut range: std::ops::Range<usize>| {
        let mut sum = Sum::default();
        range.all(|index| {
            let is_exclusive = case.option == "exclusive" && sum.is_at(results, index);
            sum.add(values, index);
            is_exclusive || case.option != "exclusive" && sum.is_at(results, index)
        })
    };
    let offset = |index| inputs[1].bits(index) as usize;
    results.len() == len
        && match case.option {
            "min" => step(f64::min),
            "max" => step(f64::max),
            "operator" => step(|before, value| if value > 0.0 { value } else { before }),
            "segments" => (1..inputs[1].len()).all(|end| sums(offset(end - 1)..offset(end))),
            _ => sums(0..len),
        }
}

fn reduce(case: &Case, values: &Column, result: &Column) -> bool {
    if matches!(case.option, "sum" | "wide") {
        let mut sum = Sum::default();
        (0..case.len).for_each(|index| sum.add(values, index));
        return sum.is_at(result, 0);
    }
    let flip = if case.option.ends_with("max") { u64::MAX } else { 0 };
    let first =
        (0..case.len).into_par_iter().min_by_key(|&index| (values.key(index) ^ flip, index));
    first.is_some_and(|first| match case.option.starts_with("arg") {
        true => result.bits(0) == first as u64,
        false => result.number(0) == values.number(first),
    })
}

fn select(case: &Case, inputs: &[Column], results: &[Column]) -> bool {
    let values = &inputs[0];
    let is_kept = |&index: &usize| match case.option {
        "flagged" => inputs[1].bits(index) != 0,
        "keep_if" if case.data_type.is_float() => values.number(index) > 0.0,
        "keep_if" => values.bits(index).is_multiple_of(2),
        _ => index == 0 || values.key(index) != values.key(index - 1),
    };
    let places: Vec<usize> = (0..case.len).into_par_iter().filter(is_kept).collect();
    let run_len = |run: usize| (places.get(run + 1).unwrap_or(&case.len) - places[run]) as u64;
    results.iter().all(|result| result.len() == places.len())
        && all(places.len(), |kept| {
            results[0].bits(kept) == values.bits(places[kept])
                && results.get(1).is_none_or(|lengths| lengths.bits(kept) == run_len(kept))
        })
}

fn sort(case: &Case, inputs: &[Column], results: &[Column]) -> bool {
    let (first, len) = (&results[0], case.len);
    if case.option == "argsort" {
        let rank = |place: usize| (inputs[0].key(first.bits(place) as usize), first.bits(place));
        return first.len() == len && all(len - 1, |place| rank(place) < rank(place + 1));
    }
    // This is the same for the same rows in any order.
    let checksum = |columns: &[Column]| {
        let mix = |hash: u64, bits: u64| {
            (hash ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31)
        };
        let row =
            |index| columns.iter().fold(1, |hash, column| mix(mix(hash, column.bits(index)), 0));
        (0..columns[0].len()).into_par_iter().map(row).reduce(|| 0, u64::wrapping_add)
    };
    let flip = if case.option == "descending" { u64::MAX } else { 0 };
    checksum(inputs) == checksum(results)
        && all(len - 1, |place| first.key(place) ^ flip <= first.key(place + 1) ^ flip)
}

fn search(inputs: &[Column], results: &[Column]) -> bool {
    let (sorted, keys) = (&inputs[0], &inputs[1]);
    let splits = |bounds: &Column, is_before: fn(&u64, &u64) -> bool| {
        bounds.len() == keys.len()
            && all(keys.len(), |index| {
                let (bound, key) = (bounds.bits(index) as usize, keys.key(index));
                (bound == 0 || is_before(&sorted.key(bound - 1), &key))
                    && (bound == sorted.len() || !is_before(&sorted.key(bound), &key))
            })
    };
    splits(&results[0], u64::lt) && results.get(1).is_none_or(|upper| splits(upper, u64::le))
}

fn epsilon(column: &Column) -> f64 {
    // For f64, the error of the loops here counts too.
    if column.data_type == DataType::F32 { f32::EPSILON.into() } else { 1e-10 }
}

fn matvec(case: &Case, inputs: &[Column], y: &Column) -> bool {
    let (matrix, x, by_rows) = (&inputs[0], &inputs[1], case.option == "row-major");
    let (rows, columns) = (case.len, case.other);
    y.len() == rows
        && (0..rows).into_par_iter().all(|row| {
            let place = |column| if by_rows { row * columns + column } else { column * rows + row };
            let terms = (0..columns).map(|column| matrix.number(place(column)) * x.number(column));
            let (sum, size) =
                terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            (y.number(row) - sum).abs() <= 16.0 * epsilon(y) * size
        })
}

/// The sum of the eigenvalues' squares is that of the entries' squares.
fn eigen(inputs: &[Column], found: &Column) -> bool {
    let squares =
        |column: &Column| (0..column.len()).map(|i| column.number(i).powi(2)).sum::<f64>();
    let expected = squares(&inputs[0]) + 2.0 * squares(&inputs[1]);
    found.len() == inputs[0].len()
        && (squares(found) - expected).abs() <= 16.0 * epsilon(found) * expected
}
