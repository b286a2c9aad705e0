"""Search for one target, and measure the whole search on rows that it did not see."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count

from assayd.arrays import Indices, Matrix
from assayd.calibration.folds import Folds, make_folds
from assayd.calibration.statistics import rmse
from assayd.errors import AssaydError
from assayd_trainer.auto.blend import Proposal, margins, proposals, simplest
from assayd_trainer.auto.candidates import Candidate, Problem
from assayd_trainer.auto.search import Effort, Searcher
from assayd_trainer.auto.workers import Workers
from assayd_trainer.chains import Steps
from assayd_trainer.choice import Progress
from assayd_trainer.dataset import Dataset

MANY_ROWS = 1200  # from here on, one search on part of the rows leaves enough others to judge it

_MOST_SEARCHED, _MOST_COMPARED = 1500, 1000
_REPEATED = range(30, 101)  # with so few rows, one division's luck hides which proposal is better
_INNER_FOLDS, _MOST_HELD_OUT = 5, 600


@dataclass(frozen=True)
class Outcome:
    """What the search found for a target.

    `errors` and `margins` are those of each proposal on `compared` rows that their searches did not see.
    The `nested` error covers the `chosen` proposal and its choice. It is NaN for a large set, whose
    `untouched` training rows had no part in anything and so give the error.
    """

    target: str
    candidates: list[Candidate]
    proposals: list[Proposal]
    chosen: int
    errors: list[float]
    margins: list[float]
    compared: int
    searches: int
    nested: float
    untouched: Indices
    cut_short: bool

    @property
    def winner(self) -> Proposal:
        return self.proposals[self.chosen]


def _outer_folds(groups: Indices, seed: int) -> Folds:
    """The rows of each search that is put to the test, and the rows that it does not see."""
    rows, labels = len(groups), np.unique(groups, return_inverse=True)[1]
    if rows >= MANY_ROWS and labels.max() >= 100:
        generator = np.random.default_rng(seed)
        places = generator.permutation(labels.max() + 1)[labels]
        # The rows up to each one's group, so that every group falls on one side.
        reach = np.bincount(places).cumsum()[places]
        searched = min(rows // 2, _MOST_SEARCHED)
        compared = (reach > searched) & (reach <= searched + min(rows // 6, _MOST_COMPARED))
        if min(len(np.unique(labels[own])) for own in (reach <= searched, compared)) >= 15:
            return [(np.flatnonzero(reach <= searched), np.flatnonzero(compared))]
    folds = make_folds(groups, 10 if rows <= 200 else 5, seed, _MOST_HELD_OUT)
    if rows in _REPEATED:
        folds += make_folds(groups, 10, seed + 2)
    return [(_sample(fitted, seed), held) for fitted, held in folds]


def _sample(rows: Indices, seed: int) -> Indices:
    """No more rows than a search can afford, where a large set is of few samples."""
    return np.sort(np.random.default_rng(seed).permutation(rows)[:_MOST_SEARCHED])


def _affordable(
    found: list[list[Candidate]], growth: float, seconds: float
) -> tuple[list[list[Candidate]], int]:
    """The candidates, and how many members, whose final training fits in some seconds."""
    costs = [(own.method.name, 3 * math.sqrt(growth) * own.seconds) for own in found[-1]]
    families = {name for name, cost in costs if cost <= seconds} | {"pls"}
    slowest = max(cost for name, cost in costs if name in families)
    most = len(costs) if math.isinf(seconds) else max(int(seconds / slowest * math.sqrt(cpu_count())), 1)
    return [[own for own in candidates if own.method.name in families] for candidates in found], most


def _nested_error(errors: Matrix, groups: Indices, fold_of: Indices, chosen: int) -> float:
    """The chosen proposal's error or, if greater, that of choosing for each fold from the others alone."""
    fair = []
    for fold in np.unique(fold_of):
        others = ~np.isin(groups, groups[fold_of == fold])
        fair.append(errors[simplest(errors[:, others], groups[others]), fold_of == fold])
    return max(math.sqrt(np.mean(own**2)) for own in (errors[chosen], np.concatenate(fair)))


def search_target(
    data: Dataset,
    target: str,
    chains: list[Steps] | None,
    families: Sequence[str],
    seed: int,
    workers: Workers,
    seconds: float,
    progress: Progress,
) -> Outcome:
    """Search the training rows, leaving enough of `seconds` to train the winner."""
    deadline = time.time() + seconds
    column = data.train.references[:, data.columns([target])]
    known = np.flatnonzero(np.isfinite(column[:, 0]))
    spectra, references, groups = data.train.spectra, column[known], data.train.groups[known]
    # Other seeds than the final folds', whose error should not be one that the search has minimised.
    outer = _outer_folds(groups, seed + 1)
    splits = outer if len(outer) == 1 else [*outer, (_sample(np.arange(len(known)), seed), known[:0])]
    problems = [
        Problem(
            data.axis,
            data.kind,
            spectra[known[seen]],
            references[seen],
            len(np.unique(groups[seen])),
            make_folds(groups[seen], _INNER_FOLDS, seed + 2, _MOST_HELD_OUT),
            spectra[known[unseen]],
        )
        for seen, unseen in splits
    ]
    seen = splits[-1][0]
    searcher = Searcher(workers, Effort.of(len(seen), problems[-1].samples, families), seconds, progress)
    found = searcher.search(problems, chains)
    if not all(found):
        raise AssaydError(
            f"{data.source}: no chain of steps gives usable spectra for {target} in every fold. Check that "
            "the spectra differ, and remove flat ones."
        )
    kept, most = _affordable(found, len(known) / len(seen), 0.8 * (deadline - time.time()))
    offers = [proposals(candidates, most) for candidates in kept]

    held = np.concatenate([unseen for _, unseen in outer])
    errors = (
        np.hstack([[offer.unseen for offer in own] for own in offers[: len(outer)]]) - references[held, 0]
    )
    chosen = simplest(errors, groups[held])
    fold_of = np.repeat(np.arange(len(outer)), [len(unseen) for _, unseen in outer])
    return Outcome(
        target,
        found[-1],
        offers[-1],
        chosen,
        [rmse(own, np.zeros(len(own))) for own in errors],
        margins(errors, groups[held]).tolist(),
        len(held),
        len(outer),
        _nested_error(errors, groups[held], fold_of, chosen) if len(outer) > 1 else math.nan,
        np.delete(known, np.r_[seen, held]),
        searcher.cut_short or len(offers[-1][-1].members) < len(proposals(found[-1])[-1].members),
    )
