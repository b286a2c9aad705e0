"""Half-written instrument files never give a wrong number. `python -m benchmarks.readers` tries them all."""

import pytest

from assayd_trainer import simulator
from tests.service.harness import WINDOWS, folder_stream, two_columns
from tests.spectra.damage import trial
from tests.support import shared


def test_no_cut_or_zero_tailed_file_gives_another_good_result(tmp_path):
    names = ["opus/BF_lo_01_soil_cal.1", "spc/Ft-ir.spc", "uvvis/cary_CuPCtS_H2O_vis.csv"]
    counts = trial([shared(f"instrument-files/{name}") for name in names], tmp_path)
    assert counts["whole, good"] == len(names) and counts["not good"] > 60 and counts["good and the same"]
    assert not counts["good but different"]


@pytest.mark.skipif(WINDOWS, reason="Windows reports no close")
@pytest.mark.parametrize("closes", [False, True])
def test_a_writer_that_pauses_inside_the_last_number_gives_one_right_result(daemons, pls, spectra, closes):
    daemon = daemons(folder_stream(pls, source={"settle": 600}))
    data, path = two_columns(simulator.AXIS, spectra[0]), daemon.incoming() / "slow.csv"
    with path.open("wb", buffering=0) as file:
        file.write(data[:-8])
        if closes:
            file.close()
        # Files are taken in order, so this one's result shows that the daemon has seen the pause.
        (daemon.incoming() / "whole.csv").write_bytes(data)
        (whole,) = daemon.results(1)
        with path.open("ab") as rest:
            rest.write(data[-8:])
    _, slow = daemon.results(2)
    assert (whole["id"], slow["id"]) == ("whole.csv", "slow.csv") and slow["values"] == whole["values"]
