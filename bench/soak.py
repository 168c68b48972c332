"""Puts a mixed load on the service for some minutes, and shows whether its resident memory levels off.

It fails if an answer is wrong, or if the last quarter's median is 2% above the third's.
"""

import argparse
import os
import signal
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import tritonclient.grpc
import tritonclient.http
import tritonclient.utils.shared_memory as shared
from serving import Service, serving
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

LONGEST = 3_000_000
SETTINGS = "shared_memory = true\n[limits]\nresident_expiry_s = 5"


class Caller:
    """Makes drawn requests of drawn lengths over one protocol, and checks each answer."""

    def __init__(self, triton: Any, address: str, seed: int) -> None:
        self.triton, self.address, self.random = triton, address, np.random.default_rng(seed)
        self.key = f"/cl-actors-soak-{os.getpid()}-{seed}"

    def call(self, model: str, inputs: dict[str, Any], **parameters: Any) -> Any:
        tensors = [self.head(name, x).set_data_from_numpy(x) for name, x in inputs.items()]
        return self.client.infer(model, tensors, parameters=parameters)

    def head(self, name: str, x: Any) -> Any:
        return self.triton.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype))

    def scan(self, x: Any) -> Any:
        return self.call("scan", {"values": x}, inclusive=True).as_numpy("scan") == x.cumsum()

    def sort(self, x: Any) -> Any:
        return self.call("sort", {"values": x}).as_numpy("sorted") == np.sort(x)

    def count_by_key(self, x: Any) -> Any:
        counts = self.call("reduce_by_key", {"keys": x, "values": x}, op="count").as_numpy("count")
        return counts == np.unique(x, return_counts=True)[1]

    def formula(self, x: Any) -> Any:
        limit = int(self.random.integers(1000))
        total = self.call("eval", {"x": x}, formula=f"sum(x[x > {limit}] * 2)").as_numpy("result")
        return total == (x[x > limit] * 2).sum()

    def keep(self, x: Any) -> Any:
        """The handle is left to expire."""
        response = self.call("sort", {"values": x}, keep=True).get_response()
        is_json = isinstance(response, dict)
        handle = (
            response["parameters"]["sorted"]
            if is_json
            else response.parameters["sorted"].string_param
        )
        return self.call("reduce", {}, values=handle).as_numpy("total") == x.sum()

    def overflow(self, x: Any) -> Any:
        try:
            return self.call("reduce", {"values": np.append(x, [2**62, 2**62])}) is None
        except InferenceServerException as error:
            return "overflow" in error.message()

    def in_shared_memory(self, x: Any) -> Any:
        name, wanted = self.key[1:], self.triton.InferRequestedOutput("sorted")
        region = shared.create_shared_memory_region(name, self.key, x.nbytes)
        shared.set_shared_memory_region(region, [x])
        self.client.register_system_shared_memory(name, self.key, x.nbytes)
        wanted.set_shared_memory(name, x.nbytes)
        values = self.head("values", x).set_shared_memory(name, x.nbytes)
        self.client.infer("sort", [values], outputs=[wanted])
        is_right = shared.get_contents_as_numpy(region, x.dtype, x.shape) == np.sort(x)
        self.client.unregister_system_shared_memory(name)
        shared.destroy_shared_memory_region(region)
        return is_right

    def run(self, end: float, pause: float) -> int:
        jobs = [self.scan, self.sort, self.count_by_key, self.formula, self.keep, self.overflow]
        jobs.append(self.in_shared_memory)
        count = 0
        while time.monotonic() < end:
            if count % 50 == 0:
                self.client = self.triton.InferenceServerClient(self.address)
            job, length = (
                jobs[self.random.integers(len(jobs))],
                int(LONGEST ** self.random.random()),
            )
            if not np.all(job(self.random.integers(0, 1000, length))):
                raise RuntimeError(f"{job.__name__} of {length} values is wrong")
            count += 1
            time.sleep(pause)
        return count


def resident_mib(service: Service) -> float:
    """Without the callers' shared memory."""
    lines = Path(f"/proc/{service.process.pid}/status").read_text().splitlines()
    return (
        sum(int(own.split()[1]) for own in lines if own.startswith(("RssAnon", "RssFile"))) / 1024
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench --soak", description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--minutes", type=int, default=20)
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between a caller's jobs")
    arguments = parser.parse_args()
    with serving([arguments.program], SETTINGS) as service, ThreadPoolExecutor() as threads:
        end, samples = time.monotonic() + 60 * arguments.minutes, list[float]()
        protocols = [tritonclient.http, tritonclient.grpc] * 2
        callers = [Caller(triton, service.address, seed) for seed, triton in enumerate(protocols)]
        counts = [threads.submit(caller.run, end, arguments.pause) for caller in callers]
        while not any(count.done() for count in counts):
            time.sleep(1)
            samples.append(resident_mib(service))
            if len(samples) % 60 == 0:
                print(
                    f"minute {len(samples) // 60}: {statistics.median(samples[-60:]):.0f} MiB",
                    flush=True,
                )
                service.process.send_signal(signal.SIGHUP)
        jobs = sum(count.result() for count in counts)
    quarters = [statistics.median(part) for part in np.array_split(samples, 4)]
    print(f"{jobs} jobs; the quarters' medians in MiB:", *(f"{own:.0f}" for own in quarters))
    sys.exit(bool(quarters[3] > 1.02 * quarters[2]))


if __name__ == "__main__":
    main()
