//! Arrays that last from message to message.

use std::time::Duration;

use cl_actors::{Device, Error, ErrorKind, Limits, MemRef, NdRange, Pipeline, Program, State};
use cl_actors_tests::{device, eventually, fails, seeded, system_with, wait};
use futures::{StreamExt, TryStreamExt, stream};
use rand::RngExt;

use crate::spawn;

const LEN: usize = 4096;

fn program(device: &Device) -> Program {
    wait(device.build(include_str!("state.cl")))
}

fn zeros(device: &Device) -> State<u32> {
    wait(device.state(vec![0; LEN]))
}

/// Adds its message to every element, and passes it on. It rejects 99.
fn add(state: &State<u32>, range: NdRange) -> Pipeline<u32, u32> {
    let declared = program(state.device()).kernel::<u32>("add").scalar_with(|&amount| amount);
    spawn!(declared.state(state).carry().try_range(move |&amount| match amount {
        99 => Err(Error::invalid("not 99")),
        _ => Ok(range),
    }))
}

fn add_checked(state: &State<u32>) -> Pipeline<u32, u32> {
    let declared = program(state.device()).kernel::<u32>("add_checked");
    let declared = declared.scalar_with(|&amount| amount).state(state).carry();
    spawn!(declared.status(|_| Error::invalid("unlucky")).range(|_| NdRange::new(LEN)))
}

/// The value of all of its elements.
#[track_caller]
fn whole(state: &State<u32>) -> u32 {
    let values = wait(state.read());
    assert!(values.iter().all(|&value| value == values[0]), "the state is torn");
    values[0]
}

#[test]
fn state_lasts_and_can_be_read_copied_and_replaced() {
    let system = system_with(|_| {});
    let device = system.default_device().unwrap();
    let state = zeros(&device);
    let add = add(&state, NdRange::new(LEN));
    wait(add.send(2));
    let copy = wait(state.copy());
    wait(add.send(3));
    assert_eq!((whole(&state), wait(copy.read())), (5, vec![2; LEN]));

    let old = wait(state.replace(vec![100; LEN]));
    wait(add.send(1));
    assert_eq!((whole(&state), wait(old.read())), (101, vec![5; LEN]));
    fails(state.replace(vec![1; 3]), ErrorKind::Invalid, &["3 values", "4096"]);

    let shared = copy.share();
    wait(state.replace(shared.clone()));
    wait(add.send(1));
    assert_eq!(wait(shared.read()), [2; LEN]);
    cl_actors::block_on(system.shutdown());
    assert_eq!(whole(&state), 3);
}

#[test]
fn messages_change_the_state_in_the_order_in_which_they_were_sent() {
    let device = device();
    let hash = wait(device.state(vec![0u32]));
    let chain = program(&device).kernel::<Vec<u32>>("chain").input().state(&hash);
    let chain = spawn!(chain.range(|_| NdRange::new(1)));
    // Long uploads, a slow stage in front and waits for admission would each let later messages pass.
    let make = Pipeline::from_fn("make", |value: u32| {
        std::thread::sleep(Duration::from_micros(u64::from(value % 3) * 500));
        Ok(vec![value; if value.is_multiple_of(7) { 2 << 20 } else { 1 }])
    });
    for requests in [1024, 3] {
        let limits = Limits { requests, ..Limits::default() };
        let pipeline = (&chain * &make).with_limits(limits);
        wait(hash.replace(vec![0]));
        wait(pipeline.stream(stream::iter(0..60), 16).try_collect::<Vec<()>>());
        let expected = (0..60).fold(0u32, |hash, value| hash.wrapping_mul(31).wrapping_add(value));
        assert_eq!(wait(hash.read()), [expected]);
    }
}

