"""How fast files and tables are read, and what the daemon makes of files that were left half-written."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from assayd.errors import AssaydError
from assayd.spectra import read_file, read_table
from benchmarks.common import SHARED, print_table


def cpu_seconds(run: Callable[[], object], rounds: int) -> float:
    """The median of some runs, in CPU time."""
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return statistics.median(seconds)


def readable_files() -> dict[Path, tuple[str, int, int]]:
    """Each real file that is read, with its format and its counts of spectra and points."""
    found = {}
    for path in sorted(SHARED.glob("instrument-files/*/*")):
        try:
            reading = read_file(path)
        except AssaydError:
            continue
        found[path] = reading.format, len(reading.spectra), len(reading.spectra[0].values)
    return found


def file_rows(files: dict[Path, tuple[str, int, int]]) -> Iterator[list[object]]:
    for format in sorted({format for format, spectra, _ in files.values() if spectra == 1}):
        own = [path for path, (each, spectra, _) in files.items() if (each, spectra) == (format, 1)]
        times = {path: 1000 * cpu_seconds(lambda path=path: read_file(path), 21) for path in own}
        slowest = max(times, key=times.__getitem__)
        yield [format, len(own), statistics.median(times.values()), times[slowest], files[slowest][2]]


def table_rows(folder: Path) -> Iterator[list[object]]:
    random, path = np.random.default_rng(0), folder / "table.csv"
    for count, points, digits, delimiter, mark in [
        (10_000, 1000, 6, ",", "."),
        (10_000, 1000, 6, ";", ","),
        (10_000, 1000, 17, ",", "."),
        (50_000, 700, 6, ",", "."),
    ]:
        lines = [delimiter.join(f"{each:.{digits}g}" for each in row) for row in random.random((200, points))]
        with path.open("w") as file:
            file.write(delimiter.join(["sample", *map(str, range(1000, 1000 + points))]) + "\n")
            file.writelines(
                f"{row}{delimiter}{lines[row % 200].replace('.', mark)}\n" for row in range(count)
            )
        ours = cpu_seconds(lambda: read_table(path), 1)
        numpy = cpu_seconds(lambda: np.loadtxt(path, delimiter=",", skiprows=1), 1) if mark == "." else None
        form = f"{digits} digits, decimal {'point' if mark == '.' else 'comma'}"
        yield [
            f"{count:,} x {points:,}",
            form,
            path.stat().st_size / 1e6,
            ours,
            ours / numpy if numpy else "-",
        ]


def main() -> None:
    from tests.spectra.damage import trial

    files = readable_files()
    if not files:
        sys.exit("This benchmark needs ../shared/instrument-files.")
    print_table(["Format", "Files", "Median ms", "Slowest ms", "Its points"], file_rows(files))
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Table", "Numbers", "MB", "Seconds", "Against numpy.loadtxt"], table_rows(Path(scratch)))
        counts = trial(list(files), Path(scratch))
    print_table([f"Results from {len(files)} files, whole and stopped", "Count"], sorted(counts.items()))
    if counts["good but different"]:
        sys.exit("A half-written file gave a wrong result that was marked good.")


if __name__ == "__main__":
    main()
