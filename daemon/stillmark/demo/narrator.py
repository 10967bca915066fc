"""Tells in the terminal what the daemon publishes, as any subscriber could."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import json

from stillmark.demo.site import Sensor
from stillmark.presentation import wording

SAMPLED, BLUNDERS = 360, 3
"""Of a simulated channel, one estimate in so many is told, and the first so many blunders."""
_UPDATES = 4
"""Of these many forecasts or changes of rate, one is told."""


class Narrator:
    def __init__(self, sensors: Iterable[Sensor], say: Callable[[str], None]) -> None:
        """A channel that is none of the sensors' is the user's own, and each of its estimates is told."""
        self._sensors, self._say = {sensor.channel: sensor for sensor in sensors}, say
        self._seen: Counter[tuple[str, str]] = Counter()

    def hear(self, topic: str, payload: bytes) -> None:
        if topic.startswith("stillmark/estimate/"):
            self._estimate(json.decode(payload))
        elif topic.startswith("stillmark/event/"):
            self._event(json.decode(payload))

    def _estimate(self, record: dict[str, Any]) -> None:
        channel, is_blunder = record["channel"], "blunder" in record["flags"]
        if sensor := self._sensors.get(channel):
            if is_blunder and not (sensor.spikes and self._count(channel, "blunder") < BLUNDERS):
                return
            if not is_blunder and not (sensor.story and self._count(channel, "estimate") % SAMPLED == 20):
                return
        reading = wording.as_precise_as(record["value"], None, self._unit(channel))
        estimate = wording.standing(record, self._unit(channel))["estimate"]
        if is_blunder:
            self._tell(record, "Blunder", f"rejected the reading {reading}; the estimate stays {estimate}")
        else:
            self._tell(record, "Estimate", f"{estimate}, after the reading {reading}")

    def _event(self, event: dict[str, Any]) -> None:
        kind, channel = event["kind"], event["channel"]
        if kind == "stale" or (kind in ("forecast", "rate_change") and self._count(channel, kind) % _UPDATES):
            return
        self._tell(event, wording.title(event), wording.describe(event, self._unit(channel)))

    def _unit(self, channel: str) -> str:
        return self._sensors[channel].unit if channel in self._sensors else ""

    def _count(self, channel: str, kind: str) -> int:
        self._seen[channel, kind] += 1
        return self._seen[channel, kind] - 1

    def _tell(self, record: dict[str, Any], title: str, text: str) -> None:
        self._say(
            f"{wording.when(record['time'], seconds=False)}  {record['channel']:18}  {title:14}  {text}"
        )
