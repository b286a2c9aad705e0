"""What every fitting method offers. Its fields are the keys of a recipe's `[model]` table."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Self

import numpy as np
from msgspec import Meta

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import MOST_HELD_OUT, Folds
from assayd.calibration.models import AnyModel
from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd_trainer.cores import each_fold

Count = Annotated[int, Meta(ge=1)]

_AS_GOOD = 1.01  # a simpler model whose error is within this factor of the least is preferred


@dataclass(frozen=True)
class Trial:
    """One full set of settings and its cross-validated error.

    Trials of one `family` differ in `complexity` alone, and make the report's curve. One that the
    recipe rules out is not `eligible`, and serves only that curve.
    `squares` are the held-out rows' squared errors.
    """

    method: "Method"
    complexity: float
    error: float
    family: object = None
    eligible: bool = True
    squares: Vector = field(default_factory=lambda: np.empty(0), compare=False, repr=False)

    @classmethod
    def of(
        cls,
        method: "Method",
        complexity: float,
        predicted: Matrix,
        references: Matrix,
        family: object = None,
        eligible: bool = True,
    ) -> Self:
        """From held-out predictions, which are NaN for the other rows."""
        tested = np.isfinite(predicted).all(axis=1)
        known = references[tested]
        squares = np.square((predicted[tested] - known) / _scale(known)).mean(axis=1)
        error = math.sqrt(squares.mean()) if len(squares) else math.nan
        return cls(method, complexity, error, family, eligible, squares)


@dataclass(frozen=True)
class Context:
    """What a recipe knows about the matrices that a method is given.

    `ids` names the rows, `targets` the references' columns and `axis` the channels that the model sees.
    `prepare` turns spectra on `raw_axis` into those channels.
    """

    targets: Sequence[str]
    ids: Sequence[str]
    axis: Vector
    raw_axis: Vector
    prepare: Callable[[Matrix], Matrix]
    seed: int = 0


@dataclass(frozen=True)
class Finding:
    """A method's own section of the report: a title, a paragraph and, if it has rows, a table."""

    title: str
    text: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str | int | float]] = ()


def _scale(references: Matrix) -> Vector | float:
    return references.std(axis=0) + np.finfo(float).tiny if references.shape[1] > 1 else 1.0


def pooled_error(predicted: Matrix, references: Matrix) -> float:
    """The RMSE of one target; of several, that of the targets scaled to unit variance."""
    scale = _scale(references)
    return rmse(predicted / scale, references / scale)


def best_trial(trials: list[Trial]) -> Trial:
    """The simplest trial that is as good as the best, within the best's family."""
    eligible = [trial for trial in trials if trial.eligible]
    best = min(eligible, key=lambda trial: np.nan_to_num(trial.error, nan=np.inf))
    close = [t for t in eligible if t.family == best.family and t.error <= _AS_GOOD * best.error]
    return min(close, key=lambda trial: trial.complexity, default=best)


def require_rank(components: int | None, spectra: Matrix, centred: bool = True) -> None:
    """Refuse more components than the spectra have independent directions."""
    if components is None:
        return
    # Usually a few rows settle it, which spares a large library the decomposition.
    for sample in (spectra[:: max(len(spectra) // (4 * components + 20), 1)], spectra):
        singular = np.linalg.svd(sample - sample.mean(axis=0) * centred, compute_uv=False)
        rank = int(np.count_nonzero(singular > 1e-12 * singular[0]))
        if components <= rank:
            return
    raise AssaydError(
        f"components = {components} is more than the rank of the {len(spectra)} training spectra with "
        f"{spectra.shape[1]} channels, which is {rank}. Use at most {rank}, or leave `components` out."
    )


@dataclass(repr=False, eq=False)
class Method:
    """A method's fields are its settings; one left as None is chosen by cross-validation.

    The methods below take finite, preprocessed `spectra` and `references` of shape (rows, targets),
    with one target at a time unless the method fits them `together`.
    """

    name: ClassVar[str]
    complexity_label: ClassVar[str] = "components"

    @property
    def together(self) -> bool:
        """Whether one model serves all targets."""
        return False

    @property
    def complete(self) -> bool:
        """Whether every setting is given, so that an estimator has nothing to cross-validate."""
        return False

    def within(self, context: Context) -> Self:
        """This method with what it needs from a recipe, such as the seed. Called before all the rest."""
        return self

    def check(self, spectra: Matrix, references: Matrix) -> None:
        """Refuse settings that cannot work on the whole training set."""

    def build(self, spectra: Matrix, references: Matrix) -> AnyModel:
        """Fit with every setting given. In a fold too small for them, do what the rows allow."""
        raise NotImplementedError

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        """Cross-validate the settings that are left open."""
        yield Trial.of(self, 0, self.held_out(spectra, references, folds), references)

    def settle(self, spectra: Matrix, references: Matrix, folds: Folds) -> Self:
        """A last choice, made only for the winning trial."""
        return self

    def affordable_rows(self, spectra: Matrix) -> int:
        """How many rows can be predicted for an error estimate in reasonable time."""
        return MOST_HELD_OUT

    def held_out(self, spectra: Matrix, references: Matrix, folds: Folds) -> Matrix:
        """Each held-out row's prediction by the model of its fold; NaN for the other rows."""
        predicted = np.full(references.shape, np.nan)

        def predict(fitted: Indices, held: Indices) -> None:
            predicted[held] = self.build(spectra[fitted], references[fitted]).bind()(spectra[held])

        each_fold(predict, folds)
        return predicted

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        """What the settled method has to say in the report."""
        return []
