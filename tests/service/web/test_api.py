import csv
import http.client
import io
import json
import socket
import subprocess
from contextlib import closing
from urllib.parse import quote, urlencode

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families

from assayd.calibration import read_calibration
from assayd_trainer import simulator
from tests.service.harness import two_columns, zmq_stream
from tests.support import program

SPECTRA = "/api/streams/line/spectra"
HOSTILE = ["<img src=x onerror=alert(1)>", "=cmd|' /C calc'!A0", "a/#/+", "two\nlines\r\n\ndata: x", '"a,b"']


def post(daemon, values, **header):
    return daemon.post(SPECTRA, {"values": values.tolist(), **header})


def test_a_posted_spectrum_is_answered_with_its_stored_result(daemon, pls, spectra):
    result = post(daemon, spectra[0], id="posted")
    expected = read_calibration(pls).predict(spectra[0]).values["Co"].value
    assert (result["quality"], result["values"]["Co"]["value"]) == ("good", expected)
    assert daemon.get("/api/results?stream=line&id=posted") == [result]
    assert daemon.get("/api/results?stream=line&last=1") == [result]


def test_a_posted_file_gives_a_result_for_each_spectrum(daemon, spectra, tmp_path):
    (one,) = daemon.post(f"{SPECTRA}?name={quote('a #+.csv')}", two_columns(simulator.AXIS, spectra[0]))
    assert (one["id"], one["file"], one["quality"]) == ("a #+.csv", "a #+.csv", "good")
    simulator.write_table(tmp_path / "t.csv", simulator.AXIS, spectra[:3], {"id": ["x", "y", "z"]})
    rows = daemon.post(f"{SPECTRA}?name=t.csv", (tmp_path / "t.csv").read_bytes())
    assert [row["id"] for row in rows] == ["x", "y", "z"]
    assert [each["quality"] for each in daemon.post(f"{SPECTRA}?name=x.spc", b"\0\1junk")] == ["bad"]


def test_a_numbered_message_that_is_posted_again_is_ignored(daemon, spectra):
    first = post(daemon, spectra[0], sequence=7)
    assert post(daemon, spectra[0], sequence=7) == {"resent": True}
    assert daemon.status()["sequence"] == first["sequence"]


@pytest.mark.parametrize(
    ("route", "status", "words"),
    [
        ("/api/results?stream=lime", 404, 'Did you mean "line"?'),
        ("/api/results?stream=line&after=-1", 400, "whole number"),
        ("/api/trend?stream=line&target=Cu", 404, 'no target "Cu"'),
        ("/api/trend?stream=line&target=Co&from=yesterday", 400, "must be a time"),
        ("/api/spectrum?stream=line&sequence=999999", 404, "no result 999999"),
        ("/api/live?after=3", 404, "Name a stream"),
        ("/page/..%2Fguard.py", 404, "There is no GET"),
    ],
)
def test_a_wrong_question_gets_its_cause(daemon, route, status, words):
    answered, _, data = daemon.request("GET", route)
    assert answered == status and words in json.loads(data)["error"]


def test_a_body_over_the_limit_is_refused_unread(daemon):
    headers = {"Authorization": f"Bearer {daemon.token}", "Content-Length": str(2**40)}
    assert daemon.request("POST", SPECTRA, b"", headers)[0] == 413


def test_a_body_that_is_cut_off_gives_no_result(daemon):
    before = daemon.status()["sequence"]
    head = f"POST {SPECTRA} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {daemon.token}\r\n"
    with socket.create_connection(("127.0.0.1", int(daemon.url.rpartition(":")[2]))) as link:
        link.sendall(f'{head}Content-Length: 99\r\n\r\n{{"values": [1, 2]}}'.encode())
        link.shutdown(socket.SHUT_WR)
        link.recv(1000)
    assert daemon.status()["sequence"] == before


@given(
    st.sampled_from(["results", "results.csv", "trend", "spectrum", "events", "audit", "lab"]),
    st.dictionaries(
        st.sampled_from(["id", "last", "after", "limit", "from", "to", "buckets", "sequence", "target"]),
        st.binary(max_size=6) | st.sampled_from(["0", "Co", "9" * 18, "9" * 19, "0001-01-01", "9999-12-31"]),
    ),
)
def test_no_query_makes_the_server_fail(daemon, route, query):
    query = urlencode({"stream": "line", "target": "Co"} | query)
    assert daemon.request("GET", f"/api/{route}?{query}")[0] in (200, 400, 404)


def events(daemon, route, headers=()):
    """Each server-sent event's kind, id and data."""
    with closing(http.client.HTTPConnection(daemon.url.removeprefix("http://"), timeout=60)) as link:
        link.request("GET", route, headers=dict(headers))
        response, fields = link.getresponse(), {}
        while line := response.readline():
            if line.strip():
                fields.update([line.decode().rstrip("\n").split(": ", 1)])
            else:
                yield fields["event"], fields["id"], json.loads(fields["data"])


