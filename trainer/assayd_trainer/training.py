"""From a recipe to a calibration."""

import hashlib
from dataclasses import dataclass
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
from assayd.calibration.statistics import agreement, rmse
from assayd.calibration.validation import validate
from assayd.errors import AssaydError
from assayd_trainer.choice import Choice, Progress, choose
from assayd_trainer.dataset import Dataset
from assayd_trainer.methods import METHODS
from assayd_trainer.recipe import Recipe, named


@dataclass(frozen=True)
class Training:
    """A calibration with all that its report shows.

    `recipe` is resolved: it leaves nothing open. `held_out` has a row per training row and a column per
    target, and `fractions` those rows' held-out T2, Q and squared neighbour distance by target.
    """

    calibration: Calibration
    recipe: Recipe
    data: Dataset
    choices: list[Choice]
    held_out: Matrix
    fractions: Matrix


def train(recipe: Recipe, data: Dataset, source: Path, progress: Progress = lambda _: None) -> Training:
    """Fit a calibration. `source` is the recipe's file, for messages and relative paths."""
    choices = []
    for number, member in enumerate(recipe.members(), 1):
        place = f"{source}: member {number}" if recipe.member else str(source)
        method = named(member.model or {"name": "pls"}, METHODS, f"{place}: in model", source.parent)
        targets = [data.targets[at] for at in data.columns(member.targets or data.targets)]
        try:
            for own in [targets] if method.together else [[name] for name in targets]:
                choices.append(choose(member, method, own, data, recipe, progress))
        except AssaydError as error:
            raise AssaydError(f"{place}: {error}", error.code) from None

    progress("setting the domain's limits and the intervals")
    members, held_out = _blend(choices, data)
    optimism = [recipe.of_target(recipe.optimism, name, 1.0) for name in data.targets]
    rows = replace(data.train, residuals=(held_out - data.train.references) * optimism)
    units = {name: recipe.of_target(recipe.units, name, "") for name in data.targets}
    definition, fractions = define(
        members, rows, units, data.axis, data.axis_unit, data.kind, recipe.folds, recipe.seed
    )
    calibration = Calibration(definition, rows, provenance=_provenance(recipe, data))
    calibration.metrics.update(_metrics(calibration, data))
    resolved = recipe.with_members([choice.recipe for choice in choices])
    return Training(calibration, resolved, data, choices, held_out, fractions)


def _blend(choices: list[Choice], data: Dataset) -> tuple[list[Member], Matrix]:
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
                "the members' weights add up differently for targets that share a model. Even them."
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


def _metrics(calibration: Calibration, data: Dataset) -> dict[str, Any]:
    rows = calibration.rows
    sample = rows.take(np.flatnonzero(np.isfinite(rows.residuals).any(axis=1)))
    fitted = calibration.evaluate(sample.spectra)[0]
    results = calibration.predict_many(data.test.spectra)
    metrics = {}
    for at, name in enumerate(data.targets):
        references = rows.references[:, at]
        held_out = agreement(references + rows.residuals[:, at], references)
        metrics[name] = {
            "rows": int(np.isfinite(references).sum()),
            "rmsec": rmse(fitted[:, at], sample.references[:, at]),
            "rmsecv": held_out.rmse,
            "cross_validation": msgspec.to_builtins(held_out),
        }
        test = validate(results, name, data.test.references[:, at])
        if test.agreement.rows:
            metrics[name] |= {"rmsep": test.agreement.rmse, "test": msgspec.to_builtins(test)}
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
