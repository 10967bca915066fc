"""The live page's routes. Those under /page/ serve the page alone, and change with it."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO
from typing import Annotated, Any

from aiohttp import hdrs, web
from pydantic import Field

from stillmark.arrays import Rows
from stillmark.pipeline import views
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.operations import channel_id
from stillmark.pipeline.records import further_fields
from stillmark.presentation.assets import STATIC, plotly_script
from stillmark.presentation.charts.thinning import Thinner
from stillmark.presentation.page import live
from stillmark.service.http.api import BACKEND, Query, answer, query
from stillmark.times import SECOND

BLOCK = 32_768
"""Rows read in one turn on the store's thread, which also takes in readings: some ten milliseconds."""
TRENDS_A_TURN = 10
WHOLE = 3000
"""Up to this many readings are drawn one by one."""
_REVALIDATE = {hdrs.CACHE_CONTROL: "no-cache"}
routes = web.RouteTableDef()


class SiteQuery(Query):
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class ChannelQuery(Query):
    channel: str
    last: Annotated[float, Field(gt=0, le=1e10)] | None = None
    """Seconds, up to the channel's latest reading."""
    buckets: Annotated[int, Field(ge=10, le=4000)] = 800


@routes.get("/")
async def index(request: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html", headers=_REVALIDATE)


@routes.get(r"/static/{name:[a-z]+\.(?:js|css|svg)}")
async def static(request: web.Request) -> web.FileResponse:
    name = request.match_info["name"]
    return web.FileResponse(plotly_script() if name == "plotly.js" else STATIC / name, headers=_REVALIDATE)


@routes.get("/page/status")
async def status(request: web.Request) -> web.Response:
    backend = request.app[BACKEND]
    forecasts = await backend.worker.read(views.forecasts)
    return answer(backend.health() | {"forecasts": len(forecasts)})


@routes.get("/page/site")
async def site(request: web.Request) -> web.Response:
    asked, worker = query(request, SiteQuery), request.app[BACKEND].worker
    view = await worker.read(lambda monitor: live.site(monitor, asked.search, asked.offset, asked.limit))
    for first in range(0, len(view["channels"]), TRENDS_A_TURN):
        some = view["channels"][first : first + TRENDS_A_TURN]
        await worker.read(lambda monitor, some=some: live.add_trends(monitor, some))  # type: ignore[misc]
    return answer(view)


@routes.get("/page/channel")
async def channel(request: web.Request) -> web.Response:
    name = query(request, ChannelQuery).channel
    return answer(await request.app[BACKEND].worker.read(lambda monitor: live.channel(monitor, name)))


@routes.get("/page/chart")
async def chart(request: web.Request) -> web.Response:
    asked, worker = query(request, ChannelQuery), request.app[BACKEND].worker
    last = round(asked.last * SECOND) if asked.last else None
    frame = await worker.read(lambda monitor: live.frame(monitor, asked.channel, *asked.span, last))
    thinner = Thinner(frame.start, frame.end, asked.buckets, WHOLE, frame.further)
    async for rows in _blocks(request, frame.channel, frame.start, frame.end):
        await asyncio.to_thread(thinner.add, rows)
    return answer(await asyncio.to_thread(thinner.result) | frame.marks)


@routes.get("/page/csv")
async def download(request: web.Request) -> web.StreamResponse:
    """Every reading of the span, as `export` writes them."""
    asked, worker = query(request, ChannelQuery), request.app[BACKEND].worker
    number = await worker.read(lambda monitor: channel_id(monitor, asked.channel))
    further = further_fields(worker.monitor.settings)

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


async def _blocks(request: web.Request, channel: int, start: int, end: int) -> AsyncIterator[Rows]:
    """It stops early if the browser has moved on."""
    worker = request.app[BACKEND].worker

    def block(monitor: Monitor) -> Rows:
        return monitor.store.estimates.read(channel, start, end, BLOCK)

    while request.transport and len(rows := await worker.read(block)):
        start = int(rows["time"][-1]) + 1
        yield rows
        if len(rows) < BLOCK:
            return
