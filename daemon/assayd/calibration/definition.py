"""A calibration as plain data. These fields, and their defaults, are the stored format."""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.domain import Domain
from assayd.calibration.learning.correction import Correction
from assayd.calibration.models import AnyModel
from assayd.calibration.raw import RawLimits
from assayd.calibration.steps import AnyStep


class _Stored(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Defaults are left out, so that a field added later changes no older calibration's id."""


class Target(_Stored, frozen=True):
    """A predicted quantity: its references' range, and its interval's half-width at the domain's centre.

    Its value is `slope` times its members' weighted sum, plus `bias`.
    """

    name: str
    unit: str
    lowest: float
    highest: float
    half_width: float
    slope: float = 1.0
    bias: float = 0.0

    def corrected(self, slope: float, bias: float) -> Self:
        """This target with `slope * value + bias` in place of its present value."""
        return replace(self, slope=float(slope * self.slope), bias=float(slope * self.bias + bias))


class Member(_Stored, frozen=True):
    """Steps and a model that predict some of the targets; a column that `targets` names "" is not used.

    The model sees only `channels` of the preprocessed spectrum, if given. The domain sees all of them,
    and each target is judged by the worst of its members' domains. Where `steps` would hide a fault
    from the domain, as a transfer's map can, it sees the spectrum through `domain_steps` instead.
    """

    steps: tuple[AnyStep, ...]
    model: AnyModel
    targets: tuple[str, ...]
    weight: float = 1.0
    channels: Indices | None = None
    domain: Domain | None = None
    domain_steps: tuple[AnyStep, ...] | None = None


class Definition(_Stored, frozen=True):
    """Everything that affects a prediction; its hash is the calibration's id.

    `corrections` are learned from lab values, and apply last.
    """

    axis: Vector
    axis_unit: str | None
    kind: str | None
    mean_spectrum: Vector
    raw_limits: RawLimits
    targets: tuple[Target, ...]
    members: tuple[Member, ...]
    corrections: tuple[Correction, ...] = ()


class Rows(_Stored, frozen=True):
    """The training rows as measured, on the calibration's axis.

    `references` and the held-out `residuals` (predicted minus reference) have a column per target.
    `times` are POSIX seconds. What is unknown is NaN. Rows of one `groups` number are replicates.
    """

    ids: tuple[str, ...]
    times: Vector
    groups: Indices
    spectra: Matrix
    references: Matrix
    residuals: Matrix

    def take(self, rows: Indices) -> Self:
        """Some of the rows."""
        if np.array_equal(rows, np.arange(len(self.ids))):
            return self  # a large library is not copied for nothing
        return type(self)(
            tuple(self.ids[row] for row in rows),
            self.times[rows],
            self.groups[rows],
            self.spectra[rows],
            self.references[rows],
            self.residuals[rows],
        )
