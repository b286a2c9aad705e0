"""What tests in every folder need."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def shared(relative):
    """A path in the public data that lies beside the checkout; the test is skipped without it."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative}")
    return path


def program(name):
    """The path of a system program; the test is skipped without it."""
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        pytest.skip(f"needs the program {name}")
    return path


def assayd(*words, status=0, **options):
    """Run the real command, and require an exit status and no traceback."""
    command = [sys.executable, "-m", "assayd", *map(str, words)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done
