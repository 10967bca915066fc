"""The page's routes that read channels' records: block by block, so that readings never wait long."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from io import BytesIO
from typing import Annotated, Any, Literal

from aiohttp import hdrs, web
from pydantic import Field

from stillmark.arrays import Rows, joined
from stillmark.config.base import Moment, Section
from stillmark.digits import unit_of
from stillmark.errors import InputError, UnknownError
from stillmark.pipeline.announcing.records import further_fields
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.requests.operations import channel_id
from stillmark.presentation import wording
from stillmark.presentation.charts import profiles
from stillmark.presentation.charts.comparison import Pairs
from stillmark.presentation.charts.marks import Chart
from stillmark.presentation.charts.thinning import Thinner
from stillmark.presentation.page import channel, lists
from stillmark.presentation.page.channel import Window
from stillmark.service.http.api import BACKEND, Offset, Query, answer, query, read
from stillmark.times import BEGINNING, END, SECOND, iso, micros

BLOCK = 32_768
"""Rows read in one turn on the store's thread, which also takes in readings: some ten milliseconds."""
MOST_COMPARED = 12
routes = web.RouteTableDef()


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


@routes.get("/page/channel")
async def one_channel(request: web.Request) -> web.Response:
    asked = query(request, ChannelQuery)
    return answer(await read(request, channel.view, asked.channel, asked.window, asked.alarms, asked.events))


@routes.get("/page/chart")
async def chart(request: web.Request) -> web.Response:
    asked = query(request, ChannelQuery)
    charts = await read(request, channel.charts, asked.channel, asked.window, asked.buckets)
    return answer([await _filled(request, each) for each in charts])


@routes.get("/page/comparison")
async def comparison(request: web.Request) -> web.Response:
    asked = ComparisonQuery.model_validate({**request.query, "show": request.query.getall("show", [])})
    every = [*asked.show, *filter(None, [asked.against])]
    start, end = await read(request, asked.window.over, every)
    units = await read(request, lambda monitor: {name: lists.site_of(monitor).unit(name) for name in every})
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
    site = await read(request, lists.site_of)
    if (line := profiles.lines_of(site).get(asked.line)) is None:
        raise UnknownError(f"there is no string or track named {asked.line[:200]!r}")
    dates = sorted(map(micros, asked.date)) or await read(
        request, lambda _: profiles.spread_dates(site, line, BEGINNING, END)
    )
    charts = [
        await read(request, lambda _, quantity: profiles.profile_chart(site, line, quantity, dates), quantity)
        for quantity in line.profiles
    ]
    return answer({"dates": list(map(iso, dates)), "charts": charts})


@routes.get("/page/csv")
async def download(request: web.Request) -> web.StreamResponse:
    """Every reading of the span, as `export` writes them."""
    asked = query(request, ChannelQuery)
    number = await read(request, channel_id, asked.channel)
    further = further_fields(request.app[BACKEND].worker.monitor.settings)

    def lines(*blocks: Rows) -> bytes:
        from stillmark.pipeline.output.export import (
            write_estimates,  # polars is 40 MB that most daemons never need
        )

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


async def _filled(request: web.Request, chart: Chart) -> dict[str, Any]:
    async for rows in _blocks(request, chart.channel, chart.start, chart.end):
        await asyncio.to_thread(chart.thinner.add, rows)
    return await asyncio.to_thread(chart.data)


async def _over_time(
    request: web.Request, name: str, asked: ComparisonQuery, start: int, end: int
) -> dict[str, Any]:
    thinner = Thinner(start, end, asked.buckets, channel.WHOLE, ("displacement",))
    data = await _filled(request, Chart(await read(request, channel_id, name), start, end, thinner, {}))
    return {"curve": data["curves"].get(asked.quantity), "holes": data["holes"], "count": data["count"]}


async def _paired(
    request: web.Request, name: str, asked: ComparisonQuery, start: int, end: int
) -> dict[str, Any]:
    """Block by block of the other channel, so that neither record is held whole."""
    own, other = [await read(request, channel_id, each) for each in (name, asked.against)]
    pairs, before = Pairs(asked.quantity, start, end), await read(request, _row_before, other, start)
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

    while request.transport and len(rows := await read(request, block)):
        start = int(rows["time"][-1]) + 1
        yield rows
        if len(rows) < BLOCK:
            return
