"""The transfer methods. Each yields a map for every setting that is worth trying.

S and M are the standards on the secondary and the primary instrument, centred; + is the pseudo-inverse.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.polynomial.legendre import legvander

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.factors import pls_components
from assayd_trainer.transfer.maps import Band, Map, band_of, decompose

Maps = Iterator[tuple[str, Map]]
Factors = tuple[Matrix, Matrix]

RANKS = (1, 2, 3, 4, 6, 8, 10, 12, 15, 20, 30)
WINDOWS = (3, 7, 15)
_MOST_RESPONSES = 60  # PLS2 weighs this many principal components of M


@dataclass(frozen=True)
class Knowledge:
    """What the calibration's own training rows add to the standards.

    `scatter.T @ scatter` is the sum of squares of `rows` centred spectra. Adding `signatures[t]` to a
    spectrum raises target t's prediction by one and leaves the others alone.
    """

    scatter: Matrix
    rows: int
    signatures: Matrix


@dataclass(frozen=True)
class Pairs:
    """Centred standards. `bridge` resamples secondary spectra, and `predictions` are those of M."""

    secondary: Matrix
    primary: Matrix
    bridge: Band
    predictions: Matrix | None = None
    knowledge: Knowledge | None = None
    ranks: tuple[int, ...] = RANKS
    windows: tuple[int, ...] = WINDOWS

    @cached_property
    def resampled(self) -> Matrix:
        """S on the primary's channels."""
        resampled: Matrix = (self.bridge @ self.secondary.T).T
        return resampled

    @cached_property
    def secondary_svd(self) -> tuple[Matrix, Vector, Matrix]:
        return decompose(self.secondary)

    @cached_property
    def primary_svd(self) -> tuple[Matrix, Vector, Matrix]:
        return decompose(self.primary)

    @cached_property
    def bases(self) -> dict[str, tuple[Band, Matrix]]:
        """The bands that thin factors are added to, each with what it leaves of M."""
        bands = {"": self.bridge, ", after the response": _response_band(self)}
        return {name: (band, self.primary - (band @ self.secondary.T).T) for name, band in bands.items()}


def mean_shift(pairs: Pairs) -> Maps:
    """F = I."""
    yield "", Map.banded(pairs.bridge)


def _direct(source: tuple[Matrix, Vector, Matrix], target: Matrix, rank: int) -> Factors:
    scores, lengths, axes = source
    return axes[:rank].T / lengths[:rank], scores[:, :rank].T @ target


def _canonical(source: tuple[Matrix, Vector, Matrix], target: Matrix, basis: Matrix, rank: int) -> Factors:
    """Source to its canonical scores, times the correlations to the target's, and on to the target."""
    scores, lengths, axes = source
    own, correlations, other = np.linalg.svd(scores[:, :rank].T @ basis[:, :rank], full_matrices=False)
    return axes[:rank].T / lengths[:rank] @ own * correlations, other @ basis[:, :rank].T @ target


def _pls(source: tuple[Matrix, Vector, Matrix], target: Matrix, count: int) -> Factors:
    """PLS rotations (channels, components) and the components' scores, which are orthonormal."""
    scores, lengths, axes = source
    gradient = target.T @ scores * lengths
    floor = 1e-20 * float(np.sum(gradient**2))
    directions, _, variances = pls_components(
        gradient, min(count, len(lengths)), lambda direction: lengths**2 * direction, floor=floor
    )
    rotations = directions.T / np.sqrt(variances)
    return axes.T @ rotations, scores * lengths @ rotations


def direct_standardization(pairs: Pairs) -> Maps:
    """F = S+ M, with S cut to a rank."""
    for rank in pairs.ranks:
        yield f"rank {rank}", Map(None, *_direct(pairs.secondary_svd, pairs.primary, rank))


def canonical_correlation(pairs: Pairs) -> Maps:
    """Through the canonical scores of the leading principal components of S and of M."""
    for rank in pairs.ranks:
        factors = _canonical(pairs.secondary_svd, pairs.primary, pairs.primary_svd[0], rank)
        yield f"rank {rank}", Map(None, *factors)


