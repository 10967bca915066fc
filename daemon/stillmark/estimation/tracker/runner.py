"""The settings in the form that the kernel takes, and the call into it."""

from collections.abc import Sequence
from datetime import timedelta
from statistics import NormalDist

import numpy as np

from stillmark.arrays import Floats, Ints, Rows
from stillmark.errors import InputError
from stillmark.estimation.tracker.kernel import track
from stillmark.estimation.tracker.results import COLUMNS, EVENT_COLUMNS, Finding
from stillmark.estimation.tracker.state import CHANNEL, HARMONICS, OPTIONS, WORK
from stillmark.estimation.weight_names import weight_function

STATE_SIZE = CHANNEL.itemsize // 8
"""A channel that has had no reading is this many zeros."""
USUAL_CYCLES = {1.0: 4, 365.25: 2}
"""Periods in days, and how many harmonics each gets."""
MAX_PERIODS = HARMONICS - sum(USUAL_CYCLES.values())


def kernel_options(readings_per_false_jump: float, periods: Sequence[timedelta], weights: str) -> Rows:
    if not 100 <= readings_per_false_jump <= 1e12:
        raise InputError(f"readings_per_false_jump must be from 100 to 1e12, not {readings_per_false_jump}")
    options = np.zeros(1, OPTIONS)
    # As if every reading were a separate two-sided test for a step.
    options["threshold"] = -NormalDist().inv_cdf(0.05 / readings_per_false_jump)
    options["weight_code"] = -1
    if weights.casefold() != "auto":
        _, options["weight_code"], options["weight_constants"] = weight_function(weights)
    harmonics = _harmonics([period / timedelta(days=1) for period in periods])
    options["harmonic_count"] = count = len(harmonics)
    options["periods"][0, :count], options["orders"][0, :count] = zip(*harmonics, strict=True)
    return options


def _harmonics(periods: list[float]) -> list[tuple[float, int]]:
    """Period and order of each harmonic. None comes twice, or each would claim the same cycle."""
    if len(periods) > MAX_PERIODS or min(periods, default=1) <= 0:
        raise InputError(f"periods must be at most {MAX_PERIODS} durations, each longer than zero")
    orders = min(MAX_PERIODS // max(len(periods), 1), 4)
    found: list[tuple[float, int]] = []
    for period, count in (*USUAL_CYCLES.items(), *((period, orders) for period in sorted(periods))):
        for order in range(1, count + 1):
            if all(abs(period / order * k / other - 1) > 1e-3 for other, k in found):
                found.append((period, order))
    return found


def advance(
    options: Rows, states: Floats, slots: Ints, times: Ints, values: Floats, sigmas: Floats
) -> tuple[Floats, Ints, list[Finding]]:
    """Give each reading to the channel `states[slot]`. Returns a row for each of COLUMNS, flags and events."""
    if not states.flags.c_contiguous:  # some columns of a wider state
        used, slots = np.unique(slots, return_inverse=True)
        packed = np.ascontiguousarray(states[used])
        results = advance(options, packed, slots, times, values, sigmas)
        states[used] = packed
        return results

    # Copies, so that strided or read-only input does not compile a second kernel.
    readings = np.array(slots, np.int64), np.array(times, np.int64), np.array((values, sigmas), np.float64)
    channels, work = states.view(CHANNEL)[:, 0], np.empty(1, WORK)
    numbers, flags = np.empty((len(COLUMNS), len(times))), np.empty(len(times), np.int64)
    events = np.empty((256, EVENT_COLUMNS))
    done, findings = 0, []
    while done < len(times):
        done, found = track(options, work, channels, *readings, numbers, flags, events, done)
        findings += map(Finding.of, events[:found].tolist())
    return numbers, flags, findings
