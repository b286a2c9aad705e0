"""An estimator's parameters, held to the same rules as a recipe's keys."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from assayd.settings import convert

T = TypeVar("T")


def checked(parameters: Mapping[str, Any], kind: type[T], place: str) -> T:
    """`kind` made from the parameters, which may be NumPy's numbers, as a grid search's often are."""
    plain = {
        key: value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        for key, value in parameters.items()
    }
    return convert(plain, kind, place)
