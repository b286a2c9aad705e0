"""Inverse least squares, also called multiple linear regression, with its significance tests."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from assayd.arrays import Matrix, Vector
from assayd.calibration.models import Linear
from assayd.errors import AssaydError
from assayd_trainer.methods.base import Context, Finding, Method

_ROUNDING = 1e-11  # of the largest singular value; steps such as SNV make channels exactly dependent


@dataclass(frozen=True)
class Significance:
    """The tests of one regression. Its terms are the intercept, if it has one, and then the channels.

    A residual (reference minus fitted) lies within its `margins` entry of zero with 95% probability.
    Through the origin, R2 and F compare with predicting zero.
    """

    r2: float
    f: float
    f_probability: float
    degrees: tuple[int, int]
    coefficients: Vector
    standard_errors: Vector
    t_probabilities: Vector
    residuals: Vector
    margins: Vector


def significance(spectra: Matrix, references: Vector, center: bool = True) -> Significance:
    """The F test, each coefficient's t test and each residual's interval; NaN where rows are too few."""
    rows = len(spectra)
    mean, level = spectra.mean(axis=0) * center, references.mean() * center
    inverse = np.linalg.pinv(spectra - mean, _ROUNDING)
    leverages = np.vecdot(spectra - mean, inverse.T) + center / rows
    residuals = references - level - (spectra - mean) @ (inverse @ (references - level))
    rank = round(leverages.sum()) - center
    free = rows - rank - center
    # Each term is a weighted sum of the references, and its variance follows from those weights.
    weights = np.vstack([1 / rows - mean @ inverse, inverse]) if center else inverse
    coefficients = weights @ (references - level)
    coefficients[0] += level
    with np.errstate(all="ignore"):
        squares, total = residuals @ residuals, (references - level) @ (references - level)
        variance = squares / free if free else np.nan
        f = (total - squares) / rank / variance
        errors = np.sqrt(variance * np.vecdot(weights, weights))
        without_row = (squares - residuals**2 / (1 - leverages)).clip(min=0) / (free - 1)
        margins = special.stdtrit(free - 1, 0.975) * np.sqrt(without_row * (1 - leverages))
        probabilities = 2 * special.stdtr(free, -np.abs(coefficients / errors))
        r2, f_probability = float(1 - squares / total), float(special.fdtrc(rank, free, f))
    return Significance(
        r2, float(f), f_probability, (rank, free), coefficients, errors, probabilities, residuals, margins
    )


@dataclass(repr=False, eq=False)
class ILS(Method):
    """Least squares on a few channels: B = A+ C. `center = False` fits through the origin."""

    name = "ils"

    center: bool = True

    @property
    def complete(self) -> bool:
        return True

    def check(self, spectra: Matrix, references: Matrix) -> None:
        rows, channels = spectra.shape
        if channels > rows:
            raise AssaydError(
                f"ILS needs more samples than wavelengths, but has {rows} samples for {channels}. "
                'Select a few, with selection = { name = "clustering" } or wavelengths = [...], or use PLS.'
            )

    def build(self, spectra: Matrix, references: Matrix) -> Linear:
        mean, level = spectra.mean(axis=0) * self.center, references.mean(axis=0) * self.center
        coefficients = np.linalg.lstsq(spectra - mean, references - level, _ROUNDING)[0]
        return Linear(coefficients, level - mean @ coefficients)

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        tests = significance(spectra, references[:, 0], self.center)
        rank, free = tests.degrees
        if free < 2:
            text = "There are too few samples beyond the coefficients to test them. Use fewer wavelengths."
            return [Finding("F test and t tests", text)]
        text = (
            f"R2 is {tests.r2:.5f}. F is {tests.f:.5g} on {rank} and {free} degrees of freedom "
            f"(p = {tests.f_probability:.2g}). A term whose t test has p above 0.05 adds little to the "
            "others. Where the wavelengths were selected on these samples, every p is too small."
        )
        if rank < spectra.shape[1]:
            text += " Some wavelengths depend exactly on others, so single coefficients mean little."
        terms = ["intercept"] * self.center + [f"{position:g}" for position in context.axis]
        columns = tests.coefficients, tests.standard_errors, tests.coefficients / tests.standard_errors
        table = list(zip(terms, *(own.tolist() for own in (*columns, tests.t_probabilities)), strict=True))
        outliers = [
            (name, float(residual), float(residual - margin), float(residual + margin))
            for name, residual, margin in zip(context.ids, tests.residuals, tests.margins, strict=True)
            if abs(residual) > margin
        ]
        verdict = (
            f"The 95% interval of the residual (reference minus fitted) excludes zero for {len(outliers)} of "
            f"{len(spectra)} samples. One in twenty does so by chance."
        )
        outliers.sort(key=lambda row: -abs(row[1]))
        return [
            Finding("F test and t tests", text, ("Term", "Coefficient", "Standard error", "t", "p"), table),
            Finding("Residual outliers", verdict, ("Sample", "Residual", "From", "To"), outliers[:50]),
        ]
