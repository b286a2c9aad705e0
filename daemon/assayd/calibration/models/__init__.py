"""Fitted models, as the daemon runs them."""

from assayd.calibration.models.linear import Linear
from assayd.calibration.models.lwpls import Lwpls
from assayd.calibration.models.network import Network

__all__ = ["AnyModel", "Linear", "Lwpls", "Network"]

AnyModel = Linear | Lwpls | Network
