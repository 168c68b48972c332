//! Each kind of argument and range.

use cl_actors::{Element, Error, ErrorKind, MemRef, NdRange, Pipeline, SharedMemRef};
use cl_actors_tests::{device, fails, wait};

use crate::{counting, each, evens, program, spawn, twice};

const SQUARED: [i32; 16] =
    [56, 62, 68, 74, 152, 174, 196, 218, 248, 286, 324, 362, 344, 398, 452, 506];

fn square() -> Pipeline<Vec<i32>, Vec<i32>> {
    spawn!(
        program(&device())
            .kernel::<Vec<i32>>("square")
            .input()
            .output::<Vec<i32>>(Vec::len)
            .range(|matrix| NdRange::new([matrix.len().isqrt(); 2]))
    )
}

#[test]
fn a_matrix_is_squared_on_a_range_of_two_dimensions() {
    assert_eq!(wait(square().send(counting(16))), SQUARED);
}

#[test]
fn mappers_let_an_actor_speak_the_users_types() {
    struct Matrix(Vec<Vec<i32>>);
    let square = square()
        .map_input(|matrix: Matrix| matrix.0.concat())
        .map(|flat| Matrix(flat.chunks(4).map(Vec::from).collect()));
    let matrix = Matrix(counting(16).chunks(4).map(Vec::from).collect());
    assert_eq!(wait(square.send(matrix)).0.concat(), SQUARED);
}

#[test]
fn build_options_reach_the_compiler_and_outputs_start_as_zeros() {
    let device = device();
    for (options, expected) in [("-D ASKED", [7, 8]), ("", [0, 0])] {
        let program = wait(device.build_with(include_str!("kernels.cl"), options));
        let copy = spawn!(
            program
                .kernel::<Vec<i32>>("copy_if_asked")
                .input()
                .output::<Vec<i32>>(Vec::len)
                .range(each)
        );
        assert_eq!(wait(copy.send(vec![7, 8])), expected);
    }
}

#[test]
fn a_size_function_gives_an_output_for_each_work_group() {
    let program = program(&device());
    let width = program.max_work_group_size("group_minimum").unwrap();
    let minima = spawn!(
        program
            .kernel::<Vec<i32>>("group_minimum")
            .input()
            .whole_output::<Vec<i32>>(move |values| values.len() / width)
            .local::<i32>(move |_| width)
            .range(move |values| each(values).local(width))
    );
    let width = width as i32;
    assert_eq!(
        wait(minima.send((0..8 * width).rev().collect())),
        [7, 6, 5, 4, 3, 2, 1, 0].map(|k| k * width)
    );
}

#[test]
fn a_constant_argument_is_broadcast_and_has_a_limit() {
    let device = device();
    let broadcast = spawn!(
        program(&device)
            .kernel::<Vec<i32>>("broadcast")
            .input()
            .output::<Vec<i32>>(|_| 1024)
            .range(|_| NdRange::new(1024))
    );
    assert_eq!(wait(broadcast.send(vec![1024])), [1024; 1024]);
    let too_many = device.info().max_constant_buffer as usize / 4 + 1;
    fails(broadcast.send(vec![0; too_many]), ErrorKind::Invalid, &["constant", "`value`"]);
}

#[test]
fn in_out_works_for_each_pair_of_host_and_device() {
    let device = device();
    for len in [0, 1024, 100_000] {
        let up = || wait(device.upload(counting(len)));
        assert_eq!(wait(twice::<Vec<i32>, Vec<i32>>(&device).send(counting(len))), evens(len));
        assert_eq!(
            wait(wait(twice::<Vec<i32>, MemRef<i32>>(&device).send(counting(len))).read()),
            evens(len)
        );
        assert_eq!(wait(twice::<MemRef<i32>, Vec<i32>>(&device).send(up())), evens(len));
        assert_eq!(
            wait(wait(twice::<MemRef<i32>, MemRef<i32>>(&device).send(up())).read()),
            evens(len)
        );
    }
}

#[test]
fn scratch_is_zeroed_each_time_and_is_not_in_the_reply() {
    let twice = spawn!(
        program(&device())
            .kernel::<Vec<i32>>("twice_by_scratch")
            .in_out::<Vec<i32>>()
            .scratch::<i32>(Vec::len)
            .range(each)
    );
    for _ in 0..3 {
        assert_eq!(wait(twice.send(counting(1024))), evens(1024));
    }
}

