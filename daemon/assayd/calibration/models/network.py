"""A network in ONNX form, run by onnxruntime."""

import os
from typing import Any

import numpy as np

from assayd.arrays import Matrix
from assayd.calibration.models.base import Model, Predictor
from assayd.errors import AssaydError

NUMBER_TYPES: dict[str, type[np.floating[Any]]] = {
    "tensor(double)": np.float64,
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
}


def open_session(graph: bytes) -> Any:
    """An onnxruntime session on one thread, since its idle threads spin."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read at the import
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # faults come as exceptions
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise AssaydError(
            f"onnxruntime {onnxruntime.__version__} cannot load the network: {str(error).strip()[:400]} "
            "Export it with standard operators at opset 20 or below, or upgrade onnxruntime."
        ) from None


class Network(Model, frozen=True, tag="onnx"):
    """A graph with one input, which takes spectra in `shape`; -1 there stands for any number of rows.

    A graph without a -1 takes `batch` rows at a time. Its `outputs`, side by side, are the targets.
    """

    graph: bytes
    shape: tuple[int, ...]
    outputs: tuple[str, ...]
    batch: int | None = None

    def bind(self) -> Predictor:
        session = open_session(self.graph)
        entry = session.get_inputs()[0]
        name, number_type, outputs, batch = entry.name, NUMBER_TYPES[entry.type], self.outputs, self.batch

        def run(spectra: Matrix) -> Matrix:
            fed = np.ascontiguousarray(spectra, number_type).reshape(self.shape)
            parts = [part.reshape(len(spectra), -1) for part in session.run(outputs, {name: fed})]
            return np.concatenate(parts, axis=1, dtype=np.float64)

        def predict(spectra: Matrix) -> Matrix:
            size, rows = batch or 256, len(spectra)  # a convolution's memory grows with the rows
            if batch and rows % batch:
                spectra = np.pad(spectra, [(0, -rows % batch), (0, 0)], "edge")
            if len(spectra) <= size:
                return run(spectra)[:rows]
            return np.vstack([run(spectra[at : at + size]) for at in range(0, rows, size)])[:rows]

        return predict
