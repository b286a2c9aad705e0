"""Measurements. Each module runs as `python -m benchmarks.NAME` and prints Markdown."""

import os

# BLAS reads these as it loads; every figure is for one thread a process, as in the `assayd` command.
for _variable in ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ[_variable] = "1"
