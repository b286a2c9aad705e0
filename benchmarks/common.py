"""What the benchmarks share: the public data, a fair timer, and Markdown tables."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

SHARED = Path(__file__).parent.parent.parent / "shared"
TABLES = {
    "tecator": "tecator/tecator.csv",
    "nirsoil": "nirsoil/nirsoil.csv.gz",
    "wheat": "wheat_kernels/wheat_kernels.csv",
    "diesel": "diesel/diesel.csv.gz",
    "gasoline": "gasoline/gasoline.csv",
    "metal ions": "uvvis_metal_ions/mixtures.csv",
    "corn m5": "corn/m5.csv",
    "corn mp5": "corn/mp5.csv",
    "corn mp6": "corn/mp6.csv",
}


def data(name: str) -> Path:
    """The table of a public set, from the folder `shared` beside the checkout."""
    path = SHARED / "data" / TABLES[name]
    if not path.exists():
        raise SystemExit(f"This benchmark needs ../shared/data/{TABLES[name]}.")
    return path


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 7) -> dict[str, float]:
    """Each runner's median seconds. They take turns, so that a busy moment slows all alike."""
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(own) for name, own in seconds.items()}


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows as they come, with three significant digits."""

    def cell(value: object) -> str:
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
        return f"{value:,}" if type(value) is int else str(value)

    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()
