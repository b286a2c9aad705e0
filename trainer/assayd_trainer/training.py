"""From a recipe to a calibration."""

import dataclasses
import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from assayd.arrays import Matrix
from assayd.calibration import Calibration
from assayd.calibration.definition import Member
from assayd.calibration.encoding import encode
from assayd.calibration.limits import define
from assayd.calibration.result import Prediction
from assayd.calibration.statistics import agreement, rmse
from assayd.calibration.validation import validate
from assayd.errors import AssaydError
from assayd_trainer.choice import Choice, Chooser, Progress
from assayd_trainer.cores import all_cores
from assayd_trainer.dataset import Dataset
from assayd_trainer.methods import METHODS
from assayd_trainer.optimism import of_memory
from assayd_trainer.recipe import MOST_OPTIMISM, Recipe, named
from assayd_trainer.screening import Dropped, Suspect, screen
from assayd_trainer.selection import SELECTORS


@dataclass(frozen=True)
class Training:
    """A calibration with all that its report shows. Training from its resolved `recipe` gives it again.

    `fitted` and `held_out` are predictions, with a row per training row and a column per target, and
    `fractions` those rows' held-out T2, Q and squared neighbour distance by target. All are NaN for
    the rows of a large set that were not held out. `tested` holds the test rows' results.
    """

    calibration: Calibration
    recipe: Recipe
    data: Dataset
    choices: list[Choice]
    fitted: Matrix
    held_out: Matrix
    fractions: Matrix
    tested: list[Prediction]
    suspects: dict[str, list[Suspect]]
    dropped: dict[str, Dropped] = field(default_factory=dict)

    def choices_for(self, target: str) -> list[Choice]:
        """The members that predict a target."""
        return [choice for choice in self.choices if target in choice.member.targets]


def train(recipe: Recipe, data: Dataset, source: Path, progress: Progress = lambda _: None) -> Training:
    """Fit a calibration. `source` is the recipe's file, for messages and relative paths."""

    def once(recipe: Recipe, data: Dataset) -> Training:
        choices = _choose(recipe, data, source, progress)
        factors = {name: _optimism(recipe, data, choices, name) for name in data.targets}
        recipe = replace(recipe, optimism={name: factor for name, factor in factors.items() if factor > 1})
        return assemble(recipe, data, choices, source, progress)

    with all_cores(data.train.spectra):
        return screened(recipe, data, once)


def screened(recipe: Recipe, data: Dataset, once: Callable[[Recipe, Dataset], Training]) -> Training:
    """Train by `once`, and then without the gross errors if the recipe says to drop them."""
    training = once(replace(recipe, screening="report"), data)
    dropped = {
        name: Dropped(gross, training.calibration.metrics[name]["rmsecv"])
        for name, suspects in training.suspects.items()
        if recipe.screening == "drop" and (gross := [suspect for suspect in suspects if suspect.gross])
    }
    if not dropped:
        return training
    data = data.without({name: own.ids for name, own in dropped.items()})
    data.require_spread(' Or train without screening = "drop".')
    exclude: dict[str, list[str | int]] = {name: [*recipe.excluded(name)] for name in data.targets}
    for name, own in dropped.items():
        exclude[name] += own.ids
    again = once(replace(recipe, screening="report", exclude=exclude), data)
    return dataclasses.replace(again, dropped=dropped)


def assemble(
    recipe: Recipe, data: Dataset, choices: list[Choice], source: Path, progress: Progress
) -> Training:
    """Blend fitted members into a calibration with its limits, intervals and statistics."""
    progress("setting the domain's limits and the intervals")
    members, held_out = _blend(choices, data, source)
    optimism = [recipe.of_target(recipe.optimism, name, 1.0) for name in data.targets]
    rows = replace(data.train, residuals=(held_out - data.train.references) * optimism)
    units = {name: recipe.of_target(recipe.units, name, "") for name in data.targets}
    definition, fractions = define(
        members, rows, units, data.axis, data.axis_unit, data.kind, recipe.folds, recipe.seed
    )
    calibration = Calibration(definition, rows, provenance=_provenance(recipe, data))

    progress("screening the standards, and predicting the test rows")
    fitted, sample = np.full(held_out.shape, np.nan), np.isfinite(held_out).any(axis=1)
    fitted[sample] = calibration.evaluate(rows.spectra[sample])[0]
    tested = calibration.predict_many(data.test.spectra)
    resolved = recipe.with_members([choice.recipe for choice in choices])
    training = Training(calibration, resolved, data, choices, fitted, held_out, fractions, tested, {})
    for at, name in enumerate(data.targets):
        training.suspects[name] = screen(
            data, name, held_out[:, at], fractions[:, at, 1], training.choices_for(name)
        )
        calibration.metrics[name] = _metrics(training, at)
    return training


