"""Fitted models, as the daemon runs them."""

from assayd.calibration.models.gpr import Gpr
from assayd.calibration.models.linear import Linear
from assayd.calibration.models.lwpls import Lwpls
from assayd.calibration.models.network import Network

__all__ = ["AnyModel", "Gpr", "Linear", "Lwpls", "Network"]

AnyModel = Gpr | Linear | Lwpls | Network
