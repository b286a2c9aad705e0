"""Complete fitted members with what judges their results: domains, raw limits and intervals."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Rows, Target
from assayd.calibration.domain import Domain, fit_domain
from assayd.calibration.encoding import encode, fingerprint
from assayd.calibration.folds import make_folds
from assayd.calibration.intervals import half_width
from assayd.calibration.raw import RawLimits
from assayd.calibration.runtime import channels_in_use
from assayd.calibration.steps import Chain

_ROUNDING = 2e-4  # of a raw spectrum's spread: about what printing four decimals does, with a margin


def rounding(chain: Chain, spectra: Matrix) -> Matrix:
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
    fractions = np.full((len(rows.ids), len(names), 3), np.nan)
    judged: set[tuple[str, str]] = set()
    fitted: dict[tuple[str, bytes], tuple[Domain, Matrix]] = {}
    completed = []
    for member in members:
        # A fault may show after one member's steps alone, so every chain of a blend has its domain.
        steps = member.steps if member.domain_steps is None else member.domain_steps
        view = fingerprint(encode(steps)[0])
        if judged.issuperset((view, name) for name in member.targets):
            completed.append(replace(member, domain=None))
            continue
        judged.update((view, name) for name in member.targets)
        columns = np.array([names.index(name) for name in member.targets])
        known = np.flatnonzero(np.isfinite(rows.references[:, columns]).all(axis=1))
        if (key := (view, known.tobytes())) not in fitted:
            own, chain = rows.take(known), Chain(steps, axis)
            own_folds = make_folds(own.groups, folds, seed)
            fitted[key] = fit_domain(chain(own.spectra), own_folds, rounding(chain, own.spectra))
        domain, held_out = fitted[key]
        cells = np.ix_(known, columns)
        fractions[cells] = np.fmax(fractions[cells], held_out[:, None])
        completed.append(replace(member, domain=domain))
    targets = []
    for at, name in enumerate(names):
        lowest, highest = float(np.nanmin(rows.references[:, at])), float(np.nanmax(rows.references[:, at]))
        half = half_width(rows.residuals[:, at], fractions[:, at].max(axis=1))
        targets.append(Target(name, units[name], lowest, highest, max(half, 1e-6 * (highest - lowest))))
    used = channels_in_use([Chain(member.steps, axis) for member in members])
    raw_limits = RawLimits.of(rows.spectra[:, used])
    mean = rows.spectra.mean(axis=0)
    return Definition(axis, axis_unit, kind, mean, raw_limits, tuple(targets), tuple(completed)), fractions
