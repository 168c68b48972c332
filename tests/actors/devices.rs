//! Finding and choosing a device, and the settings.

use std::future::ready;

use cl_actors::{
    Addressing, ComputeSystem, Config, DeviceKind, ErrorKind, Image2d, NdRange, Sampler,
};
use cl_actors_tests::{
    behind_shim, build_library, device, fails, in_own_process, is_left_out, pretending,
    system_with, wait,
};

#[test]
fn the_best_device_is_a_gpu_if_there_is_one() {
    let system = system_with(|_| {});
    let has_gpu = system.devices().iter().any(|info| info.kind == DeviceKind::Gpu);
    assert_eq!(
        system.best_device().unwrap().info().kind,
        if has_gpu { DeviceKind::Gpu } else { DeviceKind::Cpu }
    );
}

#[test]
fn a_device_is_found_by_index_kind_name_or_predicate() {
    let system = system_with(|_| {});
    let best = system.best_device().unwrap();
    let info = best.info();
    for wanted in [info.index.to_string(), info.kind.to_string(), info.name[1..].to_uppercase()] {
        assert_eq!(system.device(&wanted).unwrap(), best);
    }
    assert_eq!(system.find_device(|other| other.name == info.name).unwrap().as_ref(), Some(&best));
    assert_eq!(system.find_device(|_| false).unwrap(), None);
    fails(ready(system.device("abacus")), ErrorKind::Device, &["abacus", &info.name]);
    fails(ready(system.device("99")), ErrorKind::Device, &[&info.name]);
}

#[test]
fn a_device_describes_itself() {
    let info = device().info().clone();
    assert!(info.version.starts_with("OpenCL ") && info.c_version.starts_with("OpenCL C "));
    assert!(
        info.max_buffer <= info.global_memory
            && info.local_memory >= 1024
            && info.max_work_item_sizes.len() >= 3
    );
    assert_eq!(info.has_f64, info.extensions.iter().any(|name| name == "cl_khr_fp64"));
}

#[test]
fn a_broken_platform_does_not_hide_the_others() {
    if is_left_out("Debian's PoCL") {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
    build_library(include_str!("broken_driver.c"), &path("broken.so"), &[]);
    std::fs::write(path("a.icd"), path("broken.so")).unwrap();
    std::fs::write(path("b.icd"), "libmissing.so").unwrap();
    std::fs::copy("/etc/OpenCL/vendors/pocl.icd", path("c.icd")).unwrap();
    in_own_process(&[("OCL_ICD_VENDORS", &path(""))], || {
        let system = system_with(|_| {});
        assert!(system.problems().concat().contains("Broken"), "{:?}", system.problems());
        system.best_device().unwrap();
    });
}

#[test]
fn a_device_below_opencl_1_2_is_a_listed_problem() {
    pretending("old", || {
        let words = ["is left out", "OpenCL 1.1", "1.2 is needed"];
        fails(ready(ComputeSystem::start()), ErrorKind::Device, &words);
    });
}

#[test]
fn a_device_that_reports_no_memory_is_a_listed_problem() {
    pretending("memoryless", || {
        fails(ready(ComputeSystem::start()), ErrorKind::Device, &["is left out", "no memory"]);
    });
}

#[test]
fn mesas_cpu_device_is_a_listed_problem() {
    let is_refused = || {
        let words = ["llvmpipe", "is left out", "wrong results", "use PoCL"];
        fails(ready(ComputeSystem::start()), ErrorKind::Device, &words);
    };
    match std::env::var("CL_ACTORS_DEVICE").as_deref() {
        Ok("rusticl") => is_refused(),
        _ => pretending("llvmpipe", is_refused),
    }
}

#[test]
fn mesas_experimental_f64_is_not_used() {
    pretending("rusticl", || {
        let device = ComputeSystem::start().unwrap().best_device().unwrap();
        assert!(device.info().extensions.iter().any(|name| name == "cl_khr_fp64"));
        assert!(!device.info().has_f64);
    });
}

#[test]
fn a_device_without_images_says_so_at_spawn() {
    pretending("imageless", || {
        let device = device();
        let program = wait(device.build("kernel void f(read_only image2d_t i, sampler_t s) {}"));
        let declared = program.kernel::<Image2d<f32>>("f").image();
        let declared = declared.sampler(Sampler::nearest(Addressing::Clamp));
        // SAFETY: the range is empty.
        let spawned = unsafe { declared.range(|_| NdRange::new(0)).spawn() };
        fails(spawned, ErrorKind::Device, &[device.name(), "no images"]);
        fails(device.image::<f32, 2>(vec![0.0], [1, 1]), ErrorKind::Device, &["no images"]);
    });
}

#[test]
fn results_are_used_only_after_a_synchronisation_point() {
    behind_shim(include_str!("late_reads.c"), || {
        let twice = crate::twice::<Vec<i32>, Vec<i32>>(&device());
        for len in [3, 100_000] {
            assert!(wait(twice.send(crate::counting(len))) == crate::evens(len));
        }
    });
}

#[test]
fn a_deferred_launch_that_the_driver_refuses_is_an_error_and_no_result() {
    behind_shim(include_str!("lost_launch.c"), || {
        let twice = crate::twice::<Vec<i32>, Vec<i32>>(&device());
        for _ in 0..2 {
            assert_eq!(wait(twice.send(crate::counting(7))), crate::evens(7));
        }
        fails(twice.send(crate::counting(7)), ErrorKind::Device, &["clEnqueueNDRangeKernel"]);
    });
}

#[test]
fn settings_are_laid_over_the_defaults_and_checked() {
    let config = Config::from_toml("\u{feff}device = 1\r\nmax_requests = 7").unwrap();
    assert_eq!((config.device.as_str(), config.max_requests, config.use_f64), ("1", 7, true));
    for (text, word) in [
        ("devise = 'gpu'", "devise"),
        ("use_f64 = 3", "use_f64"),
        ("max_requests = 0", "max_requests"),
        ("\n\nx", "line 3"),
    ] {
        fails(ready(Config::from_toml(text)), ErrorKind::Invalid, &[word]);
    }
}
