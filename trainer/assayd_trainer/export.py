"""Write a trained calibration with its documents."""

from pathlib import Path

from assayd.calibration import write_calibration
from assayd_trainer.recipe import recipe_text
from assayd_trainer.training import Training


def export(training: Training, folder: Path) -> None:
    """Write the calibration folder, with the resolved recipe."""
    write_calibration(training.calibration, folder, {"recipe.toml": recipe_text(training.recipe)})
