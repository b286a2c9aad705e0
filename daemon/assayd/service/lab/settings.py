"""A stream's `lab` table."""

from msgspec import Struct


class LabSettings(Struct, frozen=True):
    """How lab values reach a stream and are matched to its spectra."""
