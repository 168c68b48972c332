"""The peers that Python reaches. It is called as the other peers are; see peer.hpp."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

WRONG_RESULT = 3

# A call that takes seconds varies little, so its rounds end after this long.
PATIENCE_SECONDS = 2.0


def seconds(rounds: int, call: Callable[[], Any]) -> tuple[float, Any]:
    """The median time of single calls, of which the first only warms up unless it is the only one."""
    times: list[float] = []
    while len(times) <= rounds and sum(times) < PATIENCE_SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:] or times), result


def eigen(routine: str, rounds: int, order: int) -> tuple[float, bool]:
    from scipy.linalg import lapack

    diagonal, off = (np.random.default_rng().uniform(-1, 1, n) for n in (order, order - 1))
    calls = {
        "dsterf": lambda: lapack.dsterf(diagonal, off)[0],
        "dstebz": lambda: lapack.dstebz(diagonal, off, 0, 0, 0, 0, 0, 0, "E")[1],
    }
    took, found = seconds(rounds, calls[routine])
    return took, bool(np.isclose(found @ found, diagonal @ diagonal + 2 * off @ off, 1e-11))


def main() -> None:
    _device, rounds, _calls, job, _type, size = sys.argv[1:]
    took, is_right = eigen(job, int(rounds), int(size))
    if not is_right:
        sys.exit(WRONG_RESULT)
    print(took)


if __name__ == "__main__":
    main()
