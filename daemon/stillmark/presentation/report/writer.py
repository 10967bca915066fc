"""The report: one HTML file that needs nothing else. Its tables are plain HTML; its plots are the page's."""

import re
from base64 import b64encode
from collections.abc import Iterable
from datetime import UTC, datetime
from heapq import nlargest
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape
from msgspec import json

from stillmark.arrays import runs
from stillmark.engine.events import (
    Alarm,
    Event,
    Forecast,
    ForecastWithdrawn,
    Gap,
    Jump,
    JumpSuspected,
    JumpWithdrawn,
    NoiseChange,
    RateChange,
    Stale,
)
from stillmark.errors import InputError
from stillmark.pipeline.actions import EDITS, Action
from stillmark.pipeline.results import Results
from stillmark.presentation import wording
from stillmark.presentation.assets import STATIC, plotly_script
from stillmark.presentation.charts.marks import further_curves, marks
from stillmark.presentation.charts.thinning import Thinner
from stillmark.presentation.report.review import Review, events_by_channel, happened, review
from stillmark.times import BEGINNING, END, SECOND, micros
from stillmark.topics import matches

MOST_PLOTS, MOST_ROWS = 500, 2000
"""Channels that are plotted, and rows in each list of alarms, events or actions. The report says if it cuts."""
_BUCKETS = 40_000
"""Shared among the plots, so that a report of hundreds of channels is drawn more coarsely and still opens."""
_MODULES = ("dom.js", "panels.js", "chart.js")
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?(?: UTC)?")
_TOLD_ELSEWHERE = (Alarm, Stale, Gap, JumpSuspected, JumpWithdrawn)


