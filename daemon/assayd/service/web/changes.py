"""The routes that change something: spectra, lab values and commands."""

import asyncio

import msgspec
from aiohttp import web

from assayd.errors import AssaydError
from assayd.service import lab
from assayd.service.commands import Command, carry_out
from assayd.service.sources.message import MAX_MESSAGE_BYTES
from assayd.service.web.exchange import DAEMON, body_of, filter_of, json_response, stream_of
from assayd.service.web.intake import MAX_FILE_BYTES, Intake
from assayd.settings import convert
from assayd.spectra import ReadOptions

INTAKES = web.AppKey("intakes", dict[str, Intake])
_MAX_COMMAND_BYTES = 2**16
_MAX_LABEL = 500
routes = web.RouteTableDef()


def _label(request: web.Request, name: str, default: str = "") -> str:
    if len(text := request.query.get(name, default)) > _MAX_LABEL:
        raise AssaydError(f"`{name}` is longer than {_MAX_LABEL} characters.")
    return text


@routes.post("/api/streams/{stream}/spectra")
async def _spectra(request: web.Request) -> web.Response:
    intake = request.app[INTAKES][stream_of(request).name]
    if name := _label(request, "name"):
        grade, data = _label(request, "grade") or None, await body_of(request, MAX_FILE_BYTES)
        return json_response(await asyncio.to_thread(intake.take_file, data, name, grade))
    result = await asyncio.to_thread(intake.take_message, await body_of(request, MAX_MESSAGE_BYTES))
    return json_response(result or {"resent": True})


@routes.post("/api/streams/{stream}/{action:activate|shadow|rollback|maintenance}")
async def _command(request: web.Request) -> web.Response:
    daemon, stream = request.app[DAEMON], stream_of(request)
    try:
        command = msgspec.json.decode(await body_of(request, _MAX_COMMAND_BYTES) or b"{}", type=Command)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AssaydError(f"The request cannot be read: {error}.") from None
    await asyncio.to_thread(carry_out, daemon.controls[stream.name], request.match_info["action"], command)
    await asyncio.to_thread(daemon.lab.follow, stream.name)
    return json_response(stream.status())


@routes.post("/api/lab")
async def _lab_values(request: web.Request) -> web.Response:
    loop, stream, who = request.app[DAEMON].lab, filter_of(request), _label(request, "who", "api")
    body = await body_of(request, lab.MAX_TABLE_BYTES)
    if request.content_type == "application/json":
        return json_response(await asyncio.to_thread(loop.hand_in_json, body, stream, who))
    name, modified = _label(request, "name", "upload"), _label(request, "modified")
    given = {key: request.query[key] for key in ("date_order", "decimal", "sheet") if key in request.query}
    options = convert(given, ReadOptions, "the query")
    return json_response(
        await asyncio.to_thread(loop.hand_in_table, body, name, stream, who, modified, options)
    )
