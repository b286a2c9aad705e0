"""A spectrum as an instrument gave it."""

from datetime import datetime

from msgspec import Struct

from assayd.arrays import Vector


class Spectrum(Struct, frozen=True, eq=False):
    """Values as stored, with what the file or message said about them; None where it said nothing.

    `axis` ascends and is as long as `values`. Without one, the values are on the calibration's grid.
    `axis_unit` is "nm", "cm-1" or "raman_cm-1". `kind` is "absorbance", "transmittance",
    "reflectance", either of those two with "_percent", or another word, which is never converted.
    """

    values: Vector
    axis: Vector | None = None
    axis_unit: str | None = None
    kind: str | None = None
    id: str | None = None
    measured_at: datetime | None = None
