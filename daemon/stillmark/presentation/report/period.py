"""A site in a period, as it was known at the period's end: the facts of a report."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from msgspec import structs

from stillmark.config.alarms import LEVELS
from stillmark.config.settings import SiteSettings
from stillmark.engine import events as kinds
from stillmark.engine.events import Alarm, Event, Exceedance, Forecast, Jump
from stillmark.errors import InputError
from stillmark.pipeline.admission.intake import make_plan
from stillmark.pipeline.audit.actions import EDITS, SPANS, Action
from stillmark.pipeline.output.views import Condition, natural
from stillmark.pipeline.results import Results
from stillmark.presentation import wording
from stillmark.presentation.report.episodes import Episode, episodes
from stillmark.presentation.report.review import Review, review
from stillmark.presentation.site import Site
from stillmark.times import BEGINNING, END
from stillmark.topics import matches

_OUTLOOKS = (kinds.Accelerating, Forecast)
_TURNS = (*_OUTLOOKS, kinds.ForecastWithdrawn, kinds.AccelerationEnded)
_VERDICTS = (kinds.JumpSuspected, Jump, kinds.JumpWithdrawn)
_TOLD_ELSEWHERE = (
    Alarm,
    Exceedance,
    kinds.Reminder,
    kinds.Stale,
    kinds.Gap,
    kinds.JumpSuspected,
    kinds.JumpWithdrawn,
)


@dataclass
class Period:
    site: Site
    start: int
    end: int
    reviews: list[Review]
    """The worst first."""
    episodes: list[Episode]
    outlooks: dict[str, kinds.Accelerating | Forecast]
    """By channel, those that stand at the end."""
    events: list[Event]
    """Those worth listing, in the order in which they happened."""
    actions: list[Action]

    @property
    def alarmed(self) -> set[str]:
        """The channels with an alarm on a limit, their own or one that they share."""
        alarms = (episode.worst for episode in self.episodes if not episode.of_sensor)
        return {name for alarm in alarms for name in (alarm.channel, *(alarm.members or ()))}


def period_of(results: Results, start: int, end: int, match: str, now: int) -> Period:
    """Both ends are included. An open start is the first reading; an open end, the last thing known."""
    firsts = _first_readings(results, match)
    announced = [event for event in results.announced(min(end, now)) if matches(match, event.channel)]
    start, end = _bounds(
        Site(results.store, results.plan, results.actions),
        firsts.values(),
        max([results.end, *(e.time for e in announced)]),
        start,
        end,
        now,
    )
    settings = results.site_at(end)
    then = results.plan if settings == results.plan.site else make_plan(results.store, settings)
    site = Site(results.store, results.plan, results.actions, then)
    alarms = episodes((e for e in announced if isinstance(e, Alarm)), results.actions, start, end)
    found = _found(results, match, end)
    outlooks = {
        name: last for name, some in found.items() if isinstance(last := _last(some, _TURNS), _OUTLOOKS)
    }
    conditions = _conditions(results, alarms, outlooks, end)
    names = _channels(site, firsts, match, end)
    reviews = [
        review(
            site,
            name,
            conditions.get(name, Condition()),
            [e for e in found[name] if isinstance(e, Jump)],
            start,
            end,
        )
        for name in names
    ]
    worst = {
        each.raised.channel: LEVELS.index(each.worst.level) for each in alarms[::-1] if not each.of_sensor
    }
    reviews = [each for each in reviews if each.readings or not each.condition.retired]
    reviews.sort(key=lambda each: (each.condition.rank, -worst.get(each.name, 0), natural(each.name)))
    listed = [*(event for some in found.values() for event in _worth_listing(some)), *_unconfirmed(announced)]
    return Period(
        site,
        start,
        end,
        reviews,
        alarms,
        {name: outlook for name, outlook in outlooks.items() if not conditions[name].retired},
        sorted((event for event in listed if happened(event) >= start), key=happened),
        [_for_clients(action) for action in results.actions.log if _bears_on(action, match, start, end)],
    )


def happened(event: Event) -> int:
    """A jump belongs to the period in which it happened, though it is confirmed later."""
    return event.onset if isinstance(event, Jump) else event.time


def _channels(site: Site, firsts: dict[str, int], match: str, end: int) -> list[str]:
    """Those that had reported or were expected by then. A channel derived since has a past that nobody saw."""
    then = site.then or site.plan
    since = site.plan.maker.keys() - then.maker.keys()
    reported = [name for name, first in firsts.items() if first <= end and name not in since]
    # By-products, such as a point's bearing or an inferred value, come and go by design.
    reported = [name for name in reported if not site.plan.is_aside(name) or site.rules(name, end)]
    return list({*reported, *(name for name in then.expected() if matches(match, name))})


def _first_readings(results: Results, match: str) -> dict[str, int]:
    store = results.store
    known = {store.channels.names[channel]: channel for channel in results.channels()}
    if not known:
        raise InputError("the store has no readings to report")
    if not (
        firsts := {
            name: store.estimates.first_time(c) or 0 for name, c in known.items() if matches(match, name)
        }
    ):
        raise InputError(f"no channel matches {match!r}")
    return firsts


def _bounds(site: Site, firsts: Iterable[int], last: int, start: int, end: int, now: int) -> tuple[int, int]:
    """Silence up to a stated end counts, unless that is yet to come."""
    first = min(firsts)
    if end < first or start > now:
        span = f"{wording.when(first, site.zone)} to {wording.when(last, site.zone)}"
        raise InputError(f"there is no reading in that period: the record runs from {span}")
    end = min(now, end if end != END else last if last >= start else now)
    return min(first, end) if start == BEGINNING else start, end


def _found(results: Results, match: str, end: int) -> dict[str, list[Event]]:
    """By channel, all up to the end, in time order: what came before the period may still hold in it."""
    found = defaultdict(list)
    for node in results.nodes():
        for event in results.store.events.from_origin(node):
            if happened(event) <= end and matches(match, event.channel):
                found[event.channel].append(event)
    for some in found.values():
        some.sort(key=lambda event: event.time)
    return found


def _last(events: list[Event], among: tuple[type[Event], ...]) -> Event | None:
    return next((event for event in reversed(events) if isinstance(event, among)), None)


def _conditions(
    results: Results, alarms: list[Episode], outlooks: dict[str, kinds.Accelerating | Forecast], end: int
) -> dict[str, Condition]:
    found: dict[str, Condition] = defaultdict(Condition)
    for latest in (episode.latest for episode in alarms if episode.is_open):
        found[latest.channel].add(latest)
    for name, outlook in outlooks.items():
        found[name].outlook = outlook
    for name, span in results.actions.running(end).items():
        found[name].blind = SPANS[span.kind]
    log = [action for action in results.actions.log if action.at <= end]
    undone = {action.action for action in log if action.kind == "undo"}
    for action in (action for action in log if action.kind == "retire" and action.id not in undone):
        found |= {part.channel: Condition(retired=True) for part in action.by_channel()}
    return dict(found)


def _worth_listing(events: list[Event]) -> Iterator[Event]:
    """Of a forecast's updates, the first and the last. A suspicion only if it is still open."""
    yield from (event for event in events if not isinstance(event, _TOLD_ELSEWHERE + _TURNS))
    for _, run in groupby((event for event in events if isinstance(event, _TURNS)), type):
        first, *updates = run
        yield from (first, *updates[-1:])
    if isinstance(verdict := _last(events, _VERDICTS), kinds.JumpSuspected):
        yield verdict


