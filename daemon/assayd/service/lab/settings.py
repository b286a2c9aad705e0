"""A stream's `lab` table."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

Seconds = Annotated[float, Meta(ge=0, le=1e7)]


class LabSettings(Struct, frozen=True):
    """How lab values reach a stream, are matched to its spectra, and are remembered."""

    folder: Path | None = None
    lag: Annotated[float, Meta(ge=-1e7, le=1e7)] = 0.0
    window: Seconds = 0.0
    reach: Seconds = 600.0
    size: Annotated[int, Meta(ge=1, le=1000)] = 200
    half_life_days: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal[".", ","] | None = None
