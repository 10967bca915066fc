"""The plan of a site: each instrument where it stands, with its state and its movement."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import takewhile
from math import isfinite, nan
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np

from stillmark.config.settings import SiteSettings
from stillmark.formats.units import conversion
from stillmark.presentation.catalogue import Position
from stillmark.presentation.charts.plan_view import LINE, PlanView
from stillmark.presentation.gauges import brief
from stillmark.presentation.wording import state_name

MOST_LINKS, MOST_NAMES = 600, 300
"""Of the worst instruments. A plan of fewer channels gives the others theirs."""
_OUTLINES = {
    "critical": "m-6 -6h12v12h-12z",
    "forecast": "m-6 -6h12l-12 12h12z",
    "warning": "m0 -7l7 12h-14z",
    "accelerating": "m-6 -6l12 6l-12 6l4 -6z",
    "watch": "m0 -7l7 7l-7 7l-7 -7z",
    "silent": "m-5 -5l10 10m0 -10l-10 10",
    **dict.fromkeys(("shelved", "maintenance", "excluded"), "m-5 -5h4v10h-4zm6 0h4v10h-4z"),
    **dict.fromkeys(("normal", "no_data"), "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0 -7 0"),
    "retired": "m-5 -1h10v2h-10z",
}
_KEY = {state: (outline, state_name(state)) for state, outline in _OUTLINES.items()}
_KEY["vector"] = LINE, "displacement"
_AXES = {"east": 0, "easting": 0, "e": 0, "north": 1, "northing": 1, "n": 1}
_VERTICAL = ("up", "u", "height", "h", "z", "level")


class ChannelState(NamedTuple):
    """A channel as the plan shows it."""

    channel: str
    state: str
    displacement: float
    unit: str


@dataclass
class Instrument:
    """The channels at one position, the worst first."""

    east: float
    north: float
    height: float | None
    channels: list[ChannelState]
    vector: complex = complex(nan)
    """East + i north, in `unit`."""
    unit: str = ""

    @property
    def name(self) -> str:
        """What its channels' names begin with."""
        names = [each.channel for each in self.channels]
        levels = zip(*(name.split("/") for name in names), strict=False)
        return (
            "/".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, levels)) or names[0]
        )

    @property
    def state(self) -> str:
        return self.channels[0].state


def instruments(
    site: SiteSettings, places: Mapping[str, Position], states: Iterable[ChannelState]
) -> list[Instrument]:
    """The states come the worst first, and so do the instruments."""
    together = defaultdict(list)
    for each in states:
        if place := places.get(each.channel):
            together[place[:2]].append(each)
    axes: dict[str, int] = {}
    units: dict[str, str] = {}
    for point in site.points:
        level = [name for name in point.components if _last_word(name) not in _VERTICAL]
        axes |= {name: axis for axis, name in enumerate(level[:2])}
        # An instrument table may give the unit on the point's row alone.
        if not (own := site.channel(point.name)).calibrations:
            units |= dict.fromkeys(level, own.unit)
    found = [Instrument(*places[some[0].channel], some) for some in together.values()]
    for instrument in found:
        parts = {_AXES.get(_last_word(s.channel), axes.get(s.channel)): s for s in instrument.channels}
        if 0 in parts and 1 in parts:
            unit = parts[0].unit or units.get(parts[0].channel, "")
            in_mm = conversion(unit, "mm")
            factor, instrument.unit = (in_mm[0], "mm") if in_mm else (1.0, unit)
            instrument.vector = factor * complex(parts[0].displacement, parts[1].displacement)
    return found


def draw_plan(
    site: SiteSettings, shown: list[Instrument], image: str | None, width: int, *, whole: bool = True
) -> str:
    """`image` is the address of the site's own picture. With `whole`, the sheet holds all of that too."""
    ground = np.array([complex(each.east, -each.north) for each in shown])
    west, south, east, north = site.plan.extent or (nan,) * 4
    corners = np.array([complex(west, -north), complex(east, -south)])
    sheet = PlanView(
        np.append(ground, corners) if image and whole else ground, "", width, 0.62 if width > 600 else 1.2
    )
    if image:
        sheet.image(image, sheet.places(corners))
    places = sheet.places(ground).tolist()
    sheet.bar(sheet.scale, "m")
    _draw_vectors(sheet, shown, places)
    crowd = defaultdict(list)
    for each, place in zip(shown[MOST_LINKS:], places[MOST_LINKS:], strict=True):
        crowd[each.state].append(place)
    for state, some in reversed(crowd.items()):
        sheet.crowd(state, _KEY[state][0], some)
    for each, place in reversed(list(zip(shown[:MOST_LINKS], places, strict=False))):
        sheet.mark(each.state, _KEY[each.state][0], place, _hint(each), _link(each))
    for each, place in zip(shown[:MOST_NAMES], places, strict=False):
        sheet.name(each.name, place, if_room=True)
    return sheet.finish(_KEY)


def as_geojson(site: SiteSettings, shown: list[Instrument]) -> dict[str, Any]:
    """In the site's own grid, which the `crs` member names if the settings do."""

    def feature(each: Instrument) -> dict[str, Any]:
        coordinates = [each.east, each.north, *[each.height] * (each.height is not None)]
        properties = {
            "name": each.name,
            "state": each.state,
            "displacement_east": each.vector.real,
            "displacement_north": each.vector.imag if isfinite(each.vector.real) else None,
            "unit": each.unit,
            "channels": [channel._asdict() for channel in each.channels],
        }
        return {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": coordinates},
            "properties": properties,
        }

    crs = {"crs": {"type": "name", "properties": {"name": site.plan.crs}}} if site.plan.crs else {}
    return {"type": "FeatureCollection", **crs, "features": [feature(each) for each in shown]}


def _draw_vectors(sheet: PlanView, shown: list[Instrument], places: list[complex]) -> None:
    """At one scale, which the longest sets."""
    vectors = np.nan_to_num([each.vector for each in shown])
    if longest := np.abs(vectors).max():
        scale, unit = 0.9 * sheet.margin / longest, shown[np.abs(vectors).argmax()].unit
        sheet.bar(scale, f"{unit} of displacement".lstrip())
        visible = np.abs(scale * vectors) > 3
        sheet.arrows("vector", np.array(places)[visible], scale * vectors[visible].conjugate())


def _hint(instrument: Instrument) -> str:
    return "; ".join(
        f"{each.channel}: {_KEY[each.state][1]} {brief(each.displacement, None, each.unit)}".rstrip()
        for each in instrument.channels[:6]
    )


def _link(instrument: Instrument) -> str:
    """To the list of its channels, unless one of them stands for all."""
    is_channel = any(each.channel == instrument.name for each in instrument.channels)
    return "#" + urlencode({"channel" if is_channel else "group": instrument.name})


def _last_word(name: str) -> str:
    return name.replace("_", "/").rpartition("/")[2].casefold()
