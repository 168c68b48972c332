//! What other cards lack: subnormals, fast doubles, registers for large work-groups.

use cl_actors::{Device, ErrorKind, NdRange};
use cl_actors_kernels::{
    Eigen, Expression, Layout, Map, MatVec, Matrix, Op, Operator, Reduce, Scan, Search, Select,
    Shape, Sort, Tridiagonal, Tuning,
};
use cl_actors_tests::{
    device, device_with, eventually, fails, is_left_out, pretending, pretending_on_pocl, seeded,
    tunings, wait,
};
use rand::RngExt;

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

/// Every sum of these is exact in a double. They lie on both sides of the least normal float.
fn tiny(len: usize) -> Vec<f32> {
    let mut random = seeded(1);
    let mut draw =
        |_| random.random::<u32>() >> random.random_range(7..32) | random.random::<u32>() << 31;
    (0..len).map(&mut draw).map(f32::from_bits).collect()
}

fn sums_have_the_hosts_bits(device: &Device, values: &[f32]) {
    let add = |sum: &mut f64, &value: &f32| {
        *sum += f64::from(value);
        Some(*sum)
    };
    let wide = Vec::from_iter(values.iter().scan(-0.0, add));
    let narrow = Vec::from_iter(wide.iter().map(|&sum| sum as f32));
    for tuning in tunings(device).into_iter().filter(|tuning| tuning.launch_len > 100_000) {
        let scanner = wait(Scan::<f32>::inclusive().tuning(tuning).spawn(device));
        assert!(bits(&wait(scanner.send(values))) == bits(&narrow), "{tuning:?}");
        let sum = wait(Reduce::<f32>::new(Op::Sum).tuning(tuning).spawn(device));
        assert_eq!(wait(sum.send(values)).to_bits(), narrow[values.len() - 1].to_bits());
    }
    if device.info().has_f64 {
        assert!(wait(wait(Scan::<f32, f64>::inclusive().spawn(device)).send(values)) == wide);
    }
}

#[test]
fn subnormals_keep_their_order_on_a_device_that_flushes_them() {
    pretending("flushing", || {
        let device = device();
        let source = "kernel void f(global float* x) { x[0] += x[1]; }";
        let add = wait(device.build(source)).kernel::<Vec<f32>>("f").in_out::<Vec<f32>>();
        // SAFETY: the one message has two elements.
        let add = wait(unsafe { add.range(|_| NdRange::new(1)).spawn() });
        let flushes = wait(add.send(vec![1e-40, 1e-40]))[0] == 0.0;
        assert!(flushes || is_left_out("flushing"), "the driver ignores -cl-denorms-are-zero");

        let (falling, values) = (vec![3e-40, 1e-40, -2e-40], tiny(20_000));
        let lows = wait(Scan::<f32>::inclusive().op(Op::Min).spawn(&device));
        assert_eq!(bits(&wait(lows.send(&falling))), bits(&falling));
        let highs = wait(Scan::<f32>::inclusive().op(Op::Max).spawn(&device));
        let expected = [-2e-40, -0.0, -0.0, 1e-45, f32::NAN, f32::NAN];
        let got = wait(highs.send(vec![-2e-40, -0.0, 0.0, 1e-45, f32::NAN, 1.0]));
        assert_eq!(bits(&got), bits(&expected));
        let least = wait(Reduce::<f32>::new(Op::Min).spawn(&device));
        assert_eq!(wait(least.send(&falling)), -2e-40);
        let sorted = wait(wait(Sort::<f32>::ascending().spawn(&device)).send(&values));
        assert!(sorted.is_sorted());
    });
}

#[test]
fn subnormals_keep_their_sums_on_a_device_that_flushes_them() {
    pretending("flushing", || sums_have_the_hosts_bits(&device(), &tiny(20_000)));
}

#[test]
fn subnormals_keep_their_sums_on_such_a_device_without_doubles() {
    pretending("flushing", || {
        sums_have_the_hosts_bits(&device_with(|config| config.use_f64 = false), &tiny(999));
    });
}

