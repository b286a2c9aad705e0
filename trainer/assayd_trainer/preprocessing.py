"""The preprocessing steps as scikit-learn transformers, which run the daemon's own code.

Their parameters are a recipe's keys. Where a step depends on the channels' positions, `axis` gives
them in ascending order; it defaults to the channel numbers.
"""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from assayd.arrays import Matrix
from assayd.calibration.steps import Chain, RecipeStep, baseline, cut, learn_chain, savgol, scale, scatter
from assayd.errors import AssaydError
from assayd_trainer.parameters import checked


class _Transformer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    _kind: ClassVar[type[RecipeStep]]

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Check the settings and learn what the step needs; the result is `step_`."""
        spectra = validate_data(self, X, dtype=np.float64, order="C")
        settings, channels = self.get_params(), spectra.shape[1]
        given = settings.pop("axis", None)
        axis = np.arange(float(channels)) if given is None else np.asarray(given, dtype=np.float64)
        if axis.shape != (channels,) or not (np.diff(axis) > 0).all():
            raise AssaydError(
                f"`axis` must give the positions of the {channels} channels, in ascending order."
            )
        step = checked(settings, self._kind, type(self).__name__)
        # scikit-learn expects a transformer to take data of any width.
        self._padding = max(step.fewest_channels - channels, 0)
        if self._padding:
            message = (
                f"{self!r} needs {step.fewest_channels} channels, so the last of the {channels} is repeated."
            )
            warnings.warn(message, stacklevel=2)
        self._axis = np.append(axis, axis[-1] + np.arange(1, self._padding + 1))
        self.step_ = learn_chain([step], self._padded(spectra), self._axis)[0].steps[0]
        return self

    def _padded(self, spectra: Matrix) -> Matrix:
        return np.pad(spectra, [(0, 0), (0, self._padding)], "edge") if self._padding else spectra

    def transform(self, X: ArrayLike) -> Matrix:
        """The preprocessed spectra."""
        check_is_fitted(self)
        spectra = validate_data(self, X, reset=False, dtype=np.float64, order="C")
        return Chain([self.step_], self._axis)(self._padded(spectra))[:, : spectra.shape[1]]


@dataclass(repr=False, eq=False)
class Range(_Transformer):
    """Keep the channels from `low` to `high`, both included."""

    _kind = cut.Range

    low: float | None = None
    high: float | None = None
    axis: ArrayLike | None = None

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Any:
        """The names of the channels that are kept."""
        return super().get_feature_names_out(input_features)[Chain([self.step_], self._axis).used]


@dataclass(repr=False, eq=False)
class Absorbance(_Transformer):
    """-log10 of a transmittance or reflectance, whose `scale` is "fraction" or "percent"."""

    _kind = scale.Absorbance

    scale: str = "fraction"

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_non_negative(validate_data(self, X), "Absorbance")
        return super().fit(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


class SNV(_Transformer):
    """Standard normal variate: centre and scale each spectrum by its own mean and standard deviation."""

    _kind = scatter.Snv


class MSC(_Transformer):
    """Multiplicative scatter correction against the mean training spectrum."""

    _kind = scatter.Msc


@dataclass(repr=False, eq=False)
class EMSC(_Transformer):
    """Extended MSC, which also removes a polynomial baseline of `degree`."""

    _kind = scatter.Emsc

    degree: int = 2
    axis: ArrayLike | None = None


@dataclass(repr=False, eq=False)
class Normalize(_Transformer):
    """Divide each spectrum by its `norm`: "l2", "l1" or "max"."""

    _kind = scatter.Normalize

    norm: str = "l2"


@dataclass(repr=False, eq=False)
class Detrend(_Transformer):
    """Subtract the least-squares polynomial of `degree`."""

    _kind = baseline.Detrend

    degree: int = 2
    axis: ArrayLike | None = None


@dataclass(repr=False, eq=False)
class LinearBaseline(_Transformer):
    """Subtract the straight line through the first and last channel."""

    _kind = baseline.LinearBaseline

    axis: ArrayLike | None = None


@dataclass(repr=False, eq=False)
class ALSBaseline(_Transformer):
    """Subtract an asymmetric least squares baseline."""

    _kind = baseline.AlsBaseline

    smoothness: float = 1e6
    asymmetry: float = 0.01


class Autoscale(_Transformer):
    """Centre and scale each channel by its mean and standard deviation in the training spectra."""

    _kind = scale.Autoscale


@dataclass(repr=False, eq=False)
class SavitzkyGolay(_Transformer):
    """Savitzky-Golay smoothing, or the derivative of order `deriv`, which may be fractional."""

    _kind = savgol.SavitzkyGolay

    window: int = 11
    polyorder: int = 2
    deriv: float = 0
