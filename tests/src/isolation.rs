//! Drivers read their settings once a process, so a test that needs others runs in a process of its own.

use std::ffi::OsString;
use std::io::Write;
use std::process::Command;
use std::sync::LazyLock;

const CHILD: &str = "CL_ACTORS_TEST_CHILD";

/// Khronos's loader cuts this list short in the environment as it reads it, so it is saved before.
pub(crate) static DRIVER_LIST: LazyLock<Option<OsString>> =
    LazyLock::new(|| std::env::var_os("OCL_ICD_FILENAMES"));

pub(crate) fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Whether `scripts/test-drivers` runs the tests on a driver that lacks what the calling one `needs`. The
/// test is then written to the file that the script lists.
pub fn is_left_out(needs: &str) -> bool {
    let lacking = std::env::var("CL_ACTORS_TEST_LACKS").unwrap_or_default();
    if !lacking.split(',').any(|lacks| lacks == needs) {
        return false;
    }
    let list =
        std::env::var_os("CL_ACTORS_TEST_LEFT_OUT").expect("what is left out must be listed");
    let line = format!("{} needs {needs}\n", std::thread::current().name().unwrap());
    let mut list = std::fs::File::options().append(true).open(list).unwrap();
    list.write_all(line.as_bytes()).unwrap();
    true
}

/// Runs the calling test again, alone, with these variables set. There it runs `test`.
pub fn in_own_process(variables: &[(&str, &str)], test: impl FnOnce()) {
    if is_child() {
        return test();
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let drivers = DRIVER_LIST
        .as_ref()
        .filter(|_| variables.iter().all(|(name, _)| *name != "OCL_ICD_VENDORS"));
    let output = Command::new(std::env::current_exe().unwrap())
        .args([&name, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD, "1")
        .env_remove("OCL_ICD_FILENAMES")
        .envs(drivers.map(|drivers| ("OCL_ICD_FILENAMES", drivers)))
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let (stdout, stderr) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "{}\n{stdout}\n{stderr}",
        output.status
    );
    print!("{stdout}");
}

/// The same, with PoCL as the device.
pub fn on_pocl(variables: &[(&str, &str)], test: impl FnOnce()) {
    if !is_left_out("PoCL") {
        in_own_process(&[variables, &[("CL_ACTORS_DEVICE", "portable computing")]].concat(), test);
    }
}

/// Runs `test` with Oclgrind as the only device, and gives what that reported. `None` in the child.
pub fn oclgrind_reports(build_options: &str, test: impl FnOnce()) -> Option<String> {
    if is_left_out("Oclgrind") {
        return None;
    }
    let library =
        std::env::var("OCLGRIND_ICD").unwrap_or("/usr/lib/oclgrind/liboclgrind-rt-icd.so".into());
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    std::fs::write(folder.path().join("oclgrind.icd"), library).unwrap();
    // The `oclgrind` command has no effect on a program that loads OpenCL at run time.
    let variables = [
        ("OCL_ICD_VENDORS", folder.path().to_str().unwrap()),
        ("CL_ACTORS_DEVICE", "oclgrind"),
        ("OCLGRIND_DATA_RACES", "1"),
        ("OCLGRIND_BUILD_OPTIONS", build_options),
        ("OCLGRIND_MAX_ERRORS", "1000000"),
        ("OCLGRIND_LOG", log.to_str().unwrap()),
    ];
    in_own_process(&variables, || {
        assert_eq!(crate::device().name(), "Oclgrind Simulator");
        test();
    });
    (!is_child()).then(|| std::fs::read_to_string(log).unwrap())
}

/// Runs `test` on Oclgrind, which must find no race, stray access or divergent barrier.
pub fn on_oclgrind(test: impl FnOnce()) {
    if let Some(reports) = oclgrind_reports("", test) {
        assert!(reports.trim().is_empty(), "{}", reports.chars().take(3000).collect::<String>());
    }
}

/// The same for kernels whose work-groups hand results to each other, as sort and reduce do with
/// look-back. Oclgrind takes that for a race in global memory, so only such reports are let pass.
pub fn on_oclgrind_across_groups(build_options: &str, test: impl FnOnce()) {
    let reports = oclgrind_reports(build_options, test).unwrap_or_default();
    let mut headlines = reports.lines().filter(|line| line.starts_with(char::is_alphanumeric));
    let fault = headlines.find(|line| !line.contains("data race at global memory"));
    assert_eq!(fault, None);
}