def _unconfirmed(announced: list[Event]) -> list[Exceedance]:
    """The exceedances that no raise followed before the next."""
    alone: list[Exceedance] = []
    waiting: dict[tuple[str, str], Exceedance] = {}
    for event in announced:
        if isinstance(event, Exceedance):
            alone += filter(None, [waiting.get((event.channel, event.name))])
            waiting[event.channel, event.name] = event
        elif isinstance(event, Alarm) and event.level != "normal":
            waiting.pop((event.channel, event.name), None)
    return [*alone, *waiting.values()]


def _bears_on(action: Action, match: str, start: int, end: int) -> bool:
    """Those taken in the period, and those that edit its readings. An acknowledgement stands with its alarm."""
    parts = [part for part in action.by_channel() if not part.channel or matches(match, part.channel)]
    if action.kind == "settings" and not _for_clients(action).changes:
        return False
    edits = action.kind in EDITS and any(
        p.span.start <= end and (p.end or p.span.start) >= start for p in parts
    )
    return edits or (bool(parts) and start <= action.at <= end and action.kind != "acknowledge")


def _for_clients(action: Action) -> Action:
    """Of the settings, only those of the site: the broker, the routes and the users are no client's business."""
    changes = (
        change for change in action.changes if re.split("[ :]", change)[0] in SiteSettings.model_fields
    )
    return structs.replace(action, changes=tuple(changes))
