"""Cross-validate one family of models after one chain. These are the jobs that workers run."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.folds import Folds
from assayd.calibration.models.library import Library
from assayd.calibration.models.lwpls import LocalModel
from assayd.calibration.statistics import rmse
from assayd.calibration.steps import learn_chain
from assayd.errors import AssaydError
from assayd_trainer.chains import Steps
from assayd_trainer.methods.ann import PCANN
from assayd_trainer.methods.base import Method, Trial, best_trial
from assayd_trainer.methods.gpr import GPR, leading_axes
from assayd_trainer.methods.lwpls import LWPLS
from assayd_trainer.methods.pls import PLS, component_range, pls_held_out

_AXES = 120  # the inner folds work on this many principal axes; no model here looks at later ones
_LIBRARY_RANK = 60
_NEIGHBORS = 500
_NETWORK_SCORES = 12
_PHIS = (0.3, 0.6, 1.2, 2.4)
_DISTANCE_COMPONENTS = (5, 10, 20)
_COMPONENT_RANGES = ((1, 3), (2, 5), (3, 8), (4, 12), (6, 16), (3, 20), (8, 20), (14, 20))


@dataclass(frozen=True)
class Problem:
    """The raw rows that one search may see, for one target, and its inner `folds`. `samples` counts
    replicates once.

    Candidates also predict the `unseen` spectra, whose references the search never has.
    """

    axis: Vector
    kind: str | None
    spectra: Matrix
    references: Matrix
    samples: int
    folds: Folds
    unseen: Matrix

    def __sizeof__(self) -> int:
        """By this Dask knows to send a problem to the cluster once, and not with every job."""
        return self.spectra.nbytes + self.unseen.nbytes

    @property
    def tested(self) -> Indices:
        """The rows that a fold holds out."""
        return np.sort(np.concatenate([held for _, held in self.folds]))

    def merit(self, error: float, components: float) -> float:
        """An error with a charge for complexity, as in Akaike's final prediction error.

        Among many candidates and few samples, the least error mostly belongs to a lucky, complex one.
        """
        return error * (1 + components / self.samples)

    def prepared(self, steps: Steps) -> tuple[Matrix, Matrix]:
        """The seen and the unseen spectra after a chain. No step looks at references."""
        chain, spectra = learn_chain(steps, self.spectra, self.axis)
        with np.errstate(all="ignore"):
            unseen = chain(self.unseen) if len(self.unseen) else spectra[:0]
        if not (np.isfinite(spectra).all() and np.isfinite(unseen).all()):
            raise AssaydError("the steps give values that are not finite. Change them.")
        if np.ptp(spectra, axis=0).max() <= 1e-12 * np.abs(spectra[0]).max():
            raise AssaydError("the spectra are all the same after the steps. Change them.")
        return np.ascontiguousarray(spectra), unseen


@dataclass(frozen=True)
class Candidate:
    """A chain and a fully set method, with its inner folds' `errors` and the unseen rows' predictions.

    `merit` compares it with others of its family.
    """

    steps: Steps
    method: Method
    errors: Vector
    unseen: Vector
    seconds: float
    merit: float

    @property
    def error(self) -> float:
        return math.sqrt(np.mean(self.errors**2))


Tuner = Callable[[Matrix, Problem], tuple[Method, Matrix]]  # the best settings and their predictions


def _on_axes(spectra: Matrix) -> Matrix:
    centred = spectra - spectra.mean(axis=0)
    scores: Matrix = centred @ leading_axes(centred, _AXES)[0].T
    return scores


def _most_components(spectra: Matrix, folds: Folds) -> int:
    """No more than the rank, which noiseless mixtures soon reach."""
    sample = spectra[:: max(len(spectra) // 60, 1)]
    rank = int(np.linalg.matrix_rank(sample - sample.mean(axis=0), rtol=1e-9))
    return max(min(component_range(spectra, folds, None), rank), 1)


def _tune_pls(spectra: Matrix, problem: Problem) -> tuple[Method, Matrix]:
    references, folds = problem.references, problem.folds
    paths = pls_held_out(spectra, references, folds, _most_components(spectra, folds))
    errors = [rmse(path, references) for path in paths.swapaxes(0, 1)]
    best = best_trial(
        [
            Trial(PLS(components=count), count, problem.merit(error, count))
            for count, error in enumerate(errors, 1)
        ]
    )
    return best.method, paths[:, int(best.complexity) - 1]


def _tune_lwpls(spectra: Matrix, problem: Problem) -> tuple[Method, Matrix]:
    scores, references, folds = _on_axes(spectra), problem.references, problem.folds
    most = min(_most_components(scores, folds), _COMPONENT_RANGES[-1][1])
    neighbors = _NEIGHBORS if len(scores) > 1.5 * _NEIGHBORS else None
    methods = [
        LWPLS(most, phi, distance="pls", distance_components=count, neighbors=neighbors)
        for count in sorted({min(count, most) for count in _DISTANCE_COMPONENTS})
        for phi in _PHIS
    ]
    paths = np.full((len(methods), len(scores), most, 1), np.nan)
    for fitted, held in folds:
        library = Library.of(scores[fitted], _LIBRARY_RANK)
        for path, method in zip(paths, methods, strict=True):
            path[held] = LocalModel(method.on_library(library, scores[fitted], references[fitted])).path(
                scores[held]
            )
    averaged = [
        (method, first, last, path[:, first - 1 : last].mean(axis=1))
        for path, method in zip(paths, methods, strict=True)
        for first, last in np.minimum(_COMPONENT_RANGES, most).tolist()
    ]
    method, first, last, predicted = min(
        averaged, key=lambda own: problem.merit(rmse(own[3], references), (own[1] + own[2]) / 2)
    )
    return replace(method, average_from=first, components=last), predicted


def _tune_gpr(spectra: Matrix, problem: Problem) -> tuple[Method, Matrix]:
    return GPR(), GPR().held_out(_on_axes(spectra), problem.references, problem.folds)


def _tune_network(spectra: Matrix, problem: Problem) -> tuple[Method, Matrix]:
    count = min(_most_components(spectra, problem.folds), _NETWORK_SCORES)
    method = PCANN(components=count, hidden=3, relevance=False, committee=4, restarts=2, seed=0)
    return method, method.held_out(_on_axes(spectra), problem.references, problem.folds)


TUNERS: dict[str, Tuner] = {"pls": _tune_pls, "lwpls": _tune_lwpls, "gpr": _tune_gpr, "pc-ann": _tune_network}


def candidate(problem: Problem, steps: Steps, family: str) -> Candidate | None:
    """The family's best model after a chain; None if the chain does not suit the data."""
    start = time.perf_counter()
    try:
        spectra, unseen = problem.prepared(steps)
    except AssaydError:
        return None
    method, held_out = TUNERS[family](spectra, problem)
    errors = (held_out - problem.references)[problem.tested, 0]
    predicted = method.build(spectra, problem.references).bind()(unseen)[:, 0] if len(unseen) else np.empty(0)
    if not (np.isfinite(errors).all() and np.isfinite(predicted).all()):
        return None
    merit = problem.merit(rmse(held_out, problem.references), getattr(method, "components", None) or 0)
    return Candidate(steps, method, errors, predicted, time.perf_counter() - start, merit)


def linear_error(problem: Problem, chains: list[Steps]) -> float:
    """The best merit of PLS after any of some chains."""
    seen = replace(problem, unseen=problem.unseen[:0])
    return min(
        (found.merit for steps in chains if (found := candidate(seen, steps, "pls"))), default=math.inf
    )


def nonlinear_error(problem: Problem, steps: Steps) -> float:
    """How well a chain suits nonlinear models, from one fit: a Gaussian process's leave-one-out error."""
    return GPR().tuned(problem.prepared(steps)[0], problem.references)[1]
