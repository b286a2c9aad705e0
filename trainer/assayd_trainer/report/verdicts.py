"""What a user must know about a calibration before trusting it, in plain words."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import bdtr, fdtri, stdtrit

from assayd.calibration.models import Linear
from assayd_trainer.report.page import Level
from assayd_trainer.training import Training

Verdict = tuple[Level, str]

_SOME_SKILL, _FIT_FOR_CONTROL = 0.1, 0.75  # cross-validated R2; the second is an RPD of 2
_FEW_SAMPLES = 20
_FEW_LEVELS = 4
_RARE = 0.01


def warnings(training: Training) -> list[str]:
    """The warnings of the report's summary."""
    found = (each for name in training.data.targets for each in verdicts(training, name))
    return [text for level, text in found if level == "warning"]


def verdicts(training: Training, name: str) -> list[Verdict]:
    """The findings for one target, each beginning with its name."""
    checks = (_skill, _levels, _wrapped, _selections, _standards, _test_rows)
    return [(level, f"{name}: {text}") for check in checks for level, text in check(training, name)]


def some_of(names: Sequence[str], most: int = 6) -> str:
    """The first few names, and how many more there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _skill(training: Training, name: str) -> Iterator[Verdict]:
    r2 = training.calibration.metrics[name]["cross_validation"]["r2"]
    if not r2 > _SOME_SKILL:
        yield (
            "warning",
            f"The calibration is hardly or no better than the mean (held-out R² {r2:.2f}). Do not use it.",
        )
    elif r2 < _FIT_FOR_CONTROL:
        yield "warning", f"The calibration tells high from low, but little more (held-out R² {r2:.2f})."
    rows = training.data.train
    samples = len(np.unique(rows.groups[np.isfinite(rows.references[:, training.data.targets.index(name)])]))
    if samples < _FEW_SAMPLES:
        yield "note", f"With only {samples} samples, the errors and intervals are themselves rough."


def _levels(training: Training, name: str) -> Iterator[Verdict]:
    references = training.data.train.references[:, training.data.targets.index(name)]
    levels = len(np.unique(references[np.isfinite(references)]))
    if levels <= _FEW_LEVELS and not all(
        isinstance(own.member.model, Linear) for own in training.choices_for(name)
    ):
        text = (
            f"The references have only {levels} levels, and a curved model may be far off between them, "
            "which neither RMSECV nor the intervals show. Add other levels, or use PLS."
        )
        yield "warning", text


def _wrapped(training: Training, name: str) -> Iterator[Verdict]:
    if all(choice.method.name != "onnx" for choice in training.choices_for(name)):
        return
    if (factor := training.recipe.of_target(training.recipe.optimism, name, 1.0)) > 1:
        text = (
            "The network seems to have learned the training rows, so RMSECV and the intervals are scaled by "
            f"{factor:.3g}. Test rows that set this factor no longer check it."
        )
        yield "note", text
    elif "test" not in training.calibration.metrics[name]:
        text = (
            "The intervals are too narrow if the network was trained on these rows. In that case, add some "
            'that it never saw, with `set` "test".'
        )
        yield "warning", text


def _selections(training: Training, name: str) -> Iterator[Verdict]:
    for choice in training.choices_for(name):
        if study := choice.study:
            yield study.level, study.verdict()


def _standards(training: Training, name: str) -> Iterator[Verdict]:
    if dropped := training.dropped.get(name):
        text = (
            f"Screening dropped {some_of(dropped.ids)}; RMSECV was {dropped.rmsecv:.3g} before. Unless those "
            "references were really wrong, the errors and intervals are now too small."
        )
        yield "warning", text
    if gross := [id for suspect in training.suspects[name] if suspect.gross for id in suspect.ids]:
        yield (
            "note",
            f"Check the reference and the spectrum of {some_of(gross)}, which the model predicts badly.",
        )


def _test_rows(training: Training, name: str) -> Iterator[Verdict]:
    metrics = training.calibration.metrics[name]
    if "test" not in metrics:
        return
    test, errors = metrics["test"], metrics["test"]["agreement"]
    rows, good = errors["rows"], test["good"]
    # Real errors have heavier tails than the F test assumes, hence the floor of one and a half.
    if errors["rmse"] > metrics["rmsecv"] * max(math.sqrt(fdtri(rows, metrics["rows"], 1 - _RARE)), 1.5):
        text = (
            f"RMSEP ({errors['rmse']:.3g}) is well above RMSECV ({metrics['rmsecv']:.3g}). The test "
            "rows differ from the training rows, or replicates need `groups`."
        )
        yield "warning", text
    if rows > 2 and abs(errors["bias"]) > stdtrit(rows - 1, 0.975) * errors["sep"] / math.sqrt(rows):
        yield "note", f"The bias on the test rows, {errors['bias']:+.3g}, is significant at the 5% level."
    if good and test["coverage"] < 0.9 and bdtr(round(test["coverage"] * good), good, 0.95) < _RARE:
        yield "warning", f"The 95% intervals hold only {test['coverage']:.0%} of the test rows marked good."
    if (others := test["uncertain"] + test["bad"]) > max(0.2 * (good + others), 1):
        yield (
            "warning",
            f"{others} of {good + others} test rows are not marked good. Train on more like them.",
        )
