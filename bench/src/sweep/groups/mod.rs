//! The grouped jobs' cases: those that a sweep draws, and those of `scripts/bench groups`.
//!
//! A case's `other` is its number of keys, the length of a segment, a matrix's columns, the k of a top k, its
//! bins, or the order of a sparse matrix. For a sum by key, the type and the distribution are those of the keys.

pub mod check;
pub mod data;
pub mod jobs;

use cl_actors_kernels::DataType::{self, F32, F64, I32, I64};
use rand::RngExt;
use rand::rngs::StdRng;

use super::case::Distribution::{self, Constant, Random, Skewed};
use super::case::{Case, Mode};

/// Gives a drawn case a type that the peers have, and its `other`.
pub fn suited(case: Case, random: &mut StdRng) -> Case {
    let types = if case.option.starts_with("sum_by") { [I32, I64] } else { [F32, F64] };
    let most = match case.option {
        "top" | "histogram" => case.len.min(10_000),
        "median" => 0,
        _ => case.len,
    };
    let other = (most as f64).powf(random.random()) as usize;
    let len = if case.option.starts_with("scan") { case.len / other * other } else { case.len };
    Case { data_type: types[random.random_range(0..2)], len, other, ..case }
}

fn fixed(
    option: &'static str,
    data_type: DataType,
    distribution: Distribution,
    [len, other]: [usize; 2],
) -> Case {
    let (mode, seed) = (Mode::Device, rand::random());
    Case { mode, job: "groups", option, data_type, distribution, len, other, seed }
}

/// Inputs that could make a job crawl, each with a usual one of its size.
pub fn awkward(len: usize) -> [[Case; 2]; 4] {
    let (few, all, segments) = ([len, 1000], [len / 10; 2], [len, 100]);
    [
        [fixed("sum_by", I32, Constant, few), fixed("sum_by", I32, Random, few)],
        [fixed("sum_by_distinct", I32, Random, all), fixed("sum_by_sparse", I32, Random, all)],
        [fixed("sum_by_shifted", I64, Random, few), fixed("sum_by_sparse", I64, Random, few)],
        [
            fixed("segment_sum_lonely", F32, Random, segments),
            fixed("segment_sum", F32, Random, segments),
        ],
    ]
}

/// The cases of `scripts/bench groups`, with `len` values each.
pub fn standard(len: usize) -> Vec<Case> {
    let case = |option, data_type, distribution, other| {
        fixed(option, data_type, distribution, [len, other])
    };
    let mut cases = Vec::new();
    for keys in [16, 1000] {
        for spread in [Random, Skewed] {
            cases.extend([
                case("sum_by", I32, spread, keys),
                case("sum_by_sparse", I64, spread, keys),
            ]);
        }
    }
    cases.push(case("sum_by", I32, Random, 1_000_000));
    for option in ["segment_sum", "segment_sort"] {
        cases.extend([8, 1000, len / 10].map(|segment| case(option, F32, Random, segment)));
    }
    let others = [
        ("scan_rows", 1000),
        ("scan_columns", 1000),
        ("top", 100),
        ("median", 0),
        ("histogram", 256),
    ];
    cases.push(case("segment_sum", F32, Skewed, len / 10));
    cases.extend([Random, Skewed].map(|rows| case("matvec", F32, rows, len / 7)));
    cases.extend(others.map(|(option, other)| case(option, F32, Random, other)));
    cases
}
