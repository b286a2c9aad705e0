import threading

import numpy as np
import pytest

from assayd_trainer import cores, simulator
from tests.support import trained


@pytest.fixture
def threaded(monkeypatch):
    def use(count):
        monkeypatch.setattr(cores, "_FEWEST_VALUES", 0)
        monkeypatch.setattr(cores.os, "cpu_count", lambda: count)

    return use


def test_folds_run_at_once_and_split_no_further(threaded):
    threaded(2)
    both = threading.Barrier(2, timeout=20)

    def outer(number, _):
        both.wait()
        return number, cores.each_fold(lambda *_: threading.get_ident(), [(0, 0)]) == [threading.get_ident()]

    with cores.all_cores(np.ones((2, 2))):
        assert cores.each_fold(outer, [(0, None), (1, None)]) == [(0, True), (1, True)]


@pytest.mark.parametrize(
    "keys",
    [
        {"model": {"name": "lwpls", "components": 4}, "steps": [{"name": "msc"}]},
        {"model": {"name": "ann", "hidden": 2, "committee": 1, "rank": 5}, "steps": []},
        {"selection": {"name": "cars", "rounds": 10}, "steps": []},
    ],
)
def test_a_calibration_does_not_depend_on_the_cores(tmp_path, threaded, keys):
    simulator.write_standards(tmp_path / "standards.csv", 60)
    ids = []
    for count in (1, 3):
        threaded(count)
        training = trained(tmp_path / "out", data=tmp_path / "standards.csv", targets=["Co"], **keys)
        ids.append(training.calibration.id)
    assert ids[0] == ids[1]
