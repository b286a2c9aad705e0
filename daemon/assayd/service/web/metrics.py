"""Prometheus metrics, made from the daemon as it is when they are asked for."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from aiohttp import web
from msgspec import structs

from assayd.service.health import CODES
from assayd.service.messages import Status
from assayd.service.web.exchange import DAEMON

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon

_QUALITIES = ("good", "uncertain", "bad")
# By name after "assayd_": the labels, and the help. A name that ends in _total is a counter's.
_METRICS = {
    "results_total": ("stream quality", "Results since the start."),
    "late_results_total": ("stream", "Results that were marked late."),
    "missed_messages_total": ("stream", "Gaps in a sender's own numbering."),
    "resent_messages_total": ("stream", "Messages that were ignored as resends."),
    "processing_seconds_total": ("stream", "Time spent predicting and committing."),
    "sequence": ("stream", "The last result's sequence number."),
    "result_age_seconds": ("stream", "The age of the last result that was not late."),
    "health": ("stream state", "1 for the stream's NE 107 state, 0 for the others."),
    "quality": ("stream quality", "1 for the live value's quality, 0 for the others."),
    "calibration_info": ("stream calibration", "The calibration in use."),
    "value": ("stream target unit", "The live value; absent while it is bad."),
    "alarm": ("stream target limit", "1 while a target is past this limit."),
    "diagnostic_ratio": ("stream diagnostic", "The live spectrum's distance, as a fraction of its limit."),
    "lab_bias": ("stream target", "The mean of lab minus published, over recent lab values."),
    "lab_sep": ("stream target", "The standard error of prediction over recent lab values."),
    "output_backlog": ("output", "Results that a durable output has yet to deliver."),
    "journal_bytes": ("content", "What the journal holds, as counted against its budgets."),
}
_Sample = tuple[str, tuple[str, ...], float | None]
routes = web.RouteTableDef()


@routes.get("/metrics")
async def _metrics(request: web.Request) -> web.Response:
    text = await asyncio.to_thread(_exposition, request.app[DAEMON])
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4; charset=utf-8"})


def _exposition(daemon: Daemon) -> bytes:
    import prometheus_client as prometheus
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    families: dict[str, Any] = {}
    for name, (labels, text) in _METRICS.items():
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        families[name] = kind(f"assayd_{name}", text, labels=labels.split())
    for name, values, number in _samples(daemon):
        if number is not None:
            families[name].add_metric(values, number)

    class Snapshot(prometheus.CollectorRegistry):
        def collect(self) -> Iterator[Any]:
            yield from families.values()
            yield from prometheus.PROCESS_COLLECTOR.collect()

    return prometheus.generate_latest(Snapshot())


def _samples(daemon: Daemon) -> Iterator[_Sample]:
    for stream in daemon.streams.values():
        yield "processing_seconds_total", (stream.name,), stream.seconds
        for name, labels, number in _stream_samples(stream.status()):
            yield name, (stream.name, *labels), number
    for cursor in daemon.cursors:
        yield "output_backlog", (cursor.label,), cursor.behind
    yield "journal_bytes", ("spectra",), daemon.pruner.usage.spectra
    yield "journal_bytes", ("results",), daemon.pruner.usage.results


def _stream_samples(status: Status) -> Iterator[_Sample]:
    for quality in _QUALITIES:
        yield "results_total", (quality,), status.counts[quality]
        yield "quality", (quality,), quality == status.quality
    yield "late_results_total", (), status.counts["late"]
    yield "missed_messages_total", (), status.counts["missed"]
    yield "resent_messages_total", (), status.counts["resent"]
    yield "sequence", (), status.sequence
    yield "result_age_seconds", (), status.age
    for state in CODES:
        yield "health", (state,), state == status.health
    if status.calibration:
        yield "calibration_info", (status.calibration,), 1
    for target, live in status.values.items():
        yield "value", (target, live.unit), live.value
        for limit in ("low", "high"):
            yield "alarm", (target, limit), live.alarm == limit
    if status.result and status.quality != "bad":
        for diagnostic, fraction in structs.asdict(status.result.diagnostics).items():
            yield "diagnostic_ratio", (diagnostic,), fraction
    for target, score in status.lab.targets.items() if status.lab else ():
        yield "lab_bias", (target,), score.bias
        yield "lab_sep", (target,), score.sep
