"""The tracker's settings in the form that the kernel takes, and the one call into the kernel."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from stillmark.arrays import Floats, Ints
from stillmark.compiled import kernel
from stillmark.estimation.tracker.results import Finding


@kernel
def _track(states, slots, times, values, out, flags):  # type: ignore[no-untyped-def]
    for i in range(len(values)):
        s, y = states[slots[i]], values[i]
        if s[0] == 0:
            s[1], s[2] = y, (abs(y) * 1e-3 + 1e-9) ** 2
        s[0] += 1
        s[3] += 1
        miss, weight = y - s[1], 1.0
        if s[0] > 10 and miss * miss > 16 * s[2]:
            weight = 0.0
            s[4] += 1
            s[3] -= 1
            flags[i] = (2, 4, 8)[int(s[4]) - 1]
            if s[4] == 3:
                s[1], s[3], s[4] = y, 1, 0
        else:
            flags[i] = 16384 if s[4] == 2 else 0
            s[4] = 0
            s[1] += miss / min(s[3], 30)
            s[2] += (miss * miss - s[2]) / min(s[0], 100)
        noise = np.sqrt(s[2])
        out[i, 0], out[i, 1], out[i, 2], out[i, 3] = s[1], noise / np.sqrt(min(s[3], 30)), 0.0, noise
        out[i, 4], out[i, 5], out[i, 6], out[i, 7] = weight, 0.0, noise, noise


class Model:
    def __init__(self, readings_per_false_jump: float, periods: Sequence[timedelta], weight: str) -> None:
        self.initial = np.zeros(8)

    def advance(
        self, states: Floats, slots: Ints, times: Ints, values: Floats, sigmas: Floats
    ) -> tuple[Floats, Ints, list[Finding]]:
        out, flags = np.empty((len(values), 8)), np.zeros(len(values), np.uint32)
        _track(states, np.ascontiguousarray(slots, np.int64), times.copy(), values.copy(), out, flags)
        found = []
        for i in np.flatnonzero(flags > 2).tolist():
            kind = {4: "jump_suspected", 8: "jump", 16384: "jump_withdrawn"}[int(flags[i])]
            fields = {"size": 0.0, "sigma": out[i, 1], "before": out[i, 0], "after": out[i, 0]}
            found.append(Finding(i, kind, int(times[i]), "", {k: float(v) for k, v in fields.items()}))
        return out, flags & 31, found
