import pytest

from tests.service.harness import Daemon, zmq_stream


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls):
    """One daemon for a module's tests, which therefore count from the sequence that they find."""
    streams = zmq_stream(pls, targets={"Ni": {"high": 0.1}}), {"name": "raw"}
    outputs = [{"type": "csv", "path": "csv"}]
    with Daemon(tmp_path_factory.mktemp("web"), *streams, outputs=outputs) as made:
        yield made.start()
        made.stop()
