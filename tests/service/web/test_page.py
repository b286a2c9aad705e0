import re
import signal
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from assayd_trainer import simulator
from tests.service.harness import PATIENCE, zmq_stream
from tests.support import program

HOSTILE = "<img src=x onerror=document.title='run'> =1+1 #"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """A tablet's page, on which no script may fail."""
    errors = []
    with browser.new_context(
        viewport={"width": 768, "height": 1024}, has_touch=True, locale="de-DE"
    ) as context:
        made = context.new_page()
        made.set_default_timeout(PATIENCE * 1000)
        made.on("pageerror", lambda error: errors.append(error.stack))
        yield made
    assert not errors


def drawn(page, chart):
    """Wait until a chart shows a line."""
    expect(page.locator(f"{chart}:not([data-empty]) path.js-line").first).to_be_attached()


def test_an_operator_sees_values_their_quality_and_why_with_ids_as_text(page, daemon, spectra):
    asked, held = [], []
    page.route("**/plotly.min.js", lambda route: held.append(route))
    page.on("request", lambda request: asked.append(request.url))
    page.goto(daemon.url)
    cobalt = page.locator('.value[data-target="Co"]')
    expect(cobalt).to_contain_text("bad")

    hour_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    earlier = daemon.send(spectra[50], measured_at=hour_ago)
    expect(page.locator("#trend .sketch path[fill=none]")).to_have_attribute("d", re.compile(r"M[\d.]+ \d"))
    daemon.wait_for(lambda: page.evaluate("true") and held, "the chart library to be asked for")
    held[0].continue_()
    expect(page.locator("#trend .point")).to_be_attached()
    flagged = daemon.send(simulator.with_bubble(spectra[0]), id="bubble")
    result = daemon.send(spectra[0], id=HOSTILE)
    expect(cobalt).to_contain_text("g/Lgood")
    assert float(cobalt.locator(".number").inner_text().split()[0]) == pytest.approx(
        result["values"]["Co"]["value"], abs=0.01
    )
    expect(page.locator("#alarms")).to_contain_text("Ni is high")
    expect(page.locator("#events")).to_contain_text("Ni is high")
    for place in ("#streams", "#results", "#spectrum-title"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    drawn(page, "#spectrum"), drawn(page, "#residual")
    values = sorted(each["values"]["Co"]["value"] for each in (earlier, flagged, result))
    trend = "() => document.querySelector('#trend > div').data[1].y.filter(Boolean)"
    daemon.wait_for(lambda: sorted(page.evaluate(trend)) == pytest.approx(values), "each result in the trend")

    page.locator("#results tr", has_text="bubble").tap()
    expect(page.locator("#verdict")).to_contain_text(flagged["reasons"][0]["message"])
    with page.expect_download() as download:
        page.get_by_text("Download CSV").tap()
    assert download.value.path().read_text("utf-8-sig").count("\nline,") == 3
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.get_by_role("button", name="At-line").tap()
    expect(page.locator("#sample .id")).to_have_text(HOSTILE)
    assert (
        page.locator("#sample .number").first.evaluate("each => parseFloat(getComputedStyle(each).fontSize)")
        > 80
    )
    daemon.send(np.ones(201), id="flat")
    expect(page.locator("#sample")).to_contain_text("The spectrum is flat")
    expect(page.locator("#sample .number").first).not_to_contain_text(".")
    assert page.locator("img").count() == 0 and "run" not in page.title()
    assert all(url.startswith(daemon.url) for url in asked)


def test_a_daemon_that_hangs_shows_as_lost_and_no_value_stays(page, daemon, spectra):
    daemon.send(spectra[0])
    page.route("**/plotly.min.js", lambda route: route.abort())
    page.goto(daemon.url)
    expect(page.locator("#trend")).to_have_attribute("data-empty", "The chart library could not be loaded.")
    expect(page.locator("#streams")).to_contain_text("good")
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_role("alert")).to_contain_text("No contact with the daemon")
        assert not {"good", "g/L"} & set(page.locator("#streams").inner_text().split())
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    expect(page.locator("#lost")).to_be_hidden()
    expect(page.locator("#streams")).to_contain_text("good")


def test_lab_values_from_the_page_are_scored_and_their_calibration_activated(page, daemons, pls):
    daemon = daemons(zmq_stream(pls), http={"listen": "0.0.0.0:0"})
    spectra, truth = simulator.standards(16, seed=5)
    for number, spectrum in enumerate(spectra):
        daemon.push(spectrum, id=f"s{number}")
    trained = daemon.results(16)[0]["calibration"]

    page.goto(daemon.url)
    page.get_by_label("Token").fill(daemon.token)
    page.get_by_role("button", name="Sign in").tap()
    page.get_by_label("Sample id").fill("s0")
    page.get_by_label("Co (g/L)").fill(f"{truth[0, 0] + 0.5:.3f}".replace(".", ","))
    page.get_by_role("button", name="Hand in", exact=True).tap()
    page.locator("#token").fill(daemon.token)
    page.get_by_role("button", name="Continue").tap()
    expect(page.locator("#receipt")).to_contain_text("1 added")

    rows = "".join(f"s{number},{truth[number, 0] + 0.5:.3f}\n" for number in range(1, 16))
    table = {"name": "lab.csv", "mimeType": "text/csv", "buffer": f"id,Co\n{rows}<b>,1\n".encode()}
    page.locator("#lab-file").set_input_files(table)
    expect(page.locator("#receipt")).to_contain_text("15 added")
    expect(page.locator("#receipt")).to_contain_text("<b>")
    expect(page.locator("#lab-score")).to_contain_text("Bias 0.")
    expect(page.locator("#lab-findings")).to_contain_text("is significant")
    drawn(page, "#control-chart")

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Activate").tap()
    expect(page.locator("#receipt")).to_contain_text("is in use")
    assert daemon.status()["calibration"] != trained
    assert daemon.get("/api/audit")[-1]["who"] == "operator page"


class _EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


def test_a_page_of_another_origin_can_neither_read_nor_post(page, daemon):
    script = """async url => {
        const read = await fetch(`${url}/api/status`).then(() => "read", () => "refused");
        const order = { method: "POST", mode: "no-cors", body: '{"values": [1, 2]}' };
        await fetch(`${url}/api/streams/line/spectra`, order).catch(() => {});
        return read;
    }"""
    before = daemon.status()["sequence"]
    with ThreadingHTTPServer(("127.0.0.1", 0), _EmptyPage) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}")
        assert page.evaluate(script, daemon.url) == "refused"
        page.close()
        server.shutdown()
    assert daemon.status()["sequence"] == before
