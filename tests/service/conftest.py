import itertools
from contextlib import ExitStack

import pytest

from assayd_trainer import simulator
from tests.service.harness import Daemon
from tests.support import simulated_calibration


def _calibration_folder(factory, model, seed=0):
    folder = factory.mktemp("calibration") / model
    simulated_calibration(folder, model, seed)
    return folder


@pytest.fixture(scope="session")
def pls(tmp_path_factory):
    """The folder of a PLS calibration for the simulator. Copy it before changing it."""
    return _calibration_folder(tmp_path_factory, "pls")


@pytest.fixture(scope="session")
def other_pls(tmp_path_factory):
    """The same from other standards, so with another id."""
    return _calibration_folder(tmp_path_factory, "pls", seed=1)


@pytest.fixture(scope="session")
def lwpls(tmp_path_factory):
    """The folder of an LWPLS calibration for the simulator."""
    return _calibration_folder(tmp_path_factory, "lwpls")


@pytest.fixture(scope="session")
def spectra():
    """200 spectra of the simulated process, on `simulator.AXIS`."""
    return simulator.process(200)[0]


@pytest.fixture
def daemons(tmp_path):
    """Makes a `Daemon` that ends with the test, and starts it unless `start=False`."""
    numbers = itertools.count(1)
    with ExitStack() as stack:

        def make(*streams, start=True, **keys):
            daemon = stack.enter_context(Daemon(tmp_path / f"daemon-{next(numbers)}", *streams, **keys))
            return daemon.start() if start else daemon

        yield make