#[test]
fn local_memory_can_come_first_or_last() {
    let program = program(&device());
    let groups = |values: &Vec<i32>| each(values).local(128);
    let first = spawn!(
        program
            .kernel::<Vec<i32>>("local_first")
            .local::<i32>(|_| 128)
            .in_out::<Vec<i32>>()
            .range(groups)
    );
    let last = spawn!(
        program
            .kernel::<Vec<i32>>("local_last")
            .in_out::<Vec<i32>>()
            .local::<i32>(|_| 128)
            .range(groups)
    );
    let expected: Vec<i32> = (0..128)
        .map(|i| i * (i - 1) / 2)
        .chain((0..128).map(|j| 128 * j + j * (j - 1) / 2))
        .collect();
    assert_eq!(wait(first.send(counting(256))), expected);
    assert_eq!(wait(last.send(counting(256))), expected);

    let greedy = spawn!(
        program
            .kernel::<Vec<i32>>("local_last")
            .in_out::<Vec<i32>>()
            .local::<i32>(|_| 1 << 30)
            .range(groups)
    );
    fails(greedy.send(counting(256)), ErrorKind::Invalid, &["local memory"]);
}

#[test]
fn a_scalar_can_be_fixed_computed_or_sent() {
    let program = program(&device());
    let fixed =
        spawn!(program.kernel::<Vec<i32>>("add").in_out::<Vec<i32>>().scalar(42).range(each));
    let computed = spawn!(
        program
            .kernel::<(Vec<i32>, String)>("add")
            .in_out::<Vec<i32>>()
            .scalar_with(|(_, text)| text.parse::<i32>().unwrap())
            .skip()
            .range(|(values, _)| each(values))
    );
    let sent = spawn!(
        program
            .kernel::<(Vec<i32>, i32)>("add")
            .in_out::<Vec<i32>>()
            .scalar_sent()
            .range(|(values, _)| each(values))
    );
    let expected = Vec::from_iter(42..=1065);
    assert_eq!(wait(fixed.send(counting(1024))), expected);
    assert_eq!(wait(computed.send((counting(1024), "42".into()))), expected);
    assert_eq!(wait(sent.send((counting(1024), 42))), expected);
}

#[test]
fn host_and_device_arguments_mix_and_keep_their_order() {
    let device = device();
    let declared = program(&device).kernel::<(Vec<i32>, &'static str, MemRef<i32>)>("copy_two");
    let copy = spawn!(
        declared
            .input()
            .output::<MemRef<i32>>(|(a, ..)| a.len())
            .carry()
            .input()
            .output::<Vec<i32>>(|(.., b)| b.len())
            .range(|(a, ..)| each(a))
    );
    for len in [4, 100_000] {
        let (a, label, b) =
            wait(copy.send((counting(len), "label", wait(device.upload(evens(len))))));
        assert_eq!((wait(a.read()), label, b), (counting(len), "label", evens(len)));
    }
}

#[test]
fn one_upload_serves_two_actors() {
    let device = device();
    let shared = wait(device.upload(counting(16))).share();
    let declare = |name| {
        program(&device).kernel::<SharedMemRef<i32>>(name).input().output::<Vec<i32>>(|_| 16)
    };
    let (square, broadcast) = (
        spawn!(declare("square").range(|_| NdRange::new([4, 4]))),
        spawn!(declare("broadcast").range(each)),
    );
    assert_eq!(wait(square.fan_out(&broadcast).send(shared)), (SQUARED.to_vec(), vec![0; 16]));
}

#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Particle {
    position: [f32; 2],
    mass: f32,
    id: u32,
}

impl Element for Particle {
    const NAME: &'static str = "Particle";
}

#[test]
fn structs_vectors_and_typedefs_are_arguments_too() {
    let particle = |id, position| Particle { position, mass: id as f32, id };
    let declared = program(&device()).kernel::<(Vec<Particle>, [f32; 2], Particle)>("push");
    let push = spawn!(
        declared
            .in_out::<Vec<Particle>>()
            .scalar_sent()
            .scalar_sent()
            .output::<Vec<f32>>(|(all, ..)| all.len())
            .range(|(all, ..)| each(all))
    );
    let (moved, masses) = wait(push.send((
        vec![particle(1, [0.0; 2]), particle(2, [1.0; 2])],
        [0.5, 2.0],
        particle(2, [0.0; 2]),
    )));
    assert_eq!(
        (moved, masses),
        (vec![particle(1, [0.0; 2]), particle(2, [1.5, 3.0])], vec![1.0, 2.0])
    );
}

fn ids() -> Pipeline<(NdRange, usize), Vec<[u32; 4]>> {
    spawn!(
        program(&device())
            .kernel::<(NdRange, usize)>("ids")
            .skip()
            .skip()
            .output::<Vec<[u32; 4]>>(|&(_, len)| len)
            .range(|&(range, _)| range)
    )
}

#[test]
fn each_message_gets_its_own_range() {
    let ids = ids();
    let cube = wait(ids.send((NdRange::new([2, 1, 2]).offset([10, 20, 30]).local([2, 1, 1]), 4)));
    assert_eq!(cube, [[10, 20, 30, 2], [11, 20, 30, 2], [10, 20, 31, 2], [11, 20, 31, 2]]);
    assert_eq!(wait(ids.send((NdRange::groups(2, 1), 2))), [[0, 0, 0, 1], [1, 0, 0, 1]]);
    assert_eq!(wait(ids.send((NdRange::new([4, 0]), 1))), [[0; 4]]);
}

