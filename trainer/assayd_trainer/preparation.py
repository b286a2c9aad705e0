"""Training spectra as a model sees them: after the steps, and cut to its wavelengths."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.definition import Rows
from assayd.calibration.raw import is_flat, level_and_spread
from assayd.calibration.steps import Chain, learn_chain
from assayd.errors import AssaydError
from assayd_trainer.chains import Steps, describe
from assayd_trainer.dataset import Dataset


@dataclass(frozen=True)
class Preparation:
    """`steps` as the recipe has them, the `chain` that they learned, and the `channels` kept after it."""

    steps: Steps
    raw_axis: Vector
    chain: Chain
    channels: Indices | None

    def __call__(self, raw: Matrix) -> Matrix:
        return self.cut(self.chain(raw))

    def cut(self, spectra: Matrix) -> Matrix:
        """The kept channels of preprocessed spectra."""
        return np.ascontiguousarray(spectra) if self.channels is None else spectra.take(self.channels, axis=1)

    @property
    def axis(self) -> Vector:
        """That of the kept channels."""
        return self.chain.axis if self.channels is None else self.chain.axis[self.channels]

    @property
    def learns(self) -> bool:
        """Whether a step takes something from the training rows, which a fold must then do for itself."""
        return any(learned is not step for learned, step in zip(self.chain.steps, self.steps, strict=True))

    def learned_from(self, raw: Matrix) -> Self:
        """The same steps and channels, learned from other rows."""
        return replace(self, chain=learn_chain(self.steps, raw, self.raw_axis)[0])

    def narrowed(self, kept: Indices) -> Self:
        """With only some of the channels that it keeps now."""
        return replace(self, channels=kept if self.channels is None else self.channels[kept])


def prepare(
    steps: Steps, wavelengths: list[float] | None, rows: Rows, data: Dataset
) -> tuple[Preparation, Matrix]:
    """Learn the steps from some rows; also returns those rows prepared."""
    chain, spectra = learn_chain(steps, rows.spectra, data.axis)
    for row in np.flatnonzero(~np.isfinite(spectra).all(axis=1))[:1]:
        raw, axis = rows.spectra[row, chain.used], data.axis[chain.used]
        if not np.isfinite(raw).all():
            fault = f"has no number at {axis[np.isfinite(raw).argmin()]:g}"
        elif is_flat(*(values[0] for values in level_and_spread(raw[None]))):
            fault = f"is flat, and has no finite values after {describe(steps)}"
        else:
            fault = f"has values that are not finite after {describe(steps)}"
        raise AssaydError(
            f'the spectrum of sample "{rows.ids[row]}" in {data.source} {fault}. '
            "Correct or remove that row, or change the steps."
        )
    preparation = Preparation(steps, data.axis, chain, _channels(wavelengths, chain.axis))
    spectra = preparation.cut(spectra)
    if np.ptp(spectra, axis=0).max() <= 1e-12 * np.abs(spectra[0]).max():
        raise AssaydError(
            f"the spectra in {data.source} are all the same after {describe(steps)}. Check the table."
        )
    return preparation, spectra


def _channels(wavelengths: list[float] | None, axis: Vector) -> Indices | None:
    """The channel nearest to each wavelength."""
    if wavelengths is None:
        return None
    reach = np.median(np.diff(axis)) if len(axis) > 1 else 0.0
    channels = [np.abs(axis - wanted).argmin() for wanted in wavelengths]
    for wanted, channel in zip(wavelengths, channels, strict=True):
        if not abs(axis[channel] - wanted) <= 0.75 * reach:
            raise AssaydError(
                f"`wavelengths` has {wanted:g}, but the nearest channel after the steps is {axis[channel]:g} "
                f"(the axis covers {axis[0]:g}-{axis[-1]:g}). Correct it."
            )
    return np.unique(channels)
