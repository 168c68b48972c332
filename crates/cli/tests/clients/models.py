"""Checks each of a service's models, and its metrics."""

from collections import Counter
from urllib.request import urlopen

import numpy as np
from calls import (
    address,
    as_json,
    called,
    check,
    client,
    infer,
    is_grpc,
    parameters_of,
    random,
    refused,
)
from prometheus_client.openmetrics.parser import text_string_to_metric_families


def requests():
    """The parser checks the whole format, such as that each histogram ends in a bucket for +Inf."""
    with urlopen(f"http://{address}/metrics") as page:
        families = {one.name: one for one in text_string_to_metric_families(page.read().decode())}
    assert all(one.type == "histogram" for name, one in families.items() if "request_s" in name)
    samples = families["cl_actors_requests"].samples if "cl_actors_requests" in families else []
    return Counter({tuple(one.labels.values()): one.value for one in samples})


before = requests()
assert client.is_server_live() and client.is_server_ready()
assert client.is_model_ready("scan") and not client.is_model_ready("fft")
assert "binary_tensor_data" in client.get_server_metadata(**as_json)["extensions"]
softmax = client.get_model_metadata("softmax", **as_json)
assert [(one["name"], one["datatype"], one["shape"]) for one in softmax["inputs"]] == [
    ("scores", "FP32", ["-1" if is_grpc else -1])
]

for kind in ["u4", "i8", "f4"]:
    x = random.integers(0, 100, 1000).astype(kind)
    values = {"values": x}
    check("scan", values, {"scan": np.cumsum(x)}, inclusive=True)
    check("reduce", values, {"total": x.sum(keepdims=True)})
    check("sort", values, {"sorted": np.sort(x)})
    keys, array = x[:50] * 2, np.sort(x)
    bounds = {
        side: array.searchsorted(keys, way).astype("u8")
        for side, way in [("lower", "left"), ("upper", "right")]
    }
    check("search", {"sorted": array, "keys": keys}, bounds | {"found": np.isin(keys, x)})

check("scan", {"values": x > 50}, {"scan": np.cumsum(x > 50, dtype="u8")}, inclusive=True)
check("scan", values, {"scan": np.cumsum(x) - x + np.float32(0.5)}, init=0.5)
check("scan", {"values": x[:2]}, {"scan": np.array([np.inf, x[0]], "f4")}, op="min")
check("scan", {"values": x[:0]}, {"scan": x[:0]})
check("reduce", values, {"index": np.array([x.argmax()], "u8")}, op="max", index=True)
ranking = np.argsort(-x, kind="stable").astype("u8")
check("sort", values, {"indices": ranking, "sorted": x[ranking]}, descending=True, indices=True)
odd = np.array([np.nan, 0.1, -np.inf, 7.038531e-26, 1e-45], "f4")
check("sort", {"values": odd}, {"sorted": np.sort(odd)})
# This one passes the host in pieces, of which the last is not full.
large = random.integers(-9, 9, 1_200_001)
assert (infer("scan", {"values": large}, inclusive=True).as_numpy("scan") == large.cumsum()).all()

# Short input goes in a batch, and long input alone. Sums are wide, and all else keeps its type.
for kind, wide in [("u1", "u8"), ("i1", "i8"), ("u2", "u8"), ("i2", "i8"), ("f2", "f4")]:
    for count in [100, 10_000]:
        narrow = random.integers(-128, 128, count).astype(kind)
        check("select", {"values": narrow, "flags": narrow > 9}, {"selected": narrow[narrow > 9]})
        check("scan", {"values": narrow}, {"scan": np.cumsum(narrow, dtype=wide)}, inclusive=True)
    check("sort", {"values": narrow}, {"sorted": np.sort(narrow)})

