"""What every preprocessing step offers."""

from collections.abc import Callable
from typing import Self

from msgspec import Struct

from assayd.arrays import Matrix, Vector

Transform = Callable[[Matrix], Matrix]


class Step(Struct, frozen=True, kw_only=True, tag_field="name", forbid_unknown_fields=True):
    """A step's settings, as a recipe writes them, and in array fields whatever it has learned."""

    @property
    def fewest_channels(self) -> int:
        """With fewer channels than this, the step would leave nothing of a spectrum."""
        return 1

    def learn(self, spectra: Matrix) -> Self:
        """This step with what it needs from the training spectra."""
        return self

    def output_axis(self, axis: Vector) -> Vector:
        """The channels that the step returns."""
        return axis

    def bind(self, axis: Vector) -> Transform:
        """The step as a function of spectra on `axis`. It treats rows apart and leaves its input alone."""
        raise NotImplementedError
