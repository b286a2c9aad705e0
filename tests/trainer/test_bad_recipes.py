"""Each fault's message must name its place and a remedy."""

import numpy as np
import pytest

from assayd.errors import AssaydError
from assayd_trainer import export
from assayd_trainer.recipe import read_recipe
from tests.support import assayd
from tests.trainer.tables import dataset, mixtures, training, usual_table, write_table

FAULTS = [
    ({"targets": None}, "recipe.toml: `targets` is missing. Name"),
    ({"targets": ["a", "A"]}, "names a column twice. Remove one"),
    ({"targets": ["fatt"]}, 'table.csv has no column "fatt". Did you mean "fat"'),
    ({"targets": ["level"]}, 'table.csv: column "level" is constant .* Add samples'),
    ({"targets": ["rare"]}, 'table.csv: too few rows .* "rare" .* 3 training samples.* Add samples'),
    ({"targets": ["typed"]}, "table.csv, line 9.*high"),
    ({"targets": ["marked"]}, r"table.csv, line 4: 9.9e\+37 is no measurement. Correct"),
    ({"groups": "level"}, "too few rows .* share an id, a spectrum or a group count once"),
    ({"groups": "batch"}, 'table.csv has no column "batch"'),
    ({"units": {"fat": "%"}}, 'recipe.toml: "fat" is not one of the targets'),
    ({"selektion": {}}, 'recipe.toml: unknown key "selektion". Did you mean "selection"'),
    ({"selection": {}}, 'recipe.toml: in selection: "name" is missing. Choose from: clustering, cars'),
    ({"selection": {"name": "skars"}}, 'in selection: unknown name "skars". Did you mean "scars"'),
    ({"selection": {"name": "cars", "round": 3}}, 'in selection: unknown key "round". Did you mean "rounds"'),
    (
        {"selection": {"name": "mwpls", "window": 99}},
        "recipe.toml: .*window = 99 exceeds the 30 channels. Lower",
    ),
    ({"selection": {"name": "clustering", "clusters": 99}}, "only 30 channels vary.* Lower `clusters`"),
    ({"selection": {"name": "mwpls", "window": 9, "most": 3}}, "Raise `most`"),
    ({"model": {"name": "plsr"}}, 'in model: unknown name "plsr". Did you mean "pls"'),
    ({"model": {"name": "pls", "components": 31}}, "recipe.toml: components = 31 .* rank .* Use at most 30"),
    ({"model": {"name": "pls", "components": 31}, "selection": {"name": "cars"}}, "Use at most 30"),
    ({"model": {"name": "PLS2"}}, 'Write name = "pls" and joint = true'),
    ({"steps": [{"name": "baseline"}]}, 'Did you mean "als-baseline" or "linear-baseline"'),
    ({"steps": [{"name": "msc", "reference": [1.0]}]}, "step 1: in reference: this cannot be set by hand"),
    ({"wavelengths": [1010, 2000]}, "`wavelengths` has 2000.* 1000-1058.* Correct it"),
    ({"wavelengths": [float("nan")]}, "`wavelengths` has nan"),
    ({"wavelengths": []}, "recipe.toml: in wavelengths"),
    ({"member": [{}], "steps": []}, "belong inside them"),
    ({"member": [{}, {"model": {"name": "x"}}]}, "recipe.toml: member 2: in model"),
    ({"member": [{"targets": ["a"]}], "targets": ["a", "b"]}, r'no \[\[member\]\] predicts "b". Add one'),
    ({"split": {"name": "grouped"}}, 'recipe.toml: a grouped split .* Add groups = "COLUMN"'),
    ({"split": {"name": "time"}}, "table.csv, line 2 has no time.* `measured_at`"),
    (
        {"split": {"name": "random", "test": 40}},
        "table.csv: the split asks for 40 test rows out of 40. Lower",
    ),
    ({"split": {"name": "random", "test": 0.95}}, "too few rows .* lower the split's `test`"),
    ({"split": {"name": "random", "test": 2.5}}, "in split: test = 2.5 is neither a share"),
    ({"exclude": ["s99"]}, '`exclude` names "s99", which is no training sample of .*table.csv. Did you mean'),
    ({"lab": "lab.csv"}, "`lab` goes with a folder .* Remove `lab`"),
]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    typed = [*range(7), "high", *range(32)]
    columns = {"fat": range(40), "level": [7] * 40, "rare": [1, 2, 3, *[""] * 37], "typed": typed}
    return usual_table(tmp_path_factory.mktemp("faults"), marked=[1, 2, 9.9e37, *range(37)], **columns)


