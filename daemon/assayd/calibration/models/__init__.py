"""Fitted models, as the daemon runs them."""

from assayd.calibration.models.linear import Linear
from assayd.calibration.models.lwpls import Lwpls

__all__ = ["AnyModel", "Linear", "Lwpls"]

AnyModel = Linear | Lwpls
