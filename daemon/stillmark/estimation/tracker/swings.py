"""A second look for cycles, which finds the strong and slow ones.

A supple lane follows such a cycle so well that its innovations hardly show it. So the readings are also
averaged over sectors, eight to a period. The slopes from each mean to the next are regressed on a constant
and the harmonic, and the scatter about that fit says how far to trust it. A slope across a step is left out.
"""

from stillmark.compiled import piece
from stillmark.estimation.tracker.state import Record

SECTORS = 8
SWING_MEMORY = 60.0
"""Sectors."""
SPARE_SECTORS = 5.0
"""A smooth path looks like a sine for about this many, so they prove nothing."""


@piece
def squared(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag


@piece
def note_swing(
    swing: Record, turns: float, value: float, phasor: complex, trust: float, step_turns: float
) -> None:
    """Add a reading that holds this harmonic and no other. Times are counted in the harmonic's own periods."""
    if turns - swing.began >= 0.999 / SECTORS:
        if swing.trust > 0.5:
            _close_sector(swing, step_turns)
        swing.began, swing.trust = turns, 0.0
    if trust > 0.01:
        swing.trust += trust
        share = trust / swing.trust
        swing.turns += share * (turns - swing.turns)
        swing.value += share * (value - swing.value)
        swing.phasor += share * (phasor - swing.phasor)


@piece
def _close_sector(swing: Record, step_turns: float) -> None:
    turns = swing.turns - swing.last_turns
    if swing.last_began > step_turns and 0.5 / SECTORS < turns < 0.6:
        slope = (swing.value - swing.last_value) / turns - swing.mean_slope
        u = (swing.phasor - swing.last_phasor).conjugate() * (1 / turns) - swing.mean_u
        # Running means, and sums of products about them, as in Welford's method.
        keep = 1 - 1 / SWING_MEMORY
        swing.count = keep * swing.count + 1
        swing.mean_slope += slope / swing.count
        swing.mean_u += u * (1 / swing.count)
        share = 1 - 1 / swing.count
        swing.ss = keep * swing.ss + share * slope * slope
        swing.su = keep * swing.su + share * slope * u
        swing.uu = keep * swing.uu + share * u * u
        swing.norm = keep * swing.norm + share * squared(u)
    swing.last_began, swing.last_turns = swing.began, swing.turns
    swing.last_value, swing.last_phasor = swing.value, swing.phasor


@piece
def fit_swing(swing: Record) -> tuple[complex, float]:
    """The amplitude θ and its information. The normal equations are 2·su = θ·norm + θ*·uu."""
    determinant = swing.norm**2 - squared(swing.uu)
    if swing.count <= SPARE_SECTORS + 1 or determinant <= 0.3 * swing.norm**2:
        return 0j, 0.0
    amplitude = (swing.norm * swing.su - swing.uu * swing.su.conjugate()) * (2 / determinant)
    left = swing.ss - (amplitude * swing.su.conjugate()).real
    if left <= 0:
        return 0j, 0.0
    return amplitude, (swing.count - SPARE_SECTORS) * swing.norm / (2 * left)


@piece
def forget_swing(swing: Record) -> None:
    swing.last_began = swing.trust = swing.count = swing.ss = swing.norm = 0.0
    swing.su = swing.uu = 0j
