"""The automatic search on the public sets, beside tuned PLS.

`python -m benchmarks.auto [records] [others] [sizes]`; the default is `records`, the six targets that the
search was developed on (by training rows alone). `others` has the remaining targets, and `sizes` times
simulated sets. A word that is part of a case's name, such as `corn`, keeps only those cases.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

import assayd
from assayd.calibration import Calibration
from assayd.calibration.folds import make_folds
from assayd.calibration.statistics import rmse
from assayd.calibration.validation import validate
from assayd.spectra import read_table
from assayd_trainer import simulator
from assayd_trainer.dataset import Dataset, load_dataset
from assayd_trainer.recipe import Recipe
from benchmarks.common import data, print_table

RECORDS = [
    ("tecator", "fat"),
    ("nirsoil", "Ciso"),
    ("nirsoil", "CEC"),
    ("wheat", "protein"),
    ("diesel", "viscosity"),
    ("corn mp5", "protein"),
]
OTHERS = [
    ("tecator", "moisture"),
    ("tecator", "protein"),
    ("nirsoil", "Nt"),
    ("diesel", "density"),
    ("gasoline", "octane"),
    *(("corn mp5", target) for target in ("moisture", "oil", "starch")),
    *(("corn m5", target) for target in ("moisture", "oil", "protein", "starch")),
    *(("metal ions", target) for target in ("Co", "Cr", "Ni")),
]
SIZES = (20, 200, 1000, 5000, 50_000)


def train(table: Path, target: str, folder: Path, *options: str) -> tuple[Calibration, list[float]]:
    """Run the command; returns the calibration and its seconds on the clock and of CPU time."""
    start = np.array([time.perf_counter(), sum(os.times()[2:4])])
    words = ["train", str(table), "--target", target, "-o", str(folder), *options]
    done = subprocess.run(
        [sys.executable, "-m", "assayd", *words], check=False, capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return assayd.load(folder), ([time.perf_counter(), sum(os.times()[2:4])] - start).tolist()


def winner(calibration: Calibration) -> str:
    kinds = [type(member.model).__name__.lower() for member in calibration.definition.members]
    return ", ".join(f"{kinds.count(kind)} {kind}" for kind in sorted(set(kinds)))


def tuned_pls(dataset: Dataset) -> tuple[float, float]:
    """RMSECV and RMSEP of scikit-learn's PLS, with components and one of five chains chosen by 10 folds."""
    raw, rows = np.vstack([dataset.train.spectra, dataset.test.spectra]), len(dataset.train.ids)
    snv = (raw - raw.mean(axis=1, keepdims=True)) / raw.std(axis=1, keepdims=True)
    window = 11 if raw.shape[1] < 400 else 15
    chains = [
        raw,
        snv,
        *(savgol_filter(own, window, 2, order) for own, order in ((raw, 1), (raw, 2), (snv, 1))),
    ]
    references = dataset.train.references[:, 0]

    def path(spectra: np.ndarray, fitted: np.ndarray, asked: np.ndarray) -> np.ndarray:
        model = PLSRegression(20, scale=False).fit(spectra[fitted], references[fitted])
        return references[fitted].mean() + (model.transform(spectra[asked]) * model.y_loadings_).cumsum(
            axis=1
        )

    outcomes = []
    for spectra in chains:
        errors = [
            path(spectra, fitted, held) - references[held, None]
            for fitted, held in make_folds(dataset.train.groups)
        ]
        curve = np.sqrt(np.mean(np.vstack(errors) ** 2, axis=0))
        predicted = path(spectra, np.arange(rows), np.arange(len(raw)))[rows:, curve.argmin()]
        outcomes.append((float(curve.min()), rmse(predicted, dataset.test.references[:, 0])))
    return min(outcomes)


