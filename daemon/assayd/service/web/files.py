"""The operator page's files."""

from importlib.util import find_spec
from pathlib import Path

from aiohttp import web

from assayd.errors import AssaydError
from assayd.service.config import is_loopback

PAGE = Path(__file__).parent / "page"
# Windows takes these from its registry, where they are often wrong.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
routes = web.RouteTableDef()


def _file(path: Path) -> web.Response:
    try:
        return web.Response(body=path.read_bytes(), content_type=_TYPES[path.suffix], charset="utf-8")
    except OSError:
        raise AssaydError(f"The page has no file {path.name}.", "not_found") from None


@routes.get("/")
async def _index(_request: web.Request) -> web.Response:
    return _file(PAGE / "index.html")


@routes.get(r"/page/{name:[a-z-]+\.(?:css|js)}")
async def _own(request: web.Request) -> web.Response:
    return _file(PAGE / request.match_info["name"])


@routes.get("/page/plotly.min.js")
async def _chart_library(request: web.Request) -> web.FileResponse:
    """From the installed package, which is found and not imported. Browsers keep it, as it has 5 MB."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise AssaydError("The charts need the package plotly. Install assayd again.", "not_found")
    headers = {"Content-Type": f"{_TYPES['.js']}; charset=utf-8", "Cache-Control": "private, no-cache"}
    response = web.FileResponse(
        Path(package.origin).parent / "package_data" / "plotly.min.js", headers=headers
    )
    if not is_loopback(request.remote or ""):
        response.enable_compression()
    return response
