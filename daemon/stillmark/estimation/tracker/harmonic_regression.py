"""Harmonic regression on slopes, which finds the strong and slow cycles.

A supple model follows such a cycle so well that its innovations hardly show it. So the readings are also
averaged over sectors, eight to a period. The slopes from each mean to the next are regressed on a constant
and the harmonic, and the scatter about that fit says how far to trust it. A slope across a step is left out.
"""

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record


@piece
def squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@piece
def add_to_regression(
    sums: Record, turns: float, value: float, phasor: complex, inlier: float, step_turns: float
) -> None:
    """Add a reading that holds this harmonic and no other. Times are counted in the harmonic's own periods."""
    if turns - sums.began >= 0.999 / p.SECTORS:
        if sums.inliers > 0.5:
            _close_sector(sums, step_turns)
        sums.began, sums.inliers = turns, 0.0
    if inlier > 0.01:
        sums.inliers += inlier
        share = inlier / sums.inliers
        sums.turns += share * (turns - sums.turns)
        sums.value += share * (value - sums.value)
        sums.phasor += share * (phasor - sums.phasor)


@piece
def _close_sector(sums: Record, step_turns: float) -> None:
    turns = sums.turns - sums.last_turns
    if sums.last_began > step_turns and 0.5 / p.SECTORS < turns < 0.6:
        slope = (sums.value - sums.last_value) / turns - sums.mean_slope
        u = (sums.phasor - sums.last_phasor).conjugate() * (1 / turns) - sums.mean_u
        # Running means, and sums of products about them, as in Welford's method.
        keep = 1 - 1 / p.SECTOR_MEMORY
        sums.count = keep * sums.count + 1
        sums.mean_slope += slope / sums.count
        sums.mean_u += u * (1 / sums.count)
        share = 1 - 1 / sums.count
        sums.ss = keep * sums.ss + share * slope * slope
        sums.su = keep * sums.su + share * slope * u
        sums.uu = keep * sums.uu + share * u * u
        sums.norm = keep * sums.norm + share * squared(u)
    sums.last_began, sums.last_turns = sums.began, sums.turns
    sums.last_value, sums.last_phasor = sums.value, sums.phasor


@piece
def fit_harmonic(sums: Record) -> tuple[complex, float]:
    """The amplitude θ and its information. The normal equations are 2·su = θ·norm + θ*·uu."""
    determinant = sums.norm**2 - squared(sums.uu)
    if sums.count <= p.SPARE_SECTORS + 1 or determinant <= 0.3 * sums.norm**2:
        return 0j, 0.0
    amplitude = (sums.norm * sums.su - sums.uu * sums.su.conjugate()) * (2 / determinant)
    left = sums.ss - (amplitude * sums.su.conjugate()).real
    if left <= 0:
        return 0j, 0.0
    return amplitude, (sums.count - p.SPARE_SECTORS) * sums.norm / (2 * left)
