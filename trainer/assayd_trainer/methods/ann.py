"""Committees of multilayer perceptrons, on spectra (ANN) or on their principal scores (PC-ANN)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from msgspec import Meta

from assayd.arrays import Indices, Matrix
from assayd.calibration.folds import Folds
from assayd.errors import AssaydError
from assayd_trainer.cores import each_fold
from assayd_trainer.methods.base import Context, Count, Finding, Trial, best_trial, pooled_error, require_rank
from assayd_trainer.methods.graphs import Autoscale, Frame, Graph, NetworkMethod, one_thread, search_folds
from assayd_trainer.methods.perceptron import Activation, Perceptron, fit_by_evidence, fit_with_decay

Layers = Annotated[tuple[Count, ...], Meta(min_length=1, max_length=10)]
Few = Annotated[int, Meta(ge=1, le=100)]

MOST_WEIGHTS = 100_000

_HIDDEN_SIZES = (1, 2, 3, 5, 8)
_SCORE_COUNTS = (2, 4, 8, 12, 16, 22)
_DECAYS = (1e-4, 1e-3, 1e-2, 1e-1)
_MANY_ROWS = 3000  # past this, networks from different starts agree, and a small committee does as well


@dataclass(frozen=True)
class Committee:
    """Networks of one layout, whose outputs are averaged."""

    layout: Perceptron
    members: list[list[Matrix]]

    def __call__(self, inputs: Matrix) -> Matrix:
        mean: Matrix = np.mean([self.layout.forward(layers, inputs)[0] for layers in self.members], axis=0)
        return mean

    def write(self, graph: Graph, inputs: str) -> str:
        """The members run side by side, along a leading dimension."""
        for depth, layers in enumerate(zip(*self.members, strict=True)):
            if depth:
                inputs = graph.add("Tanh" if self.layout.activation == "tanh" else "Sigmoid", inputs)
            stacked = np.array(layers)
            inputs = graph.add("Add", graph.add("MatMul", inputs, stacked[:, :-1]), stacked[:, -1:])
        return graph.add("ReduceMean", inputs, np.array([0], np.int64), keepdims=0)


@dataclass(repr=False, eq=False, kw_only=True)
class _Perceptrons(NetworkMethod):
    hidden: Count | Layers | None = None
    activation: Activation = "tanh"
    committee: Few | None = None
    restarts: Few | None = None
    decay: Annotated[float, Meta(ge=0, le=1e6)] | None = None

    @property
    def _inputs(self) -> int:
        raise NotImplementedError

    @property
    def _by_relevance(self) -> bool:
        return False

    def _layout(self, inputs: int, targets: int) -> Perceptron:
        hidden = self.hidden or 3
        return Perceptron(inputs, (hidden,) if isinstance(hidden, int) else hidden, targets, self.activation)

    def _too_large_for_evidence(self, inputs: Matrix, targets: int) -> bool:
        """A Gauss-Newton step holds a slope for each weight and reference, and costs the weights cubed."""
        size = self._layout(min(self._inputs, inputs.shape[1]), targets).size
        return size > 500 or size * len(inputs) * targets > 5e7

    def check(self, spectra: Matrix, references: Matrix) -> None:
        if (
            size := self._layout(min(self._inputs, spectra.shape[1]), references.shape[1]).size
        ) > MOST_WEIGHTS:
            raise AssaydError(
                f"`hidden` makes a network of {size:,} weights, and the limit is {MOST_WEIGHTS:,}. Use "
                'fewer units, or train it elsewhere and wrap it with name = "onnx".'
            )

    def core(self, inputs: Matrix, targets: Matrix) -> Committee:
        layout = self._layout(inputs.shape[1], targets.shape[1])
        generator, decay = np.random.default_rng(self.seed or 0), self.decay
        if decay is None and self._too_large_for_evidence(inputs, layout.targets):
            decay = _DECAYS[1]
        members, restarts = (10, 2) if decay is None and len(inputs) < _MANY_ROWS else (3, 1)
        members = self.committee or members
        fits = [
            fit_by_evidence(layout, inputs, targets, layout.start(generator), self._by_relevance, at % 2 == 1)
            if decay is None
            else fit_with_decay(layout, inputs, targets, layout.start(generator), decay)
            for at in range(members * (self.restarts or restarts))
        ]
        fits.sort(key=lambda fit: fit[1])
        return Committee(layout, [layout.layers(weights) for weights, _ in fits[:members]])

    @one_thread
    def _held_out_small(
        self, options: Sequence[Self], spectra: Matrix, references: Matrix, folds: Folds, members: int
    ) -> Matrix:
        """Each option's held-out predictions with a small committee, (options, rows, targets)."""
        predicted = np.full((len(options), *references.shape), np.nan)
        widest = max(options, key=lambda option: option._inputs)

        def predict(fitted: Indices, held: Indices) -> None:
            whole = widest.frame(spectra[fitted], references[fitted])
            inputs, queries = whole.inputs(spectra[fitted]), whole.inputs(spectra[held])
            for own, option in zip(predicted, options, strict=True):
                small = replace(option, committee=min(members, self.committee or members), restarts=1)
                core = small.core(inputs[:, : option._inputs], whole.targets(references[fitted]))
                own[held] = whole.values(core(queries[:, : option._inputs]))

        each_fold(predict, search_folds(folds))
        return predicted

    def _sweep_hidden(self, spectra: Matrix, references: Matrix, folds: Folds, members: int) -> list[Trial]:
        options = [replace(self, hidden=size) for size in ([self.hidden] if self.hidden else _HIDDEN_SIZES)]
        predicted = self._held_out_small(options, spectra, references, folds, members)
        return [
            Trial.of(option, sum(option._layout(1, 1).hidden), own, references)
            for option, own in zip(options, predicted, strict=True)
        ]

    def settle(self, spectra: Matrix, references: Matrix, folds: Folds) -> Self:
        if self.decay is not None or not self._too_large_for_evidence(spectra, references.shape[1]):
            return self
        options = [replace(self, decay=decay) for decay in _DECAYS]
        predicted = self._held_out_small(options, spectra, references, folds, 1)
        return options[np.argmin([pooled_error(own, references) for own in predicted])]


