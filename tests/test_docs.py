"""The manual's links lead somewhere, its examples are accepted, and its walk-through works."""

import json
import re
import shlex
import shutil
import tomllib

import pytest

from assayd import cli, load
from assayd.service.config import read_config
from assayd_trainer.chains import candidate_chains
from assayd_trainer.methods import METHODS
from assayd_trainer.recipe import named, read_recipe
from tests.service.harness import Daemon, free_port
from tests.support import ROOT, assayd

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
STREAM = '[[stream]]\nname = "example"\n'
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, languages):
    return re.findall(rf"^```({languages})\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@each_page
def test_commands_parse(page):
    for _, block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(re.split(r" [|>&]", line)[0], comments=True)
            if words[:1] == ["assayd"]:
                assert "handler" in cli.parser_for(words[1]).parse_args(words[1:]), line
    for name in re.findall(r"-m benchmarks\.(\w+)", page.read_text("utf-8")):
        assert name == "NAME" or (ROOT / "benchmarks" / f"{name}.py").exists()


@each_page
def test_recipes_and_configs_are_accepted(page, tmp_path):
    for _, text in blocks(page, "toml"):
        frames = {
            "# part of a recipe": 'data = "t.csv"\ntargets = ["fat"]\n' + text,
            "# part of a stream": STREAM + text,
            "# part of a config": f"{text}\n{STREAM}",
        }
        (path := tmp_path / "example.toml").write_text(
            text := frames.get(text.splitlines()[0], text), "utf-8"
        )
        if "data" not in tomllib.loads(text):
            assert read_config(path).streams
            continue
        for member in read_recipe(path).members():
            assert candidate_chains(member, 700)
            if member.model and member.model["name"] != "auto":
                assert named(member.model, METHODS, "model", tmp_path)


def test_example_recipes_train(tmp_path):
    examples = shutil.copytree(ROOT / "calibrations", tmp_path / "calibrations")
    assert cli.main(["demo", "--files", str(tmp_path / "practice")]) == 0
    for recipe in sorted(set(examples.glob("*.toml")) - {examples / "daemon.toml"}):
        assert cli.main(["train", str(recipe), "-o", str(tmp_path / recipe.stem)]) == 0
        assert all(each["rmsecv"] < 0.2 for each in load(tmp_path / recipe.stem).metrics.values())
    assert len(read_config(examples / "daemon.toml").streams) == 2


def test_commissioning_works_as_written(tmp_path):
    folder, printed = tmp_path, {}
    with Daemon(tmp_path / "practice") as daemon:
        shutil.rmtree(daemon.folder)
        for language, block in blocks(ROOT / "docs/commissioning.md", "sh|toml"):
            if language == "toml":
                daemon.config.write_text(re.sub("8750|5020", lambda _: str(free_port()), block), "utf-8")
                continue
            for program, *words in map(shlex.split, block.splitlines()):
                if program == "cd":
                    folder /= words[0]
                elif program == "mkdir":
                    (folder / words[0]).mkdir()
                elif words[0] == "run":
                    daemon.start()
                else:
                    printed[words[0]] = assayd(*words, cwd=folder).stdout
                if words[0] == "replay":
                    daemon.wait_for(lambda: daemon.get("/api/status")["streams"][0]["sequence"] == 100)
        daemon.stop()
    assert re.search(r"260\b.*Co", printed["check"])
    assert "shadow" in printed["status"]
    assert "rehearsal" in printed["export"]
    results = assayd("export", daemon.config, "--json").stdout.splitlines()
    assert [json.loads(line)["sequence"] for line in results] == list(range(1, 101))
