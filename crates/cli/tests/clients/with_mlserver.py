"""Calls the service at HOST:PORT with MLServer's codecs, which cannot share a process with Triton's gRPC."""

import sys
from urllib.request import urlopen

import numpy as np
import pandas as pd
from mlserver.codecs import NumpyCodec, PandasCodec
from mlserver.types import InferenceRequest, InferenceResponse, Parameters, RequestOutput


def infer(model, request, **dump):
    body = request.model_dump_json(**dump).encode()
    with urlopen(f"http://{sys.argv[1]}/v2/models/{model}/infer", body) as answer:
        return InferenceResponse.model_validate_json(answer.read())


x = np.array([3, 1, 4], "f4")
for dump in [{}, {"exclude_unset": False, "exclude_none": False}]:
    request = InferenceRequest(
        inputs=[NumpyCodec.encode_input("values", x)],
        outputs=[RequestOutput(name="scan", parameters=Parameters(content_type="np"))],
        parameters=Parameters(content_type="np", inclusive=True),
    )
    (sums,) = infer("scan", request, **dump).outputs
    assert NumpyCodec.decode_output(sums).tolist() == [[3], [4], [8]]

request = InferenceRequest(inputs=[NumpyCodec.encode_input("scores", x)])
(weights,) = infer("softmax", request).outputs
np.testing.assert_allclose(NumpyCodec.decode_output(weights), np.exp(x) / np.exp(x).sum(), 1e-6)

table = PandasCodec.encode_request(pd.DataFrame({"keys": [7, 2, 7], "values": [1.5, 2.0, 4.0]}))
totals = PandasCodec.decode_response(infer("reduce_by_key", table))
assert totals.to_dict("list") == {"keys": [2, 7], "sum": [2.0, 5.5]}
