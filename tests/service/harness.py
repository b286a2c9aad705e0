"""A real daemon process, and the clients that talk to it. The benchmarks use this too."""

import http.client
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np
import tomli_w
import zmq

PATIENCE = 60.0
WINDOWS = sys.platform == "win32"
# Ctrl+C needs a shared console, which tests lack. On Windows the daemon raises it itself once a file appears.
_STOPPED_BY_FILE = """
import os, runpy, signal, sys, threading, time
def watch():
    while not os.path.exists(sys.argv[-1] + ".stop"):
        time.sleep(0.1)
    os.remove(sys.argv[-1] + ".stop")
    signal.raise_signal(signal.SIGINT)
threading.Thread(target=watch, daemon=True).start()
runpy.run_module("assayd", run_name="__main__")
"""
_ENTRY = ["-c", _STOPPED_BY_FILE] if WINDOWS else ["-m", "assayd"]


def wait_for(condition, what="the condition", seconds=PATIENCE):
    """Poll until `condition()` gives something true, and return that."""
    deadline, pause = time.monotonic() + seconds, 0.002
    while not (outcome := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return outcome


def free_port():
    """A free port below those that the system hands out, so that it stays free over a restart."""
    while True:
        port = 10_000 + secrets.randbelow(22_000)
        with suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port))
            return port


def endpoint():
    """A free ZeroMQ endpoint on loopback."""
    return f"tcp://127.0.0.1:{free_port()}"


def zmq_stream(calibration, name="line", **keys):
    """A `[[stream]]` with a PULL source on a free port."""
    source = {"type": "zmq", "socket": "pull", "bind": endpoint()}
    return {"name": name, "calibration": calibration, "source": source, **keys}


def folder_stream(calibration, name="files", source=(), **keys):
    """A `[[stream]]` that watches the folder of its own name, beside the config."""
    source = {"type": "folder", "path": name, **dict(source)}
    return {"name": name, "calibration": calibration, "source": source, **keys}


def two_columns(axis, values):
    """A spectrum as the bytes of a two-column CSV file."""
    return "".join(f"{x:.10g},{y:.10g}\n" for x, y in zip(axis, values, strict=True)).encode()


def frames(values, binary=False, **header):
    """A spectrum as a message."""
    if binary:
        return [json.dumps(header | {"dtype": "<f8"}).encode(), np.asarray(values, "<f8").tobytes()]
    return [json.dumps(header | {"values": np.asarray(values).tolist()}).encode()]


def _plain(value):
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value


