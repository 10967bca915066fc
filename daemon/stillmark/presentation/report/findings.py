"""What a reader must know of the period, in a few sentences: the report's first page, and the text of its message."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import floor
from typing import NamedTuple

from stillmark.config.alarms import LEVELS
from stillmark.engine.events import BaselineInDoubt, Exceedance, Jump
from stillmark.pipeline.output.views import STATES
from stillmark.presentation import wording
from stillmark.presentation.report.episodes import Episode
from stillmark.presentation.report.period import Period

NAMED = 4
"""Of each kind of finding, so many are spelled out."""


class Finding(NamedTuple):
    state: str
    text: str


def findings(period: Period) -> list[Finding]:
    """The most urgent first."""
    parts = (
        _cleared_alarms,
        _unannounced,
        _nearest,
        _changes,
        _sensors,
        _completeness,
    )
    standing = sorted((*_outlooks(period), *_open_alarms(period)), key=lambda each: STATES.index(each.state))
    return standing + [finding for part in parts for finding in part(period)]


def percent(share: float) -> str:
    """Rounded down, so that 100 % is said only when nothing is missing."""
    return f"{floor(1000 * share + 1e-6) / 10:.1f} %"


def _outlooks(period: Period) -> Iterator[Finding]:
    site = period.site
    outlooks = site.ranked(period.outlooks.values())
    for outlook in outlooks[:NAMED]:
        text = wording.describe(outlook.record(), site.unit(outlook.channel), site.zone)
        yield Finding(outlook.kind, f"{outlook.channel}: {text}.")
    if others := outlooks[NAMED:]:
        yield Finding(others[0].kind, f"Also speeding up: {_some([each.channel for each in others])}.")


def _open_alarms(period: Period) -> Iterator[Finding]:
    site, still = period.site, [each for each in period.episodes if each.is_open and not each.of_sensor]
    for episode in still[:NAMED]:
        alarm = episode.latest
        cause = wording.alarm_cause(alarm.record(), site.unit_in(alarm.record()), site.zone)
        since = wording.when(alarm.time, site.zone, seconds=False)
        seen = (
            f"acknowledged by {episode.acknowledged.author}" if episode.acknowledged else "not acknowledged"
        )
        text = f"{alarm.channel}: the alarm {alarm.name} is at {alarm.level} since {since}, {seen}"
        yield Finding(alarm.level, f"{text}: {cause}." if cause else f"{text}.")
    if others := still[NAMED:]:
        text = f"{wording.counted(len(others), 'more alarm')} still open, on {_channels(others)}."
        yield Finding(others[0].latest.level, text)


def _cleared_alarms(period: Period) -> Iterator[Finding]:
    on_limits = [each for each in period.episodes if not each.of_sensor]
    if cleared := [each for each in on_limits if not each.is_open]:
        levels = Counter(each.worst.level for each in cleared)
        tally = ", ".join(f"{levels[level]:,} {level}" for level in LEVELS[::-1] if levels[level])
        yield Finding(
            "normal", f"{wording.counted(len(cleared), 'alarm')} cleared ({tally}), on {_channels(cleared)}."
        )
    elif not on_limits:
        has_limits = any(period.site.rules(each.name, period.end) for each in period.reviews)
        yield Finding("normal", "No alarm on a limit was open." if has_limits else "No limits are set.")


def _unannounced(period: Period) -> Iterator[Finding]:
    """History that was imported raises nothing, and a limit may be passed too briefly to raise."""
    alarmed = period.alarmed
    past = {
        each.name: each.nearest.level for each in period.reviews if each.nearest and each.name not in alarmed
    }
    if names := [name for name, level in past.items() if level != "normal"]:
        yield Finding(
            max(past.values(), key=LEVELS.index), f"Past a limit, with no alarm announced: {_some(names)}."
        )


def _nearest(period: Period) -> Iterator[Finding]:
    shares = [
        (gauge.share, gauge.text, each) for each in period.reviews if (gauge := each.nearest) and gauge.share
    ]
    if shares:
        _, text, found = max(shares, key=lambda entry: entry[0])
        yield Finding(
            "normal", f"Furthest towards its last limit: {found.name}, at {found.nearest_figure}, {text}."
        )


def _changes(period: Period) -> Iterator[Finding]:
    for kind, noun in (
        (Jump, "jump"),
        (Exceedance, "unconfirmed exceedance"),
        (BaselineInDoubt, "doubtful baseline"),
    ):
        if names := [event.channel for event in period.events if isinstance(event, kind)]:
            yield Finding("normal", f"{wording.counted(len(names), noun)}, on {_some(names)}.")


def _sensors(period: Period) -> Iterator[Finding]:
    by_name = defaultdict(list)
    for episode in (each for each in period.episodes if each.is_open and each.of_sensor):
        by_name[episode.raised.name].append(episode)
    for name, some in by_name.items():
        text = (
            f"The alarm {name} is still open on {wording.counted(len(some), 'channel')}: {_channels(some)}."
        )
        yield Finding("silent", text)
    for state in ("maintenance", "excluded"):
        if names := [each.name for each in period.reviews if each.condition.blind == state]:
            yield Finding(state, f"Not held against limits at the end, as {state} is marked: {_some(names)}.")


def _completeness(period: Period) -> Iterator[Finding]:
    lacking = [each for each in period.reviews if each.completeness.gaps or not each.readings]
    if least := min(lacking, key=lambda each: each.completeness.share, default=None):
        text = (
            f"Readings are missing on {len(lacking):,} of {wording.counted(len(period.reviews), 'channel')}."
        )
        yield Finding(
            "no_data", f"{text} The least complete is {least.name}, at {percent(least.completeness.share)}."
        )
    else:
        yield Finding("normal", "No reading is missing.")


def _channels(episodes: Sequence[Episode]) -> str:
    return _some([episode.raised.channel for episode in episodes])


def _some(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    return ", ".join(names[:NAMED]) + f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
