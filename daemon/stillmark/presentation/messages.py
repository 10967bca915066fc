"""Events as one message for a phone or a mailbox: what, where, how much against which limit, and when."""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo
from typing import NamedTuple
from urllib.parse import quote

from stillmark.config.alarms import LEVELS, STALE, STUCK
from stillmark.presentation import wording
from stillmark.presentation.wording import Record

LONGEST = 4000
"""Characters. Nobody reads more, and the page has the rest."""
_LEVELS_BY_KIND = {
    **dict.fromkeys(("forecast", "group_forecast", "forecast_withdrawn"), "critical"),
    **dict.fromkeys(("accelerating", "acceleration_ended", "fault", "session_lost"), "warning"),
}
_GOOD_NEWS = ("forecast_withdrawn", "acceleration_ended", "jump_withdrawn")
_OUTLOOKS = ("forecast", "forecast_withdrawn", "accelerating", "acceleration_ended")
_OF_THE_SENSOR = (STALE, STUCK)


class Item(NamedTuple):
    event: Record
    unit: str
    description: str
    components: tuple[str, ...] = ()


class Message(NamedTuple):
    title: str
    text: str
    level: str


def level_of(event: Record) -> str:
    """Whom an event concerns: its own level, or else its kind's."""
    return event.get("level") or _LEVELS_BY_KIND.get(event["kind"], "watch")


def compose(items: Sequence[Item], zone: tzinfo, page: str, room: int) -> Message:
    """The worst comes first, and movement before silence. The text keeps within `room`, bar its first line."""
    items = _without_components(_without_confirmed(items))
    worst: dict[str, tuple[bool, int]] = {}
    for item in items:
        channel, rank = item.event["channel"], _rank(item.event)
        worst[channel] = max(rank, worst.get(channel, rank))
    # A channel's own events stay in their order, so that a clear never stands above its raise.
    items = sorted(items, key=lambda item: worst[item.event["channel"]], reverse=True)
    alone = len(worst) == 1
    where = items[0].event["channel"] if alone else f"{len(worst)} channels"
    counts = Counter(_headline(item.event) for item in items)
    if len(items) == 1:
        title = f"{next(iter(counts)).capitalize()}: {where}"
    else:
        title = f"{where}: {', '.join(f'{count} {headline}' for headline, count in counts.items())}"
    link = f"{page}/#channel={quote(where, safe='')}" if alone else f"{page}/"
    lines: list[str] = []
    left = min(room, LONGEST) - len(link) - len("\nand 10000 more\n")
    for item in items:
        line = _line(item, zone)
        if (left := left - len(line) - 1) < 0 and lines:
            lines.append(f"and {len(items) - len(lines)} more")
            break
        lines.append(line)
    return Message(title, "\n".join([*lines, link]), LEVELS[max(level for _, level in worst.values())])


def _without_confirmed(items: Sequence[Item]) -> list[Item]:
    """An exceedance says nothing more once its alarm has followed, at that level or a worse one."""
    raised: dict[tuple[str, str], int] = {}
    kept = []
    for item in reversed(items):
        event = item.event
        alarm, level = (event["channel"], event.get("name", "")), LEVELS.index(level_of(event))
        if event["kind"] == "alarm":
            raised[alarm] = level
        if event["kind"] != "exceedance" or raised.get(alarm, 0) < level:
            kept.append(item)
    return kept[::-1]


def _without_components(items: Sequence[Item]) -> list[Item]:
    """A point's forecast speaks for those of its components."""
    said = {
        (name, item.event["kind"])
        for item in items
        for name in item.components
        if item.event["kind"] in _OUTLOOKS
    }
    return [item for item in items if (item.event["channel"], item.event["kind"]) not in said]


def _rank(event: Record) -> tuple[bool, int]:
    level = 0 if event["kind"] in _GOOD_NEWS else LEVELS.index(level_of(event))
    return level > 0 and event.get("name") not in _OF_THE_SENSOR, level


def _headline(event: Record) -> str:
    if event["kind"] == "reminder":
        return f"still {event['level']}"
    if event["kind"] != "alarm":
        return wording.title(event).lower()
    if event["level"] == "normal":
        return "cleared"
    return event["name"] if event["name"] in _OF_THE_SENSOR else event["level"]


def _line(item: Item, zone: tzinfo) -> str:
    event = item.event
    where = f"{event['channel']} ({item.description})" if item.description else event["channel"]
    what = wording.describe(event, item.unit, zone)
    if since := event.get("unacknowledged_since"):
        what = f"{event['name']} is at {event['level']}: {wording.alarm_cause(event, item.unit, zone)}"
        what += f". Nobody has acknowledged it since {wording.when(since, zone)}"
    return f"{where}, {wording.when(event['time'], zone)}: {what}."