class Daemon:
    """`assayd run` on a config in `folder`. Streams and outputs are given as their TOML tables.

    A ZeroMQ output is added for `subscribe`, and watched folders are made. A method that takes a stream
    uses the first by default. Results and statuses are the published JSON, as dictionaries.
    """

    def __init__(self, folder, *streams, outputs=(), **keys):
        self.folder = Path(folder)
        self.config, self.state = self.folder / "daemon.toml", self.folder / "state"
        self.publisher = endpoint()
        outputs = [{"type": "zmq", "bind": self.publisher}, *outputs]
        self.settings = {"state": "state", **keys, "stream": list(streams), "output": outputs}
        self.process = None
        self._context, self._closing, self._senders = zmq.Context(), ExitStack(), {}
        self.folder.mkdir(parents=True, exist_ok=True)
        for stream in streams:
            if path := (stream.get("source") or {}).get("path"):
                (self.folder / path).mkdir(parents=True, exist_ok=True)
        self.write_config()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self._closing.close()
        self._context.term()

    def write_config(self):
        """Write `settings` out, as after a change to them."""
        self.config.write_text(tomli_w.dumps(_plain(self.settings)), "utf-8")

    def launch(self, env=(), prefix=()):
        """Start the process without waiting for it. `prefix` is a command that runs it, such as prlimit."""
        self.address.unlink(missing_ok=True)
        with (self.folder / "daemon.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*prefix, sys.executable, *_ENTRY, "run", str(self.config)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | dict(env),
            )

    def start_after(self, code):
        """Start the process with some Python run in it first, as to fake its clocks."""
        (self.folder / "sitecustomize.py").write_text(code)
        path = os.pathsep.join([str(self.folder), os.environ.get("PYTHONPATH", "")])
        return self.start(env={"PYTHONPATH": path})

    def start(self, **options):
        """Start the process, and wait until it is ready."""
        self.launch(**options)
        self.wait_for(self.address.exists, "the daemon to be ready")
        return self

    def stop(self):
        """Ask for a stop, and require a clean one."""
        self.config.with_suffix(".toml.stop").touch() if WINDOWS else self.process.terminate()
        assert self.process.wait(PATIENCE) == 0, self.log
        assert "Traceback" not in self.log, self.log

    def kill(self):
        """End the process as kill -9 does."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self, kill=False):
        """Stop or kill the process, and start it again."""
        self.kill() if kill else self.stop()
        return self.start()

    def wait_for(self, condition, what="the condition", seconds=PATIENCE):
        """As the function of this name, but a daemon that has ended fails at once, and its log is shown."""

        def alive_and_true():
            assert self.process.poll() is None, f"the daemon has ended:\n{self.log}"
            return condition()

        try:
            return wait_for(alive_and_true, what, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}\n{self.log[-5000:]}") from None

    @property
    def log(self):
        """What all runs so far have written to stderr."""
        return (self.folder / "daemon.log").read_text("utf-8", "replace")

    @property
    def address(self):
        return self.state / "address"

    @property
    def url(self):
        return self.address.read_text().strip()

    @property
    def token(self):
        return (self.state / "token").read_text().strip()

    def _stream(self, name):
        return next(each for each in self.settings["stream"] if name in (None, each["name"]))

    def incoming(self, stream=None):
        """A stream's watched folder."""
        return self.folder / self._stream(stream)["source"]["path"]

    def request(self, method, route, body=None, headers=None):
        """The status, headers and bytes of an answer. The token is sent unless `headers` are given."""
        headers = {"Authorization": f"Bearer {self.token}"} if headers is None else dict(headers)
        if body is not None and not isinstance(body, bytes):
            body = json.dumps(_plain(body)).encode()
            headers.setdefault("Content-Type", "application/json")
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=PATIENCE)) as link:
            link.request(method, route, body, headers)
            response = link.getresponse()
            return response.status, response.headers, response.read()

    def get(self, route):
        """The JSON at a route."""
        status, _, data = self.request("GET", route)
        assert status == 200, data
        return json.loads(data)

    def post(self, route, body=b"", status=200):
        """The JSON answer to a POST of bytes, or of anything else as JSON."""
        answered, _, data = self.request("POST", route, body)
        assert answered == status, data
        return json.loads(data)

    def status(self, stream=None):
        """A stream's status now."""
        name = self._stream(stream)["name"]
        return next(each for each in self.get("/api/status")["streams"] if each["stream"] == name)

    def wait_for_reason(self, code, stream=None, present=True):
        """A stream's status, once a reason for its health has come or gone."""

        def matching():
            status = self.status(stream)
            return status if any(each["code"] == code for each in status["reasons"]) == present else None

        return self.wait_for(matching, f"the reason {code} to {'come' if present else 'go'}")

    def results(self, count=0, stream=None, after=0):
        """A stream's stored results after a sequence number, once there are at least `count` of them."""
        name, found = self._stream(stream)["name"], []
        self.wait_for(lambda: self.status(name)["sequence"] >= after + count, f"{count} results of {name}")
        while page := self.get(
            f"/api/results?stream={name}&after={found[-1]['sequence'] if found else after}"
        ):
            found += page
        return found

    def socket(self, kind):
        """A ZeroMQ socket that is closed along with this object."""
        made = self._closing.enter_context(self._context.socket(kind))
        made.linger = 0
        made.rcvtimeo = made.sndtimeo = int(PATIENCE * 1000)
        return made

    def sender(self, stream=None):
        """The PUSH socket to a stream's PULL source, for this run of the daemon."""
        key = (self._stream(stream)["source"]["bind"], self.process.pid)
        if key not in self._senders:
            self._senders[key] = self.socket(zmq.PUSH)
            self._senders[key].connect(key[0])
        return self._senders[key]

    def push(self, values, stream=None, **header):
        """Send a spectrum over ZeroMQ, without waiting for its result."""
        self.sender(stream).send_multipart(frames(values, **header))

    def send(self, values, stream=None, **header):
        """Send a spectrum over ZeroMQ, and return the stream's next result."""
        before = self.status(stream)["sequence"]
        self.push(values, stream, **header)
        return self.results(1, stream, before)[0]

    def subscribe(self, topic="result/"):
        """A subscriber that is known to have joined, which takes up to a heartbeat."""
        return Subscriber(self.socket(zmq.SUB), self.publisher, topic)


class Subscriber:
    """Receives what is published under one topic."""

    def __init__(self, socket, publisher, topic):
        self.socket = socket
        socket.rcvhwm = 0
        socket.subscribe(topic)
        socket.subscribe("status/")
        socket.connect(publisher)
        socket.poll(PATIENCE * 1000)
        socket.unsubscribe("status/")
        self._topic = topic.encode()

    def receive(self):
        """The next message; its topic is left in `topic`."""
        while True:
            topic, body = self.socket.recv_multipart()
            if topic.startswith(self._topic):
                self.topic = topic.decode()
                return json.loads(body)
