"""The peer's scan, as a model of Triton's Python backend."""

from typing import Any

import triton_python_backend_utils as backend


class TritonPythonModel:
    def execute(self, requests: list[Any]) -> list[Any]:
        sums = (request.inputs()[0].as_numpy().cumsum(-1) for request in requests)
        return [backend.InferenceResponse([backend.Tensor("scan", own)]) for own in sums]