def pls2(pairs: Pairs) -> Maps:
    """Multi-response PLS from S to M."""
    scores, lengths, _ = pairs.primary_svd
    rotations, components = _pls(
        pairs.secondary_svd, (scores * lengths)[:, :_MOST_RESPONSES], max(pairs.ranks)
    )
    loadings = components.T @ pairs.primary
    for rank in pairs.ranks:
        yield f"{rank} components", Map(None, rotations[:, :rank], loadings[:rank])


def spectral_space(pairs: Pairs) -> Maps:
    """F = I + P2+ (P1 - P2), where [P1 P2] are the leading right singular vectors of [M S]."""
    axes = decompose(np.hstack([pairs.primary, pairs.secondary]))[2][: max(pairs.ranks)]
    first, second = np.hsplit(axes, [pairs.primary.shape[1]])
    differences = first - (pairs.bridge @ second.T).T
    for rank in pairs.ranks:
        inverse = np.asarray(np.linalg.pinv(second[:rank], 1e-10), np.float64)
        yield f"rank {rank}", Map(pairs.bridge, inverse, differences[:rank])


def _windows(channels: int, width: int) -> Indices:
    return (np.arange(channels)[:, None] + np.arange(width) - width // 2).clip(0, channels - 1)


def _moments(source: Matrix, target: Matrix, points: Indices) -> Factors:
    """For each channel, its window's cross products with itself and with target minus source."""
    windows = source.T[points]  # (channels, window, standards)
    return windows @ windows.mT, windows @ (target - source).T[:, :, None]


def _filtered(pairs: Pairs, points: Indices, changes: Matrix) -> Band:
    band: Band = pairs.bridge + band_of(points, changes, len(points)) @ pairs.bridge
    return band


def piecewise(pairs: Pairs) -> Maps:
    """Each primary channel regressed on a window of secondary channels, by ridge towards F = I."""
    for width in pairs.windows:
        points = _windows(pairs.primary.shape[1], width)
        squares, products = _moments(pairs.resampled, pairs.primary, points)
        sizes = np.trace(squares, axis1=1, axis2=2)[:, None, None]
        for penalty in (1e-2, 1e-4, 1e-6):
            ridge = (penalty * sizes + (sizes == 0)) * np.eye(width)
            changes = np.linalg.solve(squares + ridge, products)[:, :, 0]
            yield f"window {width}, ridge {penalty:g}", Map.banded(_filtered(pairs, points, changes))


def _response_band(pairs: Pairs, width: int = 5, degree: int = 3) -> Band:
    channels = pairs.primary.shape[1]
    if channels < 4 * width:
        return pairs.bridge
    points = _windows(channels, width)
    # Fitted on slopes, since baselines differ by chance and would otherwise outweigh the bands.
    squares, products = _moments(
        np.gradient(pairs.resampled, axis=1), np.gradient(pairs.primary, axis=1), points
    )
    smooth = legvander(np.linspace(-1, 1, channels), degree)
    reached = np.diff(pairs.bridge.indptr) > 0
    inner = reached[_windows(channels, width + 2)].min(axis=1)  # not across the secondary's ends
    inner[: width // 2 + 1] = inner[-(width // 2) - 1 :] = False
    terms = smooth * inner[:, None]
    normal = np.tensordot(squares, terms[:, :, None] * terms[:, None], (0, 0)).transpose(0, 2, 1, 3)
    size = width * (degree + 1)
    solution = np.linalg.lstsq(normal.reshape(size, size), (products[:, :, 0].T @ terms).ravel(), 1e-10)[0]
    return _filtered(pairs, points, smooth @ solution.reshape(width, -1).T * reached[:, None])


def response(pairs: Pairs) -> Maps:
    """A five-point filter whose taps are cubics along the axis: gain, wavelength error and bandwidth."""
    yield "", Map.banded(pairs.bases[", after the response"][0])


def ridge(pairs: Pairs) -> Maps:
    """F = I + (S'S + penalty)^-1 S'(M - S): direct standardization shrunk towards the mean shift."""
    scores, lengths, axes = pairs.secondary_svd
    for name, (band, left_over) in pairs.bases.items():
        right = scores.T @ left_over
        for penalty in (1e-2, 1e-3, 1e-4, 1e-5):
            left = axes.T * (lengths / (lengths**2 + penalty * (lengths @ lengths)))
            yield f"penalty {penalty:g}{name}", Map(band, left, right)


def wiener(pairs: Pairs) -> Maps:
    """F = (C + N)^-1 C, the expected primary spectrum where x is one of covariance C plus noise N.

    C comes from every training row and not only from the standards, with a floor for what none of them
    shows. N is a share of the covariance of S - M.
    """
    assert pairs.knowledge is not None
    count = len(pairs.primary)
    _, lengths, axes = decompose(np.vstack([pairs.knowledge.scatter, pairs.primary]))
    variances = lengths**2 / (pairs.knowledge.rows + count)
    for name, (band, left_over) in pairs.bases.items():
        _, sizes, shapes = decompose(left_over)
        noise = sizes[:, None] * shapes / np.sqrt(count)
        along = noise @ axes.T
        outside = noise - along @ axes
        for floor in (1e-4, 1e-6, 1e-8):
            level = floor * float(np.sum(noise**2)) + 1e-14 * variances.sum() + np.finfo(float).tiny
            weighed = outside / level + along / (variances + level) @ axes  # noise @ inverse of C
            pulled, overlap = band.T @ weighed.T, weighed @ noise.T
            for share in (0.3, 1.0):
                left = pulled @ np.linalg.inv(overlap + np.eye(len(noise)) / share)
                yield f"floor {floor:g}, noise {share:g}{name}", Map(band, left, -noise)


def _between_scores(way: str, source: Matrix, target: Matrix) -> Matrix:
    """The map between two sets of scores. CCA and PLS2 drop the weakest third, or they would equal DS."""
    parts, rank = decompose(source), -(-2 * source.shape[1] // 3)
    if way == "ds":
        left, right = _direct(parts, target, source.shape[1])
    elif way == "cca":
        left, right = _canonical(parts, target, decompose(target)[0], source.shape[1])
        left, right = left[:, :rank], right[:rank]
    else:
        left, components = _pls(parts, target, rank)
        right = components.T @ target
    return left @ right


def informative_components(way: str, pairs: Pairs) -> Maps:
    """Map the PLS1 scores of S to those of M, for each target, with M's predictions as references.

    The scores give a value per target, which `signatures` turn into a spectrum that any model can read.
    """
    assert pairs.predictions is not None and pairs.knowledge is not None
    ranks = [rank for rank in pairs.ranks if rank <= 12] or pairs.ranks
    lefts = np.zeros((len(ranks), pairs.secondary.shape[1], pairs.predictions.shape[1]))
    for target, values in enumerate(pairs.predictions.T):
        rotations, source = _pls(pairs.secondary_svd, values[:, None], max(ranks))
        scores = _pls(pairs.primary_svd, values[:, None], max(ranks))[1]
        loadings = scores.T @ values
        for left, rank in zip(lefts, ranks, strict=True):
            if source.size and scores.size:  # each score is weighed by what it says of the target
                between = _between_scores(way, source[:, :rank], (scores * loadings)[:, :rank])
                left[:, target] = rotations[:, :rank] @ between.sum(axis=1)
    for left, rank in zip(lefts, ranks, strict=True):
        yield f"{rank} components", Map(None, left, pairs.knowledge.signatures)


METHODS: dict[str, Callable[[Pairs], Maps]] = {
    "mean-shift": mean_shift,
    "ds": direct_standardization,
    "pds": piecewise,
    "pls2": pls2,
    "cca": canonical_correlation,
    "sst": spectral_space,
    "ic-ds": partial(informative_components, "ds"),
    "ic-cca": partial(informative_components, "cca"),
    "ic-pls2": partial(informative_components, "pls2"),
    "response": response,
    "ridge": ridge,
    "wiener": wiener,
}
