"""What every fitted model offers."""

from collections.abc import Callable
from typing import Self

from msgspec import Struct

from assayd.arrays import Matrix

Predictor = Callable[[Matrix], Matrix]


class Model(
    Struct, frozen=True, kw_only=True, tag_field="name", forbid_unknown_fields=True, omit_defaults=True
):
    """A fitted model as plain data. An array field is stored in `arrays.npz`, a bytes field as a file."""

    def bind(self) -> Predictor:
        """A function from finite, preprocessed spectra to predictions, (rows, targets)."""
        raise NotImplementedError

    def merged(self, other: "Model") -> Self | None:
        """One model for this one's targets and then `other`'s, on the same rows, if that saves work."""
        return None
