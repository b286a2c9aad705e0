"""A real mosquitto on a free port, and its own client. The benchmarks use this too."""

import json
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from tests.service.harness import free_port, wait_for


class Broker:
    """`settings` are lines of its config. It keeps sessions and retained messages over a `stop`."""

    def __init__(self, folder, *settings):
        self.folder, self.port, self._process, self._listeners = Path(folder), free_port(), None, []
        self.folder.mkdir(parents=True, exist_ok=True)
        self._settings = settings or ("allow_anonymous true",)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in filter(None, [*self._listeners, self._process]):
            process.kill()
            process.wait()

    def start(self):
        lines = [
            "user root",  # when run by root, it would otherwise become a user who cannot read the folder
            "persistence true",
            f"persistence_location {self.folder}/",
            "max_queued_messages 0",
            f"listener {self.port} 127.0.0.1",
            *self._settings,
        ]
        config = self.folder / "mosquitto.conf"
        config.write_text("\n".join(lines) + "\n")
        program = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self._process = subprocess.Popen([program, "-c", config], stderr=subprocess.DEVNULL)
        wait_for(self._listens, "the broker to listen")
        return self

    def _listens(self):
        assert self._process.poll() is None, "mosquitto has ended"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def reload(self):
        self._process.send_signal(signal.SIGHUP)

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def _subscribing(self, topic, *options):
        return ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(self.port), "-t", topic, "-q", "1", *options]

    def retained(self, topic, *options):
        """The message that a new subscriber gets at once, if any."""
        command = self._subscribing(topic, "--retained-only", "-C", "1", "-W", "1", *options)
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout or "null")

    def listen(self, topic, *options):
        """Open a lasting session, and give a function that lists each (topic, message) so far."""
        command = self._subscribing(topic, "-c", "-i", f"listener-{len(self._listeners)}", *options)
        subprocess.run([*command, "-E"], check=True)
        path, received = self.folder / f"listener-{len(self._listeners)}.txt", []
        with path.open("wb") as file:
            self._listeners.append(subprocess.Popen([*command, "-F", r"%t\t%p"], stdout=file))

        def so_far():
            for line in path.read_bytes().split(b"\n")[len(received) : -1]:
                name, _, body = line.partition(b"\t")
                received.append((name.decode(), json.loads(body)))
            return received

        return so_far
