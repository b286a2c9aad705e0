"""What a method is given to write its own part of the report."""

from dataclasses import dataclass

from assayd.arrays import Matrix, Vector
from assayd.calibration.models import AnyModel


@dataclass(frozen=True)
class Fitted:
    """A model with the rows that it was fitted on, preprocessed and cut to the channels on `axis`."""

    model: AnyModel
    spectra: Matrix
    references: Matrix
    axis: Vector
    axis_unit: str | None
    ids: tuple[str, ...]
    targets: tuple[str, ...]
