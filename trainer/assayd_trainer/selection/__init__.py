"""Wavelength selection, by the name that a recipe gives it."""

from assayd_trainer.selection.base import Selector
from assayd_trainer.selection.cars import CARS, SCARS
from assayd_trainer.selection.clustering import Clustering
from assayd_trainer.selection.mcuve import MCUVE
from assayd_trainer.selection.mwpls import MWPLS

__all__ = ["CARS", "MCUVE", "MWPLS", "SCARS", "SELECTORS", "Clustering", "Selector"]

SELECTORS: dict[str, type[Selector]] = {each.name: each for each in (Clustering, CARS, SCARS, MCUVE, MWPLS)}
