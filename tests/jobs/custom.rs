//! Maps, and scans and reductions by a user's operator.

use cl_actors::bytemuck::{Pod, Zeroable};
use cl_actors::{Device, Element, ErrorKind, MemRef};
use cl_actors_kernels::{Expression, Map, Operator, Select, Shape, Tuning};
use cl_actors_tests::{
    device, device_with, fails, on_oclgrind, on_pocl, seeded, small_tunings, tunings, wait,
};
use rand::RngExt;

use crate::{LENS, SHORT_LENS, expression};

/// The map from y to `scale * y + shift`, modulo 2^32. Its size is no power of two.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
struct Affine {
    scale: u32,
    shift: u32,
    steps: u32,
}

impl Element for Affine {
    const NAME: &'static str = "Affine";
}

impl Affine {
    fn then(self, b: Self) -> Self {
        Self {
            scale: b.scale.wrapping_mul(self.scale),
            shift: b.scale.wrapping_mul(self.shift).wrapping_add(b.shift),
            steps: self.steps + b.steps,
        }
    }
}

fn with_affine(text: &str) -> Expression {
    let declarations = "typedef struct { uint scale, shift, steps; } Affine;
        Affine combine(Affine a, Affine b) {
          return (Affine){b.scale * a.scale, b.scale * a.shift + b.shift, a.steps + b.steps};
        }";
    // SAFETY: the tests' expressions only read their variables.
    unsafe { Expression::with_declarations(declarations, text) }
}

fn folds_agree(device: &Device, tunings: Vec<Tuning>, lens: &[usize]) {
    let start = Affine { scale: 3, shift: 5, steps: 100 };
    for tuning in tunings.into_iter().filter(|tuning| !tuning.look_back || tuning.group_size > 64) {
        let plain = Operator::<Affine>::new(with_affine("combine(a, b)")).tuning(tuning);
        let started = plain.clone().start(start);
        let (inclusive, reduce) = (wait(plain.inclusive_scan(device)), wait(plain.reduce(device)));
        let (exclusive, from_start) =
            (wait(started.exclusive_scan(device)), wait(started.reduce(device)));
        for &len in lens {
            let random = &mut seeded(len as u64);
            let draw =
                |_| Affine { scale: random.random::<u32>() | 1, shift: random.random(), steps: 1 };
            let maps: Vec<_> = (0..len).map(draw).collect();
            let mut through = maps.clone();
            (1..len).for_each(|k| through[k] = through[k - 1].then(maps[k]));
            let mut before: Vec<_> =
                [start].into_iter().chain(through.iter().map(|&map| start.then(map))).collect();

            assert!(wait(inclusive.send(maps.clone())) == through, "{tuning:?} {len}");
            assert_eq!(Some(wait(from_start.send(maps.clone()))), before.pop());
            assert!(wait(exclusive.send(maps.clone())) == before, "{tuning:?} {len}");
            match through.last() {
                Some(&total) => assert_eq!(wait(reduce.send(maps)), total, "{tuning:?} {len}"),
                None => drop(fails(reduce.send(maps), ErrorKind::Invalid, &["empty", "start"])),
            }
        }
    }
}

fn maps_agree(device: &Device, tunings: Vec<Tuning>, lens: &[usize]) {
    for tuning in tunings {
        let same = wait(Map::<u32>::new(expression("x * x + i")).tuning(tuning).spawn(device));
        let wider = Map::<u32, Affine>::new(with_affine("(Affine){x, i, 1} // with a comment"));
        let wider = wait(wider.tuning(tuning).spawn(device));
        for &len in lens {
            let values: Vec<u32> = (0..len as u32).rev().collect();
            let numbered = || values.iter().copied().zip(0..);
            let squares = numbered().map(|(x, i)| x.wrapping_mul(x).wrapping_add(i));
            assert!(wait(same.send(values.clone())).into_iter().eq(squares), "{tuning:?} {len}");
            let structs = numbered().map(|(scale, shift)| Affine { scale, shift, steps: 1 });
            assert!(wait(wider.send(values.clone())).into_iter().eq(structs), "{tuning:?} {len}");
        }
    }
}