@pytest.mark.parametrize(("keys", "message"), FAULTS, ids=[str(keys) for keys, _ in FAULTS])
def test_fault_is_refused_with_its_place_and_remedy(table, keys, message):
    with pytest.raises(AssaydError, match=message):
        training(table, **keys)


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("center = false", r"Move it below \[model\]"),
        ('selection = "cars"', 'Write selection = { name = "cars" }'),
        ('steps = ["snv"]', r'Write steps = \[{ name = "snv" }\]'),
    ],
)
def test_usual_slip_gets_the_line_to_write(tmp_path, line, remedy):
    (tmp_path / "r.toml").write_text(f'data = "t.csv"\ntargets = ["a"]\n{line}')
    with pytest.raises(AssaydError, match=remedy):
        read_recipe(tmp_path / "r.toml")


def test_names_may_be_written_with_other_separators(table):
    resolved = training(table, steps=[{"name": "Linear baseline"}], split={"name": "kennard_stone"}).recipe
    assert (resolved.steps, resolved.split.name) == ([{"name": "linear-baseline"}], "kennard-stone")


def test_ungrouped_replicates_get_a_note(tmp_path):
    table = usual_table(tmp_path, a=np.arange(40) // 2, flask=np.arange(40) // 2)
    assert "If they are replicates" in dataset(table).notes[0]
    assert dataset(table, groups="flask").notes == dataset(table, targets=["b"]).notes == []


def test_a_set_column_with_other_words_is_named_as_the_cause(tmp_path):
    with pytest.raises(AssaydError, match='only if their `set` is "train"; that column holds "cal", "val"'):
        training(usual_table(tmp_path, set=["cal", "val"] * 20))


def test_a_flat_spectrum_is_named(tmp_path):
    spectra, amounts = mixtures()
    spectra[6] = 0.5
    table = write_table(tmp_path, spectra, a=amounts[:, 0])
    with pytest.raises(AssaydError, match=r'sample "s6" in .*table.csv is flat'):
        training(table, steps=[{"name": "snv"}])


def test_spectra_that_are_all_alike_after_the_steps_are_refused(tmp_path):
    table = write_table(tmp_path, np.outer(np.arange(1, 21), mixtures()[0][0]), a=range(20))
    with pytest.raises(AssaydError, match="all the same after snv"):
        training(table, steps=[{"name": "snv"}])


def test_a_key_appended_below_the_model_heading_is_sent_to_the_top(tmp_path):
    (tmp_path / "r.toml").write_text('data = "t.csv"\ntargets = ["a"]\n[model]\nname = "pls"\nsteps = []\n')
    with pytest.raises(AssaydError, match=r"`steps` stands inside \[model\]. Move it above"):
        read_recipe(tmp_path / "r.toml")


def test_the_command_fails_without_a_traceback_or_a_folder(table, tmp_path):
    (tmp_path / "r.toml").write_text(f"data = '{table}'\ntargets = ['level']\n")
    assert "constant" in assayd("train", tmp_path / "r.toml", "-o", tmp_path / "new" / "out", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["r.toml"]


def test_an_interrupted_export_leaves_the_earlier_calibration(table, tmp_path, monkeypatch):
    export.export(training(table), tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export.export(training(table, seed=1), tmp_path / "out")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
