"""The plant's outputs: an MQTT outage, their cost to a prediction, and a trend over a million results.

It needs mosquitto with its clients, chromium, and the `test` extra.
"""

import re
import shutil
import socket
import statistics
import struct
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import psutil
from playwright.sync_api import sync_playwright

from assayd.service import clock
from assayd.service.journal import Journal
from assayd_trainer import simulator
from benchmarks.common import print_table
from tests.service.harness import Daemon, frames, free_port, zmq_stream
from tests.service.outputs.broker import Broker
from tests.support import simulated_calibration

SPECTRA = simulator.process(200)[0]
OUTAGE = 10_000
MILLION = 1_000_000


def outage(folder: Path, calibration: Path) -> None:
    with Broker(folder / "broker") as broker:
        received = broker.start().listen("assayd/line/result")
        output = {"type": "mqtt", "port": broker.port}
        with Daemon(folder / "outage", zmq_stream(calibration), outputs=[output]) as daemon:
            daemon.start().send(SPECTRA[0])
            daemon.wait_for(received)
            broker.stop()
            for sent in (OUTAGE // 2, OUTAGE):
                for index in range(OUTAGE // 2):
                    daemon.push(SPECTRA[index % len(SPECTRA)], binary=True)
                daemon.wait_for(lambda sent=sent: daemon.status()["sequence"] == sent + 1)
                daemon.restart(kill=True)
            broker.start()
            began = time.perf_counter()
            daemon.wait_for(lambda: received()[-1][1]["sequence"] == OUTAGE + 1)
            seconds = time.perf_counter() - began
        sequences = [message["sequence"] for _, message in received()]
    first = list(dict.fromkeys(sequences))
    in_order = "yes" if first == sorted(first) else "no"
    print_table(
        [
            "Results while the broker was down",
            "Kills",
            "Lost",
            "First arrivals in order",
            "Repeats",
            "Catch-up (s)",
        ],
        [[OUTAGE, 2, OUTAGE + 1 - len(first), in_order, len(sequences) - len(first), seconds]],
    )


def all_outputs(broker_port: int, modbus_port: int) -> list[dict[str, object]]:
    return [
        {"type": "csv", "path": "csv"},
        {"type": "modbus", "port": modbus_port},
        {"type": "opcua", "port": free_port()},
        {"type": "mqtt", "port": broker_port},
        {"type": "mqtt", "port": free_port()},  # the dead one
    ]


def latencies(daemons: list[Daemon], pause: float, poll: Callable[[], None]) -> list[list[float]]:
    """Seconds from sending a spectrum to hearing its result. The daemons take turns of ten spectra."""
    messages = [frames(spectrum, binary=True) for spectrum in SPECTRA]
    links = [(daemon.sender(), daemon.subscribe(), [], daemon.status()["sequence"]) for daemon in daemons]
    for turn in range(int(1 / pause) + 10):
        for sender, subscriber, seconds, before in links:
            for index in range(10):
                time.sleep(pause)
                began = time.perf_counter()
                sender.send_multipart(messages[(10 * turn + index) % len(messages)])
                result = subscriber.receive()
                seconds.append(time.perf_counter() - began)
                assert result["sequence"] == before + len(seconds), "another spectrum's result was timed"
            poll()
    return [seconds for _, _, seconds, _ in links]


def cost_of_outputs(folder: Path, calibration: Path) -> None:
    port = free_port()
    with (
        Broker(folder / "live-broker").start() as broker,
        Daemon(folder / "alone", zmq_stream(calibration)) as alone,
        Daemon(folder / "all", zmq_stream(calibration), outputs=all_outputs(broker.port, port)) as loaded,
    ):
        daemons = [alone.start(), loaded.start()]
        with socket.create_connection(("127.0.0.1", port)) as controller:

            def poll() -> None:
                controller.sendall(struct.pack(">HHHBBHH", 1, 0, 6, 1, 3, 250, 34))
                controller.recv(300)

            rows = []
            for pause in (0.05, 0.01):
                medians = [1000 * statistics.median(each) for each in latencies(daemons, pause, poll)]
                rows.append([round(1 / pause), *medians, medians[1] / medians[0]])
        print_table(["Spectra a second", "ZeroMQ alone (median ms)", "All outputs, one dead", "Ratio"], rows)

        processes = [psutil.Process(daemon.process.pid) for daemon in daemons]
        time.sleep(1)
        for process in processes:
            process.cpu_percent()
        time.sleep(15)
        names = ["ZeroMQ alone", "All outputs, one dead"]
        print_table(
            ["Outputs", "Idle (% of a core)", "Memory (MB)"],
            [
                [name, each.cpu_percent(), each.memory_info().rss / 1e6]
                for name, each in zip(names, processes, strict=True)
            ],
        )


def fill_trend(path: Path) -> None:
    """A million results' trend points, a second apart, with one high and one low peak in each target."""
    statement = f"""
        WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {MILLION}),
        rows AS (SELECT n, CASE n WHEN 123457 THEN 19.5 WHEN 876543 THEN -3.5
                           ELSE 4 + abs(n % 200000 - 100000) / 5e4 + n * 7919 % 101 / 500.0 END AS value
                 FROM numbers)
        INSERT INTO points SELECT 'line', ?, ? + 1000 * n, -n, value, value - 0.1, value + 0.1, 0 FROM rows"""
    with closing(Journal(path)) as journal:
        for target in simulator.TARGETS:
            with journal.transaction() as database:
                database.execute(statement, (target, clock.now() - 1000 * MILLION))


_NOTE_CURVE = """new MutationObserver(() => {
    window.curve ??= document.querySelector("#trend .sketch path[fill=none]")?.getAttribute("d");
}).observe(document, { childList: true, subtree: true })"""


def long_trend(folder: Path, calibration: Path) -> None:
    with Daemon(folder / "trend", zmq_stream(calibration)) as daemon, sync_playwright() as playwright:
        daemon.start().stop()
        fill_trend(daemon.state / "journal.sqlite")
        daemon.start()

        rows, peaks, address = [], {-3.5, 19.5}, f"{daemon.url}/#span=All"

        def cpu_seconds() -> float:
            return sum(sum(each.cpu_times()[:2]) for each in psutil.Process().children(recursive=True))

        def timed(name: str, open_trend: Callable[[], bool]) -> None:
            time.sleep(3)  # for the browser to finish what came before
            began, worked = time.perf_counter(), cpu_seconds()
            kept = open_trend()
            rows.append([name, time.perf_counter() - began, cpu_seconds() - worked, "yes" if kept else "no"])

        def by_api() -> bool:
            buckets = daemon.get("/api/trend?target=Co")["buckets"]
            assert sum(each["count"] for each in buckets) == MILLION
            return peaks <= {each[end] for each in buckets for end in ("least", "most")}

        def on_page(act: Callable[[], object]) -> bool:
            act()
            drawn = "() => document.querySelector('#trend > div')?.data?.[1].y.find(y => y > 10)"
            while not page.evaluate(drawn):
                time.sleep(0.05)
            return peaks <= set(page.evaluate("document.querySelector('#trend > div').data[1].y"))

        def sketched(act: Callable[[], object]) -> bool:
            act()
            while not (outline := page.evaluate("window.curve")):
                time.sleep(0.05)
            heights = sorted(map(float, re.findall(r" ([\d.]+)", outline)))
            return min(heights[1] - heights[0], heights[-1] - heights[-2]) > 20

        def choose(span: str) -> None:
            page.locator(f'[data-span="{span}"]').dispatch_event("click")

        timed("The API's answer", by_api)
        for stage, shown in (("the curve", sketched), ("axes and zoom too", on_page)):
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.add_init_script(_NOTE_CURVE)
            timed(f"The page in a new browser: {stage}", partial(shown, partial(page.goto, address)))
            on_page(lambda: None)
            timed(f"The page, loaded again: {stage}", partial(shown, page.reload))
            if shown is sketched:
                page.close()
        choose("1 h")
        timed("Chosen on the open page", lambda: on_page(lambda: choose("All")))
    header = ["A trend over a million results", "Seconds", "CPU of daemon and browser (s)", "Both peaks kept"]
    print_table(header, rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        simulated_calibration(folder / "calibration")
        for benchmark in (outage, cost_of_outputs, long_trend):
            benchmark(folder, folder / "calibration")


if __name__ == "__main__":
    main()
