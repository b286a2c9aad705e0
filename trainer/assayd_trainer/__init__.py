"""The offline trainer. Its models, steps and selectors are scikit-learn estimators too."""

from assayd_trainer.methods import LWPLS, PLS

__all__ = ["LWPLS", "PLS"]
