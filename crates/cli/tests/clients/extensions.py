"""Checks what goes beyond a plain call: kept outputs, configuration, statistics and compression."""

import queue

import numpy as np
from calls import (
    as_json,
    check,
    client,
    fails,
    head_of,
    infer,
    is_grpc,
    parameters_of,
    random,
    triton,
)

x = random.integers(0, 100, 1000).astype("f4")

# A chain of a job, a formula and a pipeline, of which only the end crosses the network.
uploaded = parameters_of(infer("upload", {"values": x}))["handle"]
kept = infer("sort", {}, values=uploaded, indices=True, keep=True)
assert not kept.get_response(**as_json).get("outputs")
total = parameters_of(infer("reduce", {}, values=uploaded, keep=True))["total"]
names = {"s": parameters_of(kept)["sorted"], "t": total}
scores = parameters_of(infer("eval", {}, formula="s[s > 50] / t", keep=True, **names))["result"]
weights = np.exp(np.sort(x)[np.sort(x) > 50] / x.sum())
check("softmax", {}, {"weights": weights / weights.sum()}, 1e-7, scores=scores)
order = np.argsort(x, kind="stable").astype("u8")
check("download", {}, {"values": order}, values=parameters_of(kept)["indices"])

# Behind NATS, `beside` brings two results to one worker. A kept array can get an index there.
column = parameters_of(infer("scan", {"values": x[:3, None]}, keep=True, beside=uploaded))["scan"]
indexed = parameters_of(infer("upload", {}, sorted=names["s"]))["handle"]
lower = np.sort(x).searchsorted([[0], [x[0]], [x[0] + x[1]]]).astype("u8")
check("search", {}, {"lower": lower}, sorted=indexed, keys=column)
assert infer("softmax", {}, scores=column).as_numpy("weights").shape == (3,)

config = client.get_model_config("segmented_scan", **as_json)
inputs = [
    (one["name"], one["data_type"], *map(int, one["dims"]))
    for one in config.get("config", config)["input"]
]
assert inputs == [("values", "TYPE_FP32", -1), ("offsets", "TYPE_UINT64", -1)]
fails(404, "no pipeline", lambda: client.get_model_config("fft"))


def statistics():
    (own,) = client.get_inference_statistics("sort", "1", **as_json)["model_stats"]
    totals = own["inference_stats"]
    assert int(own["version"]) == 1 and int(own["last_inference"]) > 1.7e12
    assert int(totals["success"]["ns"]) > 0 and totals["queue"]["count"] == own["inference_count"]
    return np.array([int(totals[name].get("count", 0)) for name in ["success", "fail"]])


before = statistics()
infer("sort", {"values": x})
fails(400, "has no input", lambda: infer("sort", {"y": x}))
assert [*statistics() - before] == [1, 1]
assert len(client.get_inference_statistics(**as_json)["model_stats"]) > 20

long = random.integers(0, 4, 1_100_000)
for name in ["gzip", "deflate"]:
    both = ["request_compression_algorithm", "response_compression_algorithm"]
    options = dict.fromkeys(["compression_algorithm"] if is_grpc else both, name)
    check("sort", {"values": x}, {"sorted": np.sort(x)}, options=options)
    sums = infer("scan", {"values": long}, options=options, inclusive=True).as_numpy("scan")
    assert (sums == long.cumsum()).all()

if is_grpc:
    # KServe's and MLServer's clients send typed values in place of raw ones.
    request = triton.service_pb2.ModelInferRequest(model_name="sort")
    for datatype, field, kind in [
        ("INT8", "int", "i1"),
        ("BOOL", "bool", "?"),
        ("FP64", "fp64", "f8"),
    ]:
        del request.inputs[:]
        values = np.array([3, 0, -1]).astype(kind)
        tensor = request.inputs.add(name="values", datatype=datatype, shape=[3])
        getattr(tensor.contents, f"{field}_contents").extend(values.tolist())
        (raw,) = client._client_stub.ModelInfer(request).raw_output_contents
        assert raw == np.sort(values).tobytes()

    # A stream's answers keep their order, and a request that fails does not end it.
    answers = queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result.as_numpy("scan")))
    lengths = [5, 0, 1_100_000, *range(1, 200)]
    for length in lengths:
        tensor = head_of("values", long[:length]).set_data_from_numpy(long[:length])
        tensor.set_shape([length + (length == 8)])
        client.async_stream_infer(
            "fft" if length == 7 else "scan", [tensor], parameters={"inclusive": True}
        )
    for length in lengths:
        answer = answers.get(timeout=300)
        cause = {7: "no pipeline", 8: "needs 72 bytes"}.get(length)
        assert cause in str(answer) if cause else (answer == long[:length].cumsum()).all()
    client.stop_stream()
