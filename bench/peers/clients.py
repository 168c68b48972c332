"""Times long scans and sorts from Python, from a NumPy array to a NumPy array.

Ours go through the service with tritonclient. The peers work in this process. `scripts/bench clients`
calls it, with the command's path and a device.
"""

import importlib
import importlib.util
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tritonclient.grpc
import tritonclient.http
import tritonclient.utils.shared_memory as shared
from serving import print_row, serving

LENGTH = 60_000_000
ROUNDS = 5

# Each job's output, its parameters, and its name in NumPy and CuPy.
JOBS = {"scan": ("scan", {"inclusive": True}, "cumsum"), "sort": ("sorted", {}, "sort")}


def timed(call: Callable[[], Any], expected: Any = None, rounds: int = ROUNDS) -> float:
    seconds = []
    for _ in range(rounds + 1):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    if expected is not None:
        np.testing.assert_allclose(result[::997], expected, rtol=1e-6)
    return statistics.median(seconds[1:])


def time_peers(function: str, x: Any) -> dict[str, float]:
    times = {"numpy": timed(lambda: getattr(np, function)(x), rounds=1)}
    if importlib.util.find_spec("cupy"):
        cupy, out = importlib.import_module("cupy"), np.empty_like(x)
        times["cupy"] = timed(lambda: getattr(cupy, function)(cupy.asarray(x)).get())
        times["cupy, out="] = timed(lambda: getattr(cupy, function)(cupy.asarray(x)).get(out=out))
    return times


def over_the_socket(triton: Any, client: Any, job: str, x: Any) -> Any:
    output, parameters, _ = JOBS[job]
    values = triton.InferInput("values", [len(x)], "FP32").set_data_from_numpy(x)
    return client.infer(job, [values], parameters=parameters).as_numpy(output)


def in_shared_memory(client: Any, job: str, inside: Any, x: Any = None) -> Any:
    """`inside` has the region's two halves. Without `x`, the values already lie in the first."""
    output, parameters, _ = JOBS[job]
    if x is not None:
        inside[0] = x
    values = tritonclient.http.InferInput("values", [LENGTH], "FP32")
    values.set_shared_memory("both", inside[0].nbytes)
    wanted = tritonclient.http.InferRequestedOutput(output)
    wanted.set_shared_memory("both", inside[1].nbytes, inside[0].nbytes)
    client.infer(job, [values], outputs=[wanted], parameters=parameters)
    return inside[1]


def time_jobs(address: str, key: str, inside: Any) -> None:
    x = np.random.default_rng(1).random(LENGTH, np.float32)
    http = tritonclient.http.InferenceServerClient(address)
    grpc = tritonclient.grpc.InferenceServerClient(address)
    http.register_system_shared_memory("both", key, inside.nbytes)
    for job, (_, _, function) in JOBS.items():
        expected = (np.cumsum(x, dtype="f8") if job == "scan" else np.sort(x))[::997]
        peers = time_peers(function, x)
        ways = {
            "copied into shared memory": partial(in_shared_memory, http, job, inside, x),
            "in shared memory": partial(in_shared_memory, http, job, inside),
            "over HTTP": partial(over_the_socket, tritonclient.http, http, job, x),
            "over gRPC": partial(over_the_socket, tritonclient.grpc, grpc, job, x),
        }
        for way, call in ways.items():
            rounds = ROUNDS if "shared" in way else 3
            print_row(f"{job} f32 {LENGTH} {way}", timed(call, expected, rounds), peers)


def main() -> None:
    program, device = sys.argv[1:]
    key = f"/cl-actors-bench-{os.getpid()}"
    region = shared.create_shared_memory_region("both", key, 8 * LENGTH)
    try:
        with serving([program, "--device", device], "shared_memory = true") as service:
            inside = np.memmap(f"/dev/shm{key}", np.float32, shape=(2, LENGTH))
            time_jobs(service.address, key, inside)
    finally:
        shared.destroy_shared_memory_region(region)


if __name__ == "__main__":
    main()
