import pytest

from tests.service.faults import SCENARIOS, Rig
from tests.service.harness import WINDOWS

POSIX_ONLY = {"full_disk"}


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_spectrum_has_one_right_result_despite(name, tmp_path, pls, other_pls):
    if WINDOWS and name in POSIX_ONLY:
        pytest.skip("needs resource limits")
    run, size, _ = SCENARIOS[name]
    with Rig(tmp_path, pls, other_pls) as rig:
        tally = run(rig, size)
    assert tally.spectra > 0
    assert (tally.lost, tally.duplicated, tally.wrong) == (0, 0, 0)
