"""Who may ask for what, and errors as JSON.

The token allows everything. Reading needs nothing on loopback; elsewhere a browser may show a cookie in the
token's place. Browsers send a cookie to every port of its host, so it is not the token and allows no change.
"""

import hmac
from urllib.parse import parse_qs, urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler

from assayd.errors import AssaydError
from assayd.service.config import is_loopback, split_address
from assayd.service.web.exchange import DAEMON, body_of, json_response
from assayd.service.web.files import PAGE

TOKEN = web.AppKey("token", str)
_SIGN_IN = "/sign-in"
_COOKIE_SECONDS = 400 * 86400  # the longest that browsers allow; each load of the page renews it
_STATUS_BY_CODE = {
    "token": 401,
    "origin": 403,
    "unknown_stream": 404,
    "not_found": 404,
    "too_large": 413,
    **dict.fromkeys(("busy", "journal", "journal_damaged", "storage_full", "calibration_damaged"), 503),
}
_HEADERS = {
    "Cache-Control": "no-store",
    # plotly.js brings its own styles.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def install(app: web.Application) -> None:
    """Put the guard before every route."""
    app[TOKEN] = app[DAEMON].state.make_token()
    app.middlewares.append(_guard)
    app.on_response_prepare.append(_add_headers)
    app.router.add_post(_SIGN_IN, _sign_in)


async def _add_headers(_request: web.Request, response: web.StreamResponse) -> None:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)


@web.middleware
async def _guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        if _from_another_origin(request):
            raise AssaydError("A page from another origin may not use this daemon.", "origin")
        if not _admitted(request):
            if request.path == "/":
                return _sign_in_page("")
            raise AssaydError("Send the state folder's token, as `Authorization: Bearer TOKEN`.", "token")
        response = await handler(request)
    except AssaydError as error:
        response = json_response(
            {"error": str(error), "code": error.code}, _STATUS_BY_CODE.get(error.code, 400)
        )
        if error.code == "token":
            response.headers["WWW-Authenticate"] = "Bearer"
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as error:
        message = f"There is no {request.method} {request.path[:200]}."
        response = json_response({"error": message, "code": "not_found"}, error.status)
    if request.path == "/" and _has_cookie(request):
        _set_cookie(request, response)
    return response


def _from_another_origin(request: web.Request) -> bool:
    """What browsers say of the asking page. A link to the page itself may be followed from anywhere."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2].lower() != request.host.lower():
        return True
    foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    return foreign and not (request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document")


def _admitted(request: web.Request) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if request.path == _SIGN_IN or (scheme.lower() == "bearer" and _same(given, request.app[TOKEN])):
        return True
    return request.method in ("GET", "HEAD") and (_is_local(request) or _has_cookie(request))


def _is_local(request: web.Request) -> bool:
    """A foreign page can point its own name at loopback, so the name that was asked for counts too."""
    try:
        asked = urlsplit(f"//{request.headers.get('Host', 'localhost')}").hostname or ""
    except ValueError:
        return False
    return is_loopback(asked) and is_loopback(split_address(request.app[DAEMON].config.http.listen)[0])


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.strip().encode(errors="replace"), secret.encode())


def _cookie(request: web.Request) -> tuple[str, str]:
    """The cookie's name and value. The name differs between daemons, which may share a host."""
    digest = hmac.digest(request.app[TOKEN].encode(), b"read", "sha256").hex()
    return f"assayd-{digest[:8]}", digest[8:]


def _has_cookie(request: web.Request) -> bool:
    name, value = _cookie(request)
    return _same(request.cookies.get(name, ""), value)


def _set_cookie(request: web.Request, response: web.StreamResponse) -> None:
    response.set_cookie(*_cookie(request), max_age=_COOKIE_SECONDS, httponly=True, samesite="Lax")


def _sign_in_page(remark: str) -> web.Response:
    text = (PAGE / "sign-in.html").read_text("utf-8").replace("<!-- remark -->", remark)
    return web.Response(text=text, status=401, content_type="text/html")


async def _sign_in(request: web.Request) -> web.Response:
    form = parse_qs((await body_of(request, 1000)).decode("ascii", "replace"))
    if not _same(form.get("token", [""])[0], request.app[TOKEN]):
        return _sign_in_page("That is not this daemon's token.")
    response = web.Response(status=303, headers={"Location": "./"})
    _set_cookie(request, response)
    return response