@dataclass(repr=False, eq=False, kw_only=True)
class ANN(_Perceptrons):
    """Perceptrons with `hidden` units (a tuple gives several layers) and linear outputs, on centred spectra.

    Of `committee` x `restarts` random starts, the `committee` best are averaged. Without a `decay`, the
    weight decays follow the Bayesian evidence. Decayed first-layer weights lie in the span of the spectra,
    so they are fitted on its leading `rank` principal axes, unscaled.
    """

    name = "ann"
    complexity_label = "hidden units"

    rank: Count = 30

    @property
    def complete(self) -> bool:
        return self.hidden is not None

    @property
    def _inputs(self) -> int:
        return self.rank

    def frame(self, spectra: Matrix, references: Matrix) -> Frame:
        return Frame.of(spectra, references, self.rank, autoscale=False)

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        yield from self._sweep_hidden(spectra, references, folds, members=2)


@dataclass(repr=False, eq=False, kw_only=True)
class PCANN(_Perceptrons):
    """`ANN` on `components` principal scores.

    `autoscale` divides each score by its standard deviation, or with "pareto" by the root of that.
    With `relevance`, each score has a weight decay of its own, so that useless ones fade (Thodberg 1996).
    """

    name = "pc-ann"

    components: Count | None = None
    autoscale: Autoscale = "pareto"
    relevance: bool | None = None

    def __post_init__(self) -> None:
        self._sweep: list[tuple[int, float]] = []

    @property
    def complete(self) -> bool:
        return self.components is not None and self.relevance is not None

    @property
    def _inputs(self) -> int:
        return self.components or _SCORE_COUNTS[-1]

    @property
    def _by_relevance(self) -> bool:
        return bool(self.relevance)

    def check(self, spectra: Matrix, references: Matrix) -> None:
        super().check(spectra, references)
        require_rank(self.components, spectra)
        if self.relevance and self.decay is not None:
            raise AssaydError("`relevance` finds each score's decay, so `decay` cannot be given. Remove one.")

    def frame(self, spectra: Matrix, references: Matrix) -> Frame:
        return Frame.of(spectra, references, self._inputs, self.autoscale)

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        """The score count is chosen with three hidden units; `settle` sweeps those for the winner alone."""
        counts = [self._inputs]
        if self.components is None:
            fitted, _ = next(search_folds(folds))
            rank = self.frame(spectra[fitted], references[fitted]).projection.shape[1]
            counts = sorted({min(count, rank) for count in _SCORE_COUNTS})
        either = self.relevance is None and self.decay is None
        options = [
            replace(self, components=count, relevance=relevance)
            for relevance in ([False, True] if either else [self._by_relevance])
            for count in counts
        ]
        predicted = self._held_out_small(options, spectra, references, folds, 2)
        for option, own in zip(options, predicted, strict=True):
            yield Trial.of(option, option._inputs, own, references, option.relevance)

    def settle(self, spectra: Matrix, references: Matrix, folds: Folds) -> Self:
        if self.hidden is not None:
            settled = super().settle(spectra, references, folds)
            return settled if settled.decay is None else replace(settled, relevance=False)
        sweep = self._sweep_hidden(spectra, references, folds, members=4)
        settled = replace(self, hidden=int(best_trial(sweep).complexity)).settle(spectra, references, folds)
        settled._sweep = [(int(trial.complexity), trial.error) for trial in sweep]
        return settled

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        if not self._sweep:
            return []
        text = (
            f"Each size was cross-validated with a small committee on {self.components} scores. The smallest "
            f"within 1% of the least error has {self.hidden}."
        )
        return [Finding("Hidden units", text, ("Hidden units", "RMSECV"), self._sweep)]
