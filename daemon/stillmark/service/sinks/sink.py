"""What every way of telling someone offers. `queue.py` does the rest: order, retries and what is refused."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

Record = Mapping[str, Any]
"""An event or an alarm's state, with the fields that are published."""
_ABOUT_AN_ALARM = ("alarm", "reminder", "exceedance")
_SOON = 3600
"""Seconds."""


class Notice(NamedTuple):
    """An event on its way to a sink."""

    entry: int
    """Its place in the outbox."""
    event: Record
    body: bytes
    """The event's JSON, as the broker got it."""
    unit: str
    description: str
    components: tuple[str, ...]
    """If the event is a point's."""


class DeliveryError(Exception):
    """The notices are sent again later. The text is logged and shown, so it must hold no secret."""


class RefusedError(DeliveryError):
    """Trying again would not help, so the notices are set aside."""


class Sink(ABC):
    name: str
    """Of its queue, which outlives a restart and a change of settings."""
    batch = 1
    """The most notices that `send` takes at once."""
    escalates_after: timedelta | None = None
    """If set, it hears of an alarm only once that has stood this long unacknowledged."""

    @abstractmethod
    def wants(self, event: Record) -> bool:
        """Called as the event is committed, so it must be quick."""

    @abstractmethod
    async def send(self, notices: Sequence[Notice]) -> None:
        """Returns once they have arrived, or raises DeliveryError. It must not block the event loop."""

    def is_news(self, event: Record, told: MutableMapping[str, Any]) -> bool:
        """Asked of each event that it wants. `told` is the sink's own to write in, and outlives a restart."""
        return True

    def sequence(self, event: Record) -> str:
        """Events of one sequence arrive in order. No sequence waits for another."""
        return alarm_key(event) if event["kind"] in _ABOUT_AN_ALARM else event["channel"]

    def linger(self, event: Record) -> float:
        """The seconds for which the event may wait for another, to go in one batch with it."""
        return 0.0


def alarm_key(alarm: Record) -> str:
    return f"{alarm['channel']}#{alarm['name']}"


def is_settled_soon(event: Record) -> bool:
    """True of an exceedance that the next reading will confirm or refute within the hour."""
    return (
        event["kind"] == "exceedance" and event["next_due_in"] is not None and event["next_due_in"] <= _SOON
    )