def _choose(recipe: Recipe, data: Dataset, source: Path, progress: Progress) -> list[Choice]:
    plans = []
    for number, member in enumerate(recipe.members(), 1):  # a slip in the last member shows before any work
        place = f"{source}: member {number}" if recipe.member else str(source)
        method = named(
            member.model or {"name": "pls"},
            METHODS,
            f"{place}: in model",
            source.parent,
            ["auto"] * (not recipe.member),
        )
        selector = (
            None if member.selection is None else named(member.selection, SELECTORS, f"{place}: in selection")
        )
        targets = [data.targets[at] for at in data.columns(member.targets or data.targets)]
        for own in [targets] if method.together else [[name] for name in targets]:
            plans.append((place, member, own, method, selector))
    choices = []
    for place, member, own, method, selector in plans:
        try:
            choices.append(Chooser(member, own, data, recipe, progress).choose(method, selector))
        except AssaydError as error:
            raise AssaydError(f"{place}: {error}", error.code) from None
    return choices


def _optimism(recipe: Recipe, data: Dataset, choices: list[Choice], name: str) -> float:
    """The factor on a target's held-out errors: what its members call for, and at least the recipe's."""
    own = [choice for choice in choices if name in choice.member.targets]
    factors = [max(choice.optimism, _remembered(choice, data, name)) for choice in own]
    found = round(float(np.average(factors, weights=[choice.member.weight for choice in own])), 2)
    return max(min(found, MOST_OPTIMISM), recipe.of_target(recipe.optimism, name, 1.0))


def _remembered(choice: Choice, data: Dataset, name: str) -> float:
    """A wrapped network may have been trained on the training rows, which only the test rows can show.

    This is their one use beyond the report. It changes no value, and can only widen the intervals.
    """
    if choice.method.name != "onnx" or not data.test.ids:
        return 1.0
    at, column = choice.member.targets.index(name), data.targets.index(name)
    with np.errstate(all="ignore"):
        tested = choice.member.model.bind()(choice.preparation(data.test.spectra))
    known = choice.held_out[:, at] - data.train.references[choice.rows, column]
    return of_memory(known, tested[:, at] - data.test.references[:, column])


def _blend(choices: list[Choice], data: Dataset, source: Path) -> tuple[list[Member], Matrix]:
    """The members with each target's weights summing to 1, and the blend's held-out predictions."""
    totals = np.zeros(len(data.targets))
    for choice in choices:
        totals[data.columns(list(choice.member.targets))] += choice.member.weight
    held_out = np.zeros(data.train.references.shape)
    members: list[Member] = []
    settings: list[object] = []
    for choice in choices:
        columns = data.columns(list(choice.member.targets))
        if not np.allclose(totals[columns], totals[columns[0]]):
            raise AssaydError(
                f"{source}: the members' weights add up differently for {', '.join(choice.member.targets)}, "
                "which share a model. Give each of them the same total."
            )
        member = replace(choice.member, weight=float(choice.member.weight / totals[columns[0]]))
        share = np.full((len(held_out), len(columns)), np.nan)
        share[choice.rows] = member.weight * choice.held_out
        held_out[:, columns] += share
        # Targets with the same rows and steps share a member, and so the work of each prediction.
        own = encode((member.steps, member.channels, member.weight, choice.rows))[0]
        for at, earlier in enumerate(members):
            apart = settings[at] == own and not set(earlier.targets) & set(member.targets)
            if apart and (model := earlier.model.merged(member.model)) is not None:
                members[at] = replace(earlier, model=model, targets=earlier.targets + member.targets)
                break
        else:
            members.append(member)
            settings.append(own)
    return members, held_out


def _metrics(training: Training, column: int) -> dict[str, Any]:
    name, rows = training.data.targets[column], training.calibration.rows
    references = rows.references[:, column]
    held_out = agreement(references + rows.residuals[:, column], references)
    metrics = {
        "rows": int(np.isfinite(references).sum()),
        "rmsec": rmse(training.fitted[:, column], references),
        "rmsecv": held_out.rmse,
        "cross_validation": msgspec.to_builtins(held_out),
    }
    test = validate(training.tested, name, training.data.test.references[:, column])
    if test.agreement.rows:
        metrics["rmsep"] = test.agreement.rmse
    if test.agreement.rows or test.bad:
        metrics["test"] = msgspec.to_builtins(test)
    if suspects := [id for suspect in training.suspects[name] if suspect.gross for id in suspect.ids]:
        metrics["suspects"] = suspects
    if studies := [choice.study for choice in training.choices_for(name) if choice.study]:
        metrics["selections"] = [
            {"name": study.name, "wavelengths": study.wavelengths.tolist(), "overfits": study.overfits}
            for study in studies
        ]
    return metrics


def _provenance(recipe: Recipe, data: Dataset) -> dict[str, Any]:
    digest = hashlib.sha256(np.ascontiguousarray(data.train.spectra).data)
    digest.update(data.train.references.tobytes())
    return {
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "assayd": version("assayd"),
        "data": recipe.data.name,
        "rows_sha256": digest.hexdigest(),
    }
