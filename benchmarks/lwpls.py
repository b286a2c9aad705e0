"""The whole `calibration.predict(x)` call for LWPLS, beside tuned ikpls: 700 channels, 15 components.

The rows are NIRsoil's for Ciso. Larger libraries are noisy mixtures of them. `--large` adds 100,000 rows.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from dcekit.just_in_time import LWPLS

import assayd
from assayd.calibration import write_calibration
from assayd.calibration.definition import Rows
from assayd_trainer.dataset import load_dataset
from assayd_trainer.recipe import Recipe
from assayd_trainer.training import train
from benchmarks.common import data, print_table, race
from benchmarks.peers import TunedIkpls

COMPONENTS, PHI = 15, 0.5


def snv(spectra):
    return (spectra - spectra.mean(axis=-1, keepdims=True)) / spectra.std(axis=-1, ddof=1, keepdims=True)


def dcekit(library, references, queries):
    model = LWPLS(COMPONENTS, PHI)
    model.fit(library, references)
    return model.predict(queries)


def resized(rows, count):
    """`count` rows: some of the real ones, or noisy mixtures of pairs of them."""
    generator = np.random.default_rng(0)
    if count <= len(rows.ids):
        return rows.take(np.sort(generator.permutation(len(rows.ids))[:count]))
    first, second = generator.integers(len(rows.ids), size=(2, count))
    share = generator.random((count, 1))
    spectra = share * rows.spectra[first] + (1 - share) * rows.spectra[second]
    spectra += generator.normal(0, 2e-5, spectra.shape)
    references = share * rows.references[first] + (1 - share) * rows.references[second]
    references += generator.normal(0, 0.2, references.shape)
    unknown = np.full(count, np.nan)
    return Rows(
        tuple(map(str, range(count))), unknown, np.arange(count), spectra, references, unknown[:, None]
    )


def compare(count, rank):
    model = {"name": "lwpls", "components": COMPONENTS, "phi": PHI, "rank": rank}
    model = {key: value for key, value in model.items() if value is not None}
    recipe = Recipe(data=data("nirsoil"), targets=["Ciso"], steps=[{"name": "snv"}], model=model)
    whole = load_dataset(recipe)
    dataset = type(whole)(**vars(whole) | {"train": resized(whole.train, count)})
    start = time.perf_counter()
    training = train(recipe, dataset, Path("benchmark"))
    seconds = time.perf_counter() - start
    with tempfile.TemporaryDirectory() as scratch:
        write_calibration(training.calibration, Path(scratch) / "calibration")
        tracemalloc.start()
        calibration = assayd.load(Path(scratch) / "calibration")
        megabytes = tracemalloc.get_traced_memory()[0] / 1e6
        tracemalloc.stop()

    library, references = snv(dataset.train.spectra), dataset.train.references[:, 0]
    peer = TunedIkpls(library, references, COMPONENTS, PHI)
    queries = whole.test.spectra[: max(min(200_000 // count, 184), 3)]
    prepared = snv(queries)
    times = race(
        {
            "assayd": lambda: [calibration.predict(query) for query in queries],
            "ikpls": lambda: [peer.predict(query) for query in prepared],
        }
    )
    ours = np.array([calibration.predict(query).values["Ciso"].value for query in queries])
    gap = np.abs(ours - [peer.predict(query) for query in prepared]).max()
    if rank is None:
        agreement = f"{gap / calibration.metrics['Ciso']['rmsecv']:.2%} of RMSECV"
    else:
        if count <= 2000:
            theirs = dcekit(library, references, prepared[:10])
            gap = max(gap, np.abs(ours[:10] - theirs).max())
        agreement = f"{gap / references.std():.0e} of sd(y)"
    each = {name: 1e3 * total / len(queries) for name, total in times.items()}
    kept = training.recipe.model["rank"]
    return (
        count,
        kept,
        each["assayd"],
        each["ikpls"],
        each["ikpls"] / each["assayd"],
        agreement,
        megabytes,
        seconds,
    )


def main():
    sizes = [int(word) for word in sys.argv[1:] if word.isdigit()] or [20, 64, 200, 548, 2000, 10_000]
    header = [
        "Rows",
        "Rank",
        "assayd, ms",
        "ikpls, ms",
        "Ratio",
        "Largest difference",
        "Loaded, MB",
        "Training, s",
    ]
    for title, rank in (("Exact", "full"), ("Default", None)):
        print(f"{title}\n")
        print_table(header, (compare(count, rank) for count in sizes + [100_000] * ("--large" in sys.argv)))


if __name__ == "__main__":
    main()
