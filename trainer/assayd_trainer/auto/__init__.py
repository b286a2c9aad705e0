"""Automatic calibration: `name = "auto"` in a recipe, or `assayd train TABLE`."""

from assayd_trainer.auto.account import leaderboard, reason
from assayd_trainer.auto.training import train_automatically

__all__ = ["leaderboard", "reason", "train_automatically"]
