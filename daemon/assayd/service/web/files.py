"""The operator page's files."""

from importlib.util import find_spec
from pathlib import Path

from aiohttp import web

from assayd.errors import AssaydError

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


@routes.get(r"/charts/{name:uplot\.(?:iife\.min\.js|min\.css)}")
async def _chart_library(request: web.Request) -> web.Response:
    """uPlot, from the package youplot, which is found and not imported."""
    package = find_spec("youplot")
    if package is None or package.origin is None:
        raise AssaydError("The charts need the package youplot. Install assayd again.", "not_found")
    return _file(Path(package.origin).parent / "vendor" / request.match_info["name"])
