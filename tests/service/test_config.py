import pytest

from assayd.errors import AssaydError
from assayd.service.config import read_config

STREAM = '[[stream]]\nname = "a"\n'
FOLDER = STREAM + 'source = { type = "folder", path = "in" }\n'


def read(tmp_path, text):
    (tmp_path / "daemon.toml").write_text(text, "utf-8")
    return read_config(tmp_path / "daemon.toml")


def test_paths_start_at_the_config_and_http_stays_on_loopback(tmp_path):
    config = read(tmp_path, FOLDER)
    assert (config.state, config.streams[0].source.path) == (tmp_path / "state", tmp_path / "in")
    assert config.http.listen.startswith("127.0.0.1:")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs 1 to 256"),
        (STREAM + 'calibraton = "x"', 'Did you mean "calibration"'),
        (STREAM + 'source = { type = "foldr" }', 'Did you mean "folder"'),
        (STREAM + 'source = { type = "folder", path = "in", setle = 1 }', 'Did you mean "settle"'),
        (STREAM + 'source = "in"', 'must be a table with a "type"'),
        (STREAM + STREAM, "is there twice"),
        (STREAM + "timeout = 0", "timeout"),
        (STREAM + "targets.fat = { low = 5, high = 1 }", "must be under high"),
        (STREAM + 'grades = { winter = "w" }\ngrade = "wintr"', 'Did you mean "winter"'),
        ('[[stream]]\nname = "../a"', "letters and digits"),
        ('[http]\nlisten = "8750"\n' + STREAM, "is not a host and a port"),
        (STREAM + 'source = { type = "zmq" }', "either bind or connect"),
        (STREAM + 'source = { type = "zmq", bind = "127.0.0.1:5555" }', "is not an endpoint"),
        (STREAM + 'source = { type = "zmq", bind = "tcp://*:5555" }', "needs `curve`"),
        (STREAM + '[[output]]\ntype = "zmq"\nbind = "tcp://0.0.0.0:5556"', "needs `curve`"),
        (STREAM + '[[output]]\ntype = "zmq"\nbind = "tcp://*:1"\ncurve = { key_file = "k" }', "`clients`"),
        (FOLDER + '[[output]]\ntype = "csv"\npath = "in/results"', "would take the files"),
        ('state = "in/state"\n' + FOLDER, "would take the files"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, text, words):
    with pytest.raises(AssaydError, match=r"daemon\.toml") as caught:
        read(tmp_path, text)
    assert words in str(caught.value)


def test_an_open_socket_can_be_asked_for(tmp_path):
    config = read(tmp_path, STREAM + 'source = { type = "zmq", bind = "tcp://*:5555", insecure = true }')
    assert config.streams[0].source.insecure


def test_an_excluded_subfolder_may_hold_the_results(tmp_path):
    source = 'source = { type = "folder", path = "in", exclude = "results" }\n'
    config = read(tmp_path, STREAM + source + '[[output]]\ntype = "csv"\npath = "in/results"')
    assert config.outputs[0].path == tmp_path / "in" / "results"
