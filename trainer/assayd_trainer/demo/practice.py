"""Simulated files with which to rehearse commissioning, when there is no instrument at hand."""

import csv
from pathlib import Path

import numpy as np

from assayd.arrays import Matrix
from assayd.errors import AssaydError
from assayd_trainer import simulator

_DRIFT = 1.06  # the cell's path has grown since the standards were measured
_LAB_EVERY = 10


def write_practice_files(folder: Path) -> None:
    """Standards, as a table and as files with lab values, and a later run that has drifted, with its own."""
    if folder.exists() and any(folder.iterdir()):
        raise AssaydError(f"{folder} is not empty. Name a new folder.")
    (folder / "standards").mkdir(parents=True)
    simulator.write_standards(folder / "standards.csv")
    spectra, amounts = simulator.standards(120)
    ids = [f"standard-{number}" for number in range(1, len(spectra) + 1)]
    for name, spectrum in zip(ids, spectra, strict=True):
        columns, header = np.c_[simulator.AXIS, spectrum], "Wavelength (nm),Absorbance"
        np.savetxt(folder / "standards" / f"{name}.csv", columns, "%.6g", ",", header=header, comments="")
    _write_lab(folder / "lab.csv", ids, amounts)

    spectra, amounts = simulator.process(100)
    ids = [f"run-{number}" for number in range(1, len(spectra) + 1)]
    simulator.write_table(folder / "run.csv", simulator.AXIS, _DRIFT * spectra, {"sample": ids})
    _write_lab(folder / "run-lab.csv", ids[::_LAB_EVERY], amounts[::_LAB_EVERY])


def _write_lab(path: Path, ids: list[str], amounts: Matrix) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["sample", *simulator.TARGETS])
        writer.writerows([name, *row] for name, row in zip(ids, amounts.round(3).tolist(), strict=True))
