import json
import subprocess
import sys

from tests.spectra import writers
from tests.spectra.writers import AXIS, SPECTRA
from tests.support import assayd


def test_read_prints_a_line_per_spectrum_and_goes_on_after_a_bad_file(tmp_path):
    (tmp_path / "a.sp").write_bytes(writers.perkinelmer(SPECTRA[0]))
    (tmp_path / "b.csv").write_bytes(writers.text(writers.table_rows()))
    done = assayd("read", "a.sp", "missing.csv", "b.csv", "--json", cwd=tmp_path, status=1)
    first, *rest = map(json.loads, done.stdout.splitlines())
    assert (first["id"], first["axis_unit"], first["kind"]) == ("a.sp", "nm", "absorbance")
    assert (first["axis"], first["values"]) == (AXIS.tolist(), SPECTRA[0].tolist())
    assert [each["id"] for each in rest] == [
        "s0",
        "s1",
        "s2",
    ] and "missing.csv cannot be opened" in done.stderr


def test_the_summary_warns_of_a_file_that_may_be_cut(tmp_path):
    (tmp_path / "a.csv").write_bytes(writers.text(zip(AXIS, *SPECTRA, strict=True)).strip())
    done = assayd("read", tmp_path / "a.csv", "--column", 2, "--axis-unit", "nm")
    assert "a.csv: text, 40 points, axis 1100 to 1178 nm" in done.stdout and "evidently whole" in done.stdout


def test_readers_load_only_when_a_file_needs_them():
    script = "import sys, assayd.spectra as s; s.read_bytes(b'1,2\\n2,3\\n3,4\\n', 'a'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "assayd.spectra.columns" in loaded
    assert not {
        "brukeropus",
        "python_calamine",
        "assayd.spectra.formats.jcamp",
        "assayd.spectra.sheet",
    } & set(loaded.split())
