"""An invented site, whose sensors each tell one part of the story. Day 0 ends a sensor's history."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, log, pi, sin
from random import Random
from typing import Any

from stillmark.times import DAY, SECOND

HOUR = DAY // 24
FAILURE_DAY, ACCELERATING_DAYS = 2.0, 30.0


@dataclass(frozen=True)
class Sensor:
    channel: str
    unit: str
    truth: Callable[[float], float]
    noise: float
    history: int
    """Readings before the start. They are sent in a rush; the later ones come in real time."""
    interval: int
    """Between those readings."""
    rush: float
    """The seconds that it takes to send them."""
    story: str = ""
    spikes: float = 0.0
    """The share of readings that are blunders."""
    dies: float = inf
    """The day of its last reading."""

    def read(self, day: float, chance: Random) -> float:
        value = self.truth(day) + chance.gauss(0, self.noise)
        if chance.random() < self.spikes:
            value += chance.choice((-1, 1)) * chance.uniform(8, 25) * self.noise
        return round(value, 3)


def _waves(day: float, *parts: tuple[float, float, float]) -> float:
    """Each part is an amplitude, a period in days, and a phase."""
    return sum(size * sin(2 * pi * day / period + phase) for size, period, phase in parts)


def air(day: float) -> float:
    return 8 + _waves(day, (9, 365.25, 4.5), (2, 23, 1), (1.5, 9.7, 2), (1, 5.3, 0))


def reservoir(day: float) -> float:
    return 1742 + _waves(day, (14, 365.25, 2.2), (4, 141, 0.5), (1.5, 37, 4))


def crest(day: float) -> float:
    """Water pushes the crest downstream and warmth pulls it back, over a creep of 1.5 mm a year."""
    return 14 + 0.45 * (reservoir(day) - 1742) - 0.3 * (air(day) - 8) + 1.5 * day / 365.25


def joint(day: float) -> float:
    """The textbook record: 20 for 500 hourly readings, and then 30."""
    return 20.0 if day * 24 < -499.5 else 30.0


def wall(day: float) -> float:
    return 3 + 0.04 * day


def slope(day: float) -> float:
    """A creep of 0.5 mm a day, and then a velocity whose inverse falls on a straight line to failure."""
    left = FAILURE_DAY - day
    if left >= ACCELERATING_DAYS:
        return 30 - 0.5 * (left - ACCELERATING_DAYS)
    return 30 - 0.5 * ACCELERATING_DAYS * log(left / ACCELERATING_DAYS)


PLAIN_SENSORS = (
    Sensor("bridge/joint", "mm", joint, 2**0.5, 1000, HOUR, 6, "steps from 20 to 30, in noise of variance 2"),
    Sensor("wall/prism", "mm", wall, 0.3, 720, HOUR, 14, "creeps, and now and then reads wildly", spikes=0.02),
    Sensor("dam/piezometer", "kPa", lambda day: 182.4, 0.15, 300, 2 * SECOND, 1, "dies", dies=12 / 86_400),
    Sensor(
        "slope/extensometer", "mm", slope, 0.1, 1440, HOUR, 32, "speeds up towards a failure",
        dies=FAILURE_DAY - 0.25,
    ),
)  # fmt: skip
DAM_SENSORS = (
    Sensor("dam/air", "°C", air, 0.1, 1096, DAY, 20),
    Sensor("dam/level", "m", reservoir, 0.02, 1096, DAY, 20),
    Sensor(
        "dam/crest", "mm", crest, 0.2, 1096, DAY, 20, "breathes with the reservoir and the air, and drifts"
    ),
)
SENSORS = PLAIN_SENSORS + DAM_SENSORS
_POSITIONS = {
    "dam/crest": (120, 210),
    "dam/piezometer": (135, 170),
    "bridge/joint": (230, 60),
    "wall/prism": (310, 95),
    "slope/extensometer": (390, 190),
}
LAST_GASP = b'{"value": 18'
"""The piezometer's last message, cut short."""


def settings(*, covariates: bool) -> dict[str, Any]:
    """Units and limits, as a site's config file would give them. Nothing here tunes the tracker."""
    speed = {"quantity": "rate", "watch": 1.5, "warning": 3, "critical": 5}
    return {
        "channels": [
            *({"match": sensor.channel, "unit": sensor.unit} for sensor in SENSORS),
            *({"match": name, "east": east, "north": north} for name, (east, north) in _POSITIONS.items()),
            {"match": "dam/piezometer", "stale_after": "10s"},
            {"match": "dam/air", "kind": "temperature", "track": False},
            {"match": "dam/level", "kind": "reservoir_level", "track": False},
            {"match": "dam/crest", "covariates": ["dam/level", "dam/air"] if covariates else []},
        ],
        "alarms": [
            {"name": "opening", "match": "bridge/joint", "watch": 26, "warning": 35},
            {"name": "bulge", "match": "wall/prism", "quantity": "displacement", "watch": 2, "critical": 4},
            {"name": "deflection", "match": "dam/crest", "warning": 28, "critical": 35},
            {"name": "speed", "match": "slope/extensometer", **speed},
        ],
    }
