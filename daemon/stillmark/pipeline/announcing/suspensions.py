"""Says so when a span of maintenance or exclusion begins to blind a channel, and when it stops."""

from collections.abc import Iterator, MutableMapping
from typing import Any

from stillmark.engine.events import Event, Resumed, Suspended
from stillmark.pipeline.audit.actions import SPANS, Action, Actions
from stillmark.pipeline.graph.plan import Plan


def suspended(plan: Plan, actions: Actions, now: int) -> dict[str, Action]:
    """By channel: the span that it is under, or that one of the channels which it is made of is under."""
    running = actions.running(now)
    followers = {made: action for name, action in running.items() for made in plan.made_from([name])}
    return {name: action for name, action in followers.items() if not plan.is_aside(name)} | running


def changes(told: MutableMapping[str, Any], spans: dict[str, Action], now: int) -> Iterator[Event]:
    """`told` holds the action that each suspended channel was last said to be under, and is kept up to date."""
    for name in sorted(told.keys() - spans.keys()):
        yield Resumed(name, now, action=told.pop(name))
    for name, action in spans.items():
        if told.get(name) != action.id:
            told[name] = action.id
            yield Suspended(name, now, state=SPANS[action.kind], end=action.span.end, action=action.id)
