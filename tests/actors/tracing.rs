//! Seeing where a request's time goes.

use std::io::{Read, Seek};

use cl_actors::{Activity, Pipeline, block_on};
use cl_actors_kernels::Scan;
use cl_actors_tests::{in_own_process, system_with, wait};

fn scanner(system: &cl_actors::ComputeSystem) -> Pipeline<Vec<u32>, Vec<u32>> {
    let (phase1, phase2, phase3) =
        wait(Scan::<u32>::exclusive().phases(&system.default_device().unwrap()));
    phase3 * phase2 * phase1
}

#[test]
fn a_trace_has_each_stage_on_the_host_and_on_the_device() {
    let system = system_with(|config| config.host_buffers = cl_actors::Use::Never);
    let (scanner, trace) = (scanner(&system), system.trace());
    for len in [23, 1 << 20] {
        wait(scanner.send(vec![1; len]));
        let spans = block_on(trace.take());
        let stages = |activity| {
            spans
                .iter()
                .filter(|span| span.activity == activity)
                .map(|span| &*span.stage)
                .collect::<Vec<_>>()
        };
        assert_eq!(stages(Activity::Host), ["phase1", "phase2", "phase3"]);
        let mut launched = stages(Activity::Kernel);
        launched.sort_unstable();
        assert_eq!(launched, ["phase1", "phase2", "phase3"]);
        assert!(
            stages(Activity::Upload).contains(&"phase1")
                && stages(Activity::Download).contains(&"phase3")
        );
        assert!(spans.iter().all(|span| span.request == spans[0].request
            && span.device.is_some() == (span.activity != Activity::Host)));
        assert!(
            spans
                .iter()
                .filter(|span| span.activity == Activity::Kernel)
                .all(|span| !span.duration.is_zero())
        );
    }
}

#[test]
fn a_chrome_trace_has_complete_events_that_do_not_overlap_in_a_row() {
    let system = system_with(|_| {});
    let (scanner, trace) = (scanner(&system), system.trace());
    wait(futures::future::try_join_all((0..8).map(|_| scanner.send(vec![1; 1000]))));
    let mut file = Vec::new();
    block_on(trace.write_chrome(&mut file)).unwrap();

    let file: serde_json::Value = serde_json::from_slice(&file).unwrap();
    let (names, events): (Vec<_>, Vec<_>) =
        file["traceEvents"].as_array().unwrap().iter().partition(|event| event["ph"] == "M");
    assert_eq!(names[0]["args"]["name"], "host");
    assert!(names[1]["args"]["name"].as_str().unwrap().starts_with("device: "));
    assert_eq!(
        events.iter().filter(|event| event["cat"] == "kernel" && event["name"] == "phase2").count(),
        8
    );
    let mut row_ends = std::collections::HashMap::new();
    for event in events {
        let (start, duration) = (event["ts"].as_f64().unwrap(), event["dur"].as_f64().unwrap());
        assert!(
            event["ph"] == "X"
                && row_ends
                    .insert(event["tid"].as_u64(), start + duration)
                    .is_none_or(|end| end <= start + 1e-6)
        );
    }
}

#[test]
fn tracing_spans_follow_a_request_across_the_mailboxes() {
    in_own_process(&[], || {
        let mut log = tempfile::tempfile().unwrap();
        tracing_subscriber::fmt()
            .with_env_filter("debug")
            .with_ansi(false)
            .with_writer(log.try_clone().unwrap())
            .init();
        let system = system_with(|_| {});
        let pipeline = scanner(&system).map(|_| tracing::info!("mapped"));
        tracing::info_span!("caller").in_scope(|| wait(pipeline.send(vec![1; 23])));
        block_on(system.shutdown());

        let mut text = String::new();
        log.rewind().and_then(|()| log.read_to_string(&mut text)).unwrap();
        for words in [
            ["stage{name=phase2}", "activity=Kernel", "device_us="],
            ["stage{name=map}", "mapped", "pipeline="],
        ] {
            assert!(
                text.lines().any(|line| line.contains("caller:request{")
                    && words.iter().all(|word| line.contains(word))),
                "{text}"
            );
        }
    });
}

#[test]
fn a_trace_can_be_taken_while_requests_keep_coming() {
    let system = system_with(|_| {});
    let (scanner, trace) = (scanner(&system), system.trace());
    let done = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                while !done.load(std::sync::atomic::Ordering::Relaxed) {
                    wait(scanner.send(vec![1; 1000]));
                }
            });
        }
        wait(scanner.send(vec![1]));
        let spans = block_on(trace.take());
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        assert!(!spans.is_empty());
    });
}
