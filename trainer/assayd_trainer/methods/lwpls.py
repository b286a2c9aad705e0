"""Choose an LWPLS model's settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace as replace_fields

from assayd.arrays import Indices, Matrix
from assayd.calibration.folds import MOST_HELD_OUT, Folds, thin
from assayd.calibration.models.library import Library
from assayd.calibration.models.lwpls import LocalModel, Lwpls
from assayd.errors import AssaydError
from assayd_trainer.cores import each_fold
from assayd_trainer.methods.base import Count, Method, Trial, require_rank
from assayd_trainer.methods.compression import Case, compress
from assayd_trainer.methods.pls import component_range, fit_pls

_PHIS = (0.2, 0.4, 0.8, 1.6, 3.2)
_DISTANCE_COMPONENTS = (5, 10, 20)
_SEARCH_RANK = 80  # close enough to compare settings, and several times quicker
_SEARCH_ROWS = 600


@dataclass(repr=False, eq=False)
class LWPLS(Method):
    """Locally weighted PLS. With `phi` and `components` given and nothing else, it is the basic definition.

    `distance = "pls"` measures on `distance_components` whitened global PLS scores (Lesnoff 2020).
    `neighbors` keeps the nearest rows only. `average_from` averages the predictions with that many
    up to `components` components (Lesnoff 2023). `rank` is the number of principal axes that the
    library keeps; with `refine` it keeps the rest too, for the fits whose doubt reaches that number.
    """

    name = "lwpls"

    components: Count | None = None
    phi: Annotated[float, Meta(ge=1e-3)] | None = None
    average_from: Count | None = None
    distance: Literal["euclidean", "pls"] | None = None
    distance_components: Count | None = None
    neighbors: Annotated[int, Meta(ge=2)] | None = None
    rank: Count | Literal["full"] | None = None
    refine: Annotated[float, Meta(ge=0)] | None = None
    joint: bool = False

    @property
    def together(self) -> bool:
        return self.joint

    @property
    def complete(self) -> bool:
        measured = self.distance != "pls" or self.distance_components is not None
        return self.phi is not None and self.components is not None and measured

    def check(self, spectra: Matrix, references: Matrix) -> None:
        require_rank(self.components, spectra)
        count = self.components or self.average_from or 1
        if (self.average_from or 1) > count:
            raise AssaydError(f"average_from = {self.average_from} is above components = {count}. Lower it.")
        if self.neighbors is not None and self.neighbors <= count:
            raise AssaydError(f"neighbors = {self.neighbors} cannot support {count} components. Use more.")
        if isinstance(self.rank, int) and self.rank < count:
            raise AssaydError(
                f"rank = {self.rank} cannot support {count} components. Raise it or leave it out."
            )
        if self.refine is not None and not isinstance(self.rank, int):
            raise AssaydError("`refine` needs a number for `rank`. Give one, or leave both out.")
        if self.distance == "euclidean" and self.distance_components is not None:
            raise AssaydError('`distance_components` needs distance = "pls". Remove one of the two.')

    def build(self, spectra: Matrix, references: Matrix) -> Lwpls:
        rank = self.rank if isinstance(self.rank, int) else None
        return self.on_library(Library.of(spectra, rank, self.refine is not None), spectra, references)

    def on_library(self, library: Library, spectra: Matrix, references: Matrix) -> Lwpls:
        """The model on a library that was already made from `spectra`."""
        assert self.components is not None and self.phi is not None
        counts = ((self.average_from or self.components, self.components),) * references.shape[1]
        model = Lwpls(library, references.copy(), counts, float(self.phi), self.neighbors, joint=self.joint)
        if library.tail is not None:
            model = replace_fields(model, refine=self.refine)
        if self.distance_components is None:
            return model
        projection = fit_pls(spectra, references, self.distance_components).rotations.T.copy()
        return replace_fields(model, projection=projection, positions=(spectra - library.mean) @ projection)

    def affordable_rows(self, spectra: Matrix) -> int:
        rank = self.rank if isinstance(self.rank, int) else min(spectra.shape)
        return int(
            np.clip(1e9 / (min(self.neighbors or len(spectra), len(spectra)) * rank), 300, MOST_HELD_OUT)
        )

    def trials(self, spectra: Matrix, references: Matrix, folds: Folds) -> Iterator[Trial]:
        basic = self.phi is not None and self.components is not None
        most = max(component_range(spectra, folds, self.components), self.average_from or 1)
        most = min(most, (self.neighbors or most + 1) - 1, self.rank if isinstance(self.rank, int) else most)
        families = [
            replace(self, phi=phi, distance="pls" if count else "euclidean", distance_components=count)
            for count in self._distances(most, basic)
            for phi in ([self.phi] if self.phi else _PHIS)
        ]
        paths = np.full((len(families), len(spectra), most, references.shape[1]), np.nan, np.float32)
        level = references.mean(axis=0)

        def follow(fitted: Indices, held: Indices) -> None:
            own, known = spectra[fitted], references[fitted] - level
            library = Library.of(own, max(_SEARCH_RANK, 2 * most))
            for path, family in zip(paths, families, strict=True):
                model = replace(family, components=most).on_library(library, own, known)
                path[held] = LocalModel(model).path(spectra[held])

        each_fold(follow, thin(folds, int(np.clip(6e6 / len(spectra), 200, _SEARCH_ROWS))))
        tested = np.isfinite(paths[0, :, 0, 0])
        for number, (path, family) in enumerate(zip(paths[:, tested] + level, families, strict=True)):
            for last in range(self.average_from or 1, most + 1):
                firsts = [self.average_from] if self.average_from or basic else [None, (last + 1) // 2]
                for style, first in enumerate(firsts):
                    predicted = path[:, (first or last) - 1 : last].mean(axis=1)
                    method = replace(family, components=last, average_from=first)
                    eligible = self.components in (None, last)
                    yield Trial.of(method, last, predicted, references[tested], (number, style), eligible)

    def _distances(self, most: int, basic: bool) -> list[int | None]:
        """The numbers of PLS scores to measure distance on; None stands for the whole spectrum."""
        if self.distance_components is not None:
            return [self.distance_components]
        if self.distance == "euclidean" or (basic and self.distance is None):
            return [None]
        counts = sorted({min(count, most) for count in _DISTANCE_COMPONENTS})
        return [*counts] if self.distance == "pls" else [None, *counts]

    def settle(self, spectra: Matrix, references: Matrix, folds: Folds) -> Self:
        """Without a given rank, compress as far as keeps every held-out prediction within the tolerance."""
        if self.rank is not None:
            return self

        def case(fitted: Indices, held: Indices) -> Case:
            own = spectra[fitted]
            return self.on_library(Library.of(own), own, references[fitted]), held

        cases = each_fold(case, thin(folds, self.affordable_rows(spectra)))
        rank, refine = compress(cases, spectra, references)
        return replace(self, rank=rank or "full", refine=refine)
