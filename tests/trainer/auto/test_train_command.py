"""`assayd train` as users run it."""

import contextlib
import os
import signal
import subprocess
import sys
import tomllib

import numpy as np
import psutil
import pytest

from assayd import load
from assayd.cli import main
from assayd_trainer import simulator
from tests.support import assayd


@pytest.fixture
def table(tmp_path):
    """Few channels keep the search short. `curved` needs a nonlinear model; `straight` has a gap."""
    generator = np.random.default_rng(0)
    amounts = generator.uniform(0, 1, (22, 2))
    spectra = amounts @ generator.normal(size=(2, 6)) + generator.normal(0, 1e-3, (22, 6))
    straight = np.r_[np.nan, amounts[1:, 1]]
    columns = {
        "sample": [f"s{row}" for row in range(22)],
        "curved": np.sin(4 * amounts[:, 0]),
        "straight": straight,
    }
    simulator.write_table(tmp_path / "table.csv", np.arange(6.0), spectra, columns)
    return tmp_path / "table.csv"


def train(*words):
    return main(["train", *map(str, words)])


def recipe_for(table, methods):
    path = table.with_suffix(".toml")
    path.write_text(
        f'data = "table.csv"\ntargets = ["curved"]\nsteps = []\n[model]\nname = "auto"\nmethods = {methods}\n'
    )
    return path


def test_a_table_gives_a_calibration_a_leaderboard_and_a_recipe_that_gives_it_again(table, tmp_path):
    words = "--target", "curved", "--target", "straight", "--unit", "straight=g/L", "--unit", "%"
    done = assayd("train", table, *words, "-o", tmp_path / "first")
    calibration = load(tmp_path / "first")
    assert [(target.name, target.unit) for target in calibration.targets] == [
        ("curved", "%"),
        ("straight", "g/L"),
    ]
    assert calibration.metrics["curved"]["rmsecv"] < 0.1
    assert "below that of PLS alone" in done.stdout
    report = (tmp_path / "first/report.html").read_text(encoding="utf-8")
    assert report.count("Leaderboard") == 2 and "nested error" in report
    assert train(tmp_path / "first/recipe.toml", "-o", tmp_path / "again") == 0
    assert load(tmp_path / "again").id == calibration.id


def test_a_spent_budget_still_gives_a_validated_pls(table, tmp_path, capsys):
    assert (
        train(table, "--target", "curved", "--time-budget", "0.001", "--seed", "7", "-o", tmp_path / "out")
        == 0
    )
    recipe = tomllib.loads((tmp_path / "out/recipe.toml").read_text())
    assert (recipe["model"]["name"], recipe["seed"]) == ("pls", 7)
    assert "cut the search short" in capsys.readouterr().err


def test_a_folder_of_files_trains_with_its_lab_values(tmp_path):
    spectra, concentrations = simulator.standards(12)
    (tmp_path / "files").mkdir()
    for row, spectrum in enumerate(spectra):
        np.savetxt(tmp_path / f"files/s{row}.csv", np.c_[simulator.AXIS, spectrum], delimiter=",")
    (tmp_path / "lab.csv").write_text(
        "sample,Co\n" + "".join(f"s{row},{own[0]}\n" for row, own in enumerate(concentrations))
    )
    words = "--lab", tmp_path / "lab.csv", "--target", "Co", "--time-budget", "0.001"
    assert train(tmp_path / "files", *words, "-o", tmp_path / "out") == 0
    assert load(tmp_path / "out").metrics["Co"]["rows"] == 12


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "--target NAME"),
        (("--target", "curvd"), "curved"),
        (("--target", "curved", "--unit", "fat=%"), '"fat" is not one of the targets'),
        (("--target", "curved", "--groups", "batch"), '"batch"'),
        (("--target", "curved", "--seed", "-1"), "out of range"),
    ],
)
def test_a_slip_in_the_options_is_named(table, tmp_path, capsys, words, message):
    assert train(table, *words, "-o", tmp_path / "out") == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_recipe_takes_no_target_option(table, tmp_path, capsys):
    assert train(recipe_for(table, []), "--target", "curved", "-o", tmp_path / "out") == 1
    assert "set it in the recipe" in capsys.readouterr().err


@pytest.mark.skipif(os.name == "nt", reason="signals a process group")
def test_ctrl_c_leaves_no_files_no_processes_and_no_traceback(tmp_path):
    simulator.write_standards(tmp_path / "table.csv", 150)
    command = [sys.executable, "-m", "assayd", "train", "table.csv", "--target", "Co", "-o", "out"]
    screen, terminal = os.openpty()
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | {"TERM": "xterm"}, stderr=terminal, start_new_session=True
    ) as process:
        os.close(terminal)
        seen = b""
        while b"Co: " not in seen:
            seen += os.read(screen, 4096)
        workers = psutil.Process(process.pid).children()
        os.killpg(process.pid, signal.SIGINT)
        with contextlib.suppress(OSError):  # raised once every process has let go of the terminal
            while more := os.read(screen, 4096):
                seen += more
    os.close(screen)
    shown = seen.decode().rstrip()
    assert process.returncode == 130
    assert shown.endswith("interrupted") and "Traceback" not in shown and "Warning" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["table.csv"]
    assert all(own.status() == psutil.STATUS_ZOMBIE for own in psutil.wait_procs(workers, 1)[1])


def test_a_dask_cluster_does_the_search_and_finds_the_same_calibration(table, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    recipe = recipe_for(table, ["gpr"])
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        assert train(recipe, "--scheduler", cluster.scheduler_address, "-o", tmp_path / "far") == 0
        assert cluster.scheduler.transition_counter > 100
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert train(recipe, "-o", tmp_path / "near") == 0
    assert load(tmp_path / "far").id == load(tmp_path / "near").id


def test_an_address_that_is_no_scheduler_is_named(table, tmp_path, capsys):
    pytest.importorskip("distributed")
    assert train(recipe_for(table, []), "--scheduler", "nonsense://127.0.0.1", "-o", tmp_path / "out") == 1
    assert "no Dask scheduler answers at nonsense://127.0.0.1" in capsys.readouterr().err
