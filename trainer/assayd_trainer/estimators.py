"""The methods and selections as scikit-learn estimators.

They stand apart so that training from a recipe does not wait for scikit-learn to load.
"""

from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from assayd.arrays import Matrix
from assayd.calibration.folds import make_folds
from assayd.calibration.models import Linear
from assayd.calibration.models.base import Predictor
from assayd.errors import AssaydError
from assayd_trainer import selection
from assayd_trainer.methods import ann, cls, gpr, ils, lwpls, pcr, pls, rbf, wrapped
from assayd_trainer.methods.base import Method, best_trial
from assayd_trainer.parameters import checked

# Binding a model can take far longer than a prediction. The result cannot be pickled, so it is kept here.
_BOUND: WeakKeyDictionary["_Regressor", list[Predictor]] = WeakKeyDictionary()


def _validated(estimator: BaseEstimator, X: ArrayLike, y: ArrayLike, fewest: int) -> tuple[Matrix, Matrix]:
    spectra, given = validate_data(
        estimator,
        X,
        y,
        multi_output=True,
        y_numeric=True,
        dtype=np.float64,
        order="C",
        ensure_min_samples=fewest,
    )
    return spectra, np.asarray(given, dtype=np.float64)


class _Regressor(Method, MultiOutputMixin, RegressorMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Choose the open settings, kept in `methods_`, and fit the run-time `models_`."""
        spectra, given = _validated(self, X, y, fewest=2)
        self._flat, references = given.ndim == 1, given.reshape(len(spectra), -1)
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


class _LinearRegressor(_Regressor):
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


class _Selector(selection.Selector, SelectorMixin, BaseEstimator):
    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Choose the channels; `selection_` holds all that were tried."""
        spectra, given = _validated(self, X, y, fewest=3)
        labels = np.arange(len(spectra)) if groups is None else np.unique(groups, return_inverse=True)[1]
        if labels.shape != (len(spectra),) or labels.max() < 2:
            raise AssaydError("`groups` needs a label for each row, and at least three different ones.")
        selector = checked(self.get_params(), type(self), type(self).__name__)
        self.selection_ = selector.select(spectra, given.reshape(len(spectra), -1), labels)
        return self

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.selection_.chosen.channels)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        return tags


class CLS(cls.CLS, _LinearRegressor):
    __doc__ = cls.CLS.__doc__


class ILS(ils.ILS, _LinearRegressor):
    __doc__ = ils.ILS.__doc__


class PCR(pcr.PCR, _LinearRegressor):
    __doc__ = pcr.PCR.__doc__


class PLS(pls.PLS, _LinearRegressor):
    __doc__ = pls.PLS.__doc__


class LWPLS(lwpls.LWPLS, _Regressor):
    __doc__ = lwpls.LWPLS.__doc__


class GPR(gpr.GPR, _Regressor):
    __doc__ = gpr.GPR.__doc__


class ANN(ann.ANN, _Regressor):
    __doc__ = ann.ANN.__doc__


class PCANN(ann.PCANN, _Regressor):
    __doc__ = ann.PCANN.__doc__


class RBF(rbf.RBF, _Regressor):
    __doc__ = rbf.RBF.__doc__


class ONNX(wrapped.ONNX, _Regressor):
    __doc__ = wrapped.ONNX.__doc__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # nothing is learned from the data
        return tags


class Clustering(selection.Clustering, _Selector):
    __doc__ = selection.Clustering.__doc__


class CARS(selection.CARS, _Selector):
    __doc__ = selection.CARS.__doc__


class SCARS(selection.SCARS, _Selector):
    __doc__ = selection.SCARS.__doc__


class MCUVE(selection.MCUVE, _Selector):
    __doc__ = selection.MCUVE.__doc__


class MWPLS(selection.MWPLS, _Selector):
    __doc__ = selection.MWPLS.__doc__
