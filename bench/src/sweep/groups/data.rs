//! The arrays of the grouped jobs' cases.

use cl_actors_kernels::DataType;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::sweep::case::{Case, Distribution};
use crate::sweep::data::{Column, drawn, sorted, values};

/// A number from 1 up to `end`. Each order of magnitude is as likely as any other.
fn skewed(end: usize, random: &mut SmallRng) -> u64 {
    (end as f64).powf(random.random()) as u64
}

pub fn inputs(case: &Case) -> Vec<Column> {
    let own = || values(case, case.len, case.distribution, case.seed);
    match case.option {
        option if option.starts_with("sum_by") => {
            let floats = Case { data_type: DataType::F32, ..*case };
            vec![keys(case), values(&floats, case.len, Distribution::Random, !case.seed)]
        }
        "segment_sum" | "segment_sort" => vec![own(), offsets(case)],
        // One segment has all values, and the others are empty.
        "segment_sum_lonely" => {
            let half = case.len / case.other / 2 + 1;
            let offsets = [vec![0; half], vec![case.len as u64; half]].concat();
            vec![own(), Column::of_bits(DataType::U64, &offsets)]
        }
        "matvec" => sparse(case),
        _ => vec![own()],
    }
}

/// A matrix's values, its rows' offsets, its values' columns, and a vector. It is the stencil of seven points
/// in a cube. In a skewed case its columns are random, and its rows' lengths follow a power law.
fn sparse(case: &Case) -> Vec<Column> {
    let (order, random) = (case.other as u64, &mut SmallRng::seed_from_u64(case.seed));
    let (mut offsets, mut columns) = (vec![0], Vec::with_capacity(case.len));
    let side = (order as f64).cbrt() as i64;
    for row in 0..order {
        if case.distribution == Distribution::Skewed {
            let len = (1.3 * random.random::<f64>().powf(-1.0 / 1.2)) as usize;
            let len = len.min(case.other / 8).min(case.len.saturating_sub(columns.len()));
            let first = columns.len();
            columns.extend((0..len).map(|_| random.random_range(0..order)));
            columns[first..].sort_unstable();
        } else {
            let neighbours = [-side * side, -side, -1, 0, 1, side, side * side];
            columns.extend(
                neighbours
                    .iter()
                    .filter_map(|&step| row.checked_add_signed(step))
                    .filter(|&at| at < order),
            );
        }
        offsets.push(columns.len() as u64);
    }
    let floats = |len, seed| values(case, len, Distribution::Random, seed);
    let (offsets, len) = (Column::of_bits(DataType::U64, &offsets), columns.len());
    vec![
        floats(len, case.seed),
        offsets,
        Column::of_bits(DataType::I32, &columns),
        floats(case.other, !case.seed),
    ]
}

fn keys(case: &Case) -> Column {
    let factor: u64 = match case.option {
        "sum_by" => 1,
        "sum_by_shifted" => 1 << 32,
        _ => 0x9e37_79b9_7f4a_7c15,
    };
    if case.option == "sum_by_distinct" {
        let keys = Vec::from_iter((0..case.len as u64).map(|row| row.wrapping_mul(factor)));
        return Column::of_bits(case.data_type, &keys);
    }
    let key = |random: &mut SmallRng| match case.distribution {
        Distribution::Constant => 0,
        Distribution::Skewed => skewed(case.other + 1, random) - 1,
        _ => random.random_range(0..case.other as u64),
    };
    let keys = Column::of_bits(
        case.data_type,
        &drawn(case.len, case.seed, |random| key(random).wrapping_mul(factor)),
    );
    if case.distribution == Distribution::Sorted { sorted(keys) } else { keys }
}

/// Segments of the length `other`. In a skewed case they are a mix: a stretch of `other` values for each of
/// several lengths up to that.
fn offsets(case: &Case) -> Column {
    let (random, mut offsets) = (&mut SmallRng::seed_from_u64(!case.seed), Vec::new());
    let steps = case.other.ilog10() as usize + 1;
    for (stretch, first) in (0..case.len).step_by(case.other).enumerate() {
        let len = match case.distribution {
            Distribution::Skewed => {
                10usize.pow((stretch % steps) as u32) * random.random_range(1..=8)
            }
            _ => case.other,
        };
        offsets.extend(
            (first..case.len.min(first + case.other)).step_by(len).map(|offset| offset as u64),
        );
    }
    offsets.push(case.len as u64);
    Column::of_bits(DataType::U64, &offsets)
}
