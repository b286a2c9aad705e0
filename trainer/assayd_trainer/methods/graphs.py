"""What the networks share: principal scores as inputs, the search's folds, and the export to ONNX."""

from collections.abc import Iterator
from contextlib import ContextDecorator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Annotated, Any, Literal, Protocol, Self

import numpy as np
from msgspec import Meta
from threadpoolctl import ThreadpoolController

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import Folds
from assayd.calibration.models import Network
from assayd.errors import AssaydError
from assayd_trainer.methods.base import Context, Method
from assayd_trainer.methods.pcr import significant_axes

Autoscale = bool | Literal["pareto"]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]

# Threads only slow matrices this small, and their rounding would make the weights depend on the core count.
one_thread: ContextDecorator = ThreadpoolController().wrap(limits=1)

_SEARCH_FOLDS = 5
_SEARCH_ROWS = 1000


class Graph:
    """An ONNX graph in float64 that is built from its input, `spectra`, onwards."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node whose inputs are earlier results or arrays, and return its result's name."""
        from onnx import helper, numpy_helper

        names = []
        for given in inputs:
            names.append(given if isinstance(given, str) else f"constant_{len(self._constants)}")
            if not isinstance(given, str):
                self._constants.append(numpy_helper.from_array(np.asarray(given), names[-1]))
        result = f"{operator.lower()}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def network(self, channels: int, targets: int) -> Network:
        """The model whose output is the last node's."""
        from onnx import TensorProto, helper

        self._nodes[-1].output[0] = "values"
        entry, exit = (
            helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["rows", width])
            for name, width in (("spectra", channels), ("values", targets))
        )
        graph = helper.make_graph(self._nodes, "calibration", [entry], [exit], self._constants)
        # Pinned, since onnx's defaults are newer than onnxruntime reads.
        model = helper.make_model(
            graph, producer_name="assayd", ir_version=9, opset_imports=[helper.make_opsetid("", 20)]
        )
        return Network(model.SerializeToString(), (-1, channels), ("values",))


@dataclass(frozen=True)
class Frame:
    """The maps from spectra to a network's inputs, and from its outputs to the references' scale."""

    mean: Vector
    projection: Matrix
    level: Vector
    spread: Vector

    @classmethod
    def of(cls, spectra: Matrix, references: Matrix, count: int, autoscale: Autoscale) -> Self:
        """Up to `count` principal scores, scaled so that the first has unit variance."""
        mean = spectra.mean(axis=0)
        axes, variances = significant_axes(spectra - mean, count)
        deviations = np.sqrt(variances)
        power = {True: 1, "pareto": 0.5, False: 0}[autoscale]
        projection = axes.T / (deviations[0] * (deviations / deviations[0]) ** power)
        spread = references.std(axis=0)
        return cls(mean, projection, references.mean(axis=0), np.where(spread > 0, spread, 1))

    def inputs(self, spectra: Matrix) -> Matrix:
        return (spectra - self.mean) @ self.projection

    def targets(self, references: Matrix) -> Matrix:
        return (references - self.level) / self.spread

    def values(self, outputs: Matrix) -> Matrix:
        return outputs * self.spread + self.level


class Core(Protocol):
    """A fitted network between a frame's inputs and outputs, in NumPy and as nodes."""

    def __call__(self, inputs: Matrix) -> Matrix: ...

    def write(self, graph: Graph, inputs: str) -> str: ...


def search_folds(folds: Folds) -> Iterator[tuple[Indices, Indices]]:
    """A few folds, each the union of some of `folds`, with no more fitted rows than a search needs."""
    # Of a large set, one fit can leave out all that is ever held out, and still have rows enough.
    spare = len(reduce(np.intersect1d, [fitted for fitted, _ in folds]))
    count = 1 if spare >= _SEARCH_ROWS else _SEARCH_FOLDS
    for start in range(min(count, len(folds))):
        fitted, held = zip(*folds[start::count], strict=True)
        common = reduce(np.intersect1d, fitted)
        yield np.sort(np.random.default_rng(0).permutation(common)[:_SEARCH_ROWS]), np.concatenate(held)


@dataclass(repr=False, eq=False, kw_only=True)
class NetworkMethod(Method):
    """A network that is fitted in NumPy and exported to ONNX. With `joint`, one serves all targets."""

    joint: bool = False
    seed: Seed | None = None

    @property
    def together(self) -> bool:
        return self.joint

    def within(self, context: Context) -> Self:
        return self if self.seed is not None else replace(self, seed=context.seed)

    def frame(self, spectra: Matrix, references: Matrix) -> Frame:
        """The inputs that the settings ask for."""
        raise NotImplementedError

    def core(self, inputs: Matrix, targets: Matrix) -> Core:
        """Fit the network."""
        raise NotImplementedError

    @one_thread
    def _fit(self, spectra: Matrix, references: Matrix) -> tuple[Frame, Core]:
        frame = self.frame(spectra, references)
        return frame, self.core(frame.inputs(spectra), frame.targets(references))

    def build(self, spectra: Matrix, references: Matrix) -> Network:
        frame, core = self._fit(spectra, references)
        graph = Graph()
        outputs = core.write(
            graph, graph.add("MatMul", graph.add("Sub", "spectra", frame.mean), frame.projection)
        )
        graph.add("Add", graph.add("Mul", outputs, frame.spread), frame.level)
        network = graph.network(spectra.shape[1], references.shape[1])
        sample = spectra[:: len(spectra) // _SEARCH_ROWS + 1]
        gap = np.abs(frame.targets(network.bind()(sample)) - core(frame.inputs(sample))).max()
        if not gap < 1e-5:
            raise AssaydError(
                f"the exported network differs from the fitted one by {gap:.2g} standard deviations of the "
                "reference, so it is not written. Reinstall onnxruntime, or choose another model."
            )
        return network
