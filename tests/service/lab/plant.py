"""An analyzer and a lab that feed one stream of a real daemon. The benchmarks use this too."""

import itertools
from dataclasses import dataclass

import numpy as np

from tests.service.harness import zmq_stream

_numbers = itertools.count(1)


def auto_stream(calibration, name="line", **keys):
    return zmq_stream(calibration, name, adapt="auto", **keys)


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


@dataclass
class Check:
    """Results against true values. `misled` is the share that was good with an interval that missed."""

    errors: np.ndarray
    good: float
    misled: float

    @property
    def rmsep(self):
        return rms(self.errors)

    @classmethod
    def of(cls, results, target, true):
        values = [result["values"][target] for result in results]
        good = np.array([value["quality"] == "good" for value in values])
        held = np.array(
            [value["low"] <= each <= value["high"] for value, each in zip(values, true, strict=True)]
        )
        return cls(np.array([value["value"] for value in values]) - true, good.mean(), np.mean(good & ~held))


class Line:
    def __init__(self, daemon, name="line"):
        self.daemon, self.name = daemon, name

    def status(self):
        return self.daemon.status(self.name)

    def measure(self, spectra, **header):
        """The results of some spectra, each of which gets a new id."""
        before = self.status()["sequence"]
        for spectrum in spectra:
            self.daemon.push(spectrum, self.name, binary=True, **{"id": f"s{next(_numbers)}"} | header)
        return self.daemon.results(len(spectra), self.name, before)

    def hand_in(self, rows, status=200):
        return self.daemon.post(f"/api/lab?stream={self.name}", rows, status)

    def teach(self, spectra, **values):
        """Measure spectra, and hand in their lab values as one table. Gives their ids."""
        ids = [result["id"] for result in self.measure(spectra)]
        rows = [
            {"id": id} | {name: float(own[at]) for name, own in values.items()} for at, id in enumerate(ids)
        ]
        assert self.hand_in(rows)["problems"] == []
        return ids

    def check(self, spectra, target, true):
        return Check.of(self.measure(spectra), target, true)

    def follow(self, spectra, target, true, typed=None):
        """Measure each spectrum and then hand in its value, perhaps as it was mistyped."""
        results = []
        for spectrum, value in zip(spectra, true if typed is None else typed, strict=True):
            results += self.measure([spectrum])
            self.hand_in({"id": results[-1]["id"], target: float(value)})
        return Check.of(results, target, true)

    def pairs(self):
        return self.daemon.get(f"/api/lab?stream={self.name}")
