"""The small trend beside each channel."""

from typing import Any

import numpy as np

from stillmark.arrays import Rows
from stillmark.presentation.charts.thinning import extremes
from stillmark.presentation.wording import duration
from stillmark.times import SECOND

READINGS = 1000
WIDTH, HEIGHT = 120, 24
_LEAST_RANGE = 6
"""In sigmas of one reading, so that a channel at rest looks flat."""


def trend(rows: Rows) -> dict[str, Any] | None:
    """The estimates as the points of an SVG polyline, and the time that they span."""
    if len(rows) < 2:
        return None
    times, values = rows["time"] - rows["time"][0], rows["estimate"].copy()
    kept = extremes(times, values, 2 * int(times[-1]) // WIDTH + 1)
    low, high = values.min(), values.max()
    reach = np.fmax(high - low, _LEAST_RANGE * rows["noise"][-1]) or 1.0
    x, y = times[kept] / times[-1] * WIDTH, (0.5 - (values[kept] - (low + high) / 2) / reach) * HEIGHT
    return {
        "points": " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(x.tolist(), y.tolist(), strict=True)),
        "span": duration(times[-1] / SECOND),
    }
