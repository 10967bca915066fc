"""The live page's routes. Those under /page/ serve the page alone, and change with it."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from io import BytesIO
from typing import Annotated, Any, Literal, TypeVar

from aiohttp import hdrs, web
from pydantic import Field

from stillmark.arrays import Rows, joined
from stillmark.config.base import Moment, Section
from stillmark.digits import unit_of
from stillmark.errors import InputError, UnknownError
from stillmark.pipeline import views
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.operations import channel_id
from stillmark.pipeline.records import further_fields
from stillmark.presentation import wording
from stillmark.presentation.assets import STATIC, plotly_script
from stillmark.presentation.catalogue import Catalogue
from stillmark.presentation.charts import plan, profiles
from stillmark.presentation.charts.comparison import Pairs
from stillmark.presentation.charts.marks import Chart
from stillmark.presentation.charts.thinning import Thinner
from stillmark.presentation.page import channel, lists, overview, rejects
from stillmark.presentation.page.channel import Window
from stillmark.presentation.page.selection import Filters, Selection
from stillmark.service.http.access import holder
from stillmark.service.http.api import BACKEND, Query, answer, query
from stillmark.service.mqtt.link import NOT_YET
from stillmark.times import BEGINNING, END, SECOND, iso, micros

BLOCK = 32_768
"""Rows read in one turn on the store's thread, which also takes in readings: some ten milliseconds."""
TRENDS_A_TURN, SIGHTINGS_A_TURN = 10, 2000
MOST_COMPARED = 12
_REVALIDATE = {hdrs.CACHE_CONTROL: "no-cache"}
Offset = Annotated[int, Field(ge=0, le=10**9)]
Result = TypeVar("Result")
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


class SpanQuery(Query):
    last: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """Seconds, up to the latest reading."""
    buckets: Annotated[int, Field(ge=10, le=4000)] = 800

    @property
    def window(self) -> Window:
        return Window(*self.span, round(self.last * SECOND) if self.last else None)


class ChannelQuery(SpanQuery):
    channel: str
    alarms: Offset = 0
    events: Offset = 0


class ComparisonQuery(SpanQuery):
    show: Annotated[list[str], Field(min_length=1, max_length=MOST_COMPARED)]
    quantity: Literal["estimate", "displacement", "rate"] = "estimate"
    against: str | None = None


class ProfileQuery(Section):
    line: str
    date: Annotated[list[Moment], Field(max_length=MOST_COMPARED)]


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
    return answer(health | own | await _read(request, overview.header))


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

    view = await _read(request, look)
    for first in range(0, len(shown), TRENDS_A_TURN):
        await _read(request, overview.add_trends, view["channels"][first : first + TRENDS_A_TURN])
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
    return answer(
        await _read(request, rejects.view, asked.search, asked.offset, (asked.source, asked.reason))
    )


@routes.get("/page/channel")
async def one_channel(request: web.Request) -> web.Response:
    asked = query(request, ChannelQuery)
    return answer(await _read(request, channel.view, asked.channel, asked.window, asked.alarms, asked.events))


@routes.get("/page/chart")
async def chart(request: web.Request) -> web.Response:
    asked = query(request, ChannelQuery)
    charts = await _read(request, channel.charts, asked.channel, asked.window, asked.buckets)
    return answer([await _filled(request, each) for each in charts])


@routes.get("/page/comparison")
async def comparison(request: web.Request) -> web.Response:
    asked = ComparisonQuery.model_validate({**request.query, "show": request.query.getall("show", [])})
    every = [*asked.show, *filter(None, [asked.against])]
    start, end = await _read(request, asked.window.over, every)
    units = await _read(request, lambda monitor: {name: lists.site_of(monitor).unit(name) for name in every})
    series = []
    for name in (name for name in asked.show if name != asked.against):
        unit = unit_of(asked.quantity, units[name])
        title = wording.titled(
            f"{name}, {asked.quantity}" if asked.against else asked.quantity.capitalize(), unit
        )
        drawn = await (_paired if asked.against else _over_time)(request, name, asked, start, end)
        series.append({"channel": name, "title": title, **drawn})
    if not series:
        raise InputError(f"add a channel to draw against {asked.against}")
    along = asked.against and wording.titled(asked.against, units[asked.against])
    kind = "against" if asked.against else "overlay"
    return answer(
        [{"chart": kind, "start": start / 1000, "end": end / 1000, "along": along, "series": series}]
    )


