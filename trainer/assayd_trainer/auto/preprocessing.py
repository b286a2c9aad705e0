"""The wavelength ranges and chains of steps that the search tries."""

from itertools import combinations

import numpy as np
from scipy.ndimage import median_filter

from assayd.arrays import Matrix, Vector
from assayd.calibration.steps.baseline import Detrend
from assayd.calibration.steps.cut import Range
from assayd.calibration.steps.savgol import SavitzkyGolay
from assayd.calibration.steps.scale import Autoscale
from assayd.calibration.steps.scatter import Snv
from assayd_trainer.chains import Steps

FEWEST_CHANNELS = 20  # fewer are separate sensors or filters, with no neighbours to smooth over
_PARTS = 8


def _odd(number: float) -> int:
    return int(number) // 2 * 2 + 1


def chains(channels: int, kept: int) -> list[Steps]:
    """Chains for `kept` of an axis's channels, the most often useful first."""
    if kept < FEWEST_CHANNELS:
        return [(), (Autoscale(),)]
    usual = _odd(min(max(channels / 48, 11), 41, kept / 3))
    narrow, wide = max(_odd(usual / 2), 5), _odd(min(2 * usual, kept / 2))
    snv = Snv()

    def first(window: int) -> SavitzkyGolay:
        return SavitzkyGolay(window, 2, 1)

    def second(window: int) -> SavitzkyGolay:
        return SavitzkyGolay(window, 2, 2)

    found: list[Steps] = [
        (),
        (first(usual),),
        (first(usual), snv),
        (second(usual), snv),
        (snv,),
        (snv, first(usual)),
        (second(usual),),
        (snv, Detrend()),
        (second(wide), snv),
        (first(narrow),),
        (second(wide),),
        (snv, second(usual)),
        (second(narrow), snv),
        (first(wide),),
    ]
    return list(dict.fromkeys(found))


def probes(channels: int, kept: int) -> list[Steps]:
    """The two chains by which ranges are compared: a derivative, and SNV."""
    found = chains(channels, kept)
    return found[1::3][:2] if len(found) > 2 else found


def cut(axis: Vector, channels: range) -> Steps:
    """The step that keeps some channels; none for all of them."""
    low = float(axis[channels[0]]) if channels[0] > 0 else None
    high = float(axis[channels[-1]]) if channels.stop < len(axis) else None
    return () if low is None and high is None else (Range(low, high),)


def quiet_ranges(spectra: Matrix) -> list[range]:
    """In order of preference: all but the very rough ends, all channels, all but the somewhat rough ends."""
    channels = spectra.shape[1]
    if channels < FEWEST_CHANNELS:
        return [range(channels)]
    roughness = np.pad(np.diff(spectra, 2, axis=1).std(axis=0), 1, mode="edge")
    roughness = median_filter(roughness, _odd(max(channels / 40, 5)), mode="mirror")
    usual = np.quantile(roughness, 0.3)
    found = [np.flatnonzero(roughness <= limit) for limit in (10 * usual, np.inf, 3 * usual)]
    ranges = [range(quiet[0], quiet[-1] + 1) for quiet in found]
    return [own for own in dict.fromkeys(ranges) if len(own) >= FEWEST_CHANNELS]


def parts(channels: range) -> list[range]:
    """Every run of two or more eighths of a range, short of the whole."""
    edges = np.linspace(channels.start, channels.stop, _PARTS + 1).round().astype(int).tolist()
    runs = [
        range(edges[first], edges[last])
        for first, last in combinations(range(_PARTS + 1), 2)
        if last > first + 1
    ]
    return [run for run in runs if FEWEST_CHANNELS <= len(run) < len(channels)]
