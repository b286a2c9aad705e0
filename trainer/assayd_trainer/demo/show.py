"""Play both instruments, and tell what the daemon makes of them."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from assayd.arrays import Vector
from assayd.calibration import Calibration
from assayd.calibration.statistics import rmse
from assayd.service.client import call
from assayd.service.instrument import Send, file_writer, message_sender
from assayd.service.messages import Result
from assayd.spectra import Spectrum
from assayd_trainer import simulator
from assayd_trainer.demo import fermentation
from assayd_trainer.demo.rig import ANALYZER, FERMENTER, Rig, calibrate, write_metals_recipe

_SECONDS_APART = 0.008  # the fermentation's spectra, as replayed
_BUBBLES = (8, 23)  # in each hundred simulated spectra
_say = partial(print, flush=True)


def show(folder: Path, keep: bool) -> None:
    """Run the demo in an empty folder. With `keep`, the simulated analyzer then goes on until Ctrl+C."""
    _say("Training two LWPLS calibrations:")
    _say(_summary("Simulated UV-Vis analyzer", calibrate(write_metals_recipe(folder))))
    glucose = calibrate(fermentation.write_recipe(folder))
    _say(_summary("Real mid-infrared fermentation (Cabaneros Lopez et al., doi:10.1002/bit.27586)", glucose))

    run, rig = fermentation.load_run(), Rig(folder)
    with (
        rig.running(),
        message_sender(rig.feed, None, False, True) as send,
        file_writer(rig.incoming) as write,
    ):
        page = f"{rig.state.address.read_text('ascii').strip()}/#token={rig.state.make_token()}"
        _say(f"\nThe daemon is running. Operator page: {page}")
        _say("Simulated spectra come over ZeroMQ, and the 34-hour fermentation as files in a watched folder.")
        _say("Each HPLC value is handed in after its spectrum was predicted, and the calibration learns.\n")
        analyzer, published = _analyzer(rig, send), []
        for result, hplc in _fermenter(rig, write, run):
            published.append(result.values["glucose"].value)
            _say(_line(result, f"HPLC {hplc:.1f}"))
            _say(next(analyzer))
        _close(run, glucose, np.array(published, dtype=float))
        if keep:
            _say(f"\nStill running at {page}\nTry `assayd status {rig.config}`. Ctrl+C stops it.")
            for _ in analyzer:
                time.sleep(1)


def _summary(title: str, calibration: Calibration) -> str:
    errors = [f"{t.name} {calibration.metrics[t.name]['rmsecv']:.2g} {t.unit}" for t in calibration.targets]
    return f"  {title}\n    {len(calibration.rows.ids)} standards; RMSECV {', '.join(errors)}"


def _line(result: Result, remark: str) -> str:
    values = "  ".join(
        f"{name} -" if each.value is None else f"{name} {each.value:.2f} {each.unit}"
        for name, each in result.values.items()
    )
    quality = f"{result.quality} ({', '.join(r.code for r in result.reasons)})".removesuffix(" ()")
    return f"{result.stream:<16} {result.sequence:>4}  {values:<40}  {remark:<9}  {quality}"


def _analyzer(rig: Rig, send: Send) -> Iterator[str]:
    """Send a simulated spectrum for each line asked for."""
    spectra = simulator.process(3600)[0]
    for number in count():
        values, bubble = spectra[number % len(spectra)], number % 100 in _BUBBLES
        spectrum = Spectrum(simulator.with_bubble(values) if bubble else values, id=f"simulated-{number + 1}")
        send(spectrum, datetime.now(UTC))
        yield _line(next(r for r in rig.results() if r.stream == ANALYZER), "a bubble" if bubble else "")


def _fermenter(rig: Rig, write: Send, run: fermentation.Run) -> Iterator[tuple[Result, float]]:
    """Replay the run, giving the result for each sampled spectrum with the HPLC value that follows it."""
    clock, sent = time.monotonic(), 0
    results: dict[str | None, Result] = {}
    for sampled, hplc in zip(run.sampled.tolist(), run.glucose.tolist(), strict=True):
        while sent <= sampled:
            time.sleep(max(clock + sent * _SECONDS_APART - time.monotonic(), 0))
            spectrum = Spectrum(run.spectra[sent], run.axis, "cm-1", id=f"spectrum-{sent}")
            write(spectrum, datetime.now(UTC))
            sent += 1
        while len(results) < sent:
            result = next(rig.results())
            results[result.id] = result
        yield results[f"spectrum-{sampled}"], hplc
        row = {"stream": FERMENTER, "id": f"spectrum-{sampled}", "glucose": hplc}
        for note in call(rig.state.path, "/api/lab", row)["notes"]:
            _say(f"    {note}")


def _close(run: fermentation.Run, trained: Calibration, published: Vector) -> None:
    fixed = [result.values["glucose"].value for result in trained.predict_many(run.spectra[run.sampled])]
    _say("\nThe fermentation lies far outside its 21 standards, so results are rightly `uncertain` until lab")
    _say("values have taught the calibration that region. Its last spectra are flat, and so `bad`.")
    _say(f"Glucose error against {np.isfinite(published).sum()} HPLC values (RMSEP):")
    _say(f"  {rmse(np.array(fixed, dtype=float), run.glucose):.2f} g/L with the fixed calibration")
    _say(f"  {rmse(published, run.glucose):.2f} g/L as published, learning from each value only afterwards")
