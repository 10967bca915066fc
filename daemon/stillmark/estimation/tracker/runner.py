"""The settings in the form that the kernel takes, and the call into it."""

from collections.abc import Sequence
from datetime import timedelta
from statistics import NormalDist

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.errors import InputError
from stillmark.estimation.tracker.kernel import track
from stillmark.estimation.tracker.results import ALL_COLUMNS, EVENT_COLUMNS, Finding
from stillmark.estimation.tracker.state import CHANNEL_SIZE, HARMONIC, OPTIONS, WORK
from stillmark.estimation.weight_names import weight_function

DAILY, ANNUAL, SEARCHED = (1.0, 4), (365.25, 2), (0.0, 1)
"""Periods in days, and how many harmonics each gets. The last is found in the readings."""
MAX_PERIODS, ORDERS = 6, 3
"""Of the cycles that users add."""


class Runner:
    """Tracks any number of channels that share their settings. Each has a row that starts as `initial`."""

    def __init__(
        self,
        *,
        readings_per_false_jump: float,
        periods: Sequence[timedelta],
        weights: str,
        smallest_jump: float,
        stuck_after: timedelta,
    ) -> None:
        if not smallest_jump >= 0 or stuck_after <= timedelta(0):
            raise InputError("smallest_jump must not be negative, and stuck_after must be longer than zero")
        if not 100 <= readings_per_false_jump <= 1e12:
            raise InputError(f"readings_per_false_jump must be from 100 to 1e12: {readings_per_false_jump}")
        named = [period / timedelta(days=1) for period in periods]
        harmonics = [*_harmonics(named, DAILY, ANNUAL), SEARCHED]
        self.initial = np.zeros(CHANNEL_SIZE + len(harmonics) * HARMONIC.itemsize // 8)
        self.options = options = np.zeros(1, OPTIONS)
        for k, (period, order) in enumerate(harmonics):
            options["periods"][0, k], options["orders"][0, k] = period, order
        options["first_seasonal"] = len(_harmonics(named, DAILY))
        # As if each reading were a separate two-sided test for a step.
        options["threshold"] = -NormalDist().inv_cdf(0.05 / readings_per_false_jump)
        options["smallest_jump"], options["stuck_after"] = smallest_jump, stuck_after / timedelta(days=1)
        options["weight_code"] = -1
        if weights.casefold() != "auto":
            _, options["weight_code"], options["weight_constants"] = weight_function(weights)

    def advance(
        self,
        states: Floats,
        slots: Ints,
        times: Ints,
        values: Floats,
        sigmas: Floats,
        serviced: Floats | float = np.nan,
    ) -> tuple[Floats, Ints, list[Finding]]:
        """Give each reading to `states[slot]`. Returns a row for each of ALL_COLUMNS, the flags and the events.

        `serviced` is, for each reading, the end of the last span of maintenance that began at or before it.
        """
        if not states.flags.c_contiguous:  # some columns of a wider state
            used, slots = np.unique(slots, return_inverse=True)
            packed = np.ascontiguousarray(states[used])
            results = self.advance(packed, slots, times, values, sigmas, serviced)
            states[used] = packed
            return results
        if states.shape[1] != len(self.initial):  # the kernel checks no bounds
            raise ValueError(f"a state of {states.shape[1]} numbers was made with other settings")

        # Copies, so that strided or read-only input does not compile a second kernel.
        readings = (
            np.array(slots, np.int64),
            np.array(times, np.int64),
            np.array(np.broadcast_arrays(values, sigmas, serviced), np.float64),
        )
        numbers, flags = np.empty((len(ALL_COLUMNS), len(times))), np.empty(len(times), np.int64)
        work, events = np.zeros(1, WORK), np.empty((256, EVENT_COLUMNS))
        done = 0
        findings: list[Finding] = []
        while done < len(times):
            done, found = track(self.options, work, states, *readings, numbers, flags, events, done)
            findings += map(Finding.of, events[:found].tolist())
        return numbers, flags, findings


def _harmonics(periods: list[float], *usual: tuple[float, int]) -> list[tuple[float, int]]:
    """Period and order of each harmonic. None comes twice, or both would claim the same cycle."""
    if len(periods) > MAX_PERIODS or min(periods, default=1) <= 0:
        raise InputError(f"periods must be at most {MAX_PERIODS} durations, each longer than zero")
    found: list[tuple[float, int]] = []
    for period, orders in (*((period, ORDERS) for period in periods), *usual):
        for order in range(1, orders + 1):
            if all(abs(period / order * k / other - 1) > 1e-3 for other, k in found):
                found.append((period, order))
    return found
