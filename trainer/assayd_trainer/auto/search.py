"""The search itself: from cheap trials of many chains to full cross-validation of a few.

The searches of all outer folds, and that of all rows, go through the stages side by side, so that
every stage has enough jobs for many workers. None of them learns anything from another.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TypeVar

from assayd.calibration.steps.scale import Absorbance
from assayd_trainer.auto import preprocessing
from assayd_trainer.auto.candidates import Candidate, Problem, candidate, linear_error, nonlinear_error
from assayd_trainer.auto.workers import Job, Workers
from assayd_trainer.chains import Steps
from assayd_trainer.choice import Progress

T = TypeVar("T")

_CORE_CHAINS = 7
_TRIM_GAIN, _LOGARITHM_GAIN = 1.02, 1.1  # what each must gain in PLS error to be taken
_LUCK = 1.5  # over the root of the sample count: about what the best of many equal ranges seems to gain


@dataclass(frozen=True)
class Effort:
    """How much is tried. It follows from the size of the data, so the result does not depend on the clock."""

    wide: bool  # whether there are samples enough to tell many ranges and chains apart
    screened: int
    finalists: dict[str, int]

    @classmethod
    def of(cls, rows: int, samples: int, families: Sequence[str]) -> "Effort":
        """For a search on some rows, of which `samples` are no replicates."""
        finalists = {
            "gpr": 4 if samples >= 15 else 0,
            "lwpls": 3 if samples >= 15 else 0,
            "pc-ann": 0 if samples < 80 else 2 if rows <= 300 else 1,
        }
        allowed = {family: count for family, count in finalists.items() if count and family in families}
        return cls(samples >= 30, max(8000 // rows, 10) if allowed else 0, allowed)


@dataclass
class Search:
    """One search's rows and what it has found. `chains` are still to be tried, the most promising first."""

    problem: Problem
    chains: list[Steps] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)


class Searcher:
    """Takes searches through the stages, each of which must end by its share of some seconds."""

    def __init__(self, workers: Workers, effort: Effort, seconds: float, progress: Progress) -> None:
        self._workers, self._effort, self._progress = workers, effort, progress
        self._start, self._seconds = time.time(), seconds
        self.cut_short = False

    def search(self, problems: Sequence[Problem], given: list[Steps] | None) -> list[list[Candidate]]:
        """Each problem's candidates, after the `given` chains or else after ranges and chains of its own."""
        searches = [Search(problem, given or []) for problem in problems]
        if given is None:
            self._lay_out_chains(searches)
        self._try_linear(searches)
        self._screen(searches)
        self._try_finalists(searches)
        return [search.candidates for search in searches]

    def _run(
        self, stage: str, share: float, function: Callable[..., T], jobs: list[list[Job]], least: int = 0
    ) -> list[list[T]]:
        deadline = self._start + share * self._seconds
        results = self._workers.run(
            function, jobs, deadline, lambda count: self._progress(f"{stage}, {count}"), least
        )
        self.cut_short |= sum(map(len, results)) < sum(map(len, jobs))
        return results

    def _errors_after(
        self, searches: list[Search], fronts: list[list[tuple[Steps, range]]], share: float, least: int
    ) -> list[list[float]]:
        """The PLS error after each front (leading steps, and the channels that they keep)."""
        jobs: list[list[Job]] = [
            [
                (
                    search.problem,
                    [front + chain for chain in preprocessing.probes(len(search.problem.axis), len(kept))],
                )
                for front, kept in own
            ]
            for search, own in zip(searches, fronts, strict=True)
        ]
        return self._run("wavelength ranges", share, linear_error, jobs, least)

    def _lay_out_chains(self, searches: list[Search]) -> None:
        """Every chain on the range without noisy ends; the core ones also after a front that helps PLS."""
        axis = searches[0].problem.axis
        quiet = [
            [
                (preprocessing.cut(axis, kept), kept)
                for kept in preprocessing.quiet_ranges(search.problem.spectra)
            ]
            for search in searches
        ]
        bases = []
        for fronts, errors in zip(quiet, self._errors_after(searches, quiet, 0.06, 3), strict=True):
            at = next(at for at, error in enumerate(errors) if error <= _TRIM_GAIN * min(errors))
            bases.append((*fronts[at], errors[at]))
        others = []
        for search, (front, kept, _) in zip(searches, bases, strict=True):
            problem = search.problem
            positive = problem.kind != "absorbance" and problem.spectra[:, kept.start : kept.stop].min() > 0
            parts = preprocessing.parts(kept) if self._effort.wide else []
            others.append(
                [((*front, Absorbance()), kept)] * bool(positive)
                + [(preprocessing.cut(axis, part), part) for part in parts]
            )
        for search, (front, kept, base), fronts, errors in zip(
            searches, bases, others, self._errors_after(searches, others, 0.08, 0), strict=True
        ):
            usual = preprocessing.chains(len(axis), len(kept))
            search.chains = [front + chain for chain in usual[: None if self._effort.wide else _CORE_CHAINS]]
            ranked = [fronts[at] + (errors[at],) for at in sorted(range(len(errors)), key=errors.__getitem__)]
            logarithm = [own for own in ranked if own[1] == kept and own[2] * _LOGARITHM_GAIN < base]
            needed = 1 + _LUCK / math.sqrt(search.problem.samples)
            part = [own for own in ranked if own[1] != kept and own[2] * needed < base][:1]
            for other, channels, _ in logarithm + part:
                search.chains += [
                    other + chain for chain in preprocessing.chains(len(axis), len(channels))[:_CORE_CHAINS]
                ]

    def _try_linear(self, searches: list[Search]) -> None:
        jobs: list[list[Job]] = [
            [(search.problem, steps, "pls") for steps in search.chains] for search in searches
        ]
        for search, found in zip(searches, self._run("PLS", 0.18, candidate, jobs, least=4), strict=True):
            search.candidates = [own for own in found if own is not None]
            # PLS says little about what suits a nonlinear model, so the listed order has an equal say.
            listed = [own.steps for own in search.candidates]
            ranked = [own.steps for own in sorted(search.candidates, key=lambda own: own.merit)]
            search.chains = _by_turns(ranked, listed, listed[1::2])

    def _screen(self, searches: list[Search]) -> None:
        jobs: list[list[Job]] = [
            [(search.problem, steps) for steps in search.chains[: self._effort.screened]]
            for search in searches
        ]
        for search, errors in zip(searches, self._run("chains", 0.28, nonlinear_error, jobs), strict=True):
            error_of = dict(zip(search.chains, errors, strict=False))
            search.chains.sort(key=lambda steps: error_of.get(steps, math.inf))

    def _try_finalists(self, searches: list[Search]) -> None:
        jobs: list[list[Job]] = []
        for search in searches:
            linear = [own.steps for own in sorted(search.candidates, key=lambda own: own.merit)]
            chains = {"lwpls": _by_turns(search.chains, linear[:1])}
            finalists = [
                [(steps, family) for steps in chains.get(family, search.chains)[:count]]
                for family, count in self._effort.finalists.items()
            ]
            jobs.append([(search.problem, *finalist) for finalist in _by_turns(*finalists)])
        for search, found in zip(searches, self._run("nonlinear models", 0.6, candidate, jobs), strict=True):
            search.candidates += [own for own in found if own is not None]


def _by_turns(*lists: Sequence[T]) -> list[T]:
    """The first of each list, then the second of each, and so on, without repeats."""
    return list(dict.fromkeys(item for turn in zip_longest(*lists) for item in turn if item is not None))
