//! Finding and choosing a device, and the settings.

use std::future::ready;

use cl_actors::{Config, DeviceKind, ErrorKind};
use cl_actors_tests::{device, fails, in_own_process, system_with, wait};

fn build_library(source: &str, library: &str, flags: &[&str]) {
    let file = format!("{library}.c");
    std::fs::write(&file, source).unwrap();
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", &file, "-o", library]).args(flags);
    assert!(compiler.status().unwrap().success());
}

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
fn results_are_used_only_after_a_synchronisation_point() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("late.so").to_str().unwrap().to_owned();
    let flags = ["-Wl,--no-as-needed", "-l:libOpenCL.so.1"];
    build_library(include_str!("late_reads.c"), &library, &flags);
    in_own_process(&[("OPENCL_DYLIB_PATH", &library)], || {
        let twice = crate::twice::<Vec<i32>, Vec<i32>>(&device());
        for len in [3, 100_000] {
            assert!(wait(twice.send(crate::counting(len))) == crate::evens(len));
        }
    });
}

#[test]
fn a_deferred_launch_that_the_driver_refuses_is_an_error_and_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("lost.so").to_str().unwrap().to_owned();
    build_library(
        include_str!("lost_launch.c"),
        &library,
        &["-Wl,--no-as-needed", "-l:libOpenCL.so.1"],
    );
    in_own_process(&[("OPENCL_DYLIB_PATH", &library)], || {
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
