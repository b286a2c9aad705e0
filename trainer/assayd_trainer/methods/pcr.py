"""Principal component regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from assayd.arrays import Matrix, Vector
from assayd.calibration.factors import principal_axes
from assayd.calibration.folds import Folds
from assayd.calibration.models import Linear
from assayd_trainer.methods.base import Context, Count, Finding, Method, Trial, require_rank
from assayd_trainer.methods.pls import PlsFit, component_trials

_MOST_COMPONENTS = 40


def significant_axes(centred: Matrix, count: int | None = None) -> tuple[Matrix, Vector]:
    """The principal axes and their variances, without those that are only rounding. One always remains."""
    axes, variances = principal_axes(centred, count)
    if not variances[0] > 0:
        return axes[:1], np.ones(1)
    rank = np.count_nonzero(variances > 1e-14 * variances[0])
    return axes[:rank], variances[:rank]


def indicator_functions(variances: Vector, longer_side: int) -> tuple[Vector, Vector]:
    """Malinowski's imbedded error IE and indicator IND for n = 1 to c - 1, from the c eigenvalues.

    RE = sqrt(sum of the eigenvalues past n / (r (c - n))); IE = RE sqrt(n / c); IND = RE / (c - n)^2.
    """
    kept = np.arange(1, len(variances))
    left = len(variances) - kept
    real_error = np.sqrt(variances[::-1].cumsum()[-2::-1] / (longer_side * left))
    return real_error * np.sqrt(kept / len(variances)), real_error / left**2


@dataclass(repr=False, eq=False)
class PCR(Method):
    """Least squares on the leading principal scores.

    Without `components`, `count_by` finds their number: by the cross-validated PRESS, as the fewest that
    hold the share `variance`, or at the minimum of Malinowski's IND or IE.
    """

    name = "pcr"

    components: Count | None = None
    count_by: Literal["press", "variance", "ind", "ie"] | None = None
    variance: Annotated[float, Meta(gt=0, lt=1)] | None = None
    center: bool = True

    @property
    def complete(self) -> bool:
        return self.components is not None

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra, self.center)

    def _fit(self, spectra: Matrix, references: Matrix, count: int) -> PlsFit:
        mean, level = spectra.mean(axis=0) * self.center, references.mean(axis=0) * self.center
        centred = spectra - mean
        axes, variances = significant_axes(centred, count)
        rotations = axes / np.sqrt(variances[:, None])
        return PlsFit(mean, level, rotations, np.linalg.lstsq(centred @ rotations.T, references - level)[0])

    def build(self, spectra: Matrix, references: Matrix) -> Linear:
        assert self.components is not None
        return self._fit(spectra, references, self.components).linear()

    def _criteria(self, spectra: Matrix) -> tuple[Vector, Vector, Vector]:
        """Cumulative variance, IE and IND by component count; the last two are infinite at full rank."""
        squares = significant_axes(spectra - spectra.mean(axis=0) * self.center)[1] * len(spectra)
        imbedded, indicator = indicator_functions(squares, max(spectra.shape))
        return squares.cumsum() / squares.sum(), np.append(imbedded, np.inf), np.append(indicator, np.inf)

    def _counts(self, shares: Vector, imbedded: Vector, indicator: Vector) -> dict[str, int]:
        enough = min(int(np.searchsorted(shares, self.variance or 0.99)), len(shares) - 1)
        return {"variance": enough + 1, "ie": int(imbedded.argmin()) + 1, "ind": int(indicator.argmin()) + 1}

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        criteria = self._criteria(spectra)
        rule = self.count_by or ("variance" if self.variance else "press")
        given = self.components or self._counts(*criteria).get(rule)
        fewest_rows = min(len(fitted) for fitted, _ in folds)
        most = max(min(_MOST_COMPONENTS, fewest_rows - self.center, len(criteria[0])), given or 1)
        predicted = np.full((len(spectra), most, references.shape[1]), np.nan)
        for fitted, held in folds:
            predicted[held] = self._fit(spectra[fitted], references[fitted], most).path(spectra[held], most)
        return component_trials(self, predicted, references, given)

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        shares, imbedded, indicator = self._criteria(spectra)
        counts = self._counts(shares, imbedded, indicator)
        text = (
            f"The model has {self.components} components. {counts['variance']} hold "
            f"{100 * (self.variance or 0.99):g}% of the variance. Malinowski's IE is least at "
            f"{counts['ie']}, and IND at {counts['ind']}; both assume white noise."
        )
        rows = [
            (at + 1, f"{100 * shares[at]:.4f}", float(imbedded[at]), float(indicator[at]))
            for at in range(min(len(shares) - 1, max(self.components or 1, 10) + 5))
        ]
        return [
            Finding("Counting components", text, ("Components", "Cumulative variance, %", "IE", "IND"), rows)
        ]
