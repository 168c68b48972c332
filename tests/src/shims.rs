//! Small C libraries that stand in for a driver, or in front of it.

use crate::isolation::{in_own_process, is_child, on_pocl};

/// Compiles C source to a shared library at this path.
pub fn build_library(source: &str, library: &str, flags: &[&str]) {
    let file = format!("{library}.c");
    std::fs::write(&file, source).unwrap();
    let mut compiler = std::process::Command::new("cc");
    compiler.args(["-shared", "-fPIC", &file, "-o", library]).args(flags);
    assert!(compiler.status().unwrap().success());
}

/// Calls `run` with the variable that puts a library of this source in front of OpenCL's.
fn with_shim(source: &str, run: impl FnOnce((&str, &str))) {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("shim.so").to_str().unwrap().to_owned();
    if !is_child() {
        build_library(source, &library, &["-Wl,--no-as-needed", "-l:libOpenCL.so.1"]);
    }
    run(("OPENCL_DYLIB_PATH", &library));
}

/// Runs `test` in a process whose OpenCL calls go to a library of this source first.
pub fn behind_shim(source: &str, test: impl FnOnce()) {
    with_shim(source, |shim| in_own_process(&[shim], test));
}

/// Runs `test` on a device that differs as `other_card.c` describes.
pub fn pretending(differences: &str, test: impl FnOnce()) {
    with_shim(OTHER_CARD, |shim| in_own_process(&[shim, ("PRETEND", differences)], test));
}

/// The same, with PoCL as the device.
pub fn pretending_on_pocl(differences: &str, test: impl FnOnce()) {
    with_shim(OTHER_CARD, |shim| on_pocl(&[shim, ("PRETEND", differences)], test));
}

const OTHER_CARD: &str = include_str!("other_card.c");
