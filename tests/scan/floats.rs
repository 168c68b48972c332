//! What float sums promise.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::{Op, Scan, Tuning};
use cl_actors_tests::{Sample, assert_same, device, device_with, fails, seeded, wait};
use rand::RngExt;

use crate::cases::gives;
use crate::{plain_loop, scanners, small_tunings};

fn without_f64() -> Device {
    device_with(|config| config.use_f64 = false)
}

/// Non-negative values over many binades, so that sums round even in f64. A quarter are zeros.
fn rough(seed: u64, len: usize) -> Vec<f64> {
    let random = &mut seeded(seed);
    (0..len)
        .map(|_| {
            if random.random_ratio(1, 4) {
                0.0
            } else {
                random.random::<f64>() * 2f64.powi(random.random_range(-40..20))
            }
        })
        .collect()
}

/// Running sums, each as two doubles that together are good to about 100 bits.
fn wide_sums(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (f64, f64)> {
    values.scan((0.0, 0.0), |(high, low), value| {
        let sum: f64 = *high + value;
        let part = sum - *high;
        *low += (*high - (sum - part)) + (value - part);
        *high = sum;
        Some((*high, *low))
    })
}

fn never_falls_and_ignores_zeros<T: Sample>(values: &[T], sums: &[T]) {
    for index in 1..values.len() {
        assert!(sums[index] >= sums[index - 1], "it falls at {index}");
        assert!(
            values[index] != T::default() || sums[index] == sums[index - 1],
            "a zero counts at {index}"
        );
    }
}

pub fn f32_keeps_its_promises(device: &Device) {
    let values: Vec<f32> = rough(1, 400_000).into_iter().map(|value| value as f32).collect();
    let mixed: Vec<f32> = values
        .iter()
        .enumerate()
        .map(|(index, &value)| if index % 2 == 0 { value } else { -value })
        .collect();
    for (tuning, scanner) in scanners(device, Scan::<f32>::inclusive()) {
        let sums = wait(scanner.send(values.clone()));
        never_falls_and_ignores_zeros(&values, &sums);
        let ulp = |sum: f32| f64::from(sum.abs().next_up() - sum.abs());
        for ((high, low), &sum) in wide_sums(values.iter().map(|&value| value.into())).zip(&sums) {
            assert!((f64::from(sum) - high - low).abs() <= ulp(sum), "{tuning:?}");
        }
        let steps = depth(tuning, tuning.tile_len::<f32, f32>(), values.len());
        let signed = wait(scanner.send(mixed.clone()));
        for (((high, low), &sum), &size) in
            wide_sums(mixed.iter().map(|&value| value.into())).zip(&signed).zip(&sums)
        {
            assert!(
                (f64::from(sum) - high - low).abs() <= ulp(sum) / 2.0 + steps * f64::from(size),
                "{tuning:?}"
            );
        }
    }
}

/// The documented bound on the accumulation's error, relative to the sum of the magnitudes.
fn depth(tuning: cl_actors_kernels::Tuning, tile: usize, len: usize) -> f64 {
    (len / tile + tile / tuning.group_size + 64) as f64 * f64::EPSILON / 2.0
}

#[test]
fn f32_sums_never_fall_ignore_zeros_and_are_within_their_bounds() {
    f32_keeps_its_promises(&device());
}

#[test]
fn a_device_without_f64_keeps_the_same_promises() {
    f32_keeps_its_promises(&without_f64());
}

#[test]
fn f64_sums_never_fall_ignore_zeros_and_are_within_their_bound() {
    let values = rough(2, 400_000);
    for (tuning, scanner) in scanners(&device(), Scan::<f64>::inclusive()) {
        let sums = wait(scanner.send(values.clone()));
        never_falls_and_ignores_zeros(&values, &sums);
        let steps = depth(tuning, tuning.tile_len::<f64, f64>(), values.len());
        assert!(
            wide_sums(values.iter().copied()).zip(&sums).all(|((high, low), sum)| (sum
                - high
                - low)
                .abs()
                <= steps * high),
            "{tuning:?}"
        );
    }
}

#[test]
fn software_doubles_give_the_bits_of_real_ones() {
    let (real, masked) = (device(), without_f64());
    for tuning in small_tunings(&real) {
        let [real, masked] = [&real, &masked]
            .map(|device| wait(Scan::<f32>::inclusive().wrapping().tuning(tuning).spawn(device)));
        for seed in 0..300 {
            let random = &mut seeded(seed);
            // Exponents in a band anywhere from the subnormals to the NaNs, and some exact cancellations.
            let lowest = random.random_range(0..=275u32).saturating_sub(20);
            let band = lowest..=(lowest + random.random_range(0..70)).min(255);
            let mut values = vec![-0.0f32];
            for _ in 0..random.random_range(0..2000) {
                let fraction = random.random::<u32>()
                    & [0x807f_ffff, 0x8000_0001, 0x8000_0000][random.random_range(0..3)];
                let fresh = f32::from_bits(fraction | random.random_range(band.clone()) << 23);
                values.push(if random.random_ratio(1, 3) {
                    -values[random.random_range(0..values.len())]
                } else {
                    fresh
                });
            }
            assert_same(
                &wait(masked.send(values.clone())),
                &wait(real.send(values)),
                (tuning, seed),
            );
        }
    }
}

#[test]
fn f64_on_a_device_without_it_is_refused() {
    fails(Scan::<f64>::inclusive().spawn(&without_f64()), ErrorKind::Device, &["no f64", "f32"]);
    fails(Scan::<f32, f64>::inclusive().spawn(&without_f64()), ErrorKind::Device, &["no f64"]);
}

#[test]
fn every_form_and_every_length_give_the_same_bits() {
    let (device, values) = (device(), rough(3, 300_000));
    for (tuning, scanner) in scanners(&device, Scan::<f64>::inclusive()) {
        let sums = wait(scanner.send(values.clone()));
        let (phase1, phase2, phase3) =
            wait(Scan::<f64>::inclusive().tuning(tuning).phases::<Vec<f64>, Vec<f64>>(&device));
        assert_same(&wait((phase3 * phase2 * phase1).send(values.clone())), &sums, tuning);
        for len in [23, tuning.tile_len::<f64, f64>(), 100_001] {
            assert_same(&wait(scanner.send(values[..len].to_vec())), &sums[..len], tuning);
        }
    }
}

#[test]
fn the_second_phase_is_a_left_fold_however_its_sums_round() {
    let (device, random) = (device(), &mut seeded(4));
    let kinds: [&mut dyn FnMut(usize) -> f64; 4] = [
        // Ties at every other step, a walk that crosses many powers of two, and ends that are not finite.
        &mut |place| if place == 0 { 2f64.powi(53) } else { (place * place / 7 % 5) as f64 },
        &mut |_| random.random_range(-1.0..1.0f64).powi(9),
        &mut |place| if place == 700 { f64::INFINITY } else { 0.1 },
        &mut |place| if place < 900 { -0.0 } else { 0.3 },
    ];
    let kinds = kinds.map(|kind| Vec::from_iter((0..5000).map(kind)));
    for tuning in small_tunings(&device).into_iter().chain([Tuning::best(device.info())]) {
        let scan = Scan::<f64>::inclusive().tuning(tuning);
        let (_, phase2, _) = wait(scan.phases::<Vec<f64>, Vec<f64>>(&device));
        for (index, totals) in kinds.iter().enumerate() {
            let no_values = wait(device.zeros(0)).share();
            let totals_bits = wait(device.upload(bytemuck::cast_vec(totals.clone())));
            let (_, bases) = wait(phase2.send((no_values, totals_bits)));
            let (expected, _) = plain_loop(totals, Op::Sum, false, -0.0);
            assert_same(&bytemuck::cast_vec(wait(bases.read())), &expected, (tuning, index));
        }
    }
}

#[test]
fn the_bits_do_not_depend_on_the_load() {
    for (tuning, scanner) in scanners(&device(), Scan::<f64>::inclusive()) {
        let first = wait(scanner.send(vec![0.1; 250_000]));
        std::thread::scope(|scope| {
            for _ in 0..4 {
                let own = scanner.pipeline::<Vec<f64>, Vec<f64>>();
                let first = &first;
                scope.spawn(move || {
                    (0..10).for_each(|_| {
                        assert_same(&wait(own.send(vec![0.1; 250_000])), first, tuning)
                    })
                });
            }
        });
    }
}

#[test]
fn small_f32_values_are_not_lost_beside_large_ones() {
    for device in [device(), without_f64()] {
        gives(
            &device,
            Scan::<f32>::inclusive(),
            &[16_777_216.0, 1.0, 1.0, 0.0],
            &[16_777_216.0, 16_777_216.0, 16_777_218.0, 16_777_218.0],
        );
        let counting: Vec<f32> = (0..=u16::MAX).map(f32::from).collect();
        let triangles: Vec<f32> = (0..65_536u64).map(|i| (i * (i + 1) / 2) as f32).collect();
        gives(&device, Scan::inclusive(), &counting, &triangles);
    }
}

#[test]
fn nan_infinity_and_negative_zero_behave_as_in_numpy() {
    let device = device();
    for op in [Op::Sum, Op::Min, Op::Max] {
        for tuning in small_tunings(&device) {
            let scanner = wait(Scan::<f32>::inclusive().op(op).tuning(tuning).spawn(&device));
            assert_same(
                &wait(scanner.send(vec![1.0, f32::NAN, 2.0])),
                &[1.0, f32::NAN, f32::NAN],
                op,
            );
        }
    }
    const INFINITY: f32 = f32::INFINITY;
    gives(
        &device,
        Scan::inclusive(),
        &[-0.0, 1.0, INFINITY, 1.0, -INFINITY],
        &[-0.0, 1.0, INFINITY, INFINITY, f32::NAN],
    );
}

#[test]
fn an_infinity_from_finite_values_is_an_overflow() {
    for device in [device(), without_f64()] {
        for (_, scanner) in scanners(&device, Scan::<f32>::inclusive()) {
            fails(scanner.send(vec![f32::MAX, f32::MAX, -f32::MAX]), ErrorKind::Overflow, &["f32"]);
            fails(scanner.send(vec![f32::MAX, f32::MAX, f32::INFINITY]), ErrorKind::Overflow, &[]);
        }
    }
}

#[test]
fn sums_near_the_top_are_right_or_an_overflow_at_every_offset() {
    const MAX: f64 = f64::MAX;
    let quarter_ulp = 2f64.powi(969);
    let patterns = [
        [MAX, quarter_ulp, quarter_ulp, 0.0],
        [0.0, -MAX, MAX, MAX],
        [0.0, MAX, MAX, -MAX],
        [f64::NEG_INFINITY, MAX, MAX, 0.0],
    ];
    for (tuning, scanner) in scanners(&device(), Scan::<f64>::inclusive()) {
        let tile = tuning.tile_len::<f64, f64>();
        for offset in (0..=tile).filter(|offset| *offset < 600 || tile - offset < 8) {
            for pattern in patterns {
                let values = [&vec![0.0; offset][..], &pattern, &[0.0; 40]].concat();
                let (expected, overflows) = plain_loop(&values, Op::Sum, true, -0.0);
                match scanner.send_blocking(values) {
                    Ok(_) if overflows => {
                        panic!("{pattern:?} at {offset} went unnoticed: {tuning:?}")
                    }
                    Ok(sums) => assert_same(&sums, &expected, (pattern, offset, tuning)),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::Overflow),
                }
            }
        }
    }
}
