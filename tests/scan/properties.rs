//! Seeded random scans against a plain loop.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::{Holds, Op, Scan};
use cl_actors_tests::{Sample, assert_same, device, seeded, wait};
use rand::RngExt;

use crate::{plain_loop, small_tunings, tunings};

/// Random options, lengths of up to `tiles` tiles, and values that sometimes overflow.
pub fn agrees_with_a_loop<T: Sample, S: Sample + Holds<T>>(
    device: &Device,
    tuning: Tuning,
    op: Op,
    tiles: usize,
    seeds: u64,
) {
    for seed in 0..seeds {
        let random = &mut seeded(seed);
        let (inclusive, wrapping) = (seed % 2 == 0, seed % 3 == 0);
        let is_exact = !S::FLOAT || op != Op::Sum;
        let start =
            if is_exact && random.random_ratio(1, 3) { S::any(random) } else { S::small(random) };
        let scan = if inclusive { Scan::<T, S>::inclusive() } else { Scan::exclusive() };
        let scan = if wrapping { scan.wrapping() } else { scan };
        let scanner = wait(scan.op(op).start(start).tuning(tuning).spawn(device));

        for most in [tuning.tile_len::<T, S>(), tiles * tuning.tile_len::<T, S>()] {
            let len = random.random_range(most / 2..=most);
            let extremes = if is_exact { [0, 2, len][random.random_range(0..3)] } else { 0 };
            let values: Vec<T> = (0..len)
                .map(|_| {
                    if random.random_range(0..len) < extremes {
                        T::any(random)
                    } else {
                        T::small(random)
                    }
                })
                .collect();
            let (expected, overflows) = plain_loop(&values, op, inclusive, start);
            let context = (T::RUST_NAME, S::RUST_NAME, op, tuning, seed);
            match scanner.send_blocking(values) {
                Ok(results) if wrapping || !overflows => assert_same(&results, &expected, context),
                Ok(_) => panic!("an overflow went unnoticed: {context:?}"),
                Err(error) => assert!(
                    overflows && !wrapping && error.kind() == ErrorKind::Overflow,
                    "{error}: {context:?}"
                ),
            }
        }
    }
}

/// k - 1, k and k + 1 for a vector, a row, a warp, a tile, a step and the depth of the look-back, a
/// round of phase 2, and a launch.
pub fn crosses_every_boundary<T: Sample, S: Sample + Holds<T>>(device: &Device, tuning: Tuning) {
    let tile = tuning.tile_len::<T, S>();
    let row = tile / tuning.group_size;
    let round = tuning.group_size * (2 * row * size_of::<S>() / 16 - 1);
    let boundaries = [
        1,
        2,
        4,
        8,
        23,
        row,
        32 * row,
        tile,
        2 * tile,
        32 * tile,
        33 * tile,
        256 * tile,
        round * tile,
        tuning.launch_len / tile * tile,
    ];
    let random = &mut seeded(1);
    for inclusive in [false, true] {
        let scan = if inclusive { Scan::<T, S>::inclusive() } else { Scan::exclusive() };
        let scanner = wait(scan.start(S::default()).tuning(tuning).spawn(device));
        for len in boundaries.into_iter().filter(|&k| k <= 1 << 20).flat_map(|k| k - 1..=k + 1) {
            let values: Vec<T> = (0..len).map(|_| T::small(random)).collect();
            let (expected, _) = plain_loop(&values, Op::Sum, inclusive, S::default());
            assert_same(&wait(scanner.send(values)), &expected, (tuning, inclusive));
        }
    }
}

macro_rules! for_types {
    ($($name:ident: $values:ty, $results:ty, $ops:expr;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn every_option_agrees_with_a_plain_loop() {
                let device = device();
                for tuning in small_tunings(&device) {
                    for op in $ops {
                        agrees_with_a_loop::<$values, $results>(&device, tuning, op, 40, 24);
                    }
                }
            }

            #[test]
            fn lengths_around_every_boundary_are_right() {
                let device = device();
                for tuning in tunings(&device) {
                    crosses_every_boundary::<$values, $results>(&device, tuning);
                }
            }
        }
    )*};
}

const ALL: [Op; 3] = [Op::Sum, Op::Min, Op::Max];

for_types! {
    of_u32: u32, u32, ALL;
    of_i32: i32, i32, ALL;
    of_u64: u64, u64, ALL;
    of_i64: i64, i64, ALL;
    of_f32: f32, f32, ALL;
    of_f64: f64, f64, ALL;
    of_u32_as_u64: u32, u64, [Op::Sum, Op::Min];
    of_i32_as_i64: i32, i64, [Op::Sum, Op::Max];
    of_f32_as_f64: f32, f64, [Op::Sum];
}