#[test]
fn a_rejected_message_or_a_failed_kernel_leaves_the_state_as_it_was() {
    let device = device();
    let (state, other) = (zeros(&device), zeros(&device));
    let (first, checked) = (add(&state, NdRange::new(LEN)), add_checked(&state));
    wait(checked.send(1));
    fails(first.send(99), ErrorKind::Invalid, &["not 99"]);
    fails(checked.send(13), ErrorKind::Invalid, &["unlucky"]);
    assert_eq!(whole(&state), 1);

    let panics = Pipeline::from_fn("picky", |x: u32| if x == 7 { panic!("seven") } else { Ok(x) });
    let phases = add_checked(&other) * panics * &first;
    fails(phases.send(13), ErrorKind::Invalid, &["unlucky"]);
    fails(phases.send(7), ErrorKind::Panic, &["seven"]);
    assert_eq!((whole(&state), whole(&other)), (1, 0));
    wait(phases.send(2));
    assert_eq!((whole(&state), whole(&other)), (3, 2));

    let endless = first.repeat_until(3, |_| false);
    fails(endless.send(5), ErrorKind::Invalid, &["3 rounds"]);
    fails(first.fan_out(&checked).send(13), ErrorKind::Invalid, &["unlucky"]);
    assert_eq!(whole(&state), 3);
}

#[test]
fn data_from_a_failed_kernel_never_enters_the_state() {
    let device = device();
    let (state, program) = (zeros(&device), program(&device));
    let fail = program.kernel::<Vec<u32>>("fail").in_out::<MemRef<u32>>();
    let fail = spawn!(fail.status(|_| Error::invalid("spoilt")).range(|_| NdRange::new(1)));
    let add = program.kernel::<MemRef<u32>>("add_each").input().state(&state);
    let add = spawn!(add.range(|_| NdRange::new(LEN)));
    let spoilt = || wait(fail.send(vec![1; LEN]));
    fails(add.send(spoilt()), ErrorKind::Invalid, &["spoilt"]);
    fails(state.replace(spoilt()), ErrorKind::Invalid, &["spoilt"]);
    fails(device.state(spoilt()), ErrorKind::Invalid, &["spoilt"]);
    assert_eq!(whole(&state), 0);
}

#[test]
fn a_message_that_is_cancelled_between_phases_or_slices_is_undone() {
    let device = device();
    let state = zeros(&device);
    let first = add(&state, NdRange::new(LEN));
    let never = Pipeline::from_async("never", |_: u32| std::future::pending());
    let stuck = (&first * never * &first).try_send(1).unwrap();
    eventually(|| device.stats().launches == 1);
    fails(first.send(1).timeout(Duration::from_millis(20)), ErrorKind::Deadline, &[]);
    drop(stuck);
    assert_eq!(whole(&state), 0);

    let endless = add(&state, NdRange::new(LEN).in_passes(1 << 30)).try_send(1).unwrap();
    eventually(|| device.stats().launches > 3);
    drop(endless);
    assert_eq!(whole(&state), 0);
}

#[test]
fn only_a_request_that_might_be_undone_copies_the_state() {
    let system = system_with(|config| config.poison_memory = false);
    let state = zeros(&system.default_device().unwrap());
    let (add, program) = (add(&state, NdRange::new(LEN)), program(state.device()));
    let show = program.kernel::<()>("show").state(&state).whole_output::<MemRef<u32>>(|()| LEN);
    let show = spawn!(show.range(|()| NdRange::new(LEN)));
    let double = program.kernel::<MemRef<u32>>("add_each").input().state(&state);
    let double = spawn!(double.range(|_| NdRange::new(LEN))) * show;
    let trace = system.trace();
    let copies = || {
        let spans = cl_actors::block_on(trace.take());
        spans.iter().filter(|span| span.activity == cl_actors::Activity::Copy).count()
    };
    wait(add.send(1));
    wait(double.send(()));
    assert_eq!(copies(), 0);
    wait((&add * &add * &add).send(1));
    assert_eq!((copies(), whole(&state)), (1, 5));
}

