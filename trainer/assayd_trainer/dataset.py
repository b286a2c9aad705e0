"""A recipe's table, checked and divided into training and test rows."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from assayd.arrays import Indices, Vector
from assayd.calibration.definition import Rows
from assayd.errors import AssaydError
from assayd.spectra import Table, read_samples, read_table
from assayd_trainer.recipe import Recipe

FEWEST_ROWS = 5


@dataclass(frozen=True)
class Dataset:
    """The references of `train` and `test` have a column for each of `targets`."""

    source: str
    axis: Vector
    axis_unit: str | None
    kind: str | None
    targets: list[str]
    train: Rows
    test: Rows
    notes: list[str]

    def columns(self, targets: list[str]) -> list[int]:
        """Where some targets, in any letter case, stand among all."""
        known = [name.casefold() for name in self.targets]
        return [known.index(name.casefold()) for name in targets]


def load_dataset(recipe: Recipe) -> Dataset:
    """Read what a recipe names, and refuse what no model could be fitted to."""
    assert recipe.targets is not None
    notes: list[str] = []
    if recipe.data.is_dir():
        if recipe.lab is None:
            raise AssaydError(
                f'{recipe.data} is a folder. Name its table of lab values too, as lab = "lab.csv".'
            )
        table, notes = read_samples(recipe.data, recipe.lab, recipe.read)
    else:
        table = read_table(recipe.data, recipe.read)
    references = np.column_stack([table.numbers(name) for name in recipe.targets])
    times = np.array([np.nan if time is None else time.timestamp() for time in table.times])
    groups = _replicate_groups(table, recipe.groups)
    rows = Rows(tuple(table.ids), times, groups, table.spectra, references, np.full(references.shape, np.nan))
    sets = np.array([word.strip().casefold() for word in table.text("set")] if table.has("set") else "train")
    referenced = np.isfinite(references).any(axis=1)
    train, test = (np.flatnonzero(referenced & (sets == word)) for word in ("train", "test"))
    if others := np.count_nonzero(referenced) - len(train) - len(test):
        notes.append(f'{others} rows are left out, since their `set` is neither "train" nor "test".')
    for at, name in enumerate(recipe.targets):
        _require_spread(table, name, references[train, at], groups[train])
    unit, kind = recipe.axis_unit or table.axis_unit, (recipe.kind or "").casefold() or table.kind
    return Dataset(
        str(recipe.data), table.axis, unit, kind, recipe.targets, rows.take(train), rows.take(test), notes
    )


def _require_spread(table: Table, name: str, references: Vector, groups: Indices) -> None:
    known = np.isfinite(references)
    if (samples := len(np.unique(groups[known]))) < FEWEST_ROWS:
        marked = ' Rows count only if their `set` is "train".' if table.has("set") else ""
        raise AssaydError(
            f'{table.path}: too few rows to train on: column "{name}" has a reference for {samples} distinct '
            f"training samples, and at least {FEWEST_ROWS} are needed. Add samples.{marked}"
        )
    if np.ptp(references[known]) == 0:
        raise AssaydError(
            f'{table.path}: column "{name}" is constant ({references[known][0]:g}) in the training rows, so '
            "there is nothing to learn. Add samples with other values, or remove the target."
        )


def _replicate_groups(table: Table, column: str | None) -> Indices:
    """Number the rows so that those with one id, one spectrum or one entry in `column` share a number."""
    labels = [list(table.ids), [hash(spectrum.tobytes()) for spectrum in table.spectra]]
    if column is not None:
        labels.append([word.strip().casefold() for word in table.text(column)])
    links = []
    for own in labels:
        first: dict[object, int] = {}
        links += [
            (row, row if label == "" else first.setdefault(label, row)) for row, label in enumerate(own)
        ]
    graph = coo_array((np.ones(len(links)), tuple(np.array(links).T)), shape=(len(table), len(table)))
    numbers: Indices = connected_components(graph, directed=False)[1].astype(np.intp)
    return numbers
