//! The ways to put stages together, and to reach them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use actix::{Actor, Context, Handler};
use cl_actors::{Call, Error, ErrorKind, Limits, MemRef, NdRange, Pipeline, block_on};
use cl_actors_tests::{device, fails, in_own_process, system_with, wait};
use futures::{StreamExt, stream};

use crate::{counting, each, evens, program, spawn, twice};

const ONE_AT_A_TIME: Limits = Limits { requests: 1, input_bytes: usize::MAX };

/// A stage that answers each request once the test sends it a `()`.
fn gated<T: Send + 'static>() -> (Pipeline<T, T>, mpsc::Sender<()>) {
    let (open, gate) = mpsc::channel();
    let gate = std::sync::Mutex::new(gate);
    (
        Pipeline::from_fn("gate", move |input| {
            gate.lock().unwrap().recv().map(|()| input).map_err(Error::custom)
        }),
        open,
    )
}

#[test]
fn pipelines_of_closures_need_no_driver() {
    in_own_process(&[("OCL_ICD_VENDORS", "/nowhere")], || {
        let (add, double) = (
            Pipeline::from_fn("add", |x: i32| Ok(x + 1)),
            Pipeline::from_async("double", async |x: i32| Ok(2 * x)),
        );
        assert_eq!(wait((&double * &add).send(3)), 8);
        assert_eq!(wait(double.then(&add).send(3)), 7);
        assert_eq!(wait(add.when(|x| *x < 0, &double).carrying().send((3, "kept"))), (6, "kept"));
        assert_eq!(wait(add.fan_out(&double).send(3)), (4, 6));
        assert_eq!((double * add).name(), "double * add");
    });
}

#[test]
fn an_error_names_its_stage_and_skips_the_rest() {
    let parse = Pipeline::from_fn("parse", |text: &str| text.parse::<i32>().map_err(Error::custom));
    let never = Pipeline::from_fn("never", |_: i32| -> cl_actors::Result<i32> { panic!("it ran") });
    let error = fails((never * &parse).send("x"), ErrorKind::Invalid, &["parse: invalid digit"]);
    assert!(matches!(error.cause(), Error::Custom(own) if own.is::<std::num::ParseIntError>()));
    fails(parse.beside(&parse).send(("1", "")), ErrorKind::Invalid, &["empty"]);
}

#[test]
fn a_host_function_can_stand_between_kernels_and_a_stage_can_serve_twice() {
    let twice = twice::<Vec<i32>, Vec<i32>>(&device());
    let reverse = Pipeline::from_fn("reverse", |values: Vec<i32>| {
        Ok(values.into_iter().rev().collect::<Vec<_>>())
    });
    assert_eq!(wait((&twice * &reverse * &twice).send(vec![1, 2])), [8, 4]);
    assert_eq!(wait((reverse * &twice).send(vec![1, 2])), [4, 2]);
}

#[test]
fn a_loop_keeps_its_data_on_the_device() {
    let device = device();
    let declared =
        program(&device).kernel::<(MemRef<i32>, Vec<i32>)>("halve").in_out::<MemRef<i32>>().skip();
    let halve = spawn!(declared.output::<Vec<i32>>(|_| 1).range(|(values, _)| each(values)));
    let until_small = |rounds| halve.repeat_until(rounds, |(_, largest)| largest[0] < 10);

    let (values, _) =
        wait(until_small(100).send((wait(device.upload(vec![1000, 640])), Vec::new())));
    assert_eq!((device.stats().uploads, device.stats().launches), (1, 7));
    assert_eq!(wait(values.read()), [7, 5]);
    fails(
        until_small(3).send((wait(device.upload(vec![1000])), Vec::new())),
        ErrorKind::Invalid,
        &["3 rounds"],
    );
}

#[test]
fn a_long_loop_does_not_grow_the_stack() {
    let count = Pipeline::inline("count", |count: u32| Ok(count + 1));
    assert_eq!(wait(count.repeat_until(usize::MAX, |&count| count == 50_000).send(0)), 50_000);
}

#[test]
fn a_stream_is_answered_in_order_with_several_in_flight() {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let uneven = Pipeline::from_fn("uneven", move |len: i32| {
        seen.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        std::thread::sleep(Duration::from_millis(if len % 4 == 0 { 30 } else { 1 }));
        running.fetch_sub(1, Ordering::SeqCst);
        Ok(counting(len))
    });
    let answers = (twice::<_, Vec<i32>>(&device()) * uneven).stream(stream::iter(0..40), 4);
    assert_eq!(
        block_on(answers.map(Result::unwrap).collect::<Vec<_>>()),
        Vec::from_iter((0..40).map(evens))
    );
    assert!((2..=4).contains(&most.load(Ordering::SeqCst)));
}

