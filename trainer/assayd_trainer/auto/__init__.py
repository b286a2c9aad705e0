"""Automatic calibration: `name = "auto"` in a recipe, or `assayd train TABLE`."""

from assayd_trainer.auto.account import leaderboard, reason
from assayd_trainer.auto.training import is_automatic, train_automatically

__all__ = ["is_automatic", "leaderboard", "reason", "train_automatically"]
