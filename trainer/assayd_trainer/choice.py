"""Settle what a member's recipe leaves open, and find its held-out predictions. Only training rows come here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from assayd.arrays import Indices, Matrix
from assayd.calibration.definition import Member, Rows
from assayd.calibration.folds import Folds, make_folds, thin
from assayd.calibration.raw import is_flat, level_and_spread
from assayd.calibration.steps import Chain, learn_chain
from assayd.errors import AssaydError
from assayd_trainer.chains import Steps, candidate_chains, describe, step_settings
from assayd_trainer.dataset import FEWEST_ROWS, Dataset
from assayd_trainer.methods import Method
from assayd_trainer.methods.base import Trial, best_trial
from assayd_trainer.recipe import MemberRecipe, Recipe, settings_of

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Choice:
    """A fitted member and how it was arrived at.

    It was fitted on the training rows numbered `rows`, and `held_out` follows those. `curve` holds the
    trials that differ from the chosen one in complexity alone, and `chains` each chain's best error.
    """

    member: Member
    recipe: MemberRecipe
    method: Method
    rows: Indices
    held_out: Matrix
    curve: list[Trial]
    chains: list[tuple[Steps, float]]


def choose(
    member: MemberRecipe,
    method: Method,
    targets: list[str],
    data: Dataset,
    recipe: Recipe,
    progress: Progress,
) -> Choice:
    """Choose steps and settings for the targets that one model serves."""
    columns = data.columns(targets)
    rows = np.flatnonzero(np.isfinite(data.train.references[:, columns]).all(axis=1))
    own = data.train.take(rows)
    if len(np.unique(own.groups)) < FEWEST_ROWS:
        raise AssaydError(f"only {len(rows)} rows have all of {', '.join(targets)}. Train the targets apart.")
    references, folds = own.references[:, columns], make_folds(own.groups, recipe.folds, recipe.seed)

    outcomes, refusals = [], []
    candidates = candidate_chains(member, len(data.axis))
    for steps in candidates:
        progress(f"{', '.join(targets)}: {method.name} after {describe(steps)}")
        try:
            _, _, spectra = _prepare(steps, member, own, data)
            method.check(spectra, references)
            trials = list(method.trials(spectra, references, folds))
            outcomes.append((steps, best_trial(trials), trials))
        except AssaydError as refusal:  # of several chains, one that does not suit the data drops out
            refusals.append(refusal)
    if not outcomes:
        raise refusals[0]
    steps, best, trials = min(outcomes, key=lambda outcome: outcome[1].error)

    progress(f"{', '.join(targets)}: validating {method.name}")
    chain, channels, spectra = _prepare(steps, member, own, data)
    method = best.method.settle(spectra, references, folds)
    tested = thin(folds, method.affordable_rows(spectra))
    if all(learned is step for learned, step in zip(chain.steps, steps, strict=True)):
        held_out = method.held_out(spectra, references, tested)
    else:
        held_out = _held_out_relearning(steps, channels, method, own.spectra, references, data, tested)
    resolved = MemberRecipe(
        targets=targets,
        weight=member.weight,
        steps=step_settings(steps),
        wavelengths=member.wavelengths,
        model=settings_of(method),
    )
    return Choice(
        Member(chain.steps, method.build(spectra, references), tuple(targets), member.weight, channels),
        resolved,
        method,
        rows,
        held_out,
        [trial for trial in trials if trial.family == best.family],
        [(steps, trial.error) for steps, trial, _ in outcomes],
    )


def _prepare(
    steps: Steps, member: MemberRecipe, rows: Rows, data: Dataset
) -> tuple[Chain, Indices | None, Matrix]:
    """The learned chain, the channels that the model sees, and the rows as it sees them."""
    chain, spectra = learn_chain(steps, rows.spectra, data.axis)
    for row in np.flatnonzero(~np.isfinite(spectra).all(axis=1))[:1]:
        levels, spreads = level_and_spread(rows.spectra[row : row + 1, chain.used])
        cause = "is flat, so it " if is_flat(levels[0], spreads[0]) else ""
        raise AssaydError(
            f'the spectrum of sample "{rows.ids[row]}" in {data.source} {cause}has no finite values after '
            f"{describe(steps)}. Remove that row, or change the steps."
        )
    if not np.ptp(spectra, axis=0).any():
        raise AssaydError(
            f"the spectra in {data.source} are all the same after {describe(steps)}. Check the table."
        )
    if member.wavelengths is None:
        return chain, None, np.ascontiguousarray(spectra)
    spacing = np.diff(data.axis).max(initial=0)
    channels = np.abs(np.subtract.outer(member.wavelengths, chain.axis)).argmin(axis=1)
    for wanted, channel in zip(member.wavelengths, channels, strict=True):
        if abs(chain.axis[channel] - wanted) > spacing / 2:
            span = f"{chain.axis[0]:g}-{chain.axis[-1]:g}"
            raise AssaydError(
                f"`wavelengths` has {wanted:g}, which is outside the axis ({span}). Correct it."
            )
    channels = np.unique(channels)
    return chain, channels, spectra.take(channels, axis=1)


def _held_out_relearning(
    steps: Steps,
    channels: Indices | None,
    method: Method,
    raw: Matrix,
    references: Matrix,
    data: Dataset,
    folds: Folds,
) -> Matrix:
    """Held-out predictions where the steps, too, learn from the rows of each fold alone."""
    predicted = np.full(references.shape, np.nan)
    for fitted, held in folds:
        spectra = learn_chain(steps, raw[fitted], data.axis)[0](raw)
        spectra = spectra if channels is None else spectra.take(channels, axis=1)
        predicted[held] = method.held_out(spectra, references, [(fitted, held)])[held]
    return predicted