#[test]
fn a_card_with_slow_doubles_gives_the_same_bits() {
    pretending("geforce", || {
        let device = device();
        let program = wait(Scan::<f32>::inclusive().program(&device));
        assert!(program.source().contains("#define SOFT_CONVERSIONS 1"));
        // Sums of these are exact in a double, and most must be rounded to be a float.
        let mut random = seeded(2);
        let mut values =
            Vec::from_iter((0..20_000).map(|_| random.random_range(-9..9 << 20) as f32));
        sums_have_the_hosts_bits(&device, &values);
        values[..3].copy_from_slice(&[0.0, -0.0, f32::INFINITY]);
        sums_have_the_hosts_bits(&device, &values);
        sums_have_the_hosts_bits(&device, &tiny(999));
        let scanner = wait(Scan::<f32>::inclusive().spawn(&device));
        fails(scanner.send(vec![f32::MAX; 2]), ErrorKind::Overflow, &[]);
    });
}

#[test]
fn a_kernel_whose_own_limit_is_below_the_devices_is_built_again_smaller_on_pocl() {
    pretending_on_pocl("registers", || {
        let (device, len) = (device(), 20_000);
        let wide = Tuning::best(device.info());
        assert_eq!((wide.shape, wide.group_size), (Shape::Gpu, 256));
        let chosen = Scan::<u32>::inclusive().tuning(wide).spawn(&device);
        fails(chosen, ErrorKind::Device, &["256", "at most 64"]);

        let (ones, counting) = (vec![1u32; len], Vec::from_iter(1..=len as u32));
        assert!(wait(wait(Scan::<u32>::inclusive().spawn(&device)).send(&ones)) == counting);
        let segments = wait(Scan::<u32>::inclusive().segmented(&device));
        assert_eq!(wait(segments.send(vec![1, 2, 3], vec![0, 2, 3])), [1, 3, 3]);
        assert_eq!(wait(wait(Reduce::<u32>::new(Op::Sum).spawn(&device)).send(&ones)), 20_000);
        assert_eq!(wait(wait(Select::<u32>::new().unique(&device)).send(&ones)), [1]);
        assert_eq!(wait(wait(Sort::<u32>::ascending().spawn(&device)).send(vec![2, 1])), [1, 2]);
        assert_eq!(wait(wait(Search::new(&device)).send(counting.clone(), vec![7])).lower, [6]);
        // SAFETY: the expressions only read their variables.
        let (index, add) = unsafe { (Expression::new("x + i"), Expression::new("a + b")) };
        assert!(wait(wait(Map::<u32>::new(index).spawn(&device)).send(&ones)) == counting);
        assert_eq!(wait(wait(Operator::<u32>::new(add).reduce(&device)).send(&ones)), 20_000);
        let matrix = Matrix::new(vec![1f32, 2.0], 1, 2, Layout::RowMajor).unwrap();
        assert_eq!(wait(wait(MatVec::new(&device)).send(matrix, vec![3.0, 4.0])), [11.0]);
        let diagonal = Tridiagonal::new(vec![2f32, 1.0], vec![0.0]);
        assert_eq!(wait(wait(Eigen::new(&device)).send(diagonal)), [1.0, 2.0]);
    });
}

#[test]
fn memory_is_lent_only_if_it_is_aligned_as_the_driver_needs() {
    pretending_on_pocl("aligned", || {
        let device = device();
        let (scanner, ones) = (wait(Scan::<u32>::inclusive().spawn(&device)), vec![1; 300_000]);
        let aligned = ones.as_ptr().align_offset(4096);
        for (start, len, uploads) in [(0, 1 << 18, 0), (4, 1 << 18, 1), (0, 200_001, 1)] {
            // A scanner's first slice is copied in any case.
            eventually(|| {
                let before = device.stats().uploads;
                assert!(
                    wait(scanner.send(&ones[aligned + start..][..len]))
                        .into_iter()
                        .eq(1..=len as u32)
                );
                device.stats().uploads - before == uploads
            });
        }
        assert_eq!(wait(scanner.send(vec![1; 200_001]))[200_000], 200_001);
    });
}
