"""The radial basis function network."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from assayd.arrays import Matrix
from assayd.calibration.folds import Folds
from assayd.errors import AssaydError
from assayd_trainer.methods.base import Count, Trial, require_rank
from assayd_trainer.methods.graphs import Autoscale, Frame, Graph, NetworkMethod, one_thread, search_folds

_SCORE_COUNTS = (5, 10, 20)
_CENTERS = (5, 10, 20, 40, 80, 160)
_WIDTHS = (0.5, 1.5, 4.0, 10.0)
_DECAYS = (1e-10, 1e-8, 1e-6, 1e-4, 1e-2, 1.0)


@dataclass(frozen=True)
class Units:
    """exp(-sharpness |input - center|^2) @ weights + biases."""

    centers: Matrix
    sharpness: float
    weights: Matrix
    biases: Matrix

    def __call__(self, inputs: Matrix) -> Matrix:
        return _activations(inputs, self.centers, self.sharpness) @ self.weights + self.biases

    def write(self, graph: Graph, inputs: str) -> str:
        lengths = graph.add("ReduceSumSquare", inputs, np.array([1], np.int64))
        squares = graph.add("Add", graph.add("MatMul", inputs, -2 * self.centers.T), lengths)
        squares = graph.add("Add", squares, np.vecdot(self.centers, self.centers))
        active = graph.add("Exp", graph.add("Mul", squares, np.float64(-self.sharpness)))
        return graph.add("Add", graph.add("MatMul", active, self.weights), self.biases)


def _activations(inputs: Matrix, centers: Matrix, sharpness: float) -> Matrix:
    active: Matrix = np.exp(-sharpness * cdist(inputs, centers, "sqeuclidean"))
    return active


def _cluster(inputs: Matrix, count: int, seed: int) -> Matrix:
    distinct = np.unique(inputs.round(9), axis=0)
    if count >= len(distinct):
        return distinct
    centers: Matrix = KMeans(count, n_init=1, max_iter=30, random_state=seed).fit(inputs).cluster_centers_
    return centers


def _solve(
    inputs: Matrix, targets: Matrix, centers: Matrix, width: float, decays: list[float]
) -> list[Units]:
    """The ridge solution for each decay, from one decomposition."""
    sharpness = 0.5 / (width**2 * (float(inputs.var(axis=0).sum()) or 1))
    active = _activations(inputs, centers, sharpness)
    usual, level = active.mean(axis=0), targets.mean(axis=0)
    left, singular, right = np.linalg.svd(active - usual, full_matrices=False)
    along = left.T @ (targets - level)
    solutions = [right.T * (singular / (singular**2 + decay)) @ along for decay in decays]
    return [Units(centers, sharpness, weights, level - usual @ weights) for weights in solutions]


@dataclass(repr=False, eq=False, kw_only=True)
class RBF(NetworkMethod):
    """Gaussian units at `centers` k-means centres of `components` principal scores, with a linear output.

    `width` is the units' standard deviation, in root mean square distances of the rows from their mean.
    `decay` is the ridge penalty on the output weights. `autoscale` is as for `PCANN`.
    """

    name = "rbf"
    complexity_label = "centres"

    centers: Annotated[int, Meta(ge=1, le=2000)] | None = None
    width: Annotated[float, Meta(ge=1e-3, le=1e3)] | None = None
    decay: Annotated[float, Meta(ge=1e-12, le=1e6)] | None = None
    components: Count | None = None
    autoscale: Autoscale = "pareto"

    @property
    def complete(self) -> bool:
        return None not in (self.centers, self.width, self.decay, self.components)

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra)
        if (self.centers or 0) > len(spectra):
            raise AssaydError(
                f"centers = {self.centers} is more than the {len(spectra)} training rows. "
                "Use fewer, or leave `centers` out."
            )

    def frame(self, spectra: Matrix, references: Matrix) -> Frame:
        return Frame.of(spectra, references, self.components or _SCORE_COUNTS[-1], self.autoscale)

    def core(self, inputs: Matrix, targets: Matrix) -> Units:
        assert self.centers and self.width and self.decay
        return _solve(
            inputs, targets, _cluster(inputs, self.centers, self.seed or 0), self.width, [self.decay]
        )[0]

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        for (scores, centers, width, decay), predicted in self._search(spectra, references, folds).items():
            method = replace(self, components=scores, centers=centers, width=width, decay=decay)
            yield Trial.of(method, centers, predicted, references, (scores, width, decay))

    @one_thread
    def _search(
        self, spectra: Matrix, references: Matrix, folds: Folds
    ) -> dict[tuple[int, int, float, float], Matrix]:
        cases = [(self.frame(spectra[own], references[own]), own, held) for own, held in search_folds(folds)]
        rank = min(frame.projection.shape[1] for frame, _, _ in cases)
        rows = min(len(fitted) for _, fitted, _ in cases)
        counts = [self.components] if self.components else sorted({min(n, rank) for n in _SCORE_COUNTS})
        sizes = [self.centers] if self.centers else sorted({min(n, rows) for n in _CENTERS})
        widths, decays = (
            [self.width] if self.width else _WIDTHS,
            [self.decay] if self.decay else list(_DECAYS),
        )
        predicted = {key: np.full(references.shape, np.nan) for key in product(counts, sizes, widths, decays)}
        for frame, fitted, held in cases:
            scores, queries = frame.inputs(spectra[fitted]), frame.inputs(spectra[held])
            for count, size in product(counts, sizes):
                centers = _cluster(scores[:, :count], size, self.seed or 0)
                for width in widths:
                    fits = _solve(
                        scores[:, :count], frame.targets(references[fitted]), centers, width, decays
                    )
                    for decay, units in zip(decays, fits, strict=True):
                        predicted[count, size, width, decay][held] = frame.values(units(queries[:, :count]))
        return predicted
