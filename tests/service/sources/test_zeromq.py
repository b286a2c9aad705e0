from contextlib import suppress

import psutil
import pytest
import zmq
import zmq.auth
from zmq.utils.monitor import recv_monitor_message

from assayd import load
from assayd.service.sources.zeromq import MAX_FRAME_BYTES
from assayd_trainer.simulator import AXIS
from tests.service.harness import WINDOWS, Daemon, endpoint, frames, zmq_stream

FORMS = [("pull", "bind"), ("pull", "connect"), ("sub", "bind"), ("sub", "connect")]


@pytest.fixture(scope="module")
def daemon(tmp_path_factory, pls):
    folder = tmp_path_factory.mktemp("zeromq")
    sources = {f"{kind}-{way}": {"socket": kind, way: endpoint()} for kind, way in FORMS}
    sources["oversized"] = {"socket": "sub", "connect": endpoint(), "topic": "nir"}
    for name in ("daemon", "friend", "stranger"):
        zmq.auth.create_certificates(folder, name)
    friend = zmq.auth.load_certificate(folder / "friend.key")[0].decode()
    sources["curve"] = {"bind": endpoint(), "curve": {"key_file": "daemon.key_secret", "clients": [friend]}}
    streams = [zmq_stream(pls, name, source={"type": "zmq", **source}) for name, source in sources.items()]
    with Daemon(folder, zmq_stream(pls, "numbered"), zmq_stream(pls, "restamped"), *streams) as running:
        yield running.start()
        running.stop()


def source_of(daemon, name):
    return next(each["source"] for each in daemon.settings["stream"] if each["name"] == name)


def peer_of(daemon, name):
    source = source_of(daemon, name)
    peer = daemon.socket(zmq.PUSH if source["socket"] == "pull" else zmq.XPUB)
    peer.connect(source["bind"]) if "bind" in source else peer.bind(source["connect"])
    if source["socket"] == "sub":
        peer.recv()  # the subscription
    return peer


@pytest.mark.parametrize(("kind", "way"), FORMS)
def test_json_and_binary_messages_are_predicted(daemon, pls, spectra, kind, way):
    peer, topic = peer_of(daemon, f"{kind}-{way}"), [b"any"] * (kind == "sub")
    peer.send_multipart(topic + frames(spectra[0], id="json"))
    peer.send_multipart(topic + frames(spectra[0][::-1], binary=True, id=7, axis=AXIS[::-1].tolist()))
    results = daemon.results(2, f"{kind}-{way}")
    assert [each["id"] for each in results] == ["json", "7"]
    right = load(pls).predict(spectra[0]).values["Cr"].value
    assert [each["values"]["Cr"]["value"] for each in results] == pytest.approx([right, right])


def test_gaps_are_counted_and_resends_ignored_but_a_restarted_sender_is_heard(daemon, spectra):
    for number, row in [(1, 1), (2, 2), (2, 2), (5, 5), (3, 3), (6, 6), (1, 11), (2, 12)]:
        daemon.push(spectra[row], "numbered", sequence=number, id=row)
    assert [each["id"] for each in daemon.results(7, "numbered")] == ["1", "2", "5", "3", "6", "11", "12"]
    assert [each["id"] for each in daemon.results(7, "numbered") if each["late"]] == ["3"]
    counts = daemon.status("numbered")["counts"]
    assert (counts["missed"], counts["resent"]) == (2, 1)


def test_a_resend_that_is_stamped_anew_is_ignored_but_a_second_replay_is_heard(daemon, spectra):
    for stamp, number in enumerate([1, 2, 2, 3, 1, 2, 3, 4]):
        daemon.push(spectra[number], "restamped", sequence=number, id=number, sent_at=stamp)
    assert "".join(each["id"] for each in daemon.results(7, "restamped")) == "1231234"


def test_a_connecting_subscriber_comes_back_after_an_oversized_frame(daemon, spectra):
    peer = peer_of(daemon, "oversized")
    peer.send_multipart([b"nir", bytes(MAX_FRAME_BYTES + 1)])
    assert daemon.results(1, "oversized")[0]["reasons"][0]["code"] == "too_large"
    daemon.wait_for(
        lambda: (
            peer.send_multipart([b"nir/1", *frames(spectra[0])])
            or daemon.status("oversized")["quality"] == "good"
        )
    )


def test_curve_admits_only_the_listed_clients(daemon, spectra):
    events = {}
    for name in ("stranger", "friend"):
        peer = daemon.socket(zmq.PUSH)
        peer.curve_publickey, peer.curve_secretkey = zmq.auth.load_certificate(
            daemon.folder / f"{name}.key_secret"
        )
        peer.curve_serverkey = zmq.auth.load_certificate(daemon.folder / "daemon.key")[0]
        with peer.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_SUCCEEDED
        ) as monitor:
            peer.connect(source_of(daemon, "curve")["bind"])
            with suppress(zmq.Again):  # a peer that has been refused already has nowhere to send
                peer.send_multipart(frames(spectra[0], id=name), zmq.DONTWAIT)
            events[name] = recv_monitor_message(monitor)["event"]
            peer.disable_monitor()
    assert events == {"stranger": zmq.EVENT_HANDSHAKE_FAILED_AUTH, "friend": zmq.EVENT_HANDSHAKE_SUCCEEDED}
    assert [each["id"] for each in daemon.results(1, "curve")] == ["friend"]


@pytest.mark.skipif(WINDOWS, reason="needs resource limits")
def test_a_pull_source_pushes_back_while_it_cannot_commit_and_loses_nothing(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls))
    process, sender, sent = psutil.Process(daemon.process.pid), daemon.sender(), 0
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (1, usual[1]))
    while sent < 50_000 and sender.poll(300, zmq.POLLOUT):
        daemon.push(spectra[0], id=(sent := sent + 1))
    assert sent < 50_000
    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert [int(each["id"]) for each in daemon.results(sent)] == list(range(1, sent + 1))
