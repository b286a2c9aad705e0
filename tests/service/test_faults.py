import pytest

from tests.service.faults import SCENARIOS, Rig
from tests.service.harness import WINDOWS


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_spectrum_has_one_right_result_despite(name, tmp_path, pls, other_pls):
    if WINDOWS and name == "full_disk":
        pytest.skip("needs resource limits")
    if WINDOWS and name == "folder_comes_and_goes":
        pytest.xfail("under Wine, a deleted folder keeps its name for as long as it is watched")
    run, size, _ = SCENARIOS[name]
    with Rig(tmp_path, pls, other_pls) as rig:
        tally = run(rig, size)
    assert tally.spectra > 0
    assert (tally.lost, tally.duplicated, tally.wrong) == (0, 0, 0)
