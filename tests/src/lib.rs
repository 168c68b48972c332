//! What the tests share. They run on the best device, or on the one that `CL_ACTORS_DEVICE` names.

#[cfg(doctest)]
mod docs;
mod isolation;
mod numbers;
mod shims;
mod tunings;

use std::time::{Duration, Instant};

use cl_actors::{ComputeSystem, Config, Device, Error, ErrorKind, Use};

pub use isolation::{
    in_own_process, is_left_out, oclgrind_reports, on_oclgrind, on_oclgrind_across_groups, on_pocl,
};
pub use numbers::{Sample, arrangements, assert_same, numpy_order, seeded};
pub use shims::{behind_shim, build_library, pretending, pretending_on_pocl};
pub use tunings::{small_tunings, tunings};

/// A new system, so that its counts and pools belong to one test. It poisons the memory that it reuses,
/// and defers commands whenever the device's thread is awake.
pub fn system_with(change: impl FnOnce(&mut Config)) -> ComputeSystem {
    std::sync::LazyLock::force(&isolation::DRIVER_LIST);
    let mut config = Config::default();
    config.device = std::env::var("CL_ACTORS_DEVICE").unwrap_or(config.device);
    (config.poison_memory, config.deferred_commands) = (true, Use::Always);
    change(&mut config);
    ComputeSystem::with_config(config).unwrap()
}

pub fn device_with(change: impl FnOnce(&mut Config)) -> Device {
    system_with(change).default_device().unwrap()
}

pub fn device() -> Device {
    device_with(|_| {})
}

/// Waits for a future that must succeed.
#[track_caller]
pub fn wait<T>(future: impl Future<Output = cl_actors::Result<T>>) -> T {
    match cl_actors::block_on(future) {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// Waits for a future that must fail, with this kind of error and all of these words.
#[track_caller]
pub fn fails<T>(
    future: impl Future<Output = cl_actors::Result<T>>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let Err(error) = cl_actors::block_on(future) else {
        panic!("expected an error with {words:?}")
    };
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}

/// Waits for something that another thread brings about.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}
