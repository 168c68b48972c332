"""The grouped jobs in PyTorch, JAX and CuPy, or without a GPU in pandas; see cases.hpp.

Each library gets its arrays on the device beforehand, and is told the number of dense keys.
"""

import importlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

TYPES = {"i32": np.int32, "i64": np.int64, "f32": np.float32, "f64": np.float64}

# A call that takes long varies little, so its rounds end after this long.
PATIENCE_SECONDS = 0.05

Call = Callable[[], Any]

# A library's name, its call, and how to wait for a result.
Peer = tuple[str, Call, Callable[[Any], Any]]


@dataclass
class Case:
    option: str
    other: int
    arrays: list[Any]

    def has_even_segments(self) -> bool:
        return bool(np.all(np.diff(self.arrays[1]) == self.other))


def alike(library: Any, case: Case, x: Any) -> Call | None:
    """The jobs that all three libraries write as NumPy does."""
    option, other = case.option, case.other
    if option.startswith("segment") and not case.has_even_segments():
        return None
    calls: dict[str, Call] = {
        "segment_sum": lambda: x.reshape(-1, other).sum(1),
        "segment_sort": lambda: library.sort(x.reshape(-1, other), 1),
        "scan_rows": lambda: x.reshape(-1, other).cumsum(1),
        "scan_columns": lambda: x.reshape(-1, other).cumsum(0),
        "median": lambda: library.median(x),
    }
    return calls.get(option)


def in_torch(case: Case, arrays: list[Any]) -> Call | None:
    torch, x, last = importlib.import_module("torch"), arrays[0], arrays[-1]

    def by_sparse_keys() -> Any:
        keys, groups = x.unique(return_inverse=True)
        return keys, torch.zeros(len(keys), device="cuda").index_add_(0, groups, last)

    calls: dict[str, Call] = {
        "sum_by": lambda: torch.zeros(case.other, device="cuda").index_add_(0, x, last),
        "sum_by_sparse": by_sparse_keys,
        "top": lambda: x.topk(case.other),
        "histogram": lambda: x.histc(case.other, -1, 1),
    }
    return calls.get(case.option) or alike(torch, case, x)


def in_cupy(case: Case, arrays: list[Any]) -> Call | None:
    cupy, x = importlib.import_module("cupy"), arrays[0]
    calls: dict[str, Call] = {
        "sum_by": lambda: cupy.bincount(x, arrays[1], case.other),
        "histogram": lambda: cupy.histogram(x, case.other, (-1, 1)),
    }
    return calls.get(case.option) or alike(cupy, case, x)


def in_jax(case: Case, arrays: list[Any]) -> Call | None:
    jax = importlib.import_module("jax")

    def call_of(traced: list[Any]) -> Call | None:
        calls: dict[str, Call] = {
            "sum_by": lambda: jax.ops.segment_sum(traced[1], traced[0], case.other),
            "top": lambda: jax.lax.top_k(traced[0], case.other),
        }
        return calls.get(case.option) or alike(jax.numpy, case, traced[0])

    compiled = jax.jit(lambda traced: (call_of(traced) or list)())
    return call_of(arrays) and (lambda: compiled(arrays))


def on_gpu(case: Case) -> Iterator[Peer]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    cupy, jax, torch = map(importlib.import_module, ("cupy", "jax", "torch"))
    jax.config.update("jax_enable_x64", True)
    arrays = [torch.from_numpy(array).cuda() for array in case.arrays]
    shared = [cupy.from_dlpack(array) for array in arrays]

    def wait(_: Any) -> None:
        cupy.cuda.Device().synchronize()

    if case.option.startswith("matvec"):
        values, offsets, columns, x = shared
        sparse = importlib.import_module("cupyx.scipy.sparse")
        matrix = sparse.csr_matrix((values, columns, offsets), shape=(len(offsets) - 1, len(x)))
        # The entries stay as they are, as they do for the product.
        matrix.has_canonical_format = True
        yield "cusparse", lambda: matrix @ x, wait
        return
    peers = [
        ("torch", in_torch(case, arrays), wait),
        ("cupy", in_cupy(case, shared), wait),
        ("jax", in_jax(case, [jax.dlpack.from_dlpack(a) for a in arrays]), jax.block_until_ready),
    ]
    yield from ((name, call, until) for name, call, until in peers if call)


def on_cpu(case: Case) -> Iterator[Peer]:
    if case.option.startswith("sum_by"):
        values = importlib.import_module("pandas").Series(case.arrays[1])
        yield "pandas", lambda: values.groupby(case.arrays[0]).sum(), lambda _: None


def seconds(call: Call, wait: Callable[[Any], Any], rounds: int, calls: int) -> float:
    """The median time of calls that go back to back, after some that warm up."""

    def one_round(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count - 1):
            call()
        wait(call())
        return (time.perf_counter() - start) / count

    one_round(1)
    calls = max(1, min(calls, int(PATIENCE_SECONDS / rounds / one_round(1))))
    times: list[float] = []
    while len(times) < rounds and sum(times) < PATIENCE_SECONDS:
        times.append(one_round(calls))
    return statistics.median(times)


def main() -> None:
    folder, peers = Path(sys.argv[2]), on_gpu if "NVIDIA" in sys.argv[1] else on_cpu
    for line in sys.stdin:
        _job, option, type_name, _len, other, rounds, calls = line.split()
        further: dict[str, list[Any]] = {
            "sum": [np.float32],
            "segment": [np.int64],
            "matvec": [np.int64, np.int32, np.float32],
        }
        types = [TYPES[type_name], *further.get(option.split("_")[0], [])]
        arrays = [np.fromfile(folder / str(index), own) for index, own in enumerate(types)]
        times = [
            (seconds(call, wait, int(rounds), int(calls)), name)
            for name, call, wait in peers(Case(option, int(other), arrays))
        ]
        print(*reversed(min(times, default=())), flush=True)


if __name__ == "__main__":
    main()
