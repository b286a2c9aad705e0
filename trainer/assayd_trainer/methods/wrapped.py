"""A user's own ONNX network. It is checked and copied into the calibration, and never fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from assayd.arrays import Matrix
from assayd.calibration.folds import Folds
from assayd.calibration.models.network import NUMBER_TYPES, Network, open_session
from assayd.errors import AssaydError
from assayd_trainer.methods.base import Context, Finding, Method

MOST_BYTES = 2**28
MOST_BATCH = 4096

_NEWEST_IR = 10  # later versions add only number types, yet onnxruntime refuses them by the number


def _messages(message: Any) -> Iterator[Any]:
    """A protobuf message and all within it: weights may sit in attributes, branches and functions too."""
    yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(inner)


def _read_graph(path: Path) -> bytes:
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]

    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise AssaydError(f"it cannot be opened: {error.strerror}. Correct `path`.") from None
    if len(content) > MOST_BYTES:
        raise AssaydError(f"it is larger than {MOST_BYTES >> 20} MB. Use a smaller network.")
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise AssaydError("it is not an ONNX model, or it is cut short. Export it again as ONNX.")
    for tensor in _messages(model):
        if isinstance(tensor, onnx.TensorProto) and tensor.data_location == onnx.TensorProto.EXTERNAL:
            raise AssaydError(
                "it keeps weights in an external file, which no checksum would cover. Save it as "
                'one file: onnx.save(onnx.load("old.onnx"), "new.onnx"), or export with external_data=False.'
            )
    if model.ir_version <= _NEWEST_IR:
        return content
    model.ir_version = _NEWEST_IR
    return bytes(model.SerializeToString())


def _input_shape(declared: list[Any], channels: int) -> tuple[tuple[int, ...], int | None]:
    """The shape to feed and the fixed batch size, if any, for an input whose free sizes are not numbers."""
    sizes = [size if isinstance(size, int) and size > 0 else None for size in declared] or [None, None]
    first, *rest = sizes if len(sizes) > 1 else [1, *sizes]
    if channels not in rest and None in rest:
        rest[len(rest) - 1 - rest[::-1].index(None)] = channels
    inner = [size or 1 for size in rest]
    if np.prod(inner) != channels or (first or 1) > MOST_BATCH:
        raise AssaydError(
            f"its input has the shape ({', '.join(str(size or 'any') for size in sizes)}), but spectra have "
            f"{channels} channels after the steps. Give the recipe the range and steps that it was "
            "trained with, and put the rows first."
        )
    return tuple([first or -1, *inner] if len(sizes) > 1 else inner), first


def _wrap(graph: bytes, spectra: Matrix, targets: int, output: str | None) -> Network:
    session = open_session(graph)
    entries, known = session.get_inputs(), [exit.name for exit in session.get_outputs()]
    if len(entries) != 1 or entries[0].type not in NUMBER_TYPES:
        takes = ", ".join(f"{entry.name}: {entry.type}" for entry in entries) or "nothing"
        raise AssaydError(
            f"it takes {takes}. Export it with one input, the spectra as floating-point numbers."
        )
    if output is not None and output not in known:
        raise AssaydError(f'it has no output "{output}". Choose from: {", ".join(known)}.')
    shape, batch = _input_shape(entries[0].shape, spectra.shape[1])
    network = Network(graph, shape, tuple(known) if output is None else (output,), batch)
    predict, sample = network.bind(), spectra[:: len(spectra) // 16 + 1]
    try:
        with np.errstate(all="ignore"):
            together, apart = predict(sample), np.vstack([predict(row[None]) for row in sample])
    except Exception as error:  # onnxruntime's errors share no narrower base class
        raise AssaydError(
            f"it fails on spectra of {spectra.shape[1]} channels: {str(error).strip()[:400]} "
            "Export it so that it takes any number of rows, and gives a number for each row and target."
        ) from None
    if together.shape[1] != targets:
        raise AssaydError(
            f"it gives {together.shape[1]} numbers for a spectrum, but `targets` names {targets}. List the "
            f"targets in the network's order, or set `output` to one of: {', '.join(known)}."
        )
    if not np.isfinite(together).all():
        raise AssaydError("it gives numbers that are not finite. Check its weights, and the recipe's steps.")
    rounding = max(4 * float(np.finfo(NUMBER_TYPES[entries[0].type]).eps), 1e-5) * np.abs(together).max(
        axis=0
    )
    if (
        apart.shape != together.shape
        or (np.abs(apart - together) > rounding + 1e-3 * together.std(axis=0)).any()
    ):
        raise AssaydError(
            "its answer for a spectrum changes from run to run, or with the other rows. Export it in "
            "evaluation mode, without dropout or batch statistics."
        )
    return network


@dataclass(repr=False, eq=False)
class ONNX(Method):
    """The network in the file `path`, whose outputs (or only the one named `output`) are the targets."""

    name = "onnx"

    path: Path
    output: str | None = None

    @property
    def together(self) -> bool:
        return True

    @property
    def complete(self) -> bool:
        return True

    def build(self, spectra: Matrix, references: Matrix) -> Network:
        try:
            return _wrap(_read_graph(self.path), spectra, references.shape[1], self.output)
        except AssaydError as error:
            raise AssaydError(f"{self.path}: {error}") from None

    def held_out(self, spectra: Matrix, references: Matrix, folds: Folds) -> Matrix:
        held = np.concatenate([rows for _, rows in folds])
        predicted = np.full(references.shape, np.nan)
        predicted[held] = self.build(spectra, references).bind()(spectra[held])
        if not np.isfinite(predicted[held]).all():
            raise AssaydError(f"{self.path} gives no finite number for some training rows. Check the steps.")
        return predicted

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        text = (
            f"{self.path.name} was not fitted here, so RMSECV and the intervals come from its errors "
            "on the table's training rows. They are widened where its errors on the test rows are larger."
        )
        return [Finding("A wrapped network", text)]
