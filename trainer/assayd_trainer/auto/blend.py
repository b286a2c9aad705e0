"""From a search's candidates to three proposals of rising complexity, and the choice between those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from assayd.arrays import Indices, Matrix, Vector
from assayd_trainer.auto.candidates import Candidate

PROPOSALS = ("PLS", "best single model", "blend")

_MOST_MEMBERS = 7
_LEAST_WEIGHT = 0.05
_SHARPNESS = 6  # a member with a 12% greater error weighs half as much
_AS_GOOD = 1.02
_MOST_FORGONE = (1.05, 1.02, 1.0)  # by proposal: the most error that being simpler may cost


@dataclass(frozen=True)
class Proposal:
    """Candidates with weights that sum to 1."""

    members: list[Candidate]
    weights: Vector

    @property
    def unseen(self) -> Vector:
        """The predictions of the rows that the search did not see."""
        predicted: Vector = self.weights @ [member.unseen for member in self.members]
        return predicted


def proposals(candidates: Sequence[Candidate], most: int = _MOST_MEMBERS) -> list[Proposal]:
    """One for each of `PROPOSALS`, from candidates that are listed plainest first.

    The weights follow from each member's own error. Weights fitted together follow the folds' noise.
    """
    linear = [own for own in candidates if own.method.name == "pls"]
    least = min(own.merit for own in linear)
    plain = next(own for own in linear if own.merit <= _AS_GOOD * least)
    ranked = sorted(
        [plain, *(own for own in candidates if own.method.name != "pls")], key=lambda own: own.error
    )
    errors = np.array([own.error for own in ranked[: min(most, _MOST_MEMBERS)]]) + np.finfo(float).tiny
    weights = (errors[0] / errors) ** _SHARPNESS
    weights = weights[weights >= _LEAST_WEIGHT * weights.sum()]
    alone = np.ones(1)
    return [
        Proposal([plain], alone),
        Proposal(ranked[:1], alone),
        Proposal(ranked[: len(weights)], weights / weights.sum()),
    ]


def margins(errors: Matrix, groups: Indices) -> Vector:
    """By how many standard errors each proposal's squared `errors` (a row each) exceed the best one's."""
    numbers = np.unique(groups, return_inverse=True)[1]
    squares = np.array([np.bincount(numbers, own**2) for own in errors])  # replicates are one observation
    excess = squares - squares[squares.sum(axis=1).argmin()]
    ratios: Vector = (
        excess.mean(axis=1) * np.sqrt(excess.shape[1]) / (excess.std(axis=1) + np.finfo(float).tiny)
    )
    return ratios


def simplest(errors: Matrix, groups: Indices) -> int:
    """The first proposal that is as good as the best, or behind it by little and within the noise."""
    sizes = np.sqrt(np.mean(errors**2, axis=1))
    close = (margins(errors, groups) <= 1) & (sizes <= np.array(_MOST_FORGONE) * sizes.min())
    close[0] |= sizes[0] <= _AS_GOOD * sizes.min()
    return int(close.argmax())
