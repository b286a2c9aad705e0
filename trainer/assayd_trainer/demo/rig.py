"""The demo's calibrations and its daemon, a process of its own that is reached as any client would."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import zmq

from assayd.calibration import Calibration
from assayd.errors import AssaydError
from assayd.service.messages import Result
from assayd.service.state import StateFolder
from assayd_trainer import simulator
from assayd_trainer.dataset import load_dataset
from assayd_trainer.export import export
from assayd_trainer.recipe import read_recipe
from assayd_trainer.training import train

ANALYZER, FERMENTER = "uv-vis-simulated", "fermenter"

_PATIENCE_SECONDS = 30
_METALS = """\
data = "metals-standards.csv"
targets = ["Co", "Ni", "Cr"]
units = { Co = "g/L", Ni = "g/L", Cr = "g/L" }
axis_unit = "nm"
kind = "absorbance"
steps = []

[model]
name = "lwpls"
components = 6
phi = 0.8
"""
_CONFIG = """\
state = "state"

[http]
listen = "127.0.0.1:0"

[[stream]]
name = "{analyzer}"
calibration = "metals"
source = {{ type = "zmq", socket = "pull", bind = "{spectra}" }}

[[stream]]
name = "{fermenter}"
calibration = "glucose"
source = {{ type = "folder", path = "incoming" }}
adapt = "auto"

[[output]]
type = "zmq"
bind = "{results}"
"""


def write_metals_recipe(folder: Path) -> Path:
    """Write simulated standards and a recipe for them; returns the recipe's file."""
    simulator.write_standards(folder / "metals-standards.csv")
    (folder / "metals.toml").write_text(_METALS, "utf-8")
    return folder / "metals.toml"


def calibrate(path: Path) -> Calibration:
    """Train a recipe into the folder of its own name."""
    recipe = read_recipe(path)
    training = train(recipe, load_dataset(recipe), path)
    export(training, path.with_suffix(""))
    return training.calibration


class Rig:
    """A config in `folder`, on free loopback ports, and while `running` its daemon."""

    def __init__(self, folder: Path) -> None:
        self.config, self.incoming = folder / "daemon.toml", folder / "incoming"
        self.state, self._log = StateFolder(folder / "state"), folder / "daemon.log"
        with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
            self.feed, self._results = (f"tcp://127.0.0.1:{each.getsockname()[1]}" for each in (one, other))
        self.incoming.mkdir()
        names = {"analyzer": ANALYZER, "fermenter": FERMENTER, "spectra": self.feed, "results": self._results}
        self.config.write_text(_CONFIG.format(**names), "utf-8")

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the daemon, and subscribe to all that it publishes."""
        command = [sys.executable, "-m", "assayd", "run", str(self.config)]
        with (
            self._log.open("wb") as log,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as self._process,
            zmq.Context() as context,
            context.socket(zmq.SUB) as self._subscriber,
        ):
            try:
                self._subscriber.linger, self._subscriber.rcvhwm = 0, 0
                self._subscriber.subscribe("")
                self._subscriber.connect(self._results)
                next(self._messages())  # a heartbeat shows that the daemon is up and has the subscription
                yield
            finally:
                self._process.terminate()

    def results(self) -> Iterator[Result]:
        """The results as they are published."""
        return (
            msgspec.json.decode(body, type=Result)
            for topic, body in self._messages()
            if topic.startswith(b"result/")
        )

    def _messages(self) -> Iterator[list[bytes]]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            if self._subscriber.poll(100):
                yield self._subscriber.recv_multipart()
        raise AssaydError(f"The demo's daemon does not answer. Its log:\n{self._log.read_text('utf-8')}")
