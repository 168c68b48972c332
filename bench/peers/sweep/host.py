"""The sweep's cases from host to host; see cases.hpp. The first argument names the libraries."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

TYPES = {"i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}

# A call that takes long varies little, so its rounds end after this long.
PATIENCE_SECONDS = 0.05

Call = Callable[[], Any]


def call_of(library: Any, job: str, rows: int, arrays: list[Any]) -> Call:
    """From NumPy arrays to a result on the host, as users of that library write it."""
    is_torch = library.__name__ == "torch"
    up = (lambda array: library.from_numpy(array).cuda()) if is_torch else library.asarray
    down = library.Tensor.cpu if is_torch else np.asarray if library is np else library.asnumpy
    first, last = arrays[0], arrays[-1]
    if job in ("search", "matvec"):
        resident = up(first)
        if job == "search":
            return lambda: down(library.searchsorted(resident, up(last)))
        matrix = resident.reshape(rows, -1)
        return lambda: down(matrix @ up(last))
    if job == "eigen":
        return lambda: down(
            library.linalg.eigvalsh(library.diag(up(first)) + library.diag(up(last), -1), "L")
        )
    is_float = first.dtype.kind == "f"
    jobs: dict[str, Callable[[Any], Any]] = {
        "scan": lambda x: x.cumsum(0, dtype=x.dtype),
        "reduce": lambda x: x.sum(dtype=x.dtype),
        "select": lambda x: x[x > 0] if is_float else x[(x & 1) == 0],
        "sort": (lambda x: x.sort().values) if is_torch else library.sort,
    }
    work = jobs[job]
    return lambda: down(work(up(first)))


def seconds(call: Call, calls: int) -> float:
    """The median time of single calls, after one that warms up."""
    call()
    times: list[float] = []
    while len(times) < calls and sum(times) < PATIENCE_SECONDS:
        start = time.perf_counter()
        _result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    libraries = {name: importlib.import_module(name) for name in sys.argv[1].split(",")}
    folder = Path(sys.argv[3])
    for line in sys.stdin:
        job, _option, type_name, rows, _other, rounds, calls = line.split()
        count = 2 if job in ("search", "matvec", "eigen") else 1
        arrays = [np.fromfile(folder / str(index), TYPES[type_name]) for index in range(count)]
        took, name = min(
            (seconds(call_of(library, job, int(rows), arrays), int(rounds) * int(calls)), name)
            for name, library in libraries.items()
        )
        print(name, took, flush=True)


if __name__ == "__main__":
    main()
