import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from assayd.service.assessing import Assessor


def test_a_prediction_that_hangs_in_its_turn_stops_no_other_stream():
    began, release = threading.Event(), threading.Event()

    def hang(spectra):
        began.set()
        release.wait(60)
        return spectra

    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(Assessor(), SimpleNamespace(assess_many=hang), ["first"])
        assert began.wait(60)
        assert Assessor()(SimpleNamespace(assess_many=list), ["second"]) == ["second"]
        assert not stuck.done()
        release.set()
        assert stuck.result() == ["first"]
