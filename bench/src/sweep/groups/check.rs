//! Whether a grouped case's results are right, by plain loops on the host.

use cl_actors_kernels::DataType;
use rayon::prelude::*;

use crate::sweep::case::Case;
use crate::sweep::check::{Sum, all};
use crate::sweep::data::Column;

pub fn result_types(case: &Case) -> Vec<DataType> {
    match case.option {
        option if option.starts_with("sum_by") => vec![case.data_type, DataType::F32],
        "top" => vec![case.data_type, DataType::U64],
        "histogram" => vec![DataType::U64],
        _ => vec![case.data_type],
    }
}

pub fn is_right(case: &Case, inputs: &[Column], results: &[Column]) -> bool {
    let (values, result) = (&inputs[0], &results[0]);
    let segment = |index: usize| inputs[1].bits(index) as usize..inputs[1].bits(index + 1) as usize;
    let each_segment = |holds: &(dyn Fn(usize) -> bool + Sync)| {
        (0..inputs[1].len() - 1).into_par_iter().all(holds)
    };
    let count = |holds: &(dyn Fn(usize) -> bool + Sync)| {
        (0..case.len).into_par_iter().filter(|&at| holds(at)).count()
    };
    match case.option {
        option if option.starts_with("sum_by") => by_key(inputs, results),
        "segment_sum" | "segment_sum_lonely" => each_segment(&|index| {
            let mut sum = Sum::default();
            segment(index).for_each(|place| sum.add(values, place));
            sum.is_at(result, index)
        }),
        "segment_sort" => each_segment(&|index| {
            let checksum = |column: &Column| {
                segment(index).fold(0u64, |sum, at| sum.wrapping_add(column.bits(at)))
            };
            checksum(values) == checksum(result)
                && segment(index).map(|at| result.key(at)).is_sorted()
        }),
        "matvec" => each_segment(&|row| {
            let terms = segment(row)
                .map(|at| values.number(at) * inputs[3].number(inputs[2].bits(at) as usize));
            let (sum, size) =
                terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
            (result.number(row) - sum).abs() <= 2.0 * f64::from(f32::EPSILON) * size
        }),
        "top" => {
            let place = |rank: usize| results[1].bits(rank) as usize;
            let merit = |place: usize| (values.key(place), std::cmp::Reverse(place));
            all(case.other, |rank| result.key(rank) == values.key(place(rank)))
                && all(case.other - 1, |rank| merit(place(rank)) > merit(place(rank + 1)))
                && count(&|at| merit(at) >= merit(place(case.other - 1))) == case.other
        }
        "median" => {
            let median = result.number(0);
            2 * count(&|at| values.number(at) < median).max(count(&|at| values.number(at) > median))
                <= case.len
        }
        "histogram" => histogram(case, values, result),
        _ => scan(case, values, result),
    }
}

fn by_key(inputs: &[Column], results: &[Column]) -> bool {
    let keys = Vec::from_iter((0..results[0].len()).map(|group| results[0].key(group)));
    // Each group's rows, its sum, and the sum of its magnitudes.
    let zeros = || Some(vec![[0.0; 3]; keys.len()]);
    let add = |sums: Option<Vec<[f64; 3]>>, row: usize| {
        let (mut sums, value) = (sums?, inputs[1].number(row));
        let own = &mut sums[keys.binary_search(&inputs[0].key(row)).ok()?];
        *own = [own[0] + 1.0, own[1] + value, own[2] + value.abs()];
        Some(sums)
    };
    let run = inputs[0].len().div_ceil(rayon::current_num_threads()).max(4 * keys.len());
    let parts: Option<Vec<_>> =
        (0..inputs[0].len()).into_par_iter().fold_chunks(run, zeros, add).collect();
    parts.is_some_and(|parts| {
        all(keys.len(), |group| {
            let [rows, sum, size] =
                [0, 1, 2].map(|k| parts.iter().map(|part| part[group][k]).sum::<f64>());
            rows > 0.0
                && (results[1].number(group) - sum).abs()
                    <= f64::from(f32::EPSILON) * sum.abs() + 1e-9 * size
        })
    })
}

/// Some edges have as many values below them as the bins below them count.
fn histogram(case: &Case, values: &Column, counts: &Column) -> bool {
    (1..case.other).step_by(case.other / 3 + 1).chain([case.other]).all(|bins| {
        let edge = bins as f64 * (2.0 / case.other as f64) - 1.0;
        let edge = if case.data_type == DataType::F32 { (edge as f32).into() } else { edge };
        let is_counted = |x: f64| x >= -1.0 && if bins == case.other { x <= 1.0 } else { x < edge };
        let below =
            (0..case.len).into_par_iter().filter(|&at| is_counted(values.number(at))).count();
        (0..bins).map(|bin| counts.bits(bin)).sum::<u64>() == below as u64
    })
}

fn scan(case: &Case, values: &Column, results: &Column) -> bool {
    let (rows, columns) = (case.len / case.other, case.other);
    let (lines, len, strides) = if case.option == "scan_rows" {
        (rows, columns, [columns, 1])
    } else {
        (columns, rows, [1, columns])
    };
    (0..lines).into_par_iter().all(|line| {
        let mut sum = Sum::default();
        (0..len).map(|at| line * strides[0] + at * strides[1]).all(|place| {
            sum.add(values, place);
            sum.is_at(results, place)
        })
    })
}
