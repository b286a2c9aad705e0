"""From a recipe whose model is "auto" to a calibration, by way of an ordinary recipe that gives it again."""

import math
import time
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from joblib import Parallel, delayed
from msgspec import Meta, Struct
from msgspec.structs import replace

from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd_trainer.auto.nested import Outcome, search_target
from assayd_trainer.auto.workers import open_workers
from assayd_trainer.chains import Steps, candidate_chains, step_settings
from assayd_trainer.choice import Choice, Chooser, Progress
from assayd_trainer.cores import all_cores
from assayd_trainer.dataset import Dataset
from assayd_trainer.preparation import prepare
from assayd_trainer.recipe import MemberRecipe, Recipe, named, settings_of
from assayd_trainer.training import Training, assemble, screened

_MOST_OPTIMISM = 100.0


class Auto(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[model]` table. PLS is always tried, beside the other `methods`."""

    methods: tuple[Literal["pls", "lwpls", "gpr", "pc-ann"], ...] = ("lwpls", "gpr", "pc-ann")
    time_budget: Annotated[float, Meta(gt=0)] = math.inf


def train_automatically(
    recipe: Recipe,
    data: Dataset,
    source: Path,
    progress: Progress = lambda _: None,
    time_budget: float | None = None,
    scheduler: str | None = None,
    started: float | None = None,
) -> tuple[Training, list[Outcome]]:
    """The calibration, and each target's search. The budget runs from `started` (POSIX time) or now."""
    settings = named(recipe.model or {}, {"auto": Auto}, f"{source}: in model")
    for key in ("selection", "wavelengths", "optimism"):
        if getattr(recipe, key):
            raise AssaydError(f'{source}: name = "auto" finds its own `{key}`. Remove that, or name a model.')
    deadline = (started or time.time()) + (time_budget or settings.time_budget)
    chains = None if recipe.steps is None else candidate_chains(recipe, len(data.axis))
    _require_usable(chains or [()], data)
    rounds = 2 if recipe.screening == "drop" else 1
    outcomes: list[Outcome] = []

    def once(recipe: Recipe, data: Dataset) -> Training:
        nonlocal rounds
        share = (deadline - time.time()) / rounds / len(data.targets)
        rounds -= 1
        outcomes.clear()
        choices = []
        for target in data.targets:
            end = time.time() + share

            def tell(doing: str, target: str = target) -> None:
                progress(f"{target}: {doing}")

            outcomes.append(
                search_target(
                    data, target, chains, settings.methods, recipe.seed, workers, end - time.time(), tell
                )
            )
            choices.append(_train_winner(outcomes[-1], recipe, data, progress))
        optimism = {
            outcome.target: factor
            for outcome, own in zip(outcomes, choices, strict=True)
            if (factor := _optimism(outcome, own, data)) > 1
        }
        members = [choice for own in choices for choice in own]
        return assemble(replace(recipe, optimism=optimism), data, members, source, progress)

    with all_cores(data.train.spectra), open_workers(scheduler, deadline - time.time()) as workers:
        return screened(recipe, data, once), outcomes


def _require_usable(chains: list[Steps], data: Dataset) -> None:
    """The search passes over a chain that does not suit the data; if none does, the first says why."""
    refusals = []
    for steps in chains:
        try:
            prepare(steps, None, data.train, data)
            return
        except AssaydError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _train_winner(outcome: Outcome, recipe: Recipe, data: Dataset, progress: Progress) -> list[Choice]:
    """Train the members as their recipe would, and in this process, so that it gives the same numbers."""
    calls = []
    for member, weight in zip(outcome.winner.members, outcome.winner.weights.tolist(), strict=True):
        own = MemberRecipe(
            weight=round(weight, 3), steps=step_settings(member.steps), model=settings_of(member.method)
        )
        chooser = Chooser(own, [outcome.target], data, recipe, progress)
        calls.append(delayed(chooser.choose)(member.method, None))
    choices: list[Choice] = Parallel(n_jobs=-1, backend="threading")(calls)
    return choices


def _optimism(outcome: Outcome, choices: list[Choice], data: Dataset) -> float:
    """The error on rows that the search did not see, as a multiple of the winner's cross-validated error."""
    rows = choices[0].rows
    predicted = np.average([own.held_out[:, 0] for own in choices], 0, [own.member.weight for own in choices])
    references = data.train.references[rows, data.columns([outcome.target])[0]]
    untouched = np.isin(rows, outcome.untouched)
    honest = (
        rmse(predicted[untouched], references[untouched]) if math.isnan(outcome.nested) else outcome.nested
    )
    return round(min(honest / (rmse(predicted, references) or math.inf), _MOST_OPTIMISM), 4)
