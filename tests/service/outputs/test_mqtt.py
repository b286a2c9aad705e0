import subprocess
from contextlib import ExitStack

import pytest

from assayd.errors import AssaydError
from assayd.service.outputs.mqtt import Settings
from assayd.settings import convert
from tests.service.harness import wait_for, zmq_stream
from tests.service.outputs.broker import Broker
from tests.service.outputs.certificates import certificate
from tests.support import assayd, program


@pytest.fixture
def brokers(tmp_path):
    program("mosquitto"), program("mosquitto_sub")
    with ExitStack() as stack:
        yield lambda *settings: stack.enter_context(Broker(tmp_path / "broker", *settings)).start()


def output(broker, **keys):
    return [{"type": "mqtt", "host": "127.0.0.1", "port": broker.port, **keys}]


def first_arrivals(received):
    return list(dict.fromkeys(message["sequence"] for _, message in received()))


def trouble(daemon, words):
    """The status, once an output's fault with these words shows in it."""

    def showing():
        status = daemon.status()
        return any(words in each["message"] for each in status["reasons"]) and status

    return daemon.wait_for(showing, f'a reason with "{words}"')


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_results_arrive_as_stored_and_a_kill_leaves_every_stream_bad(
    brokers, daemons, pls, spectra, protocol
):
    broker = brokers()
    received = broker.listen("assayd/+/result")
    daemon = daemons(
        zmq_stream(pls), zmq_stream(pls, name="tank.2"), outputs=output(broker, protocol=protocol)
    )
    sent = [daemon.send(spectra[0], id="a/#/+\n=1"), daemon.send(spectra[0], "tank.2")]
    daemon.wait_for(lambda: len(received()) == 2)
    assert sorted(received()) == [("assayd/line/result", sent[0]), ("assayd/tank.2/result", sent[1])]
    daemon.wait_for(lambda: broker.retained("assayd/line/status")["values"] == sent[0]["values"])
    assert broker.retained("assayd/line/status")["health"] == "normal"

    daemon.process.kill()
    for name in ("line", "tank.2"):
        wait_for(lambda name=name: broker.retained(f"assayd/{name}/status")["health"] == "failure")
        will = broker.retained(f"assayd/{name}/status")
        assert (will["quality"], will["values"]["Co"]["value"]) == ("bad", None)
        assert will["reasons"][0]["code"] == "offline"


def test_an_outage_and_a_kill_lose_nothing_and_keep_the_order(brokers, daemons, pls, spectra):
    broker = brokers()
    received = broker.listen("assayd/line/result")
    daemon = daemons(zmq_stream(pls), outputs=output(broker))
    daemon.send(spectra[0])
    daemon.wait_for(received)
    broker.stop()
    for index in range(300):
        daemon.push(spectra[index % 200], binary=True)
    daemon.send(spectra[0]), daemon.results(302)
    status = trouble(daemon, "Results wait in the journal")
    assert (status["health"], status["quality"]) == ("maintenance_required", "good")

    daemon.restart(kill=True)
    daemon.send(spectra[0])
    broker.start()
    daemon.wait_for(lambda: len(first_arrivals(received)) == 303)
    assert first_arrivals(received) == list(range(1, 304))
    daemon.wait_for_reason("output", present=False)
    daemon.stop()
    assert broker.retained("assayd/line/status")["reasons"][-1]["code"] == "stopped"


def test_results_that_the_broker_refuses_are_kept_until_it_takes_them(
    brokers, daemons, pls, spectra, tmp_path
):
    rules = tmp_path / "acl"
    rules.write_text("topic read #\ntopic write assayd/+/status\n")
    broker = brokers("allow_anonymous true", f"acl_file {rules}")
    received = broker.listen("assayd/line/result")
    daemon = daemons(zmq_stream(pls), outputs=output(broker))
    daemon.send(spectra[0]), daemon.send(spectra[1])
    trouble(daemon, "refuses messages to assayd/line/result: Not authorized")
    rules.write_text("topic readwrite #\n")
    broker.reload()
    daemon.wait_for(lambda: first_arrivals(received) == [1, 2])


def test_tls_and_a_password_from_a_file_or_the_environment(brokers, daemons, pls, spectra, tmp_path):
    (cert, key), (stranger, _) = certificate(tmp_path, "broker"), certificate(tmp_path, "stranger")
    users = tmp_path / "users"
    subprocess.run([program("mosquitto_passwd"), "-c", "-b", users, "nir", "s3cret pass"], check=True)
    broker = brokers(f"certfile {cert}", f"keyfile {key}", f"password_file {users}")
    received = broker.listen("#", "--cafile", cert, "-u", "nir", "-P", "s3cret pass", "-T", "+/+/+/status")
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbfs3cret pass\r\n")
    (tmp_path / "wrong").write_text("wrong")
    login = {"username": "nir", "ca_file": cert, "password_file": tmp_path / "secret"}
    outputs = [
        *output(broker, prefix="site/file", **login),
        *output(broker, prefix="site/env/", username="nir", ca_file=cert, password_env="MQTT_PASSWORD"),
        *output(broker, prefix="site/wrong", **login | {"password_file": tmp_path / "wrong"}),
        *output(broker, prefix="site/impostor", **login | {"ca_file": stranger}),
    ]
    daemon = daemons(zmq_stream(pls), outputs=outputs, start=False).start(
        env={"MQTT_PASSWORD": "s3cret pass"}
    )
    daemon.send(spectra[0])
    daemon.wait_for(lambda: len(received()) == 2)
    trouble(daemon, "refuses the connection: Not authorized")
    trouble(daemon, "certificate verify failed")
    assert {topic for topic, _ in received()} == {"site/file/line/result", "site/env/line/result"}
    assert "s3cret" not in daemon.log
    assert "MQTT_PASSWORD holds no password" in assayd("check", daemon.config, status=1).stderr


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"prefix": "plant/#"}, "without # or +"),
        ({"host": "mqtt://broker"}, "name alone"),
        ({"password": "x"}, 'Did you mean "password_'),
        ({"host": "broker.example", "username": "a", "password_env": "B"}, "Set tls = true"),
    ],
)
def test_unsafe_settings_are_refused_with_a_remedy(keys, remedy):
    with pytest.raises(AssaydError) as error:
        convert({"type": "mqtt", **keys}, Settings, "daemon.toml")
    assert remedy in str(error.value)
