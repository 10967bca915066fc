"""Events, limits and actions in words: the same on the page, in the report and in the demo's terminal."""

from collections.abc import Callable, Mapping
from datetime import UTC, tzinfo
from math import isfinite, nan
from typing import Any

from stillmark.alarms import clock
from stillmark.config.alarms import CLOCK, STALE, STUCK
from stillmark.digits import plain, telling, unit_of, with_sigma
from stillmark.times import SECOND, from_iso, to_datetime

Record = Mapping[str, Any]
_FRAME = ("id", "kind", "channel", "time", "superseded")
_SILENCES = {"never_seen": "it has never reported", "invalid": "it sends only invalid readings"}
_UNITS_OF_TIME = (("y", 31_557_600), ("d", 86_400), ("h", 3600), ("min", 60), ("s", 1))


def when(time: str | int, zone: tzinfo = UTC, *, seconds: bool = True) -> str:
    """
    >>> from zoneinfo import ZoneInfo
    >>> when("2027-01-02T10:00:00Z"), when("2027-07-02T10:00:07.5Z", ZoneInfo("Europe/Zurich"))
    ('2027-01-02 10:00 UTC', '2027-07-02 12:00:07 CEST')
    """
    moment = to_datetime(from_iso(time) if isinstance(time, str) else time).astimezone(zone)
    return f"{moment:%Y-%m-%d %H:%M:%S %Z}" if seconds and moment.second else f"{moment:%Y-%m-%d %H:%M %Z}"


def duration(seconds: float) -> str:
    """
    >>> duration(600), duration(86_400), duration(9000), duration(0.05)
    ('10 min', '1 d', '2.5 h', '0.05 s')
    """
    name, length = next((unit for unit in _UNITS_OF_TIME if seconds >= unit[1]), _UNITS_OF_TIME[-1])
    return f"{seconds / length:.{2 if seconds < 10 * length else 3}g} {name}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def state_name(state: str) -> str:
    return "sensor alarm" if state == "silent" else state.replace("_", " ")


def titled(title: str, unit: str) -> str:
    return f"{title} ({unit})" if unit else title


def amount(value: float | None, unit: str, sigma: float | None = None, *, signed: bool = False) -> str:
    """With three digits; or, if a sigma is given, with as many as it warrants. NaN is one that is not known.

    >>> amount(9.9712, "mm", 0.25, signed=True), amount(-0.123456, "/day"), amount(None, "mm")
    ('+9.97 ± 0.25 mm', '−0.123 /day', '')
    """
    if value is None or not isfinite(value):
        return ""
    # With no sigma to go by, a large number keeps its whole part, and a coordinate its millimetres.
    whole = len(f"{abs(value):.0f}")
    if sigma is None:
        digits = plain(value, min(max(whole, 3), 15))
    elif isfinite(telling(sigma, value)):
        digits = with_sigma(value, sigma)
    else:
        digits = plain(value, min(max(whole + 4, 7), 15))
    plus = signed and value > 0 and float(digits.partition(" ")[0]) > 0
    return f"{'+' if plus else ''}{digits.replace('-', '−')} {unit}".rstrip()


def as_precise_as(value: float | None, sigma: float | None, unit: str) -> str:
    """With the digits that the sigma warrants, and without the sigma."""
    digits = amount(value, "", sigma or nan).partition(" ±")[0]
    return digits and f"{digits} {unit}".rstrip()


def standing(latest: Record, unit: str) -> dict[str, str]:
    """The figures of one estimate."""
    sigma = telling(latest["sigma"], latest["estimate"])
    figures = {
        "estimate": amount(latest["estimate"], unit, sigma),
        "displacement": as_precise_as(latest["displacement"], sigma, unit),
    }
    if isfinite(sigma):
        figures["rate"] = amount(latest["rate"], unit_of("rate", unit), latest["rate_sigma"], signed=True)
        figures["noise"] = amount(latest["noise"], unit)
    return figures


def title(event: Record) -> str:
    return str(event["kind"]).replace("_", " ").capitalize()


def describe(event: Record, unit: str, zone: tzinfo = UTC) -> str:
    """An event of a kind that has no wording of its own shows its fields."""
    if event["kind"] in _WORDINGS:
        return _WORDINGS[event["kind"]](event, unit, zone)
    facts = ((key, value) for key, value in event.items() if key not in _FRAME and value not in (None, []))
    return "; ".join(f"{key.replace('_', ' ')} {_fact(value, zone)}" for key, value in facts)


