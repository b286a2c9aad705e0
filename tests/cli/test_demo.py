import re

from tests.support import assayd


def test_demo_flags_its_bubbles_and_learns_from_the_lab(tmp_path):
    printed = assayd("demo", cwd=tmp_path).stdout
    simulated = [line for line in printed.splitlines() if line.startswith("uv-vis-simulated")]
    assert [("bubble" in line) for line in simulated] == [not line.endswith("good") for line in simulated]
    assert sum("bubble" in line for line in simulated) == 2
    assert "http://127.0.0.1:" in printed
    fixed, learning = map(float, re.findall(r"^  ([\d.]+) g/L", printed, re.MULTILINE))
    assert learning < 4.5 < fixed < 7
    assert not list(tmp_path.iterdir())