check("select", {"values": x, "flags": x > 50}, {"selected": x[x > 50]})
distinct, counts = np.unique(x, return_counts=True)
check("unique", {"values": array}, {"unique": distinct})
check("run_lengths", {"values": array}, {"unique": distinct, "lengths": counts.astype("u8")})
pairs = {"keys": x, "values": np.arange(len(x))}
by_key = {"sorted_keys": x[ranking], "sorted_values": ranking.astype("i8")}
check("sort_with_values", pairs, by_key, descending=True)
segments = {"values": x, "offsets": np.array([0, 10, 10, len(x)])}
sums = np.concatenate([np.cumsum(x[:10]), np.cumsum(x[10:])])
check("segmented_scan", segments, {"scan": sums}, inclusive=True)
check("top", {"values": x}, {"top": x[ranking[:5]], "indices": ranking[:5].astype("u8")}, k=5)
parts = np.split(x, segments["offsets"][1:-1])
check("segmented_reduce", segments, {"totals": np.array([part.sum() for part in parts])})
check("segmented_sort", segments, {"sorted": np.concatenate([np.sort(part) for part in parts])})
check("offsets", {"lengths": np.array([2, 0, 3])}, {"offsets": np.array([0, 2, 2, 5], "u8")})
keyed = {"keys": np.array([7, 2, 7]), "values": np.array([1.5, 2.0, 4.0])}
check("reduce_by_key", keyed, {"keys": np.array([2, 7]), "sum": np.array([2.0, 5.5])})
check("scan_by_key", keyed, {"scan": np.array([1.5, 2.0, 5.5])}, inclusive=True)
check("quantile", {"values": x}, {"quantiles": np.median(x, keepdims=True)})
bins = np.histogram(x, 10, (0, 100))[0].astype("u8")
check("histogram", {"values": x}, {"counts": bins}, low=0, high=100)
check("eval", {"x": x}, {"result": x[x > 50] * 2}, formula="x[x > limit] * 2", limit=50)

for kind in ["f4", "i8"]:
    a = random.integers(-9, 9, (30, 20)).astype(kind)
    for axis in [0, 1]:
        check("scan", {"values": a}, {"scan": np.cumsum(a, axis)}, inclusive=True, axis=axis)
    check("matvec", {"matrix": a, "vector": a[0]}, {"product": a @ a[0]})
    check("matvec", {"matrix": a, "vector": a[:, 0]}, {"product": a.T @ a[:, 0]}, transpose=True)

d, e = random.random(50), random.random(49)
spectrum = np.linalg.eigvalsh(np.diag(d) + np.diag(e, -1))
matrix = {"diagonal": d, "off_diagonal": e}
check("eigen", matrix, {"eigenvalues": spectrum}, 1e-13)
check("eigen", matrix, {"eigenvalues": spectrum[spectrum > 0.5]}, 1e-13, above=0.5)
rough = infer("eigen", matrix, range="3..9", tolerance=0.01).as_numpy("eigenvalues")
np.testing.assert_allclose(rough, spectrum[3:9], 0, 0.01)

weights = np.exp((x - x.max()) / 20)
check("softmax", {"scores": x}, {"weights": weights / weights.sum()}, 1e-7, temperature=20)
reply = infer("softmax", {"scores": x}, version=softmax["versions"][0])
assert reply.get_response(**as_json)["model_version"] == softmax["versions"][0]
assert parameters_of(reply)["worker"] and parameters_of(reply)["device"]

for binary in [False, True]:
    handle = parameters_of(infer("upload", {"matrix": a.astype("f4")}, binary))["handle"]
    vector = {"vector": a[0].astype("f4")}
    check("matvec", vector, {"product": (a @ a[0]).astype("f4")}, matrix=handle)
    check("download", {}, {"values": a.astype("f4")}, values=handle)
    infer("delete", {}, handle=handle)
    refused(404, "upload the data again", "matvec", vector, matrix=handle)

refused(404, "no pipeline", "fft", values)
refused(404, "version", "scan", values, version="0")
refused(400, "it has: values", "scan", {"x": x})
refused(400, "BYTES", "scan", {"values": np.array([b"1"], object)})
refused(400, "sum, min or max", "scan", values, op="mean")
refused(400, "overflow", "reduce", {"values": np.array([2**62, 2**62])})
refused(400, "not of 30", "matvec", {"matrix": a, "vector": a[:, 0]})
refused(400, "not sorted", "search", {"sorted": x, "keys": x})
refused(400, "temperature > 0", "softmax", {"scores": x}, temperature=0)
refused(400, "2 of the scores are not finite", "softmax", {"scores": odd})
refused(
    413, "limits.work", "eigen", {"diagonal": d.repeat(2000), "off_diagonal": d.repeat(2000)[1:]}
)

index = client.get_model_repository_index(**as_json)
assert called - {"fft"} == {model["name"] for model in (index["models"] if is_grpc else index)}

counts = requests() - before
assert counts["scan", "ok"] > 10 and counts["reduce", "overflow"] == 2
