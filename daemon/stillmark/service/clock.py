"""The one place that reads the time of day."""

from time import time_ns


def wall_clock() -> int:
    return time_ns() // 1000