#[test]
fn actix_actors_are_stages_and_pipelines_are_recipients() {
    struct Total(i32);
    struct Add(Vec<i32>);
    impl actix::Message for Add {
        type Result = Result<i32, String>;
    }
    impl Actor for Total {
        type Context = Context<Self>;
    }
    impl Handler<Add> for Total {
        type Result = Result<i32, String>;
        fn handle(&mut self, Add(values): Add, _: &mut Context<Self>) -> Self::Result {
            self.0 += values.iter().copied().reduce(|a, b| a + b).ok_or("nothing to add")?;
            Ok(self.0)
        }
    }
    let twice = twice::<Vec<i32>, Vec<i32>>(&device());
    assert_eq!(block_on(twice.recipient().send(Call::new(vec![1]))).unwrap().unwrap(), [2]);
    actix::System::new().block_on(async {
        let recipient = (Pipeline::from_actor("total", Total(0).start().recipient())
            * twice.map(Add))
        .recipient();
        assert_eq!(recipient.send(Call::new(vec![1, 2])).await.unwrap().unwrap(), 6);
        assert_eq!(recipient.send(Call::new(vec![5])).await.unwrap().unwrap(), 16);
        assert_eq!(
            recipient.send(Call::new(vec![])).await.unwrap().unwrap_err().to_string(),
            "total: nothing to add"
        );
    });
}

#[tokio::test]
async fn a_plain_tokio_program_needs_no_actix_system() {
    let program = device().build(include_str!("kernels.cl")).await.unwrap();
    let declared = program.kernel::<Vec<i32>>("twice").in_out::<Vec<i32>>().range(each);
    // SAFETY: a work-item touches only its own element.
    let twice = unsafe { declared.spawn() }.await.unwrap();
    assert_eq!(tokio::spawn(twice.send(vec![1])).await.unwrap().unwrap(), [2]);
    (0..300).for_each(|_| assert_eq!(twice.send_blocking(vec![2]).unwrap(), [4]));
}

#[test]
fn a_panic_fails_its_own_request_alone() {
    let device = device();
    let picky = |values: &Vec<i32>| if values[0] > 0 { each(values) } else { NdRange::new(0) };
    let twice =
        spawn!(program(&device).kernel::<Vec<i32>>("twice").in_out::<Vec<i32>>().range(picky));
    fails(twice.send(vec![]), ErrorKind::Panic, &["twice", "index out of bounds"]);
    let second = |values: Vec<i32>| Ok(values[1]);
    for stage in [
        Pipeline::from_fn("pick", second),
        Pipeline::inline("pick", second),
        Pipeline::from_async("pick", move |values| async move { second(values) }),
    ] {
        let pipeline = stage * &twice;
        fails(pipeline.send(vec![1]), ErrorKind::Panic, &["pick"]);
        assert_eq!(wait(pipeline.send(vec![1, 2])), 4);
    }
    let inner = twice.clone();
    let blocking = Pipeline::inline("blocking", move |values| inner.send_blocking(values)) * twice;
    fails(blocking.send(vec![1]), ErrorKind::Panic, &["may not block"]);
}

#[test]
fn a_full_pipeline_refuses_try_send_and_holds_send_back() {
    let (gate, open) = gated::<i32>();
    let pipeline = gate.with_limits(ONE_AT_A_TIME).map(|x| x + 1);
    let first = pipeline.try_send(1).unwrap();
    let refused = pipeline.try_send(2).unwrap_err();
    assert_eq!((refused.input, refused.error.kind()), (2, ErrorKind::Busy));
    fails(pipeline.send(3).timeout(Duration::from_millis(20)), ErrorKind::Deadline, &[]);
    (0..3).for_each(|_| open.send(()).unwrap());
    assert_eq!(wait(futures::future::try_join(pipeline.send(4), first)), (5, 2));
    assert_eq!(wait(pipeline.try_send(5).unwrap()), 6);
}

#[test]
fn admission_counts_bytes_and_lets_a_larger_request_in_alone() {
    let (gate, open) = gated();
    let pipeline = (gate * twice::<Vec<i32>, Vec<i32>>(&device()))
        .with_limits(Limits { requests: 100, input_bytes: 8192 });
    let halves = [(); 2].map(|()| pipeline.try_send(counting(1024)).unwrap());
    assert!(pipeline.try_send(counting(1)).is_err());
    (0..2).for_each(|_| open.send(()).unwrap());
    wait(futures::future::try_join_all(halves));

    let huge = pipeline.try_send(counting(100_000)).unwrap();
    assert!(pipeline.try_send(counting(1)).is_err());
    open.send(()).unwrap();
    assert_eq!(wait(huge), evens(100_000));
}

