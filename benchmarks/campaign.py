"""The fault campaign at full size, on a real daemon process. Name scenarios to run only those."""

import sys
import tempfile
import time
from pathlib import Path

from benchmarks.common import print_table
from tests.service.faults import SCENARIOS, Rig
from tests.support import simulated_calibration


def rows(names, scratch):
    calibrations = [scratch / "first", scratch / "second"]
    for seed, folder in enumerate(calibrations):
        simulated_calibration(folder, seed=seed)
    for name in names:
        run, _, size = SCENARIOS[name]
        began = time.monotonic()
        with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), *calibrations) as rig:
            yield run.__doc__.format(size), *run(rig, size), round(time.monotonic() - began)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        header = ["Fault", "Spectra", "Lost", "Twice", "Wrong", "Seconds"]
        print_table(header, rows(sys.argv[1:] or SCENARIOS, Path(place)))
