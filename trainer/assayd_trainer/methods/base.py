"""What every fitting method offers: to a recipe as its `[model]` table, and to notebooks as an estimator."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from assayd.arrays import Matrix, Vector
from assayd.calibration.folds import MOST_HELD_OUT, Folds, make_folds
from assayd.calibration.models import AnyModel, Linear
from assayd.calibration.models.base import Predictor
from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd_trainer.parameters import checked

Count = Annotated[int, Meta(ge=1)]

_AS_GOOD = 1.01  # a simpler model whose error is within this factor of the least is preferred

# Binding a model can take far longer than a prediction. The result cannot be pickled, so it is kept here.
_BOUND: WeakKeyDictionary["Method", list[Predictor]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Trial:
    """One full set of settings and its cross-validated error.

    Trials of one `family` differ in `complexity` alone, and make the report's curve. One that the
    recipe rules out is not `eligible`, and serves only that curve.
    """

    method: "Method"
    complexity: float
    error: float
    family: object = None
    eligible: bool = True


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


def pooled_error(predicted: Matrix, references: Matrix) -> float:
    """The RMSE of one target; of several, that of the targets scaled to unit variance."""
    scale = references.std(axis=0) + np.finfo(float).tiny if references.shape[1] > 1 else 1.0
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
class Method(MultiOutputMixin, RegressorMixin, BaseEstimator):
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
        yield Trial(self, 0, pooled_error(self.held_out(spectra, references, folds), references))

    def settle(self, spectra: Matrix, references: Matrix, folds: Folds) -> Self:
        """A last choice, made only for the winning trial."""
        return self

    def affordable_rows(self, spectra: Matrix) -> int:
        """How many rows can be predicted for an error estimate in reasonable time."""
        return MOST_HELD_OUT

    def held_out(self, spectra: Matrix, references: Matrix, folds: Folds) -> Matrix:
        """Each held-out row's prediction by the model of its fold; NaN for the other rows."""
        predicted = np.full(references.shape, np.nan)
        for fitted, held in folds:
            predicted[held] = self.build(spectra[fitted], references[fitted]).bind()(spectra[held])
        return predicted

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        """What the settled method has to say in the report."""
        return []

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the open settings, kept in `methods_`, and fit the run-time `models_`."""
        spectra, given = validate_data(
            self, X, y, multi_output=True, y_numeric=True, dtype=np.float64, order="C", ensure_min_samples=2
        )
        self._flat = given.ndim == 1
        references = np.asarray(given, dtype=np.float64).reshape(len(spectra), -1)
        given_method = checked(self.get_params(), type(self), type(self).__name__)
        folds = make_folds(np.arange(len(spectra)))
        self.methods_, self.models_ = [], []
        _BOUND.pop(self, None)
        for own in [references] if self.together else np.hsplit(references, references.shape[1]):
            method: Method = given_method
            method.check(spectra, own)
            if not method.complete:
                method = best_trial(list(method.trials(spectra, own, folds))).method
            method = method.settle(spectra, own, folds)
            self.methods_.append(method)
            self.models_.append(method.build(spectra, own))
        return self

    def predict(self, X: ArrayLike) -> Any:
        """Predictions in the shape of the `y` that was fitted."""
        check_is_fitted(self)
        spectra = validate_data(self, X, reset=False, dtype=np.float64, order="C")
        if self not in _BOUND:
            _BOUND[self] = [model.bind() for model in self.models_]
        predicted = np.hstack([predict(spectra) for predict in _BOUND[self]])
        return predicted[:, 0] if self._flat else predicted


class LinearMethod(Method):
    """A method that is exported as coefficients, which a fitted estimator shows as scikit-learn's do."""

    @property
    def coef_(self) -> Matrix:
        """(targets, channels), or (channels,) for a flat `y`."""
        table = np.hstack([model.coefficients for model in self.models_ if isinstance(model, Linear)]).T
        return table[0] if self._flat else table

    @property
    def intercept_(self) -> Any:
        """One for each target."""
        intercepts = np.hstack([model.intercepts for model in self.models_ if isinstance(model, Linear)])
        return intercepts[0] if self._flat else intercepts
