"""The peers that Python reaches. It is called as the other peers are; see peer.hpp."""

import importlib
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

WRONG_RESULT = 3
NOT_INSTALLED = 4

# A call that takes seconds varies little, so its rounds end after this long.
PATIENCE_SECONDS = 1.0


def seconds(rounds: int, call: Callable[[], Any]) -> tuple[float, Any]:
    """The median time of single calls. The first only warms up, unless it is the only one."""
    times: list[float] = []
    while len(times) <= rounds and sum(times) < PATIENCE_SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def optional(library: str) -> Any:
    try:
        return importlib.import_module(library)
    except ImportError:
        sys.exit(NOT_INSTALLED)


def dense_solver(diagonal: Any, off: Any) -> Callable[[], Any]:
    """cuSOLVER takes only a dense matrix, which it gets on the device."""
    cupy = optional("cupy")
    dense = cupy.diag(cupy.asarray(diagonal)) + cupy.diag(cupy.asarray(off), -1)
    cupy.linalg.eigvalsh(dense, "L").get()
    return lambda: cupy.linalg.eigvalsh(dense, "L").get()


def eigen(routine: str, rounds: int, order: int) -> tuple[float, bool]:
    from scipy.linalg import lapack

    diagonal, off = (np.random.default_rng().uniform(-1, 1, n) for n in (order, order - 1))
    calls = {
        "dsterf": lambda: lapack.dsterf(diagonal, off)[0],
        "dstebz": lambda: lapack.dstebz(diagonal, off, 0, 0, 0, 0, 0, 0, "E")[1],
    }
    call = dense_solver(diagonal, off) if routine == "cusolver" else calls[routine]
    took, found = seconds(rounds, call)
    return took, bool(np.isclose(found @ found, diagonal @ diagonal + 2 * off @ off, 1e-11))


def scan(library: str, calls: int, length: int) -> tuple[float, bool]:
    """From a NumPy array to a new one, as users of that library write it."""
    values = np.random.default_rng().integers(0, 16, length, np.int32)
    module = optional(library)
    ways = {
        "cupy": lambda: module.asarray(values).cumsum(dtype=np.int32).get(),
        "torch": lambda: module.from_numpy(values).cuda().cumsum(0, dtype=module.int32).cpu(),
    }
    ways[library]()
    took, sums = seconds(calls, ways[library])
    return took, np.array_equal(sums, np.cumsum(values, dtype=np.int32))


def main() -> None:
    _device, rounds, calls, job, _type, *sizes = sys.argv[1:]
    for size in map(int, sizes):
        is_scan = job in ("cupy", "torch")
        took, is_right = scan(job, int(calls), size) if is_scan else eigen(job, int(rounds), size)
        if not is_right:
            sys.exit(WRONG_RESULT)
        print(took)


if __name__ == "__main__":
    main()
