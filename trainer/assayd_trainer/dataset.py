"""A recipe's table, checked and divided into training and test rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from assayd.arrays import Indices, Vector
from assayd.calibration.definition import Rows
from assayd.calibration.raw import is_flat, level_and_spread
from assayd.errors import AssaydError
from assayd.settings import suggest
from assayd.spectra import Table, read_samples, read_table
from assayd_trainer.recipe import Recipe

FEWEST_ROWS = 5
LARGEST_NUMBER = 1e30  # beyond it lie only instruments' marks for "no value", and overflow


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

    def without(self, excluded: Mapping[str, list[str]]) -> "Dataset":
        """These data less the training samples that are named for each target."""
        references, known = self.train.references.copy(), set(self.train.ids)
        for target, ids in excluded.items():
            for unknown in sorted(set(ids) - known):
                raise AssaydError(
                    f'`exclude` names "{unknown}", which is no training sample of {self.source}. '
                    f"{suggest(unknown, known)}"
                )
            references[np.isin(self.train.ids, ids), self.columns([target])[0]] = np.nan
        train = msgspec.structs.replace(self.train, references=references)
        return replace(self, train=train.take(np.flatnonzero(np.isfinite(references).any(axis=1))))

    def require_spread(self, hint: str = "") -> None:
        """Refuse a target that no model could be fitted to."""
        for name, references in zip(self.targets, self.train.references.T, strict=True):
            known = np.isfinite(references)
            if (samples := len(np.unique(self.train.groups[known]))) < FEWEST_ROWS:
                if samples < (rows := np.count_nonzero(known)):
                    hint += f" Of the {rows} rows, those that share an id, a spectrum or a group count once."
                raise AssaydError(
                    f'{self.source}: too few rows to train on: column "{name}" has a reference for {samples} '
                    f"training samples, and at least {FEWEST_ROWS} are needed. Add samples.{hint}"
                )
            if np.ptp(references[known]) <= 1e-12 * np.abs(references[known]).max():
                raise AssaydError(
                    f'{self.source}: column "{name}" is constant ({references[known][0]:g}) in the training '
                    "rows, so there is nothing to learn. Add samples with other values, or remove the target."
                    + hint
                )


def load_dataset(recipe: Recipe) -> Dataset:
    """Read what a recipe names, and refuse what no model could be fitted to."""
    assert recipe.targets is not None
    table, notes = _read(recipe)
    references = np.column_stack([table.numbers(name) for name in recipe.targets])
    for values in (references, table.spectra):
        for row, column in np.argwhere((values > LARGEST_NUMBER) | (values < -LARGEST_NUMBER))[:1].tolist():
            raise AssaydError(
                f"{table.place(row)}: {values[row, column]:g} is no measurement. Correct that row."
            )
    groups = _replicate_groups(table, [recipe.groups, _group_column(recipe)])
    unknown = np.full(references.shape, np.nan)
    rows = Rows(tuple(table.ids), _times(table, recipe), groups, table.spectra, references, unknown)
    train, test = _divide(table, rows, recipe, notes)
    unit, kind = recipe.axis_unit or table.axis_unit, (recipe.kind or "").casefold() or table.kind
    data = Dataset(
        str(recipe.data), table.axis, unit, kind, recipe.targets, rows.take(train), rows.take(test), notes
    ).without({name: recipe.excluded(name) for name in recipe.targets})
    marked = ""
    if table.has("set"):
        words = ", ".join(f'"{word}"' for word in sorted(set(table.words("set")))[:5])
        marked = f' Rows count only if their `set` is "train"; that column holds {words}.'
    data.require_spread(" Or lower the split's `test`." if recipe.split else marked)
    if twins := np.count_nonzero(np.isin(data.test.groups, data.train.groups)):
        notes.append(
            f"{twins} of the {len(test)} test rows share an id, a spectrum or a group with a training row, "
            "which flatters RMSEP."
        )
    if recipe.groups is None and _look_like_replicates(data.train):
        notes.append(
            "Many rows have the references of the row before. If they are replicates, give them one id or "
            'set groups = "COLUMN"; otherwise the errors and intervals come out too small.'
        )
    for row in np.flatnonzero(list(map(is_flat, *level_and_spread(data.train.spectra))))[:1]:
        if len(data.axis) > 1:
            notes.append(
                f'The spectrum of "{data.train.ids[row]}" is flat. Unless it is a blank, exclude it.'
            )
    return data


def _look_like_replicates(rows: Rows) -> bool:
    """Whether the table runs in many blocks of equal references that are not yet grouped."""
    same = np.isclose(rows.references[1:], rows.references[:-1], 0, 0, equal_nan=True).all(axis=1)
    apart = same & (np.diff(rows.groups) != 0)
    return bool(np.count_nonzero(~same) >= FEWEST_ROWS and apart.mean() > 0.45)


def _read(recipe: Recipe) -> tuple[Table, list[str]]:
    if recipe.data.is_dir():
        if recipe.lab is None:
            raise AssaydError(
                f'{recipe.data} is a folder. Name its table of lab values too, as lab = "lab.csv".'
            )
        return read_samples(recipe.data, recipe.lab, recipe.read)
    table = read_table(recipe.data, recipe.read)
    if recipe.lab is not None:
        raise AssaydError(f"`lab` goes with a folder of files, but {recipe.data} is a table. Remove `lab`.")
    return table, []


def _divide(table: Table, rows: Rows, recipe: Recipe, notes: list[str]) -> tuple[Indices, Indices]:
    """The training and test rows, by the recipe's split or else by the table's `set` column."""
    sets = np.array(table.words("set") if table.has("set") else "train")
    referenced = np.isfinite(rows.references).any(axis=1)
    train, test = (np.flatnonzero(referenced & (sets == word)) for word in ("train", "test"))
    if others := np.count_nonzero(referenced) - len(train) - len(test):
        notes.append(f'{others} rows are left out, since their `set` is neither "train" nor "test".')
    if recipe.split is None or not len(used := np.union1d(train, test)):
        return train, test
    if len(test):
        notes.append("The recipe's split divides the rows anew, in place of the table's `set` column.")
    if recipe.split.name == "time":
        for row in used[np.isnan(rows.times[used])][:1]:
            raise AssaydError(
                f"{table.place(int(row))} has no time, which a split by time needs. Give every row one in "
                'the column `measured_at`, or name another, as split = { name = "time", column = "date" }.'
            )
    try:
        test = used[recipe.split.test_rows(rows.take(used), recipe.seed)]
    except AssaydError as error:
        raise AssaydError(f"{table.path}: {error}") from None
    return np.setdiff1d(used, test), test


def _group_column(recipe: Recipe) -> str | None:
    return recipe.split.column if recipe.split and recipe.split.name == "grouped" else None


def _times(table: Table, recipe: Recipe) -> Vector:
    column = recipe.split.column if recipe.split and recipe.split.name == "time" else None
    times = table.times if column is None else table.dates(column)
    return np.array([np.nan if time is None else time.timestamp() for time in times])


def _replicate_groups(table: Table, columns: list[str | None]) -> Indices:
    """Number the rows so that those with one id, one spectrum or one entry in a column share a number."""
    labels: list[Sequence[object]] = [
        table.ids,
        [hash((spectrum + 0.0).tobytes()) for spectrum in table.spectra],
    ]
    for column in filter(None, columns):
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
