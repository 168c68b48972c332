"""Formulas in one library, with the data on its device: LIBRARY ROUNDS CASES FOLDER.

A case is an expression, the length of the columns x and y in FOLDER, and the calls of a round. This
prints `ready` once all are compiled. It then answers each case's number with the seconds of a call
and the sum of its last result's magnitudes, or with null if the library cannot do the case.
"""

import importlib
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

# A slow case makes fewer calls in a round, and fewer rounds.
ROUND_SECONDS = 0.02
PATIENCE_SECONDS = 0.5

SAME_IN_ALL = ["where", "maximum", "sqrt", "tanh", "exp", "sum", "min", "max"]


@dataclass
class Library:
    module: Any
    upload: Callable[[Any], Any]
    wait: Callable[[Any], Any]
    names: dict[str, Any]
    compile: Callable[[Any], Any] = lambda function: function


def like_numpy(module: Any) -> dict[str, Any]:
    def softmax(x: Any) -> Any:
        powers = module.exp(x - x.max())
        return powers / powers.sum()

    return {"cumsum": module.cumsum, "cummax": module.maximum.accumulate, "softmax": softmax}


def library_named(name: str) -> Library:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    module = importlib.import_module(name.removesuffix(".compile"))
    if name == "numpy":
        return Library(np, np.array, lambda _: None, like_numpy(np))
    if name == "cupy":
        device = module.cuda.Device()
        return Library(module, module.asarray, lambda _: device.synchronize(), like_numpy(module))
    if name == "jax":
        jnp = importlib.import_module("jax.numpy")
        names = {"cumsum": jnp.cumsum, "cummax": module.lax.cummax, "softmax": module.nn.softmax}
        return Library(jnp, jnp.asarray, module.block_until_ready, names, module.jit)
    names = {
        "cumsum": lambda x: x.cumsum(0),
        "cummax": lambda x: x.cummax(0).values,
        "softmax": lambda x: x.softmax(0),
    }
    torch = Library(module, lambda x: module.tensor(x).cuda(), lambda _: None, names)
    torch.wait = lambda _: module.cuda.synchronize()
    if name == "torch.compile":
        torch.compile = lambda function: module.compile(function, dynamic=False)
    return torch


def prepared(library: Library, text: str, columns: list[Any]) -> Callable[[], Any] | None:
    names = {name: getattr(library.module, name) for name in SAME_IN_ALL} | library.names
    function = library.compile(eval(f"lambda x, y: {text}", names))
    try:
        library.wait(function(*columns))
    # JAX cannot compile a filter, and CuPy has no running maximum.
    except (IndexError, NotImplementedError):
        return None
    return lambda: function(*columns)


def timed(library: Library, call: Callable[[], Any], rounds: int, calls: int) -> list[float]:
    """Calls are sent back to back, with one wait at the end. The first round is of one call."""
    times: list[float] = []
    count, begun = 1, time.perf_counter()
    while len(times) < 2 or len(times) <= rounds and time.perf_counter() < begun + PATIENCE_SECONDS:
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        library.wait(result)
        times.append((time.perf_counter() - start) / count)
        count = max(1, min(calls, int(ROUND_SECONDS / times[-1])))
    last = result[-1] if isinstance(result, tuple) else result
    return [statistics.median(times[1:]), float(abs(last).sum())]


def main() -> None:
    name, rounds, listed, folder = sys.argv[1:]
    library, cases = library_named(name), json.loads(listed)
    columns = {
        length: [library.upload(np.fromfile(f"{folder}/{own}", np.float32, length)) for own in "xy"]
        for length in {length for _, length, _ in cases}
    }
    calls = [prepared(library, text, columns[length]) for text, length, _ in cases]
    print("ready", flush=True)
    for number in map(int, sys.stdin):
        call = calls[number]
        print(json.dumps(call and timed(library, call, int(rounds), cases[number][2])), flush=True)


if __name__ == "__main__":
    main()