_CAUSES = {
    "limits_changed": "the limits were changed",
    "rule_removed": "its rule was removed",
    "action": "after an action",
    "recomputed": "its estimates were worked out again",
    "back_fill": "shown by late readings",
    "misdated": "from readings with a wrong time",
    "retired": "the channel was retired",
    "renamed": "it stood under the channel's old name",
    "shelf_ended": "it is no longer shelved",
    **clock.EXPLANATIONS,
}


def alarm_cause(alarm: Record, unit: str, zone: tzinfo = UTC) -> str:
    if why := why_changed(alarm):
        why += (
            f", from {when(alarm['start'], zone)} to {when(alarm['end'], zone)}" if alarm.get("end") else ""
        )
        plain = {key: value for key, value in alarm.items() if key != "cause"}
        return why if alarm.get("value") is None else f"{alarm_cause(plain, unit, zone)} ({why})"
    if alarm["name"] == CLOCK:
        return "its times are right again"
    if alarm["name"] == STALE:
        return _silence(alarm, unit, zone) if "cause" in alarm else "it reports again"
    if alarm["name"] == STUCK:
        return "its readings vary again" if alarm["level"] == "normal" else "it repeats one value"
    if alarm.get("value") is None:
        return alarm.get("cause") or ""
    quantity, value = alarm["quantity"], alarm["value"]
    absolute = quantity in ("value", "estimate")
    figure = (
        as_precise_as(value, min(abs(value) / 1e4, 0.01), unit)
        if absolute
        else amount(value, unit_of(quantity, unit))
    )
    figure += f" over {duration(alarm['over'])}" if alarm.get("over") else ""
    if alarm.get("limit") is not None:
        figure += f", limit {as_precise_as(alarm['limit'], None, unit_of(quantity, unit))}"
    return f"{quantity} {figure}" + (f", on {_fact(alarm['members'], zone)}" if alarm.get("members") else "")


def why_changed(alarm: Record) -> str:
    """Empty if a reading did it."""
    return _CAUSES.get(alarm.get("cause") or "", "")


def action_text(action: Record, unit: str, zone: tzinfo = UTC) -> str:
    alarm = f"the alarm {action['alarm']}" if action.get("alarm") else "all alarms"
    start, end = (when(action[key], zone) if key in action else "" for key in ("start", "end"))
    value = f" to {action['value']:.12g} {unit}".rstrip() if "value" in action else ""
    raw, former = (f"{action[key]:.12g}" if key in action else "" for key in ("value", "reading"))
    text = {
        "acknowledge": f"Acknowledged {alarm}",
        "shelve": f"Shelved {alarm} until {end}",
        "unshelve": f"Unshelved {alarm}",
        "baseline": f"Set the baseline{value} from {start}" + f", as the mean up to {end}" * bool(end),
        "maintenance": f"Marked maintenance from {start} to {end}",
        "exclude": f"Excluded the readings from {start} to {end}",
        "enter": f"Entered the reading {raw} at {start}",
        "correct": f"Corrected the reading at {start} from {former} to {raw}",
        "rename": f"Renamed the channel to {action.get('to')}",
        "retire": "Retired the channel",
        "settings": f"Changed the settings: {_fact(action.get('changes', ()), zone)}",
        "undo": f"Undid action {action.get('action')}",
    }[action["kind"]]
    # An action on many channels may have other times on each.
    text = text.removesuffix(" from  to ").removesuffix(" from ")
    return f"{text}, on {counted(len(action['channels']), 'channel')}" if "channels" in action else text


def _fact(value: object, zone: tzinfo) -> str:
    if isinstance(value, Mapping):
        return _fact([f"{key} {_fact(part, zone)}" for key, part in value.items()], zone)
    if isinstance(value, list | tuple):
        return ", ".join(_fact(part, zone) for part in value[:8]) + (
            f" and {len(value) - 8} more" if len(value) > 8 else ""
        )
    if isinstance(value, float):
        return amount(value, "")
    text = str(value)
    return when(text, zone) if text[10:11] == "T" and text.endswith("Z") else text


def _jump(event: Record, unit: str, zone: tzinfo) -> str:
    before, after = (as_precise_as(event[key], event["sigma"], "") for key in ("before", "after"))
    size = amount(event["size"], unit, event["sigma"], signed=True)
    return f"{size}, from {before} to {after}, at {when(event['onset'], zone)}"


def _group_jump(event: Record, unit: str, zone: tzinfo) -> str:
    members, size = list(event["members"]), amount(event["size"], unit, signed=True)
    share = f"{len(members)} of {event['reporting']} channels"
    return f"{share} stepped by about {size} at {when(event['onset'], zone)}: {_fact(members, zone)}"


