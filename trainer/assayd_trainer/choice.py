"""Settle what a member's recipe leaves open, and find its held-out predictions, from training rows alone."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np

from assayd.arrays import Indices, Matrix
from assayd.calibration.definition import Member
from assayd.calibration.folds import Folds, make_folds, thin
from assayd.calibration.models import Network
from assayd.errors import AssaydError
from assayd_trainer import optimism
from assayd_trainer.chains import Steps, candidate_chains, describe, step_settings
from assayd_trainer.cores import each_fold
from assayd_trainer.dataset import FEWEST_ROWS, Dataset
from assayd_trainer.methods.base import (
    Context,
    Finding,
    Method,
    Trial,
    best_trial,
    pooled_error,
    require_rank,
)
from assayd_trainer.methods.pls import PLS
from assayd_trainer.preparation import Preparation, prepare
from assayd_trainer.recipe import MemberRecipe, Recipe, settings_of
from assayd_trainer.selection.base import Selection, Selector
from assayd_trainer.selection.study import Study, path_predictions

Progress = Callable[[str], None]

_INNER_FOLDS = 5
_MOST_FOR_ILS = 25


@dataclass(frozen=True)
class Choice:
    """A fitted member and how it was arrived at.

    It was fitted on the training rows numbered `rows`, and `held_out` follows those. `curve` holds the
    trials that differ from the `chosen` one in complexity alone, and `chains` each chain's best error.
    `optimism` is the factor by which the errors in `held_out` are too small.
    """

    member: Member
    recipe: MemberRecipe
    method: Method
    preparation: Preparation
    rows: Indices
    held_out: Matrix
    chosen: Trial
    curve: list[Trial]
    chains: list[tuple[Steps, float]]
    findings: list[Finding]
    study: Study | None
    optimism: float


class Chooser:
    """Makes the choices for the targets that one model serves."""

    def __init__(
        self, member: MemberRecipe, targets: list[str], data: Dataset, recipe: Recipe, progress: Progress
    ) -> None:
        self._member, self._targets, self._data, self._seed = member, targets, data, recipe.seed
        self._progress: Progress = lambda doing: progress(f"{', '.join(targets)}: {doing}")
        columns = data.columns(targets)
        self._numbers = np.flatnonzero(np.isfinite(data.train.references[:, columns]).all(axis=1))
        self._rows = data.train.take(self._numbers)
        if (samples := len(np.unique(self._rows.groups))) < FEWEST_ROWS:
            raise AssaydError(f"only {samples} samples have all of {', '.join(targets)}. Train them apart.")
        self._references = self._rows.references[:, columns]
        self._folds = make_folds(self._rows.groups, recipe.folds, recipe.seed)

    def choose(self, method: Method, selector: Selector | None) -> Choice:
        """The fitted member, with the recipe that gives it again."""
        references, study = self._references, None
        chains = self._compare_chains(method, selector is not None)
        steps, trials = min(chains, key=lambda chain: np.nan_to_num(best_trial(chain[1]).error, nan=np.inf))
        preparation, spectra = prepare(steps, self._member.wavelengths, self._rows, self._data)
        if selector is not None:
            require_rank(getattr(method, "components", None), spectra)
            selector = self._suited(selector, method)
            self._progress(f"{selector.name} on all rows")
            selection = selector.select(spectra, references, self._rows.groups)
            offered, kept = (preparation, spectra), selection.chosen.channels
            preparation, spectra = preparation.narrowed(kept), spectra.take(kept, axis=1)
            trials = self._trials(_limited(method, spectra), preparation, spectra)
        best = best_trial(trials)
        self._progress(f"validating {method.name}")
        settled = best.method.settle(spectra, references, self._folds)
        tested = thin(self._folds, settled.affordable_rows(spectra))
        if selector is None:
            held_out = self._held_out(settled, preparation, spectra, tested)
        else:
            held_out, study = self._held_out_selecting(method, selector, selection, *offered, tested)
        resolved = msgspec.structs.replace(
            self._member,
            targets=self._targets,
            steps=step_settings(steps),
            step_order="given",
            selection=selector and settings_of(selector),
            # Each fold of a selection chooses the model's open settings anew, so they must stay open.
            model=settings_of(method if selector else settled),
        )
        model, factor = settled.build(spectra, references), 1.0
        if selector is None:
            tried = [trial for _, own in chains for trial in own]
            factor = optimism.of_choosing(tried, best, self._rows.groups, self._seed)
        if isinstance(model, Network):  # its random start may have been worse than those in the folds
            rows = np.isfinite(held_out[:, 0])
            errors = (
                pooled_error(own, references[rows]) for own in (model.bind()(spectra[rows]), held_out[rows])
            )
            factor = max(factor, optimism.ratio(*errors))
        return Choice(
            Member(
                preparation.chain.steps, model, tuple(self._targets), resolved.weight, preparation.channels
            ),
            resolved,
            settled,
            preparation,
            self._numbers,
            held_out,
            best,
            [trial for trial in trials if trial.family == best.family],
            [(steps, best_trial(trials).error) for steps, trials in chains],
            settled.findings(spectra, references, self._context(preparation)),
            study,
            factor,
        )

    def _context(self, preparation: Preparation, rows: Indices | None = None) -> Context:
        ids = self._rows.ids if rows is None else [self._rows.ids[row] for row in rows]
        return Context(self._targets, ids, preparation.axis, self._data.axis, preparation, self._seed)

    def _trials(self, method: Method, preparation: Preparation, spectra: Matrix) -> list[Trial]:
        method = method.within(self._context(preparation))
        method.check(spectra, self._references)
        return list(method.trials(spectra, self._references, self._folds))

    def _compare_chains(self, method: Method, selecting: bool) -> list[tuple[Steps, list[Trial]]]:
        """Each chain's trials. Before a selection PLS compares them, since a model may need few channels."""
        method = PLS(joint=True) if selecting else method
        outcomes, refusals = [], []
        for steps in candidate_chains(self._member, len(self._data.axis)):
            self._progress(f"{method.name} after {describe(steps)}")
            try:
                prepared = prepare(steps, self._member.wavelengths, self._rows, self._data)
                outcomes.append((steps, self._trials(method, *prepared)))
            except AssaydError as refusal:  # of several chains, one that does not suit the data drops out
                refusals.append(refusal)
        if not outcomes:
            raise refusals[0]
        return outcomes

    def _held_out(self, method: Method, preparation: Preparation, spectra: Matrix, folds: Folds) -> Matrix:
        if not preparation.learns:
            return method.held_out(spectra, self._references, folds)
        raw, predicted = self._rows.spectra, np.full(self._references.shape, np.nan)

        def predict(fitted: Indices, held: Indices) -> None:
            own = preparation.learned_from(raw[fitted])(raw)
            predicted[held] = method.held_out(own, self._references, [(fitted, held)])[held]

        each_fold(predict, folds)
        return predicted

    def _suited(self, selector: Selector, method: Method) -> Selector:
        """The selector with what the recipe and the model imply for it."""
        settings: dict[str, Any] = {"seed": self._seed}
        if isinstance(method, PLS):
            settings["components"] = method.components
        if method.name == "ils":
            samples = min(len(np.unique(self._rows.groups[fitted])) for fitted, _ in self._folds)
            settings["most"] = max(getattr(selector, "clusters", None) or min(samples // 2, _MOST_FOR_ILS), 2)
        return replace(
            selector, **{key: new for key, new in settings.items() if getattr(selector, key) is None}
        )

    def _held_out_selecting(
        self,
        method: Method,
        selector: Selector,
        final: Selection,
        offered: Preparation,
        prepared: Matrix,
        folds: Folds,
    ) -> tuple[Matrix, Study]:
        """Held-out predictions where each fold selects, and then tunes the model, on its own rows."""
        raw, references = self._rows.spectra, self._references
        predicted = np.full(references.shape, np.nan)
        paths = np.full((len(final.path) + 1, *references.shape), np.nan)
        numbers = itertools.count(1)

        def predict(fitted: Indices, held: Indices) -> None:
            self._progress(f"{selector.name} in fold {next(numbers)} of {len(folds)}")
            preparation, spectra = offered, prepared
            if offered.learns:
                preparation = offered.learned_from(raw[fitted])
                spectra = preparation(raw)
            known, groups = references[fitted], self._rows.groups[fitted]
            selection = selector.select(spectra[fitted], known, groups)
            paths[:, held] = path_predictions(final, selection, spectra[held])
            kept = selection.chosen.channels
            own, inner = spectra[np.ix_(fitted, kept)], make_folds(groups, _INNER_FOLDS, self._seed)
            tuned = _limited(method, own).within(self._context(preparation.narrowed(kept), fitted))
            tuned = best_trial(list(tuned.trials(own, known, inner))).method.settle(own, known, inner)
            predicted[held] = tuned.build(own, known).bind()(spectra[np.ix_(held, kept)])

        each_fold(predict, folds)
        if isinstance(method, PLS):  # the verdict then quotes the calibration's own RMSECV
            paths[-1] = predicted
        return predicted, Study.of(selector.name, final, offered, paths, references, folds)


def _limited(method: Method, spectra: Matrix) -> Method:
    """The method with no more components than a selection has left room for."""
    if not isinstance(given := getattr(method, "components", None), int):
        return method
    rank = int(np.linalg.matrix_rank(spectra - spectra.mean(axis=0), rtol=1e-11))
    fewer: dict[str, Any] = {"components": min(given, rank)}
    return replace(method, **fewer)
