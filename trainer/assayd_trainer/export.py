"""Write a trained calibration with its documents."""

from collections.abc import Sequence
from pathlib import Path

from assayd.calibration import write_calibration
from assayd_trainer.recipe import recipe_text
from assayd_trainer.report import Html
from assayd_trainer.report.calibration import calibration_report
from assayd_trainer.training import Training


def export(training: Training, folder: Path, sections: Sequence[Html] = ()) -> None:
    """Write the calibration folder, with its recipe and report; `sections` follow the report's summary."""
    documents = {
        "recipe.toml": recipe_text(training.recipe),
        "report.html": calibration_report(training, sections),
    }
    write_calibration(training.calibration, folder, documents)
