#!/bin/bash
# Run the daemon's tests on Windows Python under Wine. Arguments replace the tests to run.
# Needs wine, micromamba and uv, and 2 GB in $WINE_HOME. It is too slow and too large for CI.
set -euo pipefail
cd "$(dirname "$0")/.."
home=${WINE_HOME:-${TMPDIR:-/tmp}/assayd-wine}
python=$home/winpy

[ -d "$python" ] || micromamba create -y -p "$python" --platform win-64 -c conda-forge python=3.11
uv build -q --wheel --clear -o "$home/wheel"
uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.11 --only-binary :all: \
    --target "$python/Lib/site-packages" --reinstall-package assayd "$home"/wheel/*.whl \
    hypothesis psutil pytest pytest-timeout

export WINEPREFIX="$home/wine" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree=;mshtml=;ucrtbase=n,b'
export WINEPATH="Z:$python;Z:$python/Library/bin"
export PYTHONPYCACHEPREFIX="Z:$home/bytecode" PYTHONDONTWRITEBYTECODE=
[ -d "$WINEPREFIX" ] || { wine wineboot -i && wine winecfg -v win10; }

[ $# -gt 0 ] || set -- tests/service/test_*.py tests/service/sources tests/service/journal \
    tests/service/outputs/test_daily_csv.py
# Wine gives Python no usable console, so its input and output must be a device and a pipe.
wine "$python/python.exe" -m pytest -p no:cacheprovider "$@" </dev/null 2>&1 | cat