#[test]
fn a_range_that_cannot_run_is_an_error_with_the_stage_and_the_sizes() {
    let ids = ids();
    let refused = |range, words: &[&str]| {
        assert_eq!(fails(ids.send((range, 8)), ErrorKind::Invalid, words).stage(), Some("ids"))
    };
    refused(NdRange::new(8).local(3), &["local size [3]", "global size [8]"]);
    refused(NdRange::new(8).local(0), &["[0]"]);
    refused(NdRange::new(8).local([2, 2]), &["dimensions"]);
    refused(NdRange::groups(1, 1 << 20), &["too large"]);
    refused(NdRange::new(8).offset(usize::MAX), &["beyond"]);
    if device().info().compute_capability.is_some() {
        refused(NdRange::new(8).offset(1 << 31), &["2^31"]);
    }
    assert_eq!(wait(ids.send((NdRange::new(8), 8))).len(), 8);
}

#[test]
fn a_sliced_range_covers_every_work_item_once() {
    let device = device();
    let twice = spawn!(
        program(&device).kernel::<Vec<i32>>("twice").in_out::<Vec<i32>>().range(|values| each(
            values
        )
        .local(4)
        .sliced(30))
    );
    assert_eq!(wait(twice.send(counting(100))), evens(100));
    assert_eq!(device.stats().launches, 4);
}

#[test]
fn a_configurator_can_reject_a_message() {
    let even = |values: &Vec<i32>| {
        if values.len().is_multiple_of(2) {
            Ok(each(values))
        } else {
            Err(Error::invalid("an odd length"))
        }
    };
    let twice = spawn!(
        program(&device())
            .kernel::<Vec<i32>>("twice")
            .in_out::<Vec<i32>>()
            .try_range(even)
            .named("pairs")
    );
    fails(twice.send(vec![1]), ErrorKind::Invalid, &["pairs: an odd length"]);
    assert_eq!(wait(twice.send(vec![1, 2])), [2, 4]);
}

#[test]
fn a_kernel_can_fail_its_request() {
    let device = device();
    let explain =
        |[place, ..]: cl_actors::Status| Error::invalid(format!("negative at {}", place - 1));
    let declare = || program(&device).kernel::<Vec<i32>>("refuse_negative");
    let check = spawn!(declare().input().status(explain).range(each));
    fails(check.send(vec![1, -1]), ErrorKind::Invalid, &["refuse_negative: negative at 1"]);
    wait(check.send(vec![1, 1]));

    let pass_on = spawn!(declare().input_kept().status(explain).range(each));
    let pipeline = twice::<_, Vec<i32>>(&device)
        * device.transfer::<SharedMemRef<i32>, MemRef<i32>>()
        * pass_on;
    assert_eq!(
        fails(pipeline.send(vec![-1]), ErrorKind::Invalid, &[]).stage(),
        Some("refuse_negative")
    );
    for _ in 0..200 {
        assert_eq!(wait(pipeline.send(vec![1])), [2]);
    }
}

#[test]
fn a_failure_survives_a_long_loop_on_the_device_which_holds_no_more_as_it_goes() {
    let device = device();
    let declared = program(&device).kernel::<MemRef<i32>>("count_down").in_out::<MemRef<i32>>();
    let step = spawn!(declared.status(|_| Error::invalid("it reached zero")).range(each));
    let run = |start, steps| {
        async move |step: &Pipeline<_, _>, device: &cl_actors::Device| {
            let mut value = device.upload(vec![start]).await?;
            for _ in 0..steps {
                value = step.send(value).await?;
            }
            value.read().await
        }
    };
    fails(run(70, 1000)(&step, &device), ErrorKind::Invalid, &["reached zero"]);
    assert_eq!(wait(run(20_001, 20_000)(&step, &device)), [1]);
    assert!(device.stats().allocations < 50, "{:?}", device.stats());
}

#[test]
fn persistent_memory_starts_again_when_it_grows() {
    let declared = program(&device())
        .kernel::<usize>("remember")
        .skip()
        .persistent::<u32>(|&len| len)
        .generation();
    let remember = spawn!(declared.output::<Vec<u32>>(|_| 2).range(|_| NdRange::new(1)));
    assert_eq!(
        [1, 1, 1000, 1].map(|len| wait(remember.send(len))),
        [[1, 0], [2, 1], [1, 0], [2, 1]]
    );
}

#[test]
fn many_threads_can_send_to_one_actor() {
    let twice = twice::<Vec<i32>, Vec<i32>>(&device());
    std::thread::scope(|scope| {
        for thread in 1..=4 {
            let twice = &twice;
            scope.spawn(move || {
                (0..300).for_each(|len| {
                    assert_eq!(
                        twice.send_blocking(vec![thread; len]).unwrap(),
                        vec![2 * thread; len]
                    )
                })
            });
        }
    });
}
