"""Publishes the site's readings: each sensor's history in a rush, and then its readings in real time."""

from asyncio import sleep
from collections.abc import Awaitable, Callable, Iterator
from random import Random

from msgspec import json

from stillmark.demo.site import Sensor
from stillmark.service.clock import wall_clock
from stillmark.times import DAY, SECOND, iso

Publish = Callable[[str, bytes], Awaitable[object]]
BEAT = 0.25
"""Seconds between the messages of a rush."""


def pause(age: float) -> float:
    """Seconds between live readings. They slow down to one an hour, so a demo left running stays small.

    >>> pause(10), pause(3600), pause(1e9)
    (2.0, 12.0, 3600.0)
    """
    return min(max(2.0, age / 300), 3600.0)


def history(sensor: Sensor) -> Iterator[range]:
    """For each message of the rush, its readings' distances from the start, in intervals."""
    beats = round(sensor.rush / BEAT)
    for beat in range(beats):
        first, stop = (sensor.history * share // beats - sensor.history + 1 for share in (beat, beat + 1))
        yield range(first, stop)


async def report(sensor: Sensor, start: int, publish: Publish) -> None:
    """Until the sensor dies. Its noise is seeded, so the story is the same each time."""
    chance, topic = Random(sensor.channel), f"sensors/{sensor.channel}"
    origin = start - start % sensor.interval

    def reading(time: int) -> dict[str, object]:
        return {"time": iso(time), "value": sensor.read((time - origin) / DAY, chance)}

    for steps in history(sensor):
        await publish(topic, json.encode([reading(origin + step * sensor.interval) for step in steps]))
        await sleep(BEAT)
    while (now := wall_clock() // SECOND * SECOND) - origin <= sensor.dies * DAY:
        await publish(topic, json.encode(reading(now)))
        await sleep(pause((now - start) / SECOND))
