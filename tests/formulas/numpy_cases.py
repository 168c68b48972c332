"""Prints formulas with what NumPy makes of them, as a line of JSON each. numpy.rs compares."""

import itertools
import json
from typing import Any

import numpy as np

TYPES = {"bool": "?", "f16": "e", "f32": "f", "f64": "d"} | {
    f"{sign}{8 * size}": f"{sign}{size}" for sign in "ui" for size in (1, 2, 4, 8)
}
NAME_OF = {np.dtype(code): name for name, code in TYPES.items()}
OPERATORS = "+ - * / // % ** < <= > >= == != & | ^".split()
OF_ONE = "abs sqrt exp log sin cos tanh floor ceil isnan sum min max mean argmin argmax".split()
OF_ONE += "any all cumsum sort unique".split()


def scatter(base: Any, indices: Any, values: Any) -> Any:
    base = base.copy()
    base[indices] = values
    return base


NAMES = {name: getattr(np, name) for name in OF_ONE}
NAMES |= {name: getattr(np, name) for name in "where minimum maximum dot searchsorted".split()}
NAMES |= {name: getattr(np, name) for name in "arange concatenate inf nan pi".split()}
NAMES |= {name: lambda x, code=code: np.asarray(x).astype(code) for name, code in TYPES.items()}
NAMES |= {
    "cummin": np.minimum.accumulate,
    "cummax": np.maximum.accumulate,
    "argsort": lambda x: np.argsort(x, stable=True),
    "searchsorted_right": lambda a, keys: np.searchsorted(a, keys, side="right"),
    "scatter": scatter,
}


def described(array: Any) -> dict[str, Any]:
    array = np.asarray(array)
    return {"type": NAME_OF[array.dtype], "shape": array.shape, "bytes": list(array.tobytes())}


def case(text: str, given: dict[str, Any], last_places: int | None = None) -> None:
    """Without `last_places`, the error that a float may have, only the types are compared."""
    *named, last = text.split(";")
    scope = NAMES | given
    try:
        exec(";".join(named), scope)
        results = [described(result) for result in eval(last.strip() + ",", scope)]
    except TypeError:
        results = []
    arrays = {name: described(own) for name, own in given.items() if isinstance(own, np.ndarray)}
    numbers = {name: repr(own) for name, own in given.items() if name not in arrays}
    line = {"text": text, "arrays": arrays, "numbers": numbers, "results": results}
    print(json.dumps(line | {"last_places": last_places}))


def types() -> None:
    ones = {name: np.ones(2, code) for name, code in TYPES.items()}
    of_two = [f"a {mark} b" for mark in OPERATORS] + ["minimum(a, b)", "where(a, a, b)"]
    for a, b in itertools.product(ones.values(), [*ones.values(), 3, 0.5]):
        of_arrays = ["dot(a, b)", "concatenate((a, b))"] if isinstance(b, np.ndarray) else []
        for text in of_two + of_arrays:
            case(text, {"a": a, "b": b})
    others = ["-a", "~a", "cummax(a)", "argsort(a)", "a * len(a)", "a * sqrt(2)", "a * (1 / 3)"]
    for a, text in itertools.product(ones.values(), [f"{name}(a)" for name in OF_ONE] + others):
        case(text, {"a": a})


def values() -> None:
    random = np.random.default_rng(16)
    special = [0.0, -0.0, 1.0, -1.0, 0.5, 2.0, -3.0, 1e-40, 6e4, np.inf, -np.inf, np.nan]
    pairs = np.array(list(itertools.product(special, special))).T
    for code in "fd":
        a, b = np.hstack([pairs, random.uniform(-20, 20, (2, 1000))]).astype(code)
        floats = {"a": a, "b": b}
        case("a * b + a, a - b, a / b, a // b, a % b, sqrt(a), floor(a), ceil(-a)", floats, 0)
        case("exp(a), log(a), sin(a), cos(a), tanh(a), a ** b, maximum(a, b), a ** 2", floats, 18)
    halves = {"a": a.astype("e"), "b": b.astype("e")}
    case("a * b + a, a / b, a // b, abs(a) < b, isnan(a), f32(a) * b, sqrt(a)", halves, 0)

    edges = [0, 1, 2**53 + 1, 2**63 - 1]
    u, i = zip(*itertools.product([*edges, 2**63, 2**64 - 1], [*edges, -1, -(2**63)]))
    wide = {"u": np.array(u, "u8"), "i": np.array(i, "i8")}
    case("u < i, u <= i, u > i, u == i, u != i, u > -1, u < 2**64 - 1, u + i", wide, 0)

    n = 1500
    table = {
        "x": random.uniform(0, 1, n).astype("f"),
        "k": random.integers(-50, 50, n).astype("i4"),
        "c": random.integers(1, 200, n).astype("u1"),
        "t": 0.7,
        "m": 3,
    }
    table["x"][::7] = 0.7
    for text in [
        "k // c, k % -7, -k**2 + 10**-2, k / c, c < 300, ~c, k & 12 | c ^ m, where(k, x, 2**m)",
        "x[x >= t], cumsum(c)[x >= t], len(x[x >= t]), any(k > 48), all(c), argmin(k), argmax(c)",
        "x[k], x[-1], x[m:-m:2], x[::-1], k[1:] - k[:-1], x[2000:], x[-2000:4], x[argmax(k):]",
        "arange(m), arange(9, -m, -2), concatenate(([0], cumsum(k))), scatter(x, k, x[::-1])",
        "s = sort(k); s, x[argsort(k)], unique(k), searchsorted(s, c), searchsorted_right(s, m)",
    ]:
        case(text, table, 0)
    case("x * ((m > 0) + (m > 1)), x * (True + True), (m & 6) * x, ~m & k, c | m ^ 1", table, 0)
    case(
        "(-0.0 * x) ** 0.5, [2] * k, scatter(x, 0, 3), scatter(x, k, [t]), k[1:][:-3][2:]", table, 0
    )
    case("sum(x), mean(x), mean(k), dot(x, x), cumsum(x), cummin(x), sum(x) / len(x)", table, 40)
    case("e = exp(x - max(x)); e / sum(e)", table, 20)
    matrices = {"A": table["x"].reshape(30, 50), "K": table["k"].reshape(30, 50), "v": table["x"]}
    case("A @ v[:50] + 1, v[:30] @ A, K @ i32(v[:50] * 9)", matrices, 40)
    case("x * one + s", {"x": table["x"], "one": np.array([3], "i1"), "s": np.array(2.5)}, 0)


with np.errstate(all="ignore"):
    assert int(np.__version__.split(".")[0]) >= 2, "the types are those of NumPy 2"
    types()
    values()