#[test]
fn an_operator_on_structs_that_does_not_commute_gives_what_a_loop_gives() {
    folds_agree(&device(), tunings(&device()), &LENS);
}

#[test]
fn a_scan_of_affine_maps_solves_a_linear_recurrence() {
    // y[k] = a[k] * y[k - 1] + b[k], from y = 1.
    let device = device();
    let compose = Operator::<[f64; 2]>::new(expression("(double2)(b.x * a.x, b.x * a.y + b.y)"));
    let solve = wait(Map::<[f64; 2], f64>::new(expression("x.x + x.y")).spawn(&device))
        .pipeline::<MemRef<_>, Vec<f64>>()
        * wait(compose.inclusive_scan(&device)).pipeline::<Vec<_>, _>();
    let random = &mut seeded(0);
    let steps: Vec<[f64; 2]> = (0..500_000)
        .map(|_| [random.random_range(0.9..1.0), random.random_range(0.0..1.0)])
        .collect();
    let solution = wait(solve.send(steps.clone()));
    let mut y = 1.0;
    assert_eq!(solution.len(), steps.len());
    for ([a, b], found) in steps.iter().zip(&solution) {
        y = a * y + b;
        assert!((found - y).abs() <= 1e-13 * y, "{found} for {y}");
    }
    assert!(wait(solve.send(steps)) == solution);
}

#[test]
fn elements_of_16_bytes_look_back_too() {
    let (device, random) = (device(), &mut seeded(1));
    let maps: Vec<[u64; 2]> =
        (0..50_001).map(|_| [random.random::<u64>() | 1, random.random()]).collect();
    let mut expected = maps.clone();
    for place in 1..maps.len() {
        let ([scale, shift], [by, plus]) = (expected[place - 1], maps[place]);
        expected[place] = [by.wrapping_mul(scale), by.wrapping_mul(shift).wrapping_add(plus)];
    }
    let compose = Operator::<[u64; 2]>::new(expression("(ulong2)(b.x * a.x, b.x * a.y + b.y)"));
    for tuning in tunings(&device).into_iter().filter(|tuning| tuning.look_back) {
        let scan = wait(compose.clone().tuning(tuning).inclusive_scan(&device));
        let before = device.stats().launches;
        assert!(wait(scan.send(maps.clone())) == expected, "{tuning:?}");
        assert_eq!(device.stats().launches - before, 1);
    }
}

#[test]
fn the_largest_elements_fit_every_shape() {
    #[repr(C)]
    #[derive(Clone, Copy, Pod, Zeroable)]
    struct Wide([u32; 256]);

    impl Element for Wide {
        const NAME: &'static str = "Wide";
    }
    let declarations = "typedef struct { uint at[256]; } Wide;
        Wide add_last(Wide a, Wide b) { b.at[255] += a.at[255]; return b; }";
    // SAFETY: the function touches only its arguments.
    let add = Operator::<Wide>::new(unsafe {
        Expression::with_declarations(declarations, "add_last(a, b)")
    });
    let device = device();
    for shape in Shape::all(device.info()) {
        let scan = wait(
            add.clone().tuning(Tuning::of_shape(shape, device.info())).inclusive_scan(&device),
        );
        let sums = wait(scan.send(vec![Wide([1; 256]); 1000]));
        assert!(sums.iter().map(|sum| sum.0[255]).eq(1..=1000), "{shape:?}");
    }
}

#[test]
fn a_reduction_streams_through_a_small_device() {
    let device = device_with(|config| config.memory_limit_mib = 4);
    let compose = wait(Operator::<Affine>::new(with_affine("combine(a, b)")).reduce(&device));
    let maps: Vec<_> =
        (0..500_000).map(|k| Affine { scale: 2 * k + 1, shift: k, steps: 1 }).collect();
    let expected = maps.iter().copied().reduce(Affine::then);
    assert_eq!(Some(wait(compose.send(maps))), expected);
}

