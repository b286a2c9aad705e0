"""Fuzz a reader with atheris. This is no part of the test suite: `pip install atheris`, and then

    python -m tests.fuzz.readers spc -max_total_time=600

Further arguments go to libFuzzer. A reader may give spectra or an AssaydError; any other exception, a
warning, a run of over 20 s or over 1 GB of memory stops the run and leaves the input in a file.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["assayd.spectra", "brukeropus"]):
    from assayd.errors import AssaydError
    from assayd.spectra import ReadOptions, parse_sheet, read_bytes
    from assayd.spectra.formats import asd, foss, jcamp, omnic, opus, perkinelmer, spc  # noqa: F401

from tests.spectra import writers

REAL_FILES = Path(__file__).parents[3] / "shared" / "instrument-files"
FOLDERS = {
    "opus": ["opus"],
    "spc": ["spc"],
    "omnic": ["spa"],
    "perkinelmer": ["perkinelmer_sp"],
    "asd": ["asd"],
    "foss": [],
    "jcamp": ["jcamp"],
    "text": ["avantes", "bwtek", "csv", "nirscan", "ocean", "uvvis"],
}
OPTIONS = [ReadOptions(), ReadOptions(), ReadOptions(column=2, block=1, decimal=",", date_order="mdy")]


def seeds(format):
    """Small files of the format: made-up ones, and real ones without the middle of a long text."""
    yield from writers.examples(format)
    for path in (path for folder in FOLDERS[format] for path in REAL_FILES.glob(f"{folder}/*")):
        data = path.read_bytes()
        if format in ("text", "jcamp"):
            lines = data.splitlines(keepends=True)
            yield b"".join(lines[:100] + lines[100:][-10:])[:6000]
        elif len(data) < 40_000:
            yield data


def read(data):
    options = OPTIONS[len(data) % 3]
    with suppress(AssaydError):
        for spectrum in read_bytes(data, "file", options).spectra:
            assert spectrum.id and len(spectrum.axis) == len(spectrum.values)
            assert (spectrum.axis[1:] >= spectrum.axis[:-1]).all()


def read_text(data):
    read(data)
    with suppress(AssaydError):
        sheet = parse_sheet(data, "file", OPTIONS[len(data) % 3])
        for column in sheet.columns[:6]:
            assert len(sheet.numbers(column, {})) == len(sheet.dates(column, {})) == len(sheet)


def main():
    program, format, *flags = sys.argv
    warnings.simplefilter("error")
    corpus = Path(tempfile.gettempdir()) / f"assayd-fuzz-{format}"
    corpus.mkdir(exist_ok=True)
    for number, data in enumerate(seeds(format)):
        (corpus / f"seed-{number}").write_bytes(data)
    limits = ["-timeout=20", "-rss_limit_mb=1024", f"-artifact_prefix={corpus}-"]
    atheris.Setup([program, str(corpus), *limits, *flags], read_text if format == "text" else read)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
