"""What a fault scenario runs on: a daemon, spectra that are all different, and an audit of the results."""

import csv
import random
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import numpy as np

from assayd import load
from assayd_trainer import simulator
from tests.service.harness import Daemon, folder_stream, two_columns

SETTLE = 0.2
SCENARIOS = {}


class Tally(NamedTuple):
    spectra: int
    lost: int
    duplicated: int
    wrong: int


class Rig(ExitStack):
    """Makes spectra that are all different, and audits what a daemon made of them."""

    def __init__(self, folder, calibration, other_calibration):
        super().__init__()
        self.folder, self.calibration, self.other_calibration = folder, calibration, other_calibration
        self.random, self.made, self.daemon = random.Random(0), {}, None
        self._generator = np.random.default_rng(0)

    def on(self, *streams, **keys):
        outputs = [{"type": "csv", "path": "csv"}]
        self.daemon = self.enter_context(Daemon(self.folder, *streams, outputs=outputs, **keys))
        return self.daemon

    def on_files(self, calibration=None, **source):
        return self.on(folder_stream(calibration or self.calibration, source={"settle": SETTLE, **source}))

    def spectrum(self, id):
        """A new spectrum, whose result is due under `id`."""
        amounts = self._generator.uniform(simulator.LOWEST, simulator.HIGHEST, (1, 3))
        self.made[id] = simulator.measure(amounts, self._generator)[0]
        return self.made[id]

    def content(self, name):
        return two_columns(simulator.AXIS, self.spectrum(name))

    def write(self, count, subfolder=""):
        for _ in range(count):
            name = f"{len(self.made)}.csv"
            (self.daemon.incoming() / subfolder / name).write_bytes(self.content(name))

    def push(self, count):
        for _ in range(count):
            name = str(len(self.made))
            self.daemon.push(self.spectrum(name), id=name, sequence=len(self.made))

    def wait(self, bad=0):
        """Until every spectrum made so far can have had its result."""
        wanted = len(self.made) + bad
        self.daemon.wait_for(lambda: self.daemon.status()["sequence"] >= wanted, f"{wanted} results", 300)

    @contextmanager
    def meanwhile(self, step):
        """Repeat a step on another thread."""
        done = threading.Event()
        thread = threading.Thread(target=lambda: [step() for _ in iter(done.is_set, True)])
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def audit(self, bad=0):
        """Restart, so that whatever would be predicted twice has its chance; then stop and count."""
        self.wait(bad)
        self.daemon.restart()
        if "path" in self.daemon.settings["stream"][0]["source"]:
            self.write(1)
            self.wait(bad)
            time.sleep(2 * SETTLE)
        results = self.daemon.results()
        self.daemon.stop()
        assert [each["sequence"] for each in results] == list(range(1, len(results) + 1))
        in_csv = Counter()
        for path in (self.folder / "csv").glob(f"{results[0]['stream']}-*.csv"):
            with path.open(newline="", encoding="utf-8") as file:
                in_csv.update((int(row["sequence"]), row["id"] or None) for row in csv.DictReader(file))
        in_journal = Counter((each["sequence"], each["id"]) for each in results)
        valued = [each for each in results if each["quality"] != "bad"]
        assert len(results) - len(valued) == bad, [each["reasons"] for each in results if each not in valued][
            :9
        ]
        given, due = Counter(each["id"] for each in valued), Counter(iter(self.made))
        calibrations = {each.id: each for each in map(load, (self.calibration, self.other_calibration))}
        wrong = sum(
            abs(each["values"]["Co"]["value"] - right.values["Co"].value) > 1e-6
            for each in valued
            for right in [calibrations[each["calibration"]].predict(self.made[each["id"]])]
        )
        lost = (due - given).total() + (in_journal - in_csv).total()
        return Tally(len(self.made), lost, (given - due).total() + (in_csv - in_journal).total(), wrong)


def scenario(short, long):
    """Register a function of a rig and a size, whose docstring names the fault with {} for that size."""

    def register(function):
        SCENARIOS[function.__name__] = (function, short, long)
        return function

    return register
