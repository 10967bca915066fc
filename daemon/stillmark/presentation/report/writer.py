"""The report: one HTML file that needs nothing else. Its tables are plain HTML; its charts are the page's."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from heapq import nlargest
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup, escape

from stillmark.arrays import runs
from stillmark.config.plan import IMAGE_TYPES
from stillmark.engine.events import Event, Jump, NoiseChange, RateChange
from stillmark.errors import InputError
from stillmark.pipeline.results import Results
from stillmark.presentation import wording
from stillmark.presentation.catalogue import Catalogue
from stillmark.presentation.charts import plan, profiles
from stillmark.presentation.charts.marks import channel_chart, inverse_chart
from stillmark.presentation.document import data_url, templates
from stillmark.presentation.report.episodes import Episode
from stillmark.presentation.report.findings import findings, percent
from stillmark.presentation.report.period import Period, happened, period_of
from stillmark.presentation.report.review import Review
from stillmark.times import BEGINNING, END, HOUR, SECOND, micros

TITLE = "Deformation monitoring report"
_BUCKETS = 40_000
"""Shared among the plots, so that an annex of hundreds of channels is drawn more coarsely and still opens."""
_PLAN_WIDTH = 820
_TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d(?::\d\d)?")


class Extent(NamedTuple):
    """The most that is shown. The report says where it cuts."""

    rows: int
    """In each list of alarms, events, actions or gaps."""
    plots: int


SHORT, ANNEXED = Extent(rows=20, plots=4), Extent(rows=2000, plots=500)


class Cover(NamedTuple):
    """What the engineer adds."""

    title: str = TITLE
    commentary: str = ""
    annex: bool = False
    """List everything, and plot the quiet channels too."""


PLAIN = Cover()


def write_report(
    results: Results,
    path: Path,
    start: int = BEGINNING,
    end: int = END,
    match: str = "#",
    cover: Cover = PLAIN,
    known_until: int | None = None,
) -> list[str]:
    """The period includes both ends, and stops at `known_until`, which is otherwise now. Returns the findings."""
    now = micros(datetime.now(UTC))
    period = period_of(results, start, end, match, now if known_until is None else known_until)
    site, extent = period.site, ANNEXED if cover.annex else SHORT
    catalogue, found = Catalogue(site.plan.site), findings(period)
    notable = _notable(period)
    quiet = (
        [each for each in period.reviews if each.readings and each.name not in notable] if cover.annex else []
    )
    plotted = [*notable.values(), *quiet][: extent.plots]
    buckets = min(max(_BUCKETS // max(len(plotted), 1), 120), 700)
    lines = _profiles(period)
    pages = templates()
    pages.filters |= {"digits": "{:,}".format, "percent": percent, "prose": _prose, "name": _breakable}
    page = pages.get_template("report/report.html").generate(
        cover=cover,
        paragraphs=[text for text in re.split(r"\n\s*\n", cover.commentary.strip()) if text],
        period=period,
        site=site,
        zone=site.zone_name,
        match=match,
        made=now,
        version=version("stillmark"),
        findings=found,
        catalogue=catalogue,
        most=extent.rows,
        alarms=[episode for episode in period.episodes if not episode.of_sensor],
        sensor_alarms=_sensor_alarms(period),
        events=sorted(nlargest(extent.rows, period.events, key=_importance), key=happened),
        plan=_plan(period, catalogue),
        profiles=lines,
        notable=notable,
        plotted=plotted,
        plot=lambda review: _plot(period, review.name, buckets),
        has_charts=bool(plotted or lines),
        wording=wording,
        happened=happened,
        second=SECOND,
        runs=lambda cells: runs(np.digitize(cells, (0.005, 0.5, 0.995))),
    )
    with path.open("w", encoding="utf-8") as file:
        file.writelines(page)
    return [finding.text for finding in found]


def _notable(period: Period) -> dict[str, Review]:
    """The channels that passed a limit or are speeding up, the worst first; then those that jumped."""
    alarmed = period.alarmed | period.outlooks.keys()
    alarmed |= {each.name for each in period.reviews if each.nearest and each.nearest.level != "normal"}
    jumped = {event.channel for event in period.events if isinstance(event, Jump)}
    return {
        each.name: each
        for names in (alarmed, jumped)
        for each in period.reviews
        if each.readings and each.name in names
    }


def _sensor_alarms(period: Period) -> list[list[Episode]]:
    """Of one name and outcome, those raised within the same hour share a row: a link's failure is one thing."""
    together = defaultdict(list)
    for episode in (each for each in period.episodes if each.of_sensor):
        together[episode.raised.name, episode.is_open, episode.raised.time // HOUR].append(episode)
    return list(together.values())


def _importance(event: Event) -> tuple[bool, bool, int]:
    return not isinstance(event, NoiseChange | RateChange), not isinstance(event, Jump), event.time


def _plan(period: Period, catalogue: Catalogue) -> Markup | None:
    settings = catalogue.site
    states = [
        plan.ChannelState(each.name, each.state, each.displacement, each.unit) for each in period.reviews
    ]
    shown = plan.instruments(settings, catalogue.positions(each.name for each in period.reviews), states)
    if not shown:
        return None
    image = None
    if path := settings.plan.image_file:
        try:
            image = data_url(IMAGE_TYPES[path.suffix.lower()], path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read the plan's image {path}: {error.strerror}") from None
    return Markup(plan.draw_plan(settings, shown, image, _PLAN_WIDTH))


def _profiles(period: Period) -> dict[str, list[dict[str, Any]]]:
    site, reported, charts = period.site, {each.name for each in period.reviews if each.readings}, {}
    for name, line in profiles.lines_of(site).items():
        if any(channel in reported for stations in line.profiles.values() for _, channel in stations):
            dates = profiles.spread_dates(site, line, period.start, period.end)
            charts[name] = [profiles.profile_chart(site, line, quantity, dates) for quantity in line.profiles]
    return charts


def _plot(period: Period, name: str, buckets: int) -> list[dict[str, Any]]:
    site, estimates = period.site, period.site.store.estimates
    start = max(period.start, estimates.first_time(site.store.channels.ids[name]) or period.start)
    charts = [channel_chart(site, name, start, period.end, buckets, 2 * buckets)]
    if outlook := period.outlooks.get(name):
        charts.append(inverse_chart(site, outlook, period.end, buckets))
    for chart in charts:
        for rows in estimates.blocks(chart.channel, chart.start, chart.end):
            chart.thinner.add(rows)
    return [chart.data() for chart in charts]


def _prose(text: str) -> Markup:
    """No line breaks within a time."""
    return Markup(_TIME.sub(r"<time>\g<0></time>", str(escape(text))))


def _breakable(name: str) -> Markup:
    """A name too long for a column may break after each slash, and within a part that is still too long."""
    if len(name) <= 24:
        return escape(name)
    return Markup("<wbr>").join(re.findall(r"[^/]{1,24}/?|/", name))
