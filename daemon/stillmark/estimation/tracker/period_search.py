"""Finds the period of a cycle that nobody named, such as a tide or a pump's, from the times of its peaks.

Peaks that come on time refine the period, as the slope of a line through their times. One harmonic has this
period, and like the others it is applied only once it is significant.
"""

from stillmark.compiled import piece
from stillmark.estimation.tracker import parameters as p
from stillmark.estimation.tracker.state import Record


@piece
def watch_peaks(search: Record, days: float, signal: float, noise: float, in_use: bool) -> None:
    """A peak or a trough is passed once the signal has gone back from it by more than noise would."""
    onward = (signal - search.extreme) * (1 - 2 * search.falling)
    if onward < -p.PEAK_SIGMAS * noise:
        if not search.falling:
            _note_peak(search, search.extreme_at, days, in_use)
        search.falling = 1 - search.falling
    elif onward <= 0:
        return
    search.extreme, search.extreme_at = signal, days


@piece
def is_steady(search: Record, days: float) -> bool:
    """Whether peaks still come on time, and too quickly to be movement."""
    is_alive = search.credit > 0 and days - search.peak < p.PEAK_CREDIT * search.period
    return is_alive and search.period < p.LONGEST_PERIOD


@piece
def _note_peak(search: Record, peak: float, days: float, in_use: bool) -> None:
    cycles = max(round((peak - search.peak) / search.period), 1) if search.period else 1
    late = peak - search.peak - cycles * search.period
    if abs(late) < p.ON_TIME * search.period:
        # The gains of a least-squares line through n evenly spaced points.
        n = search.count = min(search.count + 1, p.PEAK_MEMORY)
        period = search.period + late / cycles * 6 / (n * (n + 1))
        search.origin = days - (days - search.origin) * period / search.period
        search.peak, search.period = peak - late * (1 - (4 * n - 2) / (n * (n + 1))), period
        search.credit = min(search.credit + (cycles == 1), p.PEAK_CREDIT)
    elif search.credit or in_use:
        search.credit = max(search.credit - 1, 0)
    else:
        search.period, search.peak, search.origin, search.count = peak - search.last_peak, peak, days, 2
    search.last_peak = peak
