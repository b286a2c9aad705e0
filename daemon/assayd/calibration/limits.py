"""Complete fitted members with what judges their results: domains, raw limits and intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Rows, Target
from assayd.calibration.domain import fit_domain
from assayd.calibration.folds import make_folds
from assayd.calibration.intervals import half_width
from assayd.calibration.raw import RawLimits
from assayd.calibration.runtime import channels_in_use
from assayd.calibration.steps import Chain

_ROUNDING = 2e-4  # of a raw spectrum's spread: about what printing four decimals does, with a margin


def _rounding(chain: Chain, spectra: Matrix) -> Matrix:
    """What rounding noise in some raw spectra becomes after preprocessing."""
    spectra = spectra[:: max(len(spectra) // 16, 1)]
    used = spectra[:, chain.used]
    size = _ROUNDING * (np.median(used.std(axis=1)) or np.abs(used).mean())
    with np.errstate(all="ignore"):
        noisy = chain(spectra + np.random.default_rng(0).normal(0, size, spectra.shape))
    return np.nan_to_num(noisy - chain(spectra))


def define(
    members: Sequence[Member],
    rows: Rows,
    units: Mapping[str, str],
    axis: Vector,
    axis_unit: str | None,
    kind: str | None,
    folds: int = 10,
    seed: int = 0,
) -> tuple[Definition, Matrix]:
    """A definition from members fitted on `rows`, whose columns follow the targets in `units`.

    Also returns each row's held-out domain fractions by target, (rows, targets, 3); NaN where unknown.
    """
    names = list(units)
    chains = [Chain(member.steps, axis) for member in members]
    fractions = np.full((len(rows.ids), len(names), 3), np.nan)
    judged: set[str] = set()
    completed = []
    for member, chain in zip(members, chains, strict=True):
        domain = None
        if unjudged := [names.index(name) for name in member.targets if name not in judged]:
            known = np.flatnonzero(
                np.isfinite(rows.references[:, list(map(names.index, member.targets))]).all(axis=1)
            )
            own = rows.take(known)
            domain, held_out = fit_domain(
                chain(own.spectra), make_folds(own.groups, folds, seed), _rounding(chain, own.spectra)
            )
            fractions[np.ix_(known, unjudged)] = held_out[:, None]
            judged.update(member.targets)
        completed.append(replace(member, domain=domain))
    targets = []
    for at, name in enumerate(names):
        lowest, highest = float(np.nanmin(rows.references[:, at])), float(np.nanmax(rows.references[:, at]))
        half = half_width(rows.residuals[:, at], fractions[:, at].max(axis=1))
        targets.append(Target(name, units[name], lowest, highest, max(half, 1e-6 * (highest - lowest))))
    raw_limits = RawLimits.of(rows.spectra[:, channels_in_use(chains)])
    mean = rows.spectra.mean(axis=0)
    return Definition(axis, axis_unit, kind, mean, raw_limits, tuple(targets), tuple(completed)), fractions
