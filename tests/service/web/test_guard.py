import pytest

from tests.service.harness import zmq_stream

CHANGES = ["/api/streams/line/spectra", "/api/streams/line/maintenance", "/api/lab"]
READS = ["/", "/page/main.js", "/api/status", "/api/live", "/api/results.csv", "/metrics"]


def status(daemon, method, route, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    answered, given, _ = daemon.request(method, route, b"{}" if method == "POST" else None, headers)
    assert not any(name.lower().startswith("access-control") for name in given)
    return answered


@pytest.mark.parametrize("route", CHANGES)
def test_a_change_needs_the_token(daemon, route):
    assert status(daemon, "POST", route) == status(daemon, "POST", route, Authorization="Bearer é") == 401
    assert (daemon.status()["sequence"], daemon.status()["maintenance"]) == (0, False)


def test_on_loopback_reading_is_open_but_not_under_a_foreign_name(daemon):
    assert status(daemon, "GET", "/api/status") == status(daemon, "GET", "/", Host="localhost:1") == 200
    for host in ("rebound.example", "127.0.0.1.example", "[", ""):
        assert status(daemon, "GET", "/api/status", Host=host) in (400, 401)


@pytest.mark.parametrize("origin", ["http://other.example", "http://127.0.0.1:1", "null"])
def test_another_origin_can_neither_read_nor_change(daemon, origin):
    token = f"Bearer {daemon.token}"
    for method, route in (("GET", "/api/status"), ("OPTIONS", CHANGES[0]), ("POST", CHANGES[0])):
        assert status(daemon, method, route, Origin=origin, Authorization=token) == 403
    assert status(daemon, "GET", "/api/status", Sec_Fetch_Site="same-site") == 403
    assert status(daemon, "GET", "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="iframe") == 403
    assert status(daemon, "GET", "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document") == 200


def test_off_loopback_everything_needs_the_token_and_the_cookie_only_reads(daemons, pls):
    daemon = daemons(zmq_stream(pls), http={"listen": "0.0.0.0:0"})
    assert {status(daemon, "GET", route) for route in READS} == {401}
    assert daemon.request("POST", "/sign-in", b"token=wrong", {})[0] == 401
    answered, headers, _ = daemon.request("POST", "/sign-in", f"token={daemon.token}".encode(), {})
    cookie = headers["Set-Cookie"].split(";")[0]
    assert answered == 303 and "HttpOnly" in headers["Set-Cookie"] and daemon.token not in cookie
    assert status(daemon, "GET", "/api/status", Cookie=cookie) == 200
    assert status(daemon, "GET", "/api/status", Cookie=cookie + "0") == 401
    assert {status(daemon, "POST", route, Cookie=cookie) for route in CHANGES} == {401}