def accuracy(cases: list[tuple[str, str]], scratch: Path) -> None:
    totals, notes = np.zeros(3), []

    def lines() -> Iterator[list[object]]:
        for name, target in cases:
            groups = "mixture" if name == "metal ions" else None
            dataset = load_dataset(Recipe(data=data(name), targets=[target], groups=groups))
            calibration, seconds = train(
                data(name), target, scratch / f"{name} {target}", *["--groups", "mixture"] * bool(groups)
            )
            start = time.process_time()
            results = [calibration.predict(spectrum) for spectrum in dataset.test.spectra]
            each = 1000 * (time.process_time() - start) / (len(results) or np.nan)
            test = validate(results, target, dataset.test.references[:, 0])
            covered = round(np.nan_to_num(test.coverage) * test.good)
            totals[:] += len(results), test.good, covered
            notes.extend(outside_the_domain(name, target, calibration))
            yield [
                f"{name} {target}", *tuned_pls(dataset), calibration.metrics[target]["rmsecv"],
                test.agreement.rmse,
                f"{test.good}/{len(results)}", covered, winner(calibration), *seconds, each,
            ]  # fmt: skip

    header = ["Target", "Tuned PLS RMSECV", "Tuned PLS RMSEP", "Stated RMSECV", "RMSEP", "Good", "Covered"]
    print_table([*header, "Winner", "Training (s)", "CPU (s)", "Predict (ms)"], lines())
    if totals[1]:
        print(f"Pooled, {totals[1] / totals[0]:.1%} of {totals[0]:.0f} test rows are good, and the intervals")
        print(f"cover {totals[2] / totals[1]:.1%} of those.")
    print(*notes, "", sep="\n")


def outside_the_domain(name: str, target: str, calibration: Calibration) -> Iterator[str]:
    """What becomes of spectra that a calibration should not trust."""
    if name == "corn m5":
        good = [own.quality for own in calibration.predict_many(read_table(data("corn mp6")).spectra)].count(
            "good"
        )
        yield f"Under the m5 {target} calibration, {good} of the 80 corn mp6 spectra are good."
    if name == "tecator":
        table = read_table(data(name))
        beyond = ~np.isin(table.text("set"), ["train", "test"])
        found = validate(
            calibration.predict_many(table.spectra[beyond]), target, table.numbers(target)[beyond]
        )
        yield (
            f"Of Tecator's {beyond.sum()} extrapolation rows, {beyond.sum() - found.good} are flagged for "
            f"{target}; the RMSEP of the others is {found.rmse_good:.3g}, and of all "
            f"{found.agreement.rmse:.3g}."
        )


def sizes(scratch: Path) -> Iterator[list[object]]:
    spectra, concentrations = simulator.standards(1000, seed=1)
    for rows in SIZES:
        simulator.write_standards(scratch / "standards.csv", rows)
        calibration, seconds = train(scratch / "standards.csv", "Co", scratch / f"simulated {rows}")
        start = time.process_time()
        test = validate([calibration.predict(spectrum) for spectrum in spectra], "Co", concentrations[:, 0])
        each = 1000 * (time.process_time() - start) / len(spectra)
        stated = calibration.metrics["Co"]["rmsecv"]
        yield [
            rows,
            stated,
            test.agreement.rmse,
            test.good,
            test.coverage,
            winner(calibration),
            *seconds,
            each,
        ]


def main(words: list[str]) -> None:
    tables = [word for word in words if word in ("records", "others", "sizes")] or ["records"]
    wanted = [word for word in words if word not in tables] or [""]
    print(f"{os.cpu_count()} cores\n")
    with tempfile.TemporaryDirectory() as scratch:
        for title, cases in (("records", RECORDS), ("others", OTHERS)):
            if title in tables:
                accuracy(
                    [own for own in cases if any(word in " ".join(own) for word in wanted)], Path(scratch)
                )
        if "sizes" in tables:
            header = ["Rows", "Stated RMSECV", "RMSEP", "Good of 1,000", "Coverage", "Winner"]
            print_table([*header, "Training (s)", "CPU (s)", "Predict (ms)"], sizes(Path(scratch)))


if __name__ == "__main__":
    main(sys.argv[1:])
