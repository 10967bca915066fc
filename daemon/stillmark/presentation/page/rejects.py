"""Rejected messages, by source and reason: what a technician needs to mend a station."""

import re
from typing import Any

from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.output.views import folded
from stillmark.presentation.page.lists import PAGE
from stillmark.store.rejects import RejectGroup
from stillmark.times import DAY, iso

_RECENT = DAY // 24
"""Sources that failed this lately come first."""
_REACH = 80
"""Characters shown in a list on each side of the fault."""


def matching(monitor: Monitor, search: str) -> list[RejectGroup]:
    groups = monitor.store.rejects.groups()
    for word in folded(search).split():
        groups = [group for group in groups if word in folded(f"{group.source} {group.reason}")]
    return groups


def view(monitor: Monitor, search: str, offset: int, opened: tuple[str, str]) -> dict[str, Any]:
    """`opened` is the source and the reason whose payload is wanted whole."""
    # By name, so that the list holds still while a station keeps failing.
    groups = sorted(
        matching(monitor, search),
        key=lambda group: (monitor.alarm_states.now - group.last > _RECENT, group[:2]),
    )
    items = []
    for group in groups[offset:][:PAGE]:
        payload = monitor.store.rejects.payload(group.source, group.reason)
        text, is_open = payload.decode(errors="backslashreplace"), group[:2] == opened
        items.append(
            group._asdict()
            | {"first": iso(group.first), "last": iso(group.last), "kept": len(payload)}
            | {"open": is_open, "is_cut": len(text) > _REACH}
            | {"payload": around_fault(text, group.detail, len(text) if is_open else _REACH)}
        )
    return {"total": len(groups), "offset": offset, "items": items}


def around_fault(payload: str, detail: str, reach: int) -> tuple[str, str, str]:
    """The text before the fault, at it, and after it; as far as the detail says where it is.

    >>> around_fault('{"a": 1, "b": nan}', "Expecting value: line 1 column 15 (char 14)", 5)
    ('…"b": ', 'n', 'an}')
    """
    if place := re.search(r"\((?:char|byte) (\d+)\)|in position (\d+)", detail):
        start = min(int(place[1] or place[2]), len(payload))
        stop = start + 1
    else:
        quoted = next((text for text in re.findall(r"'([^']+)'", detail) if text in payload), "")
        start = payload.find(quoted)
        stop = start + len(quoted)
    first = max(start - reach, 0)
    last = max(stop + reach, first + 2 * reach)
    return (
        "…" * (first > 0) + payload[first:start],
        payload[start:stop],
        payload[stop:last] + "…" * (last < len(payload)),
    )
