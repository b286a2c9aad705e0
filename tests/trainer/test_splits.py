import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from assayd.calibration.folds import make_folds
from assayd_trainer.splits import kennard_stone
from tests.trainer.tables import dataset, mixtures, usual_table, write_table


@given(seed=st.integers(0, 999), rows=st.integers(2, 25))
def test_kennard_stone_follows_its_definition(seed, rows):
    spectra = np.random.default_rng(seed).normal(100, [1, 5, 0.1], (rows, 3))
    distances, order = cdist(spectra, spectra), kennard_stone(spectra)
    assert sorted(order) == list(range(rows))
    assert distances[order[0], order[1]] == distances.max()
    for at in range(2, rows):
        assert distances[np.ix_(order[at:], order[:at])].min(axis=1).argmax() == 0


def test_kennard_stone_takes_equal_spectra_once_each():
    assert sorted(kennard_stone(np.ones((4, 3)))) == [0, 1, 2, 3]


def test_kennard_stone_split_tests_on_the_rows_that_come_last(tmp_path):
    data = dataset(usual_table(tmp_path), split={"name": "Kennard-Stone", "test": 8})
    assert set(data.test.ids) == {f"s{row}" for row in kennard_stone(mixtures()[0])[32:]}


@pytest.mark.parametrize("name", ["kennard-stone", "random", "grouped", "time"])
def test_every_split_keeps_replicates_together(tmp_path, name):
    times = [f"2026-03-01T10:{row:02}:00Z" for row in range(40)]
    table = usual_table(tmp_path, batch=[f"b{row % 20}" for row in range(40)], measured_at=times)
    data = dataset(table, groups="batch", split={"name": name})
    train, test = ({int(id[1:]) % 20 for id in rows.ids} for rows in (data.train, data.test))
    assert (len(train), len(test), train & test) == (15, 5, set())


def test_grouped_split_takes_its_own_column(tmp_path):
    data = dataset(
        usual_table(tmp_path, day=[f"d{row // 5}" for row in range(40)]),
        split={"name": "grouped", "column": "day"},
    )
    assert len(data.test.ids) == 10 and len({int(id[1:]) // 5 for id in data.test.ids}) == 2


def test_time_split_tests_on_the_latest_rows(tmp_path):
    table = usual_table(tmp_path, taken=[f"{2030 - row}-01-15" for row in range(40)])
    assert dataset(table, split={"name": "time", "column": "taken", "test": 3}).test.ids == ("s0", "s1", "s2")


def test_random_split_follows_the_seed_and_replaces_the_set_column(tmp_path):
    table = usual_table(tmp_path, set=["train"] * 30 + ["test"] * 6 + ["spare"] * 4)
    first, again, other = (dataset(table, split={"name": "random"}, seed=seed) for seed in (1, 1, 2))
    assert first.test.ids == again.test.ids != other.test.ids
    assert (len(first.train.ids), len(first.test.ids)) == (27, 9)
    assert any("anew" in note for note in first.notes)


def test_rows_with_one_id_one_spectrum_or_one_group_are_replicates(tmp_path):
    spectra, amounts = mixtures(10)
    spectra[2] = spectra[1]
    ids, batches = ["x", "x", *"cdefghij"], ["", "", "Red", "red ", *[""] * 6]
    groups = dataset(
        write_table(tmp_path, spectra, sample=ids, a=amounts[:, 0], batch=batches), groups="batch"
    ).train.groups
    assert len(set(groups[:4])) == 1 and len(set(groups)) == 7


@given(
    labels=st.lists(st.integers(0, 12), min_size=2).filter(lambda own: len(set(own)) > 1),
    count=st.integers(2, 20),
)
def test_folds_hold_out_each_row_once_and_never_divide_a_group(labels, count):
    groups = np.array(labels)
    folds = make_folds(groups, count)
    assert sorted(np.concatenate([held for _, held in folds])) == list(range(len(groups)))
    for fitted, held in folds:
        assert len(fitted) + len(held) == len(groups) and not set(groups[fitted]) & set(groups[held])


@pytest.mark.parametrize("count", [2, 10, 100])
def test_of_a_large_set_about_2000_rows_are_held_out(count):
    assert 1900 < sum(len(held) for _, held in make_folds(np.arange(50_000), count)) < 2100
