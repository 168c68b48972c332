"""Calls the service at HOST:PORT over gRPC, with the certificate in cert.pem and the token in its file."""

import sys
from pathlib import Path

import numpy as np
import tritonclient.grpc as triton
from tritonclient.utils import InferenceServerException

client = triton.InferenceServerClient(sys.argv[1], ssl=True, root_certificates="cert.pem")
assert client.is_server_live() and client.is_server_ready()
values = triton.InferInput("values", [3], "INT64").set_data_from_numpy(np.array([3, 1, 4]))
signed = {"authorization": f"Bearer {Path('token').read_text().strip()}"}
assert client.infer("scan", [values], headers=signed).as_numpy("scan").tolist() == [0, 3, 4]
for headers, cause in [({}, "token is needed"), ({"authorization": "Bearer no"}, "token is wrong")]:
    try:
        client.infer("scan", [values], headers=headers)
    except InferenceServerException as error:
        assert error.status() == "StatusCode.UNAUTHENTICATED" and cause in error.message(), error
    else:
        raise AssertionError(f"it did not fail with {cause}")
client.close()
