import math
import re
import socket
import struct
import subprocess
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd.errors import AssaydError
from assayd.service.outputs.modbus.blocks import Block, Blocks
from assayd_trainer import simulator
from tests.service.harness import free_port, zmq_stream
from tests.support import assayd, program, trained


def printed_map(daemon):
    """Each name's address and type, as `assayd check` prints them."""
    lines = re.findall(r"(\d+)  (\w+(?:16|32)) +(\S+)", assayd("check", daemon.config).stdout)
    return {name: (int(address), kind) for address, kind, name in lines}


def mbpoll(port, address, kind, *options):
    table = {"uint16": "4", "uint32": "4:int", "float32": "4:float"}.get(kind, kind)
    command = [program("mbpoll"), "-1", "-0", "-o", "10", "-p", str(port), "-r", str(address), "-t", table]
    return subprocess.run([*command, "127.0.0.1", *options], capture_output=True, text=True, check=False)


def read(port, address, kind, order=("-B",)):
    done = mbpoll(port, address, kind, *order)
    assert done.returncode == 0, done.stderr
    return float(re.search(rf"\[{address}\]:\s+(\S+)", done.stdout)[1])


def ask(link, request):
    link.sendall(struct.pack(">HHHB", 1, 0, len(request) + 1, 1) + request)
    return link.recv(300)[7:]


def test_a_controller_sees_good_only_while_the_value_is_fresh_and_sound(daemons, pls, spectra):
    port, swapped = free_port(), free_port()
    outputs = [
        {"type": "modbus", "port": port},
        {"type": "modbus", "port": swapped, "word_order": "low-first"},
    ]
    streams = zmq_stream(pls, targets={"Ni": {"high": 0.1}}), zmq_stream(pls, name="brief", timeout=0.2)
    daemon = daemons(*streams, outputs=outputs)
    places = printed_map(daemon)

    def values(*names):
        return [read(port, *places[name]) for name in names]

    assert values("test", "line/test") == [1234.5, 1234.5] == [read(swapped, 0, "3:float", ())] * 2
    assert values("line/quality", "line/health", "line/counter", "line/Co/quality") == [0, 1, 0, 0]
    assert math.isnan(*values("line/Co/value"))

    cobalt = daemon.send(spectra[0])["values"]["Co"]
    assert values("line/quality", "line/health", "line/counter", "line/Ni/alarm") == [192, 0, 1, 2]
    for key in ("value", "low", "high"):
        assert values(f"line/Co/{key}") == [pytest.approx(cobalt[key], rel=1e-5)]
    assert daemon.send(spectra[99], measured_at="2020-01-01T00:00:00Z")["late"]
    assert values("line/counter", "line/Co/value") == [1, pytest.approx(cobalt["value"], rel=1e-5)]

    daemon.send(simulator.with_bubble(spectra[0]))
    assert values("line/quality", "line/health", "line/Co/quality") == [64, 3, 64]
    daemon.send(np.ones(201))
    assert values("line/quality", "line/health", "line/counter", "line/Co/quality") == [0, 1, 4, 0]

    daemon.send(spectra[0], "brief")
    daemon.wait_for_reason("timeout", "brief")
    assert values("brief/quality", "brief/Co/quality", "brief/counter") == [0, 0, 1]
    assert math.isnan(*values("brief/Co/value"))
    before = values("line/heartbeat")
    daemon.wait_for(lambda: values("line/heartbeat") > before)
    daemon.stop()


def test_writes_are_refused_and_each_read_is_one_snapshot(daemons, pls, spectra):
    port = free_port()
    daemon = daemons(zmq_stream(pls), outputs=[{"type": "modbus", "port": port}])
    for table, written in (("4", ["7"]), ("4:float", ["9.5"]), ("0", ["1"])):
        assert "Illegal function" in mbpoll(port, 260, table, *written).stderr
    assert "Illegal data address" in mbpoll(port, 5000, "4").stderr

    seen = {}
    with socket.create_connection(("127.0.0.1", port)) as link:
        assert ask(link, struct.pack(">BHHHHBH", 23, 250, 1, 260, 1, 2, 7)) == b"\x97\x01"
        for spectrum in spectra:
            daemon.push(spectrum, binary=True)
            registers = ask(link, struct.pack(">BHH", 3, 250, 34))[2:]
            counter, cobalt, chromium = struct.unpack(">8xI8xf28xf12x", registers)
            seen[counter] = [cobalt, chromium]
        results = daemon.results(200)
        assert struct.unpack(">I", ask(link, struct.pack(">BHH", 4, 254, 2))[2:]) == (200,)
    for counter in seen.keys() - {0}:
        stored = results[counter - 1]["values"]
        assert seen[counter] == [np.float32(stored[name]["value"]) for name in ("Co", "Cr")]


def test_addresses_stay_when_streams_and_targets_come_and_go(daemons, pls, spectra, tmp_path):
    simulator.write_standards(tmp_path / "standards.csv")
    recipe = {"targets": ["Cr"], "steps": [], "model": {"name": "pls", "components": 6}}
    trained(tmp_path / "chromium", data=tmp_path / "standards.csv", **recipe)
    port = free_port()
    streams = zmq_stream(pls, name="gone"), zmq_stream(tmp_path / "chromium")
    daemon = daemons(*streams, outputs=[{"type": "modbus", "port": port}], start=False)
    before = printed_map(daemon)
    daemon.start().post("/api/streams/line/activate", {"calibration": pls})
    result = daemon.send(spectra[0], "line")
    assert read(port, before["line/Cr/value"][0] + 8, "float32") == pytest.approx(
        result["values"]["Co"]["value"], 1e-5
    )

    daemon.settings["stream"][0] = zmq_stream(pls, name="added")
    daemon.write_config()
    daemon.restart().send(spectra[0], "added")
    after = printed_map(daemon)
    assert all(after[name] == place for name, place in before.items() if not name.startswith("gone"))
    assert (read(port, *after["added/quality"]), read(port, *before["gone/quality"])) == (192, 0)


names = st.sampled_from(["a", "b", 'c "x"', "d.é", "e"])


@given(st.lists(st.dictionaries(names, st.lists(names, unique=True), min_size=1), min_size=2, max_size=4))
def test_a_place_is_given_once_and_the_printed_lines_bring_it_back(tmp_path_factory, configs):
    folder, places = tmp_path_factory.mktemp("state"), {}
    for targets in configs:
        blocks = Blocks(folder / "map.json", {}).place(targets)
        for stream, block in blocks.items():
            for slot, target in enumerate(block.targets):
                assert places.setdefault((stream, target), (block.number, slot)) == (block.number, slot)
        assert len(set(places.values())) == len(places)
    lines = tomllib.loads("\n".join(block.as_toml(name) for name, block in blocks.items()))["blocks"]
    fixed = {name: Block(table["number"], tuple(table["targets"])) for name, table in lines.items()}
    assert Blocks(folder / "lost.json", fixed).placing(configs[-1]) == blocks


def test_a_block_in_use_a_full_block_and_a_damaged_map_are_refused(tmp_path):
    path = tmp_path / "map.json"
    Blocks(path, {}).place({"a": ["x"]})
    with pytest.raises(AssaydError, match='belongs to stream "a"'):
        Blocks(path, {"b": Block(1)}).placing({"a": ["x"], "b": ["x"]})
    with pytest.raises(AssaydError, match="no room"):
        Blocks(path, {}).placing({"a": map(str, range(30))})
    path.write_text("{")
    with pytest.raises(AssaydError, match="cannot be read"):
        Blocks(path, {}).placing({"a": ["x"]})
