"""Fitted models, as the daemon runs them."""

from assayd.calibration.models.linear import Linear
from assayd.calibration.models.lwpls import Lwpls

AnyModel = Linear | Lwpls
