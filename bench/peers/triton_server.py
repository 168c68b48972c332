"""Runs NVIDIA's perf_analyzer against each job, and on short scans against Triton's own server too.

`scripts/bench triton` calls it, with the command's path and a device. PERF_ANALYZER is that program's
command, and PYTRITON the folder of the unpacked wheel `nvidia-pytriton`, which holds the server.
"""

import csv
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from serving import print_row, serving

LENGTH = 23
CALLERS = 64
PROTOCOLS = ["http", "grpc"]

# The jobs that need parameters.
PARAMETERS = {
    "eval": ["formula:sum(x * x):string"],
    "histogram": ["low:0:int", "high:9:int"],
    "top": ["k:3:int"],
}


def analyze(address: str, protocol: str, model: str, words: list[str]) -> tuple[float, float]:
    """The seconds for a request at the measured rate, and the 99th percentile of their latency."""
    with tempfile.NamedTemporaryFile("r") as report:
        command = [*shlex.split(os.environ["PERF_ANALYZER"]), "-u", address, "-i", protocol]
        command += ["-m", model, "-f", report.name, "--stability-percentage", "999", *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        rows = list(csv.DictReader(report))
    if done.returncode or not rows:
        raise RuntimeError(f"{shlex.join(command)}:\n{done.stdout}{done.stderr}")
    return 1 / float(rows[0]["Inferences/Second"]), float(rows[0]["p99 latency"]) / 1e6


def short_scans(address: str, protocol: str, model: str = "scan") -> tuple[float, float]:
    """The better of perf_analyzer's two ways to keep so many requests under way."""
    common = [
        "--shape",
        f"values:{LENGTH}",
        "--concurrency-range",
        str(CALLERS),
        "-p",
        "300",
    ]
    # Its random floats have random bits, and their sums would overflow.
    common += ["--warmup-request-count", "2000", "--input-data", "zero"]
    return min(analyze(address, protocol, model, common + way) for way in [[], ["--async"]])


def run_each_job(address: str, folder: Path) -> None:
    """perf_analyzer's random values are no offsets and not sorted, so it gets a file of inputs."""
    with urlopen(f"http://{address}/v2/repository/index", b"") as index:
        names = [model["name"] for model in json.load(index)]
    for number, name in enumerate(sorted(set(names) - {"upload", "delete"})):
        with urlopen(f"http://{address}/v2/models/{name}") as metadata:
            inputs = {own["name"]: sample(own) for own in json.load(metadata)["inputs"]}
        (folder / "inputs.json").write_text(json.dumps({"data": [inputs]}))
        words = ["--input-data", str(folder / "inputs.json")]
        words += [f"--request-parameter={own}" for own in PARAMETERS.get(name, [])]
        protocol = "grpc" if name in PARAMETERS else PROTOCOLS[number % 2]
        analyze(address, protocol, name, [*words, "--request-count", "20"])
        print(f"perf_analyzer ran {name} over {protocol}", file=sys.stderr)


def sample(tensor: dict[str, Any]) -> dict[str, Any]:
    special: dict[str, list[Any]] = {
        "offsets": [0, 1, 4],
        "off_diagonal": [1.0, 1.0, 1.0],
        "lengths": [2, 0, 3],
        "flags": [True] * 4,
    }
    values = special.get(tensor["name"], [1.0, 2.0, 3.0, 4.0] * 4 ** (len(tensor["shape"]) - 1))
    return {"content": values, "shape": [4, 4] if len(tensor["shape"]) == 2 else [len(values)]}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def triton(folder: Path, instances: int, has_batches: bool) -> Iterator[dict[str, str]]:
    """Triton's server with its Python backend, the only one in the wheel. Gives its two addresses."""
    home, model = Path(os.environ["PYTRITON"], "pytriton/tritonserver"), folder / "models/scan"
    (model / "1").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("triton_scan.py"), model / "1/model.py")
    stub = (
        home / f"python_backend_stubs/{sysconfig.get_python_version()}/triton_python_backend_stub"
    )
    shutil.copy(stub, home / "backends/python")
    tensor = f"data_type: TYPE_FP32 dims: [{LENGTH}]"
    (model / "config.pbtxt").write_text(
        f"""backend: "python" input [{{ name: "values" {tensor} }}] output [{{ name: "scan" {tensor} }}]
        instance_group [{{ count: {instances} kind: KIND_CPU }}]
        {f"max_batch_size: {CALLERS} dynamic_batching {{}}" if has_batches else ""}"""
    )
    ports = {protocol: free_port() for protocol in PROTOCOLS}
    command = [str(home / "bin/tritonserver"), f"--model-repository={model.parent}"]
    command += [f"--backend-directory={home / 'backends'}", "--allow-metrics=false"]
    for protocol, port in ports.items():
        command += [f"--{protocol}-address=127.0.0.1", f"--{protocol}-port={port}"]
    # The backend embeds this Python, and needs its NumPy.
    libraries = [sysconfig.get_config_var("LIBDIR"), os.environ.get("LD_LIBRARY_PATH")]
    paths = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path[1:])}
    environment = os.environ | paths | {"LD_LIBRARY_PATH": os.pathsep.join(filter(None, libraries))}
    log = folder / "triton.log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, env=environment, stdout=out, stderr=out) as server,
    ):
        try:
            while not is_ready(ports["http"]):
                if server.poll() is not None:
                    raise RuntimeError(f"Triton has ended: {log.read_text()[-3000:]}")
                time.sleep(0.05)
            yield {protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()}
        finally:
            server.terminate()


def is_ready(port: int) -> bool:
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/v2/models/scan/ready"):
        return True
    return False


def main() -> None:
    program, device = sys.argv[1:3]
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        with serving([program, "--device", device]) as service:
            # Over HTTP perf_analyzer sends no parameters, so ours is the exclusive scan.
            ours = {protocol: short_scans(service.address, protocol) for protocol in PROTOCOLS}
            # `download` gives its input back with no work, which shows perf_analyzer's own limit.
            theirs = {
                own: {"no work": short_scans(service.address, own, "download")} for own in ours
            }
            run_each_job(service.address, Path(name))
        for instances, has_batches in [(cores // 4, True), (cores // 2, True), (cores // 2, False)]:
            peer = f"triton {max(1, instances)}x{', batches' if has_batches else ''}"
            with triton(Path(name), max(1, instances), has_batches) as addresses:
                for protocol, address in addresses.items():
                    theirs[protocol][peer] = short_scans(address, protocol)
    for protocol in PROTOCOLS:
        for place, figure in enumerate(["a request", "p99 latency"]):
            peers = {peer: figures[place] for peer, figures in theirs[protocol].items()}
            print_row(
                f"f32 {LENGTH}, {CALLERS} callers, {protocol}, {figure}",
                ours[protocol][place],
                peers,
            )


if __name__ == "__main__":
    main()
