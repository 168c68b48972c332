"""Calls the service at HOST:PORT with tritonclient, over `http` or `grpc`: the script's arguments."""

import atexit
import importlib
import sys

import numpy as np
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

address, protocol = sys.argv[1:3]
is_grpc = protocol == "grpc"
triton = importlib.import_module(f"tritonclient.{protocol}")
patience = {} if is_grpc else {"network_timeout": 300, "connection_timeout": 300}
client = triton.InferenceServerClient(address, **patience)
# Left to its finalizer, a gRPC channel can wait forever for a thread that Python has stopped.
atexit.register(client.close)
as_json = {"as_json": True} if is_grpc else {}
random = np.random.default_rng(1)
called = set()

CODES = {403: "PERMISSION_DENIED", 404: "NOT_FOUND", 413: "RESOURCE_EXHAUSTED"}


def head_of(name, array):
    return triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))


def infer(model, inputs, binary=True, outputs=(), version="", options={}, **parameters):
    called.add(model)
    form = () if is_grpc else (binary,)
    tensors = [head_of(name, x).set_data_from_numpy(x, *form) for name, x in inputs.items()]
    wanted = [triton.InferRequestedOutput(name, *form) for name in outputs]
    return client.infer(
        model, tensors, version, wanted, request_id="7", parameters=parameters, **options
    )


def parameters_of(result):
    found = result.get_response(**as_json)["parameters"]
    return {name: [*own.values()][0] if is_grpc else own for name, own in found.items()}


def check(model, inputs, expected, within=0, **parameters):
    """In JSON, in binary, and with no outputs listed."""
    for binary, outputs in [(False, expected), (True, expected), (False, ())][is_grpc:]:
        result = infer(model, inputs, binary, outputs, **parameters)
        assert result.get_response(**as_json)["id"] == "7"
        for name, want in expected.items():
            assert is_grpc or ("data" in result.get_output(name)) == (not binary and bool(outputs))
            got = result.as_numpy(name)
            assert (got.dtype, got.shape) == (want.dtype, want.shape), (model, name, got, want)
            if within:
                np.testing.assert_allclose(got, want, 0, within)
            else:
                np.testing.assert_array_equal(got, want)


def fails(status, cause, call):
    try:
        call()
    except InferenceServerException as error:
        code = CODES.get(status, "OUT_OF_RANGE" if cause == "overflow" else "INVALID_ARGUMENT")
        wanted = f"StatusCode.{code}" if is_grpc else str(status)
        assert error.status() == wanted and cause in error.message(), error
    else:
        raise AssertionError(f"it did not fail with {cause}")


def refused(status, cause, model, inputs, **options):
    for binary in [False, True]:
        fails(status, cause, lambda: infer(model, inputs, binary, **options))