def _suspicion(event: Record, unit: str, zone: tzinfo) -> str:
    return f"about {amount(event['size'], unit, signed=True)} at {when(event['onset'], zone)}"


def _change(quantity: str) -> Callable[[Record, str, tzinfo], str]:
    def wording(event: Record, unit: str, zone: tzinfo) -> str:
        sigma = event.get("sigma") or max(abs(event["before"]), abs(event["after"])) / 10
        before, after = (as_precise_as(event[key], sigma, "") for key in ("before", "after"))
        change = f"from {before} to {after} {unit_of(quantity, unit)}".rstrip()
        return f"{change}, at {when(event['onset'], zone)}"

    return wording


def _baseline_in_doubt(event: Record, unit: str, zone: tzinfo) -> str:
    return (
        f"the displacement leaves out a step of {amount(event['size'], unit, signed=True)} after the first reading,"
        f" as a blunder. If it was movement, set the baseline to {as_precise_as(event['value'], None, unit)}"
    )


def _silence(event: Record, unit: str, zone: tzinfo) -> str:
    return _SILENCES.get(event["cause"]) or f"no reading since {when(event['last_reading'], zone)}"


def _gap(event: Record, unit: str, zone: tzinfo) -> str:
    length = from_iso(event["end"]) - from_iso(event["start"])
    return f"no reading for {duration(length / SECOND)} after {when(event['start'], zone)}"


def _alarm(event: Record, unit: str, zone: tzinfo) -> str:
    change = f"{event['name']} went from {event['previous']} to {event['level']}"
    return f"{change}: {alarm_cause(event, unit, zone)}".removesuffix(": ")


def _forecast(event: Record, unit: str, zone: tzinfo) -> str:
    """People act on the earliest time, so it comes first."""
    earliest, likeliest, latest = (
        event[key] and when(event[key], zone, seconds=False) for key in ("earliest", "failure_time", "latest")
    )
    reach = f"ends {latest}" if latest else "has no end"
    return f"failure as early as {earliest}; most likely {likeliest}; the 95% interval {reach}"


def _accelerating(event: Record, unit: str, zone: tzinfo) -> str:
    speed = amount(event["rate"], unit_of("rate", unit), signed=True)
    growth = f"the speed has grown {event['speed_up']:.1f} times since {when(event['onset'], zone)}"
    return f"{growth}, to {speed} by {when(event['time'], zone)}; no date can be given yet"


_WORDINGS: dict[str, Callable[[Record, str, tzinfo], str]] = {
    "jump": _jump,
    "group_jump": _group_jump,
    "jump_suspected": _suspicion,
    "jump_withdrawn": lambda event, unit, zone: (
        f"the jump suspected at {when(event['onset'], zone)} did not last"
    ),
    "rate_change": _change("rate"),
    "noise_change": _change("noise"),
    "stuck": lambda e, unit, zone: (
        f"reads {as_precise_as(e['value'], None, unit)} since {when(e['onset'], zone)}"
    ),
    "baseline_in_doubt": _baseline_in_doubt,
    "stale": _silence,
    "gap": _gap,
    "epoch_failed": lambda event, unit, zone: f"no result: {event['reason']}",
    "alarm": _alarm,
    "exceedance": lambda e, unit, zone: (
        f"one reading is past the {e['level']} limit of {e['name']}: {alarm_cause(e, unit, zone)}. Read it again"
    ),
    "reminder": lambda e, unit, zone: (
        f"{e['name']} is still at {e['level']}, unacknowledged since {when(e['since'], zone)}"
        + (f": {alarm_cause(e, unit, zone)}" if e.get("value") is not None else "")
    ),
    "suspended": lambda e, unit, zone: f"{e['state']} until {when(e['end'], zone)}: movement may go unseen",
    "resumed": lambda event, unit, zone: "it is watched again",
    "session_lost": lambda e, unit, zone: (
        f"the broker kept no readings from {when(e['start'], zone)} to {when(e['end'], zone)}:"
        " have the stations send them again"
    ),
    "accelerating": _accelerating,
    "forecast": _forecast,
    "acceleration_ended": lambda event, unit, zone: "the movement has slowed, or has long been no faster",
    "group_forecast": lambda e, unit, zone: f"{', '.join(e['members'])} agree: {_forecast(e, unit, zone)}",
    "forecast_withdrawn": lambda event, unit, zone: "the movement no longer points to a failure",
}
