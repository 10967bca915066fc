"""The live page's routes. Those under /page/ serve the page alone, and change with it."""

import asyncio
from typing import Annotated, Any

from aiohttp import hdrs, web
from pydantic import Field

from stillmark.config.base import Section
from stillmark.errors import UnknownError
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output import views
from stillmark.presentation.assets import STATIC, plotly_script
from stillmark.presentation.catalogue import Catalogue
from stillmark.presentation.charts import plan
from stillmark.presentation.page import lists, overview, rejects
from stillmark.presentation.page.selection import Filters, Selection
from stillmark.service.http.access import holder
from stillmark.service.http.api import BACKEND, Offset, Query, answer, query, read
from stillmark.service.mqtt.connection import NOT_YET

TRENDS_A_TURN, SIGHTINGS_A_TURN = 10, 2000
_REVALIDATE = {hdrs.CACHE_CONTROL: "no-cache"}
routes = web.RouteTableDef()


class SiteQuery(Section):
    search: Annotated[str, Field(max_length=300)] = ""
    level: str = ""
    alarm: str = ""
    group: str = ""
    limit: Annotated[int, Field(ge=0, le=200)] = 50
    offset: Offset = 0
    alarms: Offset = 0
    events: Offset = 0
    width: Annotated[int, Field(ge=200, le=4000)] = 1000
    """Of the plan, in pixels."""


class RejectsQuery(Query):
    source: str = ""
    reason: str = ""


@routes.get("/")
async def index(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html", headers=_REVALIDATE)


@routes.get(r"/static/{name:[a-z]+\.(?:js|css|svg)}")
async def static(request: web.Request) -> web.FileResponse:
    name = request.match_info["name"]
    return web.FileResponse(plotly_script() if name == "plotly.js" else STATIC / name, headers=_REVALIDATE)


@routes.get("/page/status")
async def status(request: web.Request) -> web.Response:
    health = request.app[BACKEND].health()
    own = {"starting": health["problem"] == NOT_YET, "user": holder(request)._asdict()}
    return answer(health | own | await read(request, overview.header))


@routes.get("/page/site")
async def site(request: web.Request) -> web.Response:
    asked = query(request, SiteQuery)
    selection = await _selection(request, asked)
    chosen, counts = await asyncio.to_thread(lambda: (selection.chosen(), selection.counts()))
    known, among = selection.conditions, {*chosen, *selection.others()} if any(selection.filters) else None
    offset = min(asked.offset, max(len(chosen) - 1, 0) // max(asked.limit, 1) * asked.limit)
    shown = (await asyncio.to_thread(views.ranked, chosen, known, offset + asked.limit))[offset:]

    def look(monitor: Monitor) -> dict[str, Any]:
        return {
            "channels": lists.channels(monitor, shown, known),
            "attention": lists.attention(monitor, known, among, asked.alarms),
            "events": lists.events(monitor, None, asked.events),
            "notices": overview.notices(monitor),
            "rejected": 0 if chosen else len(rejects.matching(monitor, asked.search)),
        }

    view = await read(request, look)
    for first in range(0, len(shown), TRENDS_A_TURN):
        await read(request, overview.add_trends, view["channels"][first : first + TRENDS_A_TURN])
    return answer(view | {"total": len(chosen), "offset": offset, "counts": counts})


@routes.get("/page/names")
async def names(request: web.Request) -> web.Response:
    asked = query(request, SiteQuery)
    return answer(sorted((await _selection(request, asked)).chosen())[: asked.limit])


@routes.get("/page/plan")
async def site_plan(request: web.Request) -> web.Response:
    asked, settings = query(request, SiteQuery), request.app[BACKEND].worker.monitor.settings
    selection = await _selection(request, asked)
    shown = await _instruments(request, selection)
    image = "page/plan/image" if settings.plan.image_file else None
    whole = not any(selection.filters)
    if not shown:
        return answer({"svg": None, "placed": 0})
    drawn = await asyncio.to_thread(plan.draw_plan, settings, shown, image, asked.width, whole=whole)
    return answer({"svg": drawn, "placed": sum(len(each.channels) for each in shown)})


@routes.get("/page/plan/image")
async def plan_image(request: web.Request) -> web.FileResponse:
    if (path := request.app[BACKEND].worker.monitor.settings.plan.image_file) is None:
        raise UnknownError("the settings name no image_file under [plan]")
    return web.FileResponse(path, headers=_REVALIDATE)


@routes.get("/api/plan.geojson")
async def geojson(request: web.Request) -> web.Response:
    shown = await _instruments(request, await _selection(request, query(request, SiteQuery)))
    response = answer(
        await asyncio.to_thread(plan.as_geojson, request.app[BACKEND].worker.monitor.settings, shown)
    )
    response.content_type = "application/geo+json"
    return response


@routes.get("/page/rejects")
async def rejected(request: web.Request) -> web.Response:
    asked = query(request, RejectsQuery)
    return answer(await read(request, rejects.view, asked.search, asked.offset, (asked.source, asked.reason)))


async def _selection(request: web.Request, asked: SiteQuery) -> Selection:
    backend = request.app[BACKEND]
    names, known = await read(
        request, lambda monitor: (views.listed_names(monitor), views.conditions(monitor))
    )
    if backend.catalogue is None or backend.catalogue.site is not backend.worker.monitor.settings:
        backend.catalogue = Catalogue(backend.worker.monitor.settings)
    filters = Filters(asked.search, asked.level, asked.alarm, asked.group)
    return await asyncio.to_thread(Selection, names, known, backend.catalogue, filters)


async def _instruments(request: web.Request, selection: Selection) -> list[plan.Instrument]:
    catalogue, known = selection.catalogue, selection.conditions
    places = await asyncio.to_thread(lambda: catalogue.positions(selection.chosen()))
    placed = await asyncio.to_thread(views.ranked, places, known, len(places))
    states = []
    for first in range(0, len(placed), SIGHTINGS_A_TURN):
        states += await read(
            request, overview.channel_states, placed[first : first + SIGHTINGS_A_TURN], known
        )
    return await asyncio.to_thread(plan.instruments, catalogue.site, places, states)
