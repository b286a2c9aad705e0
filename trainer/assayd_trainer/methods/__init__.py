"""The fitting methods, by the name that a recipe gives them."""

from assayd_trainer.methods.base import Method
from assayd_trainer.methods.lwpls import LWPLS
from assayd_trainer.methods.pls import PLS

__all__ = ["LWPLS", "METHODS", "PLS", "Method"]

METHODS: dict[str, type[Method]] = {method.name: method for method in (PLS, LWPLS)}
