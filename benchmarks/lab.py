"""What lab values do to a running daemon with `adapt = "auto"` and otherwise default settings.

python -m benchmarks.lab [corn] [recipes] [fermentation] [drift] [speed]
"""

import itertools
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from assayd.calibration import write_calibration
from assayd.spectra import read_table
from assayd_trainer import simulator
from assayd_trainer.dataset import load_dataset
from assayd_trainer.demo import fermentation
from assayd_trainer.recipe import Recipe
from assayd_trainer.training import train
from benchmarks.common import data, print_table
from benchmarks.lwpls import resized
from tests.service.harness import Daemon
from tests.service.lab.plant import Line, auto_stream, rms
from tests.support import assayd, trained

DERIVATIVE = {"name": "savgol", "window": 15, "polyorder": 2, "deriv": 1}


@contextmanager
def running(folder, calibration):
    """The one stream of a new daemon."""
    with Daemon(tempfile.mkdtemp(dir=folder), auto_stream(calibration)) as daemon:
        yield Line(daemon.start())


def corn(folder):
    print("### Corn: an m5 calibration on another instrument\n")
    print("RMSEP on the 20 test rows. The lab values are those of the first training rows.\n")
    header = ["Target", "Model", "Instrument", "Fixed", "10 values", "Good", "Good and missed"]
    print_table([*header, "And one tenfold", "30 values", "On m5, after"], _corn_rows(folder))


def _corn_rows(folder):
    tables = {name: read_table(data(f"corn {name}")) for name in ("m5", "mp5", "mp6")}
    test = np.array(tables["m5"].words("set")) == "test"
    cases = [("protein", model, other) for model in ("lwpls", "pls") for other in ("mp6", "mp5", "m5")]
    cases += [(target, "lwpls", "mp6") for target in ("moisture", "oil", "starch")]
    for target, model, other in cases:
        calibration, values = folder / f"{target}-{model}", tables["m5"].numbers(target)
        if not calibration.exists():
            steps = [{"name": "snv"}, DERIVATIVE]
            trained(calibration, data=data("corn m5"), targets=[target], steps=steps, model={"name": model})
        spectra, known = tables[other].spectra[~test], values[~test]
        with running(folder, calibration) as line:
            rows = (tables[other].spectra[test], target, values[test])
            fixed = line.check(*rows)
            line.teach(spectra[:10], **{target: known[:10]})
            ten = line.check(*rows)
            line.teach(spectra[-1:], **{target: 10 * known[-1:]})
            wild = line.check(*rows)
            line.teach(spectra[10:30], **{target: known[10:30]})
            thirty, home = line.check(*rows), line.check(tables["m5"].spectra[test], target, values[test])
        shares = f"{ten.good:.0%}", f"{ten.misled:.0%}"
        yield target, model, other, fixed.rmsep, ten.rmsep, *shares, wild.rmsep, thirty.rmsep, home.rmsep


def recipes(folder):
    print("### Corn protein on mp6: other recipes and other samples\n")
    print("RMSEP on the 20 test rows after ten lab values: the first ten, the last ten and three draws.\n")
    header = ["Steps", "Components, phi", "Fixed", "First ten", "Mean", "Worst", "Good", "Good and missed"]
    print_table(header, _recipe_rows(folder))


def _recipe_rows(folder):
    table, snv = read_table(data("corn mp6")), {"name": "snv"}
    protein, test = table.numbers("protein"), np.array(table.words("set")) == "test"
    rows, known = (table.spectra[test], "protein", protein[test]), np.flatnonzero(~test)
    generator = np.random.default_rng(0)
    draws = [known[:10], known[-10:], *(generator.choice(known, 10, replace=False) for _ in range(3))]
    chains = {
        "None": [],
        "SNV": [snv],
        "SNV, first derivative": [snv, DERIVATIVE],
        "Second derivative": [DERIVATIVE | {"deriv": 2}],
    }
    settings = [{"components": count, "phi": phi} for count, phi in ((6, 1.5), (10, 0.3), (15, 0.7))]
    for (name, steps), given in itertools.product(chains.items(), [*settings, {}]):
        calibration, model = Path(tempfile.mkdtemp(dir=folder)) / "m5", {"name": "lwpls"} | given
        trained(calibration, data=data("corn m5"), targets=["protein"], steps=steps, model=model)
        streams, checks = [auto_stream(calibration, f"draw-{at}") for at in range(len(draws))], []
        with Daemon(calibration.parent, *streams) as daemon:
            daemon.start()
            lines = [Line(daemon, stream["name"]) for stream in streams]
            fixed = lines[0].check(*rows).rmsep
            for line, draw in zip(lines, draws, strict=True):
                line.teach(table.spectra[draw], protein=protein[draw])
                checks.append(line.check(*rows))
        errors, good, misled = np.array([(each.rmsep, each.good, each.misled) for each in checks]).T
        label, shares = ", ".join(map(str, given.values())), (f"{good.mean():.0%}", f"{misled.mean():.0%}")
        yield name, label or "open", fixed, errors[0], errors.mean(), errors.max(), *shares


