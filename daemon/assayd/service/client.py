"""How commands reach the running daemon of a config."""

import http.client
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec

from assayd.errors import AssaydError
from assayd.service.state import StateFolder

_TIMEOUT_SECONDS = 120


def call(state_path: Path, route: str, body: object = None) -> Any:
    """GET a route, or POST a body to it: bytes as they are, all else as JSON. Gives the decoded answer."""
    state = StateFolder(state_path)
    # An address left by a killed daemon may be another program's by now, and must not get the token.
    if not state.in_use() or not state.address.exists():
        raise AssaydError(
            f"The daemon of {state.path} is not running. Start it with `assayd run`.", "not_running"
        )
    address = state.address.read_text("ascii").strip().removeprefix("http://")
    headers = {"Authorization": f"Bearer {state.token.read_text('ascii').strip()}"}
    if body is not None and not isinstance(body, bytes):
        body, headers["Content-Type"] = msgspec.json.encode(body), "application/json"
    try:
        with closing(http.client.HTTPConnection(address, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request("GET" if body is None else "POST", route, body, headers)
            response = connection.getresponse()
            data = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise AssaydError(f"The daemon at {address} does not answer: {error}.", "not_running") from None
    if not response.getheader("Content-Type", "").startswith("application/json"):
        raise AssaydError(
            f"The daemon at {address} answered {response.status} {response.reason}. See its log."
        )
    answer = msgspec.json.decode(data)
    if response.status >= 400:
        raise AssaydError(answer["error"], answer.get("code", "invalid"))
    return answer