#[test]
fn a_stage_that_would_wait_for_its_own_request_gets_an_error() {
    let state = zeros(&device());
    let (add, seen) = (add(&state, NdRange::new(LEN)), state.clone());
    let look = Pipeline::from_fn("look", move |_: u32| Ok(cl_actors::block_on(seen.read())?[0]));
    fails((&add * &look * &add).send(1), ErrorKind::Invalid, &["its own request"]);
    let other = self::add(&zeros(state.device()), NdRange::new(LEN));
    fails((other * &look).send(1), ErrorKind::Invalid, &["its own request"]);
    assert_eq!(wait((look * add).send(4)), 4);
}

#[test]
fn a_pipeline_with_state_is_never_batched() {
    let state = zeros(&device());
    let never = Pipeline::from_fn("together", |_: Vec<u32>| Err(Error::invalid("a batch")));
    let batched = add(&state, NdRange::new(LEN)).batched("add", &never);
    wait(batched.stream(stream::iter([1; 50]), 50).try_collect::<Vec<_>>());
    assert_eq!(whole(&state), 50);
}

#[test]
fn state_is_checked_at_spawn() {
    let (here, elsewhere) = (device(), device());
    let (floats, far) = (wait(here.state(vec![0f32])), zeros(&elsewhere));
    let declared = || program(&here).kernel::<u32>("add").scalar_sent().range(|_| NdRange::new(0));
    // SAFETY: the range is empty.
    let (wrong_type, wrong_device) =
        unsafe { (declared().state(&floats).spawn(), declared().state(&far).spawn()) };
    fails(wrong_type, ErrorKind::Invalid, &["state", "float"]);
    fails(wrong_device, ErrorKind::Invalid, &["another ComputeSystem"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn state_stays_whole_under_cancellations_and_deadlines_from_many_tasks() {
    let device = device();
    let (left, right) = (zeros(&device), zeros(&device));
    let sliced = NdRange::new(LEN).local(64).sliced(LEN / 4);
    let pipelines = [
        add(&right, NdRange::new(LEN)) * add(&left, sliced),
        add_checked(&left) * add(&right, sliced),
    ];
    let show = |state: &State<u32>| {
        let show = program(&device).kernel::<()>("show").state(state);
        spawn!(show.whole_output::<Vec<u32>>(|()| LEN).range(|()| NdRange::new(LEN)))
    };
    let both = show(&left).fan_out(&show(&right));
    let task = |seed: u64| {
        let (pipelines, both) = (pipelines.clone(), both.clone());
        tokio::spawn(async move {
            // What has surely been added, and what may have been.
            let (mut random, mut sure, mut unsure) = (seeded(seed), 0, 0);
            for _ in 0..40 {
                let amount = [1, 2, 13, 99][random.random_range(0..4)];
                let reply = pipelines[usize::from(amount == 13 || random.random())].send(amount);
                let patience = Duration::from_micros(1 << random.random_range(4..16));
                let answer = match random.random_range(0..3) {
                    0 => reply.await,
                    1 => reply.timeout(patience).await,
                    _ => {
                        tokio::time::timeout(patience, reply).await.unwrap_or(Err(Error::Deadline))
                    }
                };
                match answer.map_err(|error| error.kind()) {
                    Ok(_) => sure += amount,
                    Err(ErrorKind::Deadline) => unsure += if amount < 13 { amount } else { 0 },
                    Err(kind) => assert!(kind == ErrorKind::Invalid && amount >= 13),
                }
                let (left, right) = both.send(()).await.unwrap();
                assert!(left == right && left.iter().all(|&value| value == left[0]));
            }
            (sure, unsure)
        })
    };
    let tasks = stream::iter((0..16).map(task).collect::<Vec<_>>()).then(async |task| task.await);
    let (sure, unsure): (Vec<u32>, Vec<u32>) = tasks.try_collect().await.unwrap();
    let (sure, unsure): (u32, u32) = (sure.iter().sum(), unsure.iter().sum());
    assert!(sure > 0 && unsure > 0);
    assert!((sure..=sure + unsure).contains(&whole(&left)) && whole(&left) == whole(&right));
}
