"""The tracker as a Python object."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.tracker.kernel import track
from stillmark.estimation.tracker.results import (
    ALL_COLUMNS,
    COLUMNS,
    EVENT_COLUMNS,
    Estimate,
    Estimates,
    Finding,
)
from stillmark.estimation.tracker.runner import Runner
from stillmark.estimation.tracker.state import MAX_EVENTS, WORK
from stillmark.flags import FLAG_NAMES
from stillmark.readings import MAX_MAGNITUDE
from stillmark.times import BEGINNING, SECOND, iso, micros

_EARLIEST, _LATEST = micros(datetime.min), micros(datetime.max)  # noqa: DTZ901
_BAD_TIME = "{!r} is no time: give a datetime, or Unix seconds (not milliseconds)"
_BAD_ORDER = "times must increase, but {} follows {}: sort the readings and drop repeats"
_BAD_VALUE = f"{{!r}} is no reading: give a number within ±{MAX_MAGNITUDE:g}, or NaN for a missing one"
_BAD_SIGMA = "{!r} is no sigma: give a positive number, or None or NaN if it is not known"


class Tracker:
    """Follows one channel: its noise-free signal, rate and acceleration, its blunders and its jumps.

    It needs no tuning and assumes no unit, offset or interval. The daemon runs the same code, and gives the
    same numbers. The method is in docs/tracker.md.

    Args:
        readings_per_false_jump: On steady noise, expect at most one false jump in this many readings.
        periods: Cycles to look for and leave out of the rate; timedeltas or seconds.
        weight_function: "auto", or a classical function such as "huber" or "igg3".
        smallest_jump: Smaller jumps give no events. It is in the readings' unit.
        stuck_after: How long a sensor that has never varied may stay so; a timedelta or seconds.

    >>> tracker = Tracker()
    >>> noise = np.random.default_rng(0).standard_normal(1000)
    >>> for minute in range(1000):
    ...     result = tracker.update(60 * minute, (20 if minute < 500 else 30) + noise[minute])
    ...     for event in result.events:
    ...         print(minute, event.kind, event.onset.time())
    501 jump_suspected 08:20:00
    509 jump 08:20:00
    >>> round(result.estimate, 1)
    29.9
    """

    def __init__(
        self,
        *,
        readings_per_false_jump: float = 1e6,
        periods: Sequence[timedelta | float] = (),
        weight_function: str = "auto",
        smallest_jump: float = 0.0,
        stuck_after: timedelta | float = timedelta(days=7),
    ) -> None:
        self._runner = Runner(
            readings_per_false_jump=readings_per_false_jump,
            periods=[_duration(period) for period in periods],
            weights=weight_function,
            smallest_jump=smallest_jump,
            stuck_after=_duration(stuck_after),
        )
        self._states, self._work = self._runner.initial[None].copy(), np.zeros(1, WORK)
        self._time = BEGINNING
        # The kernel's arguments for one reading, made once.
        self._slots, self._times, self._flags = (np.zeros(1, np.int64) for _ in range(3))
        self._readings, self._numbers = np.full((3, 1), np.nan), np.full((len(ALL_COLUMNS), 1), np.nan)
        self._events = np.zeros((MAX_EVENTS, EVENT_COLUMNS))

    @property
    def state(self) -> Floats:
        """A copy of all that the tracker knows. Its size never changes."""
        return self._states[0].copy()

    def update(self, time: datetime | float, value: float | None, sigma: float | None = None) -> Estimate:
        """Take one reading, at a datetime (UTC unless it has a zone) or in Unix seconds.

        A value of NaN or None changes nothing, and gets the last estimate again with a weight of 0.
        """
        if value is None or value != value:
            return Estimate._make((*self._numbers[: len(COLUMNS), 0].tolist(), (), ()))._replace(weight=0.0)
        now = _microseconds(time)
        if now <= self._time:
            raise InputError(_BAD_ORDER.format(iso(now), iso(self._time)))
        if isinstance(value, str) or not -MAX_MAGNITUDE <= value <= MAX_MAGNITUDE:
            raise InputError(_BAD_VALUE.format(value))
        if sigma is not None and sigma < 0:
            raise InputError(_BAD_SIGMA.format(sigma))
        self._times[0] = self._time = now
        self._readings[0, 0], self._readings[1, 0] = value, math.nan if sigma is None else sigma
        _, found = track(
            self._runner.options, self._work, self._states, self._slots, self._times, self._readings,
            self._numbers, self._flags, self._events, 0,
        )  # fmt: skip
        events = tuple(Finding.of(row).event(now) for row in self._events[:found].tolist()) if found else ()
        return tuple.__new__(
            Estimate, (*self._numbers[: len(COLUMNS), 0].tolist(), FLAG_NAMES[self._flags.item()], events)
        )

    def update_many(self, times: ArrayLike, values: ArrayLike, sigmas: ArrayLike | None = None) -> Estimates:
        """As `update` for each reading in turn, only faster. All have shape (n,); one sigma may serve for all.

        If any reading is refused, none is taken.
        """
        try:
            values = np.asarray(values, np.float64)
        except ValueError as error:
            raise InputError(f"one of the values is no reading: {error}") from None
        sigmas = np.asarray(math.nan if sigmas is None else sigmas, np.float64)
        if values.ndim != 1 or np.shape(times) != values.shape or sigmas.shape not in ((), values.shape):
            shapes = f"{np.shape(times)}, {values.shape} and {sigmas.shape}"
            raise InputError(f"times, values and sigmas must be lists of one length, not of shapes {shapes}")
        present = ~np.isnan(values)
        stamps = _all_microseconds(np.asarray(times)[present])
        values, sigmas = values[present], np.broadcast_to(sigmas, present.shape)[present]
        previous = np.concatenate(([self._time], stamps))[:-1]
        if (bad := stamps <= previous).any():
            raise InputError(_BAD_ORDER.format(iso(stamps[bad][0]), iso(previous[bad][0])))
        if (bad := np.abs(values) > MAX_MAGNITUDE).any():
            raise InputError(_BAD_VALUE.format(values[bad][0].item()))
        if (bad := sigmas < 0).any():
            raise InputError(_BAD_SIGMA.format(sigmas[bad][0].item()))

        numbers, flags, findings = self._runner.advance(
            self._states, np.zeros_like(stamps), stamps, values, sigmas
        )
        if not present.all():
            latest = np.cumsum(present)
            numbers, flags = (
                np.hstack((self._numbers, numbers))[:, latest],
                np.append(0, flags)[latest] * present,
            )
            numbers[COLUMNS.index("weight")] *= present
        if len(stamps):
            self._time, self._numbers[:, 0] = int(stamps[-1]), numbers[:, -1]
        return Estimates._make(
            (*numbers[: len(COLUMNS)], flags, tuple(found.event(stamps[found.row]) for found in findings))
        )


def _duration(length: timedelta | float) -> timedelta:
    return length if isinstance(length, timedelta) else timedelta(seconds=length)


def _microseconds(time: Any) -> int:
    if isinstance(time, datetime):
        return micros(time)
    if isinstance(time, np.datetime64):
        return int(_all_microseconds(np.array([time]))[0])
    try:
        now = round(float(time) * SECOND)
    except (TypeError, ValueError, OverflowError):
        raise InputError(_BAD_TIME.format(time)) from None
    if not _EARLIEST <= now <= _LATEST:
        raise InputError(_BAD_TIME.format(time))
    return now


def _all_microseconds(times: np.ndarray[Any, Any]) -> Ints:
    if times.dtype.kind == "M":
        stamps = times.astype("datetime64[us]").astype(np.int64)
    elif times.dtype.kind in "iuf":
        stamps = np.rint(times.astype(np.float64) * SECOND)
    else:
        return np.array([_microseconds(time) for time in times.tolist()], np.int64)
    if (bad := ~((stamps >= _EARLIEST) & (stamps <= _LATEST))).any():
        raise InputError(_BAD_TIME.format(times[bad][0].item()))
    return stamps.astype(np.int64)