#[test]
fn a_stage_can_call_the_pipeline_that_it_is_part_of() {
    let itself = Arc::new(OnceLock::<Pipeline<u64, u64>>::new());
    let inner = itself.clone();
    let factorial = Pipeline::from_fn("factorial", move |n: u64| {
        if n == 0 { Ok(1) } else { Ok(n * inner.get().unwrap().send_blocking(n - 1)?) }
    });
    assert_eq!(
        wait(
            itself
                .get_or_init(|| factorial.with_limits(ONE_AT_A_TIME))
                .send(5)
                .timeout(Duration::from_secs(30))
        ),
        120
    );
}

#[test]
fn a_deadline_names_the_stage_and_stops_the_later_ones() {
    let system = system_with(|_| {});
    let device = system.default_device().unwrap();
    let (gate, open) = gated();
    let pipeline = twice::<Vec<i32>, Vec<i32>>(&device) * gate;
    assert_eq!(
        fails(pipeline.send(vec![1]).timeout(Duration::from_millis(20)), ErrorKind::Deadline, &[])
            .stage(),
        Some("gate")
    );
    fails(pipeline.send(vec![1]).timeout(Duration::ZERO), ErrorKind::Deadline, &[]);
    open.send(()).unwrap();
    block_on(system.shutdown());
    assert_eq!(device.stats().launches, 0);
}

#[test]
fn a_shutdown_drains_what_was_sent_and_refuses_the_rest() {
    let system = system_with(|_| {});
    let (gate, open) = gated();
    let pipeline = twice::<Vec<i32>, MemRef<i32>>(&system.default_device().unwrap()) * gate;
    let under_way = pipeline.try_send(vec![1]).unwrap();
    let mut shutdown = Box::pin(system.shutdown());
    assert!(block_on(async { futures::poll!(&mut shutdown) }).is_pending());
    fails(pipeline.send(vec![2]), ErrorKind::ShutDown, &[]);
    open.send(()).unwrap();
    block_on(shutdown);
    assert_eq!(wait(wait(under_way).read()), [2]);
}

#[test]
fn a_stream_that_is_not_being_polled_holds_no_permit() {
    let add = Pipeline::from_fn("add", |x: i32| Ok(x + 1)).with_limits(ONE_AT_A_TIME);
    let again = add
        .stream(stream::iter(0..50), 8)
        .then(|answer| add.send(answer.unwrap()).timeout(Duration::from_secs(30)));
    assert_eq!(block_on(again.map(Result::unwrap).collect::<Vec<_>>()), Vec::from_iter(2..52));
}

#[test]
fn a_cancelled_async_stage_gives_its_place_up() {
    let stuck =
        Pipeline::from_async(
            "stuck",
            async |hangs: bool| if hangs { std::future::pending().await } else { Ok(1) },
        )
        .with_limits(ONE_AT_A_TIME);
    fails(stuck.send(true).timeout(Duration::from_millis(20)), ErrorKind::Deadline, &["stuck"]);
    assert_eq!(wait(stuck.send(false).timeout(Duration::from_secs(30))), 1);
}

#[test]
fn an_answer_that_came_in_time_is_kept_however_late_it_is_awaited() {
    let reply = Pipeline::inline("same", Ok).try_send(1).unwrap().timeout(Duration::from_millis(1));
    std::thread::sleep(Duration::from_millis(10));
    assert_eq!(block_on(async { wait(reply) }), 1);
}

#[test]
fn requests_that_each_fit_the_device_wait_for_each_other() {
    let twice = twice::<Vec<i32>, Vec<i32>>(&cl_actors_tests::device_with(|config| {
        config.memory_limit_mib = 8
    }));
    let answers =
        wait(futures::future::try_join_all((0..12).map(|_| twice.send(vec![1; 700_000]))));
    assert!(answers.iter().all(|answer| answer[699_999] == 2));
}

#[test]
fn a_replica_is_retired_only_if_another_serves_what_it_failed() {
    let calls = Arc::new(AtomicUsize::new(0));
    let replica = |is_first: bool| {
        let calls = calls.clone();
        Pipeline::inline("replica", move |request: &str| {
            calls.fetch_add(usize::from(is_first), Ordering::SeqCst);
            match request {
                "large" if is_first => Err(Error::OutOfHostMemory { bytes: 1 }),
                "poison" | "breaks the first" if is_first || request == "poison" => {
                    Err(Error::Driver { call: "clFinish", code: -5 })
                }
                _ => Ok(is_first),
            }
        })
    };
    let both = Pipeline::replicated([replica(true), replica(false)]).unwrap();
    fails(both.send("poison"), ErrorKind::Device, &[]);
    let by_first = ["plain", "large", "plain", "breaks the first", "plain"]
        .map(|request| wait(both.send(request)));
    assert_eq!((by_first, calls.load(Ordering::SeqCst)), ([true, false, true, false, false], 5));
}