def test_the_live_feed_brings_each_result_and_resumes_without_a_gap(daemon, spectra):
    with closing(events(daemon, "/api/live")) as feed:
        assert next(feed)[0] == "status"
        sent = [post(daemon, spectra[0], id=id) for id in HOSTILE]
        results = (event for event in feed if event[0] == "result")
        heard = [next(results) for _ in sent]
    assert [data for _, _, data in heard] == sent
    for resumed in (
        events(daemon, "/api/live", {"Last-Event-ID": heard[1][1]}),
        events(daemon, f"/api/live?stream=line&after={sent[1]['sequence']}"),
    ):
        with closing(resumed):
            assert [next(resumed)[2] for _ in sent[2:]] == sent[2:]


def test_the_live_feed_ends_with_a_bad_status_when_the_daemon_stops(daemons, pls, spectra):
    daemon = daemons(zmq_stream(pls))
    daemon.send(spectra[0])
    feed = events(daemon, "/api/live")
    assert next(feed)[2]["quality"] == "good"
    daemon.stop()
    assert list(feed)[-1][2]["quality"] == "bad"


def test_the_download_holds_each_result_of_its_span_once_and_ids_stay_text(daemon, spectra):
    ids = [*HOSTILE, *map(str, range(450))]
    for id in ids:  # more rows of one time than are read at once
        daemon.push(spectra[0], binary=True, id=id, measured_at="2021-05-01T00:00:00Z")
    daemon.push(spectra[0], id="last", measured_at="2021-05-02T00:00:00Z")
    daemon.push(spectra[0], id="outside", measured_at="2021-05-02T00:00:00.001Z")
    daemon.wait_for(lambda: daemon.get("/api/results?stream=line&id=outside"))
    _, headers, data = daemon.request(
        "GET", "/api/results.csv?stream=line&from=2021-05-01T00:00Z&to=2021-05-02T00:00Z"
    )
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert [row["id"] for row in rows] == [f"'{id}" if id[0] == "=" else id for id in [*ids, "last"]]
    assert float(rows[0]["Co"]) > 0 and "line.csv" in headers["Content-Disposition"]


def test_a_flagged_spectrum_leaves_its_envelope_and_its_residual_gives_its_q(daemon, pls, spectra):
    def outside(curve):
        values = np.array(curve["values"])
        return np.mean((values < curve["low"]) | (values > curve["high"]))

    usual = post(daemon, spectra[0])
    flagged = post(daemon, simulator.with_bubble(spectra[0]))
    good, odd = (
        daemon.get(f"/api/spectrum?stream=line&sequence={usual['sequence']}"),
        daemon.get("/api/spectrum?stream=line"),
    )
    assert (good["result"], odd["result"], good["spectrum"]["values"]) == (
        usual,
        flagged,
        spectra[0].tolist(),
    )
    assert odd["spectrum"]["high"] == read_calibration(pls).rows.spectra.max(axis=0).tolist()
    assert outside(good["spectrum"]) == 0 and outside(good["residual"]) < 0.1 < 0.5 < outside(odd["residual"])
    ratio = np.sum(np.square(odd["residual"]["values"])) / np.sum(np.square(good["residual"]["values"]))
    assert ratio == pytest.approx(flagged["diagnostics"]["q"] / usual["diagnostics"]["q"], rel=1e-3)


@pytest.mark.parametrize("stream", ["line", "raw"])
def test_a_spectrum_that_fits_no_calibration_is_shown_as_it_came(daemon, stream):
    daemon.post(f"/api/streams/{stream}/spectra", {"values": [3, None, 5]})
    answer = daemon.get(f"/api/spectrum?stream={stream}")
    assert (answer["spectrum"]["values"], answer["residual"]) == ([3, None, 5], None)


def test_metrics_pass_promtool_and_have_no_value_while_it_is_bad(daemon, spectra):
    def scrape():
        text = daemon.request("GET", "/metrics")[2].decode()
        checked = subprocess.run(
            [program("promtool"), "check", "metrics"], input=text, text=True, capture_output=True, check=False
        )
        assert checked.returncode == 0, checked.stderr
        samples = [each for family in text_string_to_metric_families(text) for each in family.samples]
        return {(each.name, *each.labels.values()): each.value for each in samples}

    result = post(daemon, spectra[0])
    before = scrape()
    assert before["assayd_value", "line", "Co", "g/L"] == result["values"]["Co"]["value"]
    assert before["assayd_alarm", "high", "line", "Ni"] == before["assayd_health", "normal", "line"] == 1
    assert ("assayd_output_backlog", "csv") in before
    post(daemon, np.ones(201))
    after, bad = scrape(), ("assayd_results_total", "bad", "line")
    assert after[bad] == before[bad] + 1 and not any(key[0] == "assayd_value" for key in after)
