import asyncio
import json
import subprocess
from pathlib import Path

import asyncua
import numpy as np
import pytest
from asyncua import ua

from assayd.errors import AssaydError
from assayd.service.outputs.opcua import Settings
from assayd.service.outputs.opcua.access import Doorkeeper, read_identity
from assayd.settings import convert
from assayd_trainer import simulator
from tests.service.harness import free_port, zmq_stream
from tests.service.outputs.certificates import certificate
from tests.support import assayd, program

SCRIPT = Path(__file__).parent / "opcua_client" / "client.js"


@pytest.fixture
def client(tmp_path):
    """Gives orders to node-opcua, which shares no code with the server."""
    if not (SCRIPT.parent / "node_modules").exists():
        pytest.skip("needs `npm install --no-package-lock` in tests/service/outputs/opcua_client")
    command = [program("node"), SCRIPT, tmp_path / "pki"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def order(name, **details):
            print(json.dumps({"order": name, **details}), file=process.stdin, flush=True)
            return json.loads(next(line for line in process.stdout if line.startswith("@"))[1:])

        yield order
        process.kill()


def test_an_independent_client_sees_each_quality_and_cannot_write(client, daemons, pls, spectra):
    port = free_port()
    streams = zmq_stream(pls), zmq_stream(pls, name="brief", timeout=0.2)
    daemon = daemons(*streams, outputs=[{"type": "opcua", "port": port}])
    url, cobalt = f"opc.tcp://127.0.0.1:{port}", "ns=2;s=line/value/Co"

    def read(*paths):
        return client("read", ids=[f"ns=2;s={path}" for path in paths])

    def notified(id, key):
        return [each[key] for each in client("notified") if each["id"] == id]

    assert client("connect", url=url) == "connected"
    assert {"line", "brief"} <= set(client("browse", id="ObjectsFolder"))
    assert set(client("browse", id=cobalt)) >= {"low", "high", "alarm", "EngineeringUnits", "EURange"}
    value, health, units = read("line/value/Co", "line/health", "line/EngineeringUnits/Co")
    assert (value["value"], value["status"], health["value"]) == (None, "BadWaitingForInitialData", 1)
    assert (units["value"]["displayName"]["text"], units["value"]["unitId"]) == ("g/L", 18252)

    # A deadband wider than any change must not hide a change of status.
    assert (
        client("watch", id=cobalt, deadband=1000) == client("watch", id="ns=2;s=line/counter") == "watching"
    )
    result = daemon.send(spectra[0], id="<b>\n#")
    value, low, health, sample = read("line/value/Co", "line/low/Co", "line/health", "line/sample")
    assert value == {"value": result["values"]["Co"]["value"], "status": "Good", "at": result["measured_at"]}
    assert (low["value"], health["value"], sample["value"]) == (result["values"]["Co"]["low"], 0, "<b>\n#")
    assert daemon.send(spectra[99], measured_at="2020-01-01T00:00:00Z")["late"]
    assert client("write", id=cobalt, value=1.0) == "BadNotWritable"
    assert read("line/value/Co") == [value]
    daemon.send(spectra[0])
    daemon.wait_for(lambda: 3 in notified("ns=2;s=line/counter", "value"))
    for spectrum, status in (
        (simulator.with_bubble(spectra[0]), "UncertainSensorNotAccurate"),
        (np.ones(201), "BadDeviceFailure"),
    ):
        daemon.send(spectrum)
        daemon.wait_for(lambda status=status: notified(cobalt, "status")[-1:] == [status], status)

    client("watch", id="ns=2;s=brief/value/Co")
    daemon.send(spectra[0], "brief")
    daemon.wait_for(lambda: notified("ns=2;s=brief/value/Co", "status")[-1:] == ["BadNoCommunication"])

    assert client("connect", url=url, userName="admin", password="").startswith("refused")
    assert client("connect", url=url, encrypted=True) == "connected"
    assert read("line/counter")[0]["value"] == 5
    assert cobalt in assayd("check", daemon.config).stdout
    daemon.stop()


def test_only_a_trusted_client_with_the_password_gets_in(daemons, pls, tmp_path):
    own, trusted, stranger = (certificate(tmp_path, name) for name in ("server", "scada", "stranger"))
    port = free_port()
    keys = {"username": "dcs", "password_env": "SECRET", "trusted": [trusted[0]]}
    output = {"type": "opcua", "port": port, "cert_file": own[0], "key_file": own[1], **keys}
    daemon = daemons(zmq_stream(pls), outputs=[output], start=False).start(env={"SECRET": "right"})

    async def health(identity, user, password):
        client = asyncua.Client(f"opc.tcp://127.0.0.1:{port}", timeout=30)
        if identity:
            client.application_uri = f"urn:{identity[0].stem}"
            await client.set_security_string(
                f"Basic256Sha256,SignAndEncrypt,{identity[0]},{identity[1]},{own[0]}"
            )
        if user:
            client.set_user(user)
            client.set_password(password)
        async with client:
            assert len(client.uaclient.protocol.authentication_token.Identifier) == 32
            return await client.get_node("ns=2;s=line/health").read_value()

    assert asyncio.run(health(trusted, "dcs", "right")) == 1
    for attempt in (
        (trusted, "dcs", "wrong"),
        (trusted, "admin", "right"),
        (trusted, None, None),
        (stranger, "dcs", "right"),
        (None, "dcs", "right"),
    ):
        with pytest.raises(ua.UaError):
            asyncio.run(health(*attempt))
    daemon.stop()


def settings(**keys):
    return convert({"type": "opcua", **keys}, Settings, "daemon.toml")


def test_off_loopback_there_is_no_anonymous_or_unencrypted_access_unless_the_config_says_so():
    with pytest.raises(AssaydError, match="nobody could log in"):
        settings(host="0.0.0.0")
    door = Doorkeeper(settings(host="0.0.0.0", anonymous=True))
    assert door.get_user(None, certificate=b"any") and not door.get_user(None, certificate=None)
    assert Doorkeeper(settings(host="0.0.0.0", anonymous=True, insecure=True)).get_user(None)


def test_a_key_of_another_certificate_is_named(tmp_path):
    (cert, _), (_, key) = certificate(tmp_path, "one"), certificate(tmp_path, "two")
    with pytest.raises(AssaydError, match=r"two-key\.pem is not the RSA key of"):
        read_identity(cert, key)
