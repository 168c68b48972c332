//! Triton's system shared memory.

use super::configured;

#[test]
fn tritonclient_uses_regions_and_broken_ones_fail_alone() {
    let folder =
        configured("shared_memory = true\n[limits]\nrequest_mib = 16\nin_flight_mib = 128");
    let mut served = folder.serve("");
    folder.client_script("shared_memory", &served, "http");
    // The kernels are built by now, and the compiler needs no more memory.
    served.cap_memory(512);
    folder.client_script("shared_memory", &served, "grpc");
    served.is_unharmed();
}

#[test]
fn it_is_off_unless_it_is_configured() {
    let served = configured("").serve("");
    let input = r#"{"inputs": [{"name": "values", "datatype": "INT8", "shape": [1],
        "parameters": {"shared_memory_region": "a", "shared_memory_byte_size": 1}}]}"#;
    for (line, body) in [
        ("POST /v2/systemsharedmemory/region/a/register", r#"{"key": "/a", "byte_size": 1}"#),
        ("GET /v2/systemsharedmemory/status", ""),
        ("POST /v2/models/scan/infer", input),
    ] {
        let (status, refusal) = served.ask(line, "", body.as_bytes());
        assert!(
            status == 403 && String::from_utf8(refusal).unwrap().contains("service.shared_memory")
        );
    }
}
