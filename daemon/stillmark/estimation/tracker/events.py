"""How a kernel reports an event."""

from stillmark.compiled import piece
from stillmark.estimation.tracker.state import Record


@piece
def report(work: Record, kind: int, onset: float, a: float, b: float, c: float, d: float) -> None:
    """The numbers are those that `results.EVENT_FIELDS` names for the kind."""
    n = work.event_count
    work.events[n, 1], work.events[n, 2] = kind, onset
    work.events[n, 3], work.events[n, 4], work.events[n, 5], work.events[n, 6] = a, b, c, d
    work.event_count = n + 1
