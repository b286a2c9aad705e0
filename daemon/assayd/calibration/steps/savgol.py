"""Savitzky-Golay smoothing and derivatives, of whole or fractional order."""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.base import Step, Transform
from assayd.errors import AssaydError


def filter_matrix(window: int, polyorder: int, deriv: float) -> Matrix:
    """H = G V+, with V[i, k] = i^k and G its Riemann-Liouville derivative for i = 1..window.

    The middle row is the filter and the others serve the edges. Derivatives are per channel.
    """
    position = np.arange(1.0, window + 1)
    if deriv == int(deriv):
        position -= position.mean()  # whole orders do not depend on the origin, and this conditions V
    position /= window
    derivative = np.zeros((window, polyorder + 1))
    for power in range(polyorder + 1):
        left = power - deriv
        if left >= 0 or left != int(left):  # 1 / gamma is zero at the other points
            derivative[:, power] = math.gamma(power + 1) / math.gamma(left + 1) * position**left
    taps: Matrix = derivative @ np.linalg.pinv(np.vander(position, polyorder + 1, increasing=True))
    return taps / math.pow(window, deriv)


class SavitzkyGolay(Step, frozen=True, tag="savgol"):
    """Fit a polynomial in a moving window and take its value or derivative."""

    window: Annotated[int, Meta(ge=3, le=1001)] = 11
    polyorder: Annotated[int, Meta(ge=0, le=10)] = 2
    deriv: Annotated[float, Meta(ge=0)] = 0

    @property
    def fewest_channels(self) -> int:
        return self.window

    def bind(self, axis: Vector) -> Transform:
        window, half = self.window, self.window // 2
        for wrong, remedy in (
            (window % 2 == 0, f"window = {window} is even. Use {window - 1} or {window + 1}"),
            (self.polyorder >= window, f"polyorder = {self.polyorder} needs a window wider than {window}"),
            (self.deriv > self.polyorder, f"deriv = {self.deriv:g} is above polyorder. Raise polyorder"),
        ):
            if wrong:
                raise AssaydError(f'step "savgol": {remedy}.')
        taps = filter_matrix(window, self.polyorder, self.deriv)
        middle, head, tail = taps[half], taps[:half].T.copy(), taps[half + 1 :].T.copy()

        def apply(spectra: Matrix) -> Matrix:
            # One pass over all rows end to end; where it straddles two rows, the edges overwrite it.
            result = np.correlate(spectra.ravel(), middle, "same").reshape(spectra.shape)
            result[:, :half] = spectra[:, :window].dot(head)
            result[:, -half:] = spectra[:, -window:].dot(tail)
            return result

        return apply
