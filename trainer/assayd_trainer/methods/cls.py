"""Classical least squares."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from assayd.arrays import Matrix
from assayd.calibration.models import Linear
from assayd.errors import AssaydError
from assayd.spectra import Table, read_table
from assayd.spectra.align import Aligner, spectrum_from
from assayd_trainer.methods.base import Context, Finding, Method

_ROUNDING = 1e-11


def _concentrations(table: Table, targets: list[str]) -> Matrix:
    """From the targets' columns; without any, a row that is named for a target holds one unit of it."""
    if any(table.has(name) for name in targets):
        return np.nan_to_num(np.column_stack([table.numbers(name) for name in targets]))
    return np.array([[float(row.casefold() == name.casefold()) for name in targets] for row in table.ids])


def _read_pure(path: Path, context: Context) -> Matrix:
    """K from a table of pure spectra, preprocessed: a row per target, then one per other absorber."""
    table, targets = read_table(path), list(context.targets)
    amounts = _concentrations(table, targets)
    if np.linalg.matrix_rank(amounts) < len(targets):
        raise AssaydError(
            f"{path} does not give a spectrum for each of {', '.join(targets)}. It needs a row for each, "
            "with the concentration in the target's column."
        )
    align = Aligner(context.raw_axis, None, None, slice(0, len(context.raw_axis)))
    try:
        aligned = np.array([align(spectrum_from(row, table.axis, None, None)) for row in table.spectra])
    except AssaydError:
        raise AssaydError(
            f"{path} covers {table.axis[0]:g}-{table.axis[-1]:g}, but the standards need "
            f"{context.raw_axis[0]:g}-{context.raw_axis[-1]:g} without gaps. Export both on the same axis."
        ) from None
    with np.errstate(all="ignore"):
        spectra = context.prepare(aligned)
    for row in np.flatnonzero(~np.isfinite(spectra).all(axis=1))[:1]:
        raise AssaydError(
            f"{table.place(row)}: the spectrum is not finite after the steps. Correct that row."
        )
    return np.vstack([np.linalg.pinv(amounts) @ spectra, spectra[~amounts.any(axis=1)]])


@dataclass(repr=False, eq=False)
class CLS(Method):
    """Beer's law for all targets at once: K = C+ A, and c = a K+. `center = False` allows no background.

    In a recipe, `pure` names a table of pure spectra to take K from. In a notebook, fit on them instead.
    """

    name = "cls"

    center: bool = True
    pure: Path | None = None

    def __post_init__(self) -> None:
        self._pure_spectra: Matrix | None = None

    @property
    def together(self) -> bool:
        return True

    @property
    def complete(self) -> bool:
        return True

    def within(self, context: Context) -> Self:
        if self.pure is None:
            return self
        own = replace(self)
        own._pure_spectra = _read_pure(self.pure, context)
        return own

    def sensitivities(self, spectra: Matrix, references: Matrix) -> Matrix:
        """K: each absorber's spectrum at unit concentration, (absorbers, channels)."""
        if self.pure is None:
            amounts = references - references.mean(axis=0) * self.center
            scale = np.abs(amounts).max(axis=0).clip(min=1e-300)  # targets may differ greatly in size
            found: Matrix = np.linalg.pinv(amounts / scale, _ROUNDING) @ spectra / scale[:, None]
            return found
        if self._pure_spectra is None:
            raise AssaydError("`pure` is for recipes. Fit CLS(center=False) on the pure spectra instead.")
        return self._pure_spectra

    def check(self, spectra: Matrix, references: Matrix) -> None:
        targets = references.shape[1]
        rank = np.linalg.matrix_rank(_unit_rows(self.sensitivities(spectra, references))[:targets], _ROUNDING)
        if rank < targets:
            cause = "the pure spectra depend on each other"
            if self.pure is None:
                cause = "their concentrations vary together (as when they add up to a constant)"
            if spectra.shape[1] < targets:
                cause = f"there are only {spectra.shape[1]} wavelengths"
            raise AssaydError(
                f"CLS cannot tell the {targets} targets apart, since {cause}. Add independent standards or "
                "wavelengths, try center = false, or use PLS."
            )

    def build(self, spectra: Matrix, references: Matrix) -> Linear:
        absorbers, targets = self.sensitivities(spectra, references), references.shape[1]
        inverse = np.linalg.pinv(_unit_rows(absorbers), _ROUNDING)[:, :targets]
        coefficients = inverse / _lengths(absorbers[:targets])
        return Linear(
            coefficients, (references.mean(axis=0) - spectra.mean(axis=0) @ coefficients) * self.center
        )

    def findings(self, spectra: Matrix, references: Matrix, context: Context) -> list[Finding]:
        absorbers = self.sensitivities(spectra, references)
        net = 1 / _lengths(self.build(spectra, references).coefficients.T)
        rows = [
            (
                name,
                f"{context.axis[np.abs(own).argmax()]:g}",
                float(signal),
                float(signal / np.linalg.norm(own)),
            )
            for name, own, signal in zip(context.targets, absorbers, net, strict=False)
        ]
        text = (
            f"The absorbers' spectra come from {self.pure.name if self.pure else 'the standards'}. "
            "Sensitivity is the length of the part that no other one shares, and selectivity that part's "
            "share. CLS is right only if every absorber that varies is in the model."
        )
        return [Finding("Pure spectra", text, ("Target", "Strongest at", "Sensitivity", "Selectivity"), rows)]


def _lengths(rows: Matrix) -> Matrix:
    lengths: Matrix = np.linalg.norm(rows, axis=1)
    return np.where(lengths > 0, lengths, 1)


def _unit_rows(rows: Matrix) -> Matrix:
    return rows / _lengths(rows)[:, None]
