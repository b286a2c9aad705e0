from pathlib import Path
from typing import Literal

import pytest
from msgspec import Struct

from assayd.errors import AssaydError
from assayd.settings import convert, read_toml


class Step(Struct, forbid_unknown_fields=True):
    window: int
    mode: Literal["fast", "exact"] = "fast"


class Settings(Struct, forbid_unknown_fields=True):
    data: Path
    steps: list[Step] = []


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.toml").write_bytes(text.encode(encoding))
        return convert(read_toml(tmp_path / "a.toml"), Settings, "a.toml", tmp_path)

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_line_ends_and_letter_case_do_not_matter(load, tmp_path, encoding):
    settings = load('Data = "Käse.csv"\r\n[[STEPS]]\r\nwindow = 5\r\nmode = "Exact"', encoding)
    assert settings == Settings(tmp_path / "Käse.csv", [Step(5, "exact")])


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        ("data = \u201ca.csv\u201d", "curly quotes"),
        ('data = "C:\\data"', "single quotes"),
        ('data = "C:\\temp"', "single quotes"),
        ("data = a.csv", "Put text in quotes"),
        ("window = 0,5", "decimal point"),
        ('data\u00a0= "a"', "invisible"),
        ('```toml\ndata = "a"\n```', "code fence"),
        ('dta = "a"', 'unknown key "dta". Did you mean "data"'),
        ("", '"data" is missing'),
        ('data = "a"\nsteps = [{ window = "5" }]', "in steps 1, window: expected a whole number, got text"),
        ("a = " + "[" * 5000, "nested too deeply"),
    ],
    ids=range(11),
)
def test_a_mistake_comes_with_its_remedy(load, text, remedy):
    with pytest.raises(AssaydError, match=remedy):
        load(text)
