"""The fault campaign. The tests run each scenario at a small size, `benchmarks.campaign` at full size."""

from tests.service.faults import files, machine, messages  # noqa: F401  (they register their scenarios)
from tests.service.faults.rig import SCENARIOS, Rig

__all__ = ["SCENARIOS", "Rig"]