def ferment(folder):
    print("### The fermentation run\n")
    print("RMSEP in g/L. Each HPLC value is handed in after its spectrum was predicted.\n")
    run, models = fermentation.load_run(), {}
    fermentation.write_recipe(folder)
    assayd("train", folder / "glucose.toml", "-o", folder / "demo")
    models["The demo's LWPLS"] = folder / "demo"
    for model in ({"name": "pls", "components": 6}, {"name": "lwpls", "components": 6, "phi": 1.0}):
        for order in (1, 2, 3):
            name = f"{model['name'].upper()}, 6 components, polynomial order {order}"
            steps = [{"name": "range", "low": 950, "high": 1500}, {"name": "linear-baseline"}]
            steps.append(DERIVATIVE | {"polyorder": order})
            models[name] = folder / f"glucose-{len(models)}"
            trained(
                models[name],
                data=folder / "glucose-standards.csv",
                targets=["glucose"],
                steps=steps,
                model=model,
            )
    spectra, rows = run.spectra[np.minimum(run.sampled, len(run.spectra) - 4)], []  # the last three are flat
    for name, calibration in models.items():
        with running(folder, calibration) as line:
            fixed = line.check(spectra, "glucose", run.glucose).errors
            learned = line.follow(spectra, "glucose", run.glucose)
        errors = learned.errors
        rows.append(
            [
                name,
                rms(fixed),
                rms(errors),
                rms(fixed[1:]),
                rms(errors[1:]),
                f"{learned.good:.0%}",
                f"{learned.misled:.0%}",
            ]
        )
    header = [
        "Calibration",
        "Fixed",
        "Learning",
        "Fixed, from the second value",
        "Learning, from the second value",
    ]
    print_table([*header, "Good", "Good and missed"], rows)


def drift(folder):
    print("### Simulated drift\n")
    print(
        "RMSEP of cobalt in g/L. Of 80 samples, each predicted before its lab value, 60 follow the change.\n"
    )
    spectra, amounts = simulator.standards(80, seed=99)
    cobalt, age = amounts[:, 0], np.arange(-19, 61).clip(min=0)
    band, slips = np.exp(-0.5 * ((simulator.AXIS - 540) / 50) ** 2), np.where(np.arange(80) % 9 == 4, 10, 1)
    cases = {
        "None": (spectra, cobalt, cobalt),
        "None; every ninth value tenfold": (spectra, cobalt, cobalt * slips),
        "A film grows on the window": (spectra + 0.001 * age[:, None] * band, cobalt, cobalt),
        "A new lamp": (spectra + 0.04 * (age > 0)[:, None] * band, cobalt, cobalt),
        "A new lamp; every ninth value tenfold": (
            spectra + 0.04 * (age > 0)[:, None] * band,
            cobalt,
            cobalt * slips,
        ),
        "A 5% shorter path": (spectra * (1 - 0.05 * (age > 0))[:, None], cobalt, cobalt),
    }
    simulator.write_standards(folder / "standards.csv")
    rows = []
    for model in ("lwpls", "pls"):
        trained(
            folder / model, data=folder / "standards.csv", targets=["Co"], steps=[], model={"name": model}
        )
        for name, (measured, true, typed) in cases.items():
            with running(folder, folder / model) as line:
                fixed = line.check(measured, "Co", true)
                own = line.follow(measured, "Co", true, typed)
            last = rms(fixed.errors[40:]), rms(own.errors[40:])
            rows.append(
                [name, model, fixed.rmsep, own.rmsep, *last, f"{fixed.misled:.0%}", f"{own.misled:.0%}"]
            )
    header = ["Change", "Model", "Fixed", "Learning", "Fixed, last 40", "Learning, last 40"]
    print_table([*header, "Good and missed, fixed", "Good and missed, learning"], rows)


def speed(folder):
    print("### From a lab value to the first result of the new calibration\n")
    print("Seconds, over HTTP. NIRsoil's 700 channels; the large library is of noisy mixtures of its rows.\n")
    model = {"name": "lwpls", "components": 15, "phi": 0.5}
    recipe = Recipe(data=data("nirsoil"), targets=["Ciso"], steps=[{"name": "snv"}], model=model)
    whole, rows = load_dataset(recipe), []
    samples = resized(whole.train, 1000)
    film = 0.02 * np.exp(-0.5 * np.linspace(-20, 20, samples.spectra.shape[1]) ** 2)
    spectra, values = samples.spectra + film, samples.references[:, 0] + 3  # a film, and a new lab method
    for count in (548, 10_000):
        dataset = type(whole)(**vars(whole) | {"train": resized(whole.train, count)})
        write_calibration(train(recipe, dataset, Path("benchmark")).calibration, folder / str(count))
        with running(folder, folder / str(count)) as line:
            for first, stop in ((0, 10), (20, 280)):
                line.teach(spectra[first:stop], Ciso=values[first:stop])
                effects = [_effect(line, spectra[at], values[at]) for at in range(stop, stop + 10)]
                seconds, processor = zip(*filter(None, effects), strict=True)
                line.daemon.stop()
                start = time.perf_counter()
                line.daemon.start()
                ready = time.perf_counter() - start
                rows.append(
                    [
                        count,
                        stop,
                        statistics.median(seconds),
                        max(seconds),
                        statistics.median(processor),
                        ready,
                    ]
                )
    print_table(
        ["Library rows", "Earlier lab values", "Median", "Longest", "Median CPU time", "Restart"], rows
    )


def _effect(line, spectrum, value):
    """The time and the daemon's CPU time until a value shows in a result; None if it was held back."""
    [before], process = line.measure([spectrum]), psutil.Process(line.daemon.process.pid)
    start, used = time.perf_counter(), sum(process.cpu_times()[:2])
    line.hand_in([{"id": before["id"], "Ciso": value}])
    [after] = line.measure([spectrum])
    if after["calibration"] == before["calibration"]:
        return None
    return time.perf_counter() - start, sum(process.cpu_times()[:2]) - used


def main():
    parts = {"corn": corn, "recipes": recipes, "fermentation": ferment, "drift": drift, "speed": speed}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
