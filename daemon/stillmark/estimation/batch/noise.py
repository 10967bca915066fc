"""Tells the noise from the blunders, given residuals."""

from statistics import NormalDist

import numpy as np

from stillmark.arrays import Bools, Floats
from stillmark.estimation.batch.triangle import EPSILON

GATE = 3.0
"""Residuals within this many standard deviations, widened for few rows, are noise."""
_SCATTER_WITHIN_GATE = 0.9848
_RESOLUTIONS = 10.0 ** -np.arange(7)


def student_limit(z: float, redundancy: float | Floats) -> Floats:
    """The value of Student's t that is as rare as z is for a normal variable, by Wallace's approximation."""
    spare = np.maximum(redundancy, 1.0)
    return np.sqrt(spare * np.expm1((z * (8 * spare + 3) / (8 * spare + 1)) ** 2 / spare))


def admit(sizes: Floats, squares: float, redundancy: float, floor: float) -> int:
    """How many of some rising residual sizes are noise, each judged by the scatter of all before it.

    `squares` and `redundancy` describe the rows that are accepted already.
    """
    if not len(sizes):
        return 0
    spare = np.arange(len(sizes), dtype=np.float64) + redundancy
    scatter = np.sqrt(np.concatenate([[squares], sizes[:-1] ** 2]).cumsum() / np.maximum(spare, 1))
    beyond = np.flatnonzero(sizes > GATE * np.maximum(scatter, floor))
    beyond = beyond[sizes[beyond] > student_limit(GATE, spare[beyond]) * scatter[beyond]]
    return int(beyond[0]) if len(beyond) else len(sizes)


def clean_scatter(residuals: Floats, parameters: float, floor: float) -> tuple[float, Bools]:
    """The noise's standard deviation, and the rows that show it. Up to half the rows may be blunders."""
    sizes = np.abs(residuals)
    rising, core = np.sort(sizes), min(len(sizes), int(len(sizes) + parameters + 1) // 2)
    core += admit(rising[core:], rising[:core] @ rising[:core], core - parameters, floor)
    scatter = np.sqrt(rising[:core] @ rising[:core] / max(core - parameters, 1))
    return float(scatter / (_SCATTER_WITHIN_GATE if core < len(sizes) else 1)), sizes <= rising[core - 1]


def suspect_rows(residuals: Floats, sigma: float | Floats, redundancy: float, floor: float) -> Bools:
    """Which residuals are too large for noise. Clean data have one such row in about one fit of twenty.

    `redundancy` is what `sigma` was estimated from: infinite if it is known.
    """
    gate = max(GATE, NormalDist().inv_cdf(1 - 0.025 / len(residuals)))
    widened = student_limit(gate, redundancy) if redundancy < np.inf else gate
    return np.abs(residuals) > np.maximum(widened * sigma, gate * floor) + floor


def rounding_floor(observed: Floats) -> float:
    """The scatter that floating-point arithmetic alone explains, at the size of the typical value."""
    sizes = np.abs(observed)
    return float(max(1000 * EPSILON * np.partition(sizes, len(sizes) // 2)[len(sizes) // 2], 1e-100))


def noise_floor(observed: Floats, weights: Floats | None = None) -> float:
    """Half the readings' resolution, at weight 1. Rounded readings can agree exactly by chance."""
    floor = max(rounding_floor(observed), _resolution(observed) / 2)
    return floor if weights is None else floor * float(np.sqrt(weights.mean()))


def _resolution(observed: Floats) -> float:
    """The coarsest step of up to 1 that all values are multiples of, or 0."""
    sample = observed[:: len(observed) // 200 + 1]
    sample = sample[np.abs(sample) < 1e15]
    counts = sample[:, None] / _RESOLUTIONS
    sizes = np.abs(counts)
    whole = ((np.abs(counts - counts.round()) <= 1e-14 * sizes) & (sizes < 1e11)).all(axis=0)
    if not whole.any() or not sample.any():
        return 0.0
    # Equal values say nothing of the step that lies between them and the rare others.
    gaps = np.diff(np.unique(observed))
    return float(min(_RESOLUTIONS[whole.argmax()], gaps.min(initial=np.inf)))