@routes.get("/page/profiles")
async def line_profiles(request: web.Request) -> web.Response:
    asked = ProfileQuery.model_validate({**request.query, "date": request.query.getall("date", [])})
    site = await _read(request, lists.site_of)
    if (line := profiles.lines_of(site).get(asked.line)) is None:
        raise UnknownError(f"there is no string or track named {asked.line[:200]!r}")
    dates = sorted(map(micros, asked.date)) or await _read(
        request, lambda _: profiles.spread_dates(site, line, BEGINNING, END)
    )
    charts = [
        await _read(
            request, lambda _, quantity: profiles.profile_chart(site, line, quantity, dates), quantity
        )
        for quantity in line.profiles
    ]
    return answer({"dates": list(map(iso, dates)), "charts": charts})


@routes.get("/page/csv")
async def download(request: web.Request) -> web.StreamResponse:
    """Every reading of the span, as `export` writes them."""
    asked = query(request, ChannelQuery)
    number = await _read(request, channel_id, asked.channel)
    further = further_fields(request.app[BACKEND].worker.monitor.settings)

    def lines(*blocks: Rows) -> bytes:
        from stillmark.pipeline.export import write_estimates  # polars is 40 MB that most daemons never need

        for rows in blocks:
            rows["channel"] = 0
        write_estimates(blocks, [asked.channel], further, text := BytesIO(), header=not blocks)
        return text.getvalue()

    name = re.sub(r"[^A-Za-z0-9]+", "-", asked.channel).strip("-")[:100] or "channel"
    headers: dict[Any, str] = {
        hdrs.CONTENT_TYPE: "text/csv; charset=utf-8",
        hdrs.CONTENT_DISPOSITION: f'attachment; filename="{name}.csv"',
    }
    response = web.StreamResponse(headers=headers)
    await response.prepare(request)
    with suppress(ConnectionError):
        await response.write(lines())
        async for rows in _blocks(request, number, *asked.span):
            await response.write(await asyncio.to_thread(lines, rows))
    return response


async def _read(request: web.Request, look: Callable[..., Result], *arguments: object) -> Result:
    """One turn on the store's thread. `look` takes the monitor first."""
    return await request.app[BACKEND].worker.read(lambda monitor: look(monitor, *arguments))


async def _selection(request: web.Request, asked: SiteQuery) -> Selection:
    backend = request.app[BACKEND]
    names, known = await _read(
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
    sightings = []
    for first in range(0, len(placed), SIGHTINGS_A_TURN):
        sightings += await _read(request, overview.sightings, placed[first : first + SIGHTINGS_A_TURN], known)
    return await asyncio.to_thread(plan.instruments, catalogue.site, places, sightings)


async def _filled(request: web.Request, chart: Chart) -> dict[str, Any]:
    async for rows in _blocks(request, chart.channel, chart.start, chart.end):
        await asyncio.to_thread(chart.thinner.add, rows)
    return await asyncio.to_thread(chart.data)


async def _over_time(
    request: web.Request, name: str, asked: ComparisonQuery, start: int, end: int
) -> dict[str, Any]:
    thinner = Thinner(start, end, asked.buckets, channel.WHOLE, ("displacement",))
    data = await _filled(request, Chart(await _read(request, channel_id, name), start, end, thinner, {}))
    return {"curve": data["curves"].get(asked.quantity), "holes": data["holes"], "count": data["count"]}


async def _paired(
    request: web.Request, name: str, asked: ComparisonQuery, start: int, end: int
) -> dict[str, Any]:
    """Block by block of the other channel, so that neither record is held whole."""
    own, other = [await _read(request, channel_id, each) for each in (name, asked.against)]
    pairs, before = Pairs(asked.quantity, start, end), await _read(request, _row_before, other, start)
    async for block in _blocks(request, other, start, end):
        around = joined([before, block], block.dtype)
        async for rows in _blocks(request, own, start, int(block["time"][-1])):
            await asyncio.to_thread(pairs.add, rows, around)
        start, before = int(block["time"][-1]) + 1, block[-1:]
    return await asyncio.to_thread(pairs.result)


def _row_before(monitor: Monitor, number: int, time: int) -> Rows:
    return monitor.store.estimates.read_back(number, time - 1, 1)


async def _blocks(request: web.Request, number: int, start: int, end: int) -> AsyncIterator[Rows]:
    """It stops early if the browser has moved on."""

    def block(monitor: Monitor) -> Rows:
        return monitor.store.estimates.read(number, start, end, BLOCK)

    while request.transport and len(rows := await _read(request, block)):
        start = int(rows["time"][-1]) + 1
        yield rows
        if len(rows) < BLOCK:
            return