def write_report(
    results: Results, path: Path, start: int = BEGINNING, end: int = END, match: str = "#"
) -> None:
    """The period includes both ends."""
    names = _channels(results, match)
    start, end = _period(results, names, start, end)
    events = {name: some for name, some in events_by_channel(results, end).items() if matches(match, name)}
    reviews = sorted((review(results, n, events.get(n, []), start, end) for n in names), key=lambda r: r.rank)
    plotted = [found for found in reviews if found.readings][:MOST_PLOTS]
    listed = [event for some in events.values() for event in _worth_listing(some) if happened(event) >= start]
    actions = [a for a in results.actions.log if matches(match, a.channel) and _bears_on(a, start, end)]
    buckets = min(max(_BUCKETS // max(len(plotted), 1), 120), 700)
    page = _template().generate(
        start=start,
        end=end,
        match=match,
        made=micros(datetime.now(UTC)),
        version=version("stillmark"),
        reviews=reviews,
        units={found.name: found.unit for found in reviews},
        episodes=[episode for found in reviews for episode in found.episodes],
        event_count=len(listed),
        events=sorted(nlargest(MOST_ROWS, listed, key=_importance), key=happened),
        actions=[results.actions.record(action) for action in actions],
        plotted=plotted,
        plot=lambda found: _as_script(_plot(results, found, start, end, buckets)),
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(page)


def _channels(results: Results, match: str) -> list[str]:
    """A channel that the settings expect is listed though it has never reported."""
    known = {*(results.store.channels.names[c] for c in results.channels()), *results.plan.expected()}
    if not (names := [name for name in known if matches(match, name)]):
        raise InputError(f"no channel matches {match!r}" if known else "the store has no readings to report")
    return names


def _period(results: Results, names: list[str], start: int, end: int) -> tuple[int, int]:
    """An open end is the record's own. Silence up to a stated end counts, unless that is yet to come."""
    store = results.store
    firsts = (store.estimates.first_time(store.channels.ids[n]) for n in names if n in store.channels.ids)
    first = min((time for time in firsts if time is not None), default=None)
    if first is None:
        raise InputError("none of the channels has a reading to report")
    if end < first or start > results.end:
        span = f"{wording.when(first)} to {wording.when(results.end)}"
        raise InputError(f"there is no reading in that period: the record runs from {span}")
    latest = results.end if end == END else max(results.end, micros(datetime.now(UTC)))
    return first if start == BEGINNING else start, min(end, latest)


def _worth_listing(events: list[Event]) -> Iterable[Event]:
    """Of a forecast's updates, the first and the last. A suspicion only if it is still open."""
    told = [event for event in events if not isinstance(event, _TOLD_ELSEWHERE)]
    forecasts = [event for event in told if isinstance(event, Forecast | ForecastWithdrawn)]
    updates = {
        event.id
        for (before, event), after in zip(pairwise(forecasts), forecasts[2:], strict=False)
        if before.kind == event.kind == after.kind
    }
    verdicts = [event for event in events if isinstance(event, JumpSuspected | Jump | JumpWithdrawn)]
    yield from (event for event in told if not isinstance(event, Forecast) or event.id not in updates)
    yield from (event for event in verdicts[-1:] if isinstance(event, JumpSuspected))


def _importance(event: Event) -> tuple[bool, bool, int]:
    return not isinstance(event, NoiseChange | RateChange), not isinstance(event, Jump), event.time


def _bears_on(action: Action, start: int, end: int) -> bool:
    edits = action.kind in EDITS and action.span.start <= end and (action.end or action.span.start) >= start
    return edits or start <= action.at <= end


def _plot(results: Results, found: Review, start: int, end: int, buckets: int) -> dict[str, Any]:
    store, actions = results.store, results.actions
    channel = store.channels.ids[found.name]
    recipe = results.recipe(channel)

    def thinned(first: int, further: tuple[str, ...]) -> dict[str, Any]:
        thinner = Thinner(first, end, buckets, 2 * buckets, further)
        for rows in store.estimates.blocks(channel, first, end):
            thinner.add(rows)
        return thinner.result() | {"unit": found.unit}

    start = max(start, store.estimates.first_time(channel) or start)
    rules = results.plan.rules(found.name, end)
    data = thinned(start, further_curves(found.name, recipe, rules, actions))
    plot = {"data": data | marks(store, actions, found.name, rules, found.unit, start, end)}
    if found.forecast:
        onset = found.forecast.onset
        plot |= {"forecast": found.forecast.record(), "since": thinned(onset, ())}
    return plot


def _as_script(content: object) -> str:
    """JSON that cannot end the script element which holds it."""
    return json.encode(content).decode().replace("<", "\\u003c")


def _template() -> Template:
    pages = Environment(
        loader=PackageLoader("stillmark.presentation.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["digits"] = "{:,}".format
    pages.filters["prose"] = lambda text: Markup(_TIME.sub(r"<time>\g<0></time>", str(escape(text))))
    pages.filters["name"] = _breakable
    pages.globals |= {
        "wording": wording,
        "happened": happened,
        "most_rows": MOST_ROWS,
        "second": SECOND,
        "runs": lambda cells: runs(np.digitize(cells, (0.005, 0.5, 0.995))),
        "static": lambda name: (STATIC / name).read_text(encoding="utf-8"),
        "plotly": lambda: plotly_script().read_text(encoding="utf-8"),
        "modules": _import_map,
    }
    return pages.get_template("report.html")


def _breakable(name: str) -> Markup:
    """A name too long for a column may break after each slash, and within a part that is still too long."""
    if len(name) <= 24:
        return escape(name)
    return Markup("<wbr>").join(re.findall(r"[^/]{1,24}/?|/", name))


def _import_map() -> str:
    """The page's own modules, each as a data URL. Such a URL has no folder, so they import by bare names."""
    sources = {name: (STATIC / name).read_bytes().replace(b'from "./', b'from "') for name in _MODULES}
    urls = {name: f"data:text/javascript;base64,{b64encode(code).decode()}" for name, code in sources.items()}
    return _as_script({"imports": urls})