#[test]
fn a_map_gives_each_value_s_result() {
    maps_agree(&device(), tunings(&device()), &LENS);
}

#[test]
fn a_map_works_in_place_unless_the_values_are_shared() {
    let device = device();
    let halve = wait(Map::<u32, f32>::new(expression("x / 2.0f")).spawn(&device));
    let halve = halve.pipeline::<_, MemRef<f32>>();
    let values = wait(device.upload(vec![1, 2])).share();
    assert_eq!(wait(wait(halve.send(values.clone())).read()), [0.5, 1.0]);
    assert_eq!(wait(values.read()), [1, 2]);
    let handle = values.as_raw();
    assert_eq!(wait(halve.send(values)).as_raw(), handle);
}

#[test]
fn a_user_s_names_may_be_those_of_our_kernels() {
    let declarations = "#define count 3
        #define UNROLL 1
        typedef struct { int key_of; } Row;
        constant int START = count;
        int ballot(int x) { return ((Row){x}).key_of; }
        int map_tiles(int Vector) { return ballot(Vector) + START - count * UNROLL; }";
    // SAFETY: the functions touch only their arguments and a constant.
    let with = |text| unsafe { Expression::with_declarations(declarations, text) };
    let device = device();
    for shape in Shape::all(device.info()) {
        let tuning = Tuning::of_shape(shape, device.info());
        let map =
            wait(Map::<i32, f32>::new(with("map_tiles(x) + i")).tuning(tuning).spawn(&device));
        assert_eq!(wait(map.send(vec![-1, -3])), [-1.0, -2.0]);
        let select =
            wait(Select::<i32>::new().tuning(tuning).keep_if(&with("ballot(x) < i"), &device));
        assert_eq!(wait(select.send(vec![-1, 1, 1])), [-1, 1]);
        let sum =
            wait(Operator::<i32>::new(with("a + map_tiles(b)")).tuning(tuning).reduce(&device));
        assert_eq!(wait(sum.send(vec![1, 2, 3])), 6);
    }
}

#[test]
fn what_does_not_build_or_fit_is_named() {
    let device = device();
    let invalid = ErrorKind::Invalid;
    fails(Map::<u32>::new(expression("x * factor")).spawn(&device), invalid, &["factor"]);
    fails(Map::<Affine>::new(expression("x")).spawn(&device), invalid, &["Affine"]);
    // SAFETY: it only reads its variable.
    let short = unsafe { Expression::with_declarations("typedef uint2 Affine;", "x") };
    fails(Map::<Affine>::new(short).spawn(&device), invalid, &["12_bytes_of_its_Rust_type"]);
    fails(Operator::<u32>::new(expression("a + b")).exclusive_scan(&device), invalid, &["start"]);
    let masked = device_with(|config| config.use_f64 = false);
    fails(Map::<f32, f64>::new(expression("x")).spawn(&masked), ErrorKind::Device, &["no f64"]);
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        folds_agree(&device(), tunings(&device()).pop().into_iter().collect(), &LENS);
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let device = device();
        let mut tunings = small_tunings(&device);
        maps_agree(&device, tunings.clone(), &SHORT_LENS);
        folds_agree(&device, tunings.clone(), &SHORT_LENS);
        // Tiles so small that the second phase takes several rounds.
        tunings
            .iter_mut()
            .for_each(|tuning| (tuning.group_size, tuning.vectors) = (tuning.group_size.min(2), 4));
        folds_agree(&device, tunings, &[200]);
    });
}

#[test]
fn an_elements_name_cannot_bring_code_into_a_program() {
    #[repr(transparent)]
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    struct Sly(u32);
    impl cl_actors::Element for Sly {
        const NAME: &'static str = "uint first; typedef uint";
    }
    let map = Map::<Sly>::new(expression("x"));
    fails(map.spawn(&device()), ErrorKind::Invalid, &["no name of a type"]);
}
