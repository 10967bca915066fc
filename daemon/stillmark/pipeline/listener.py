"""What the runner tells as it works. The daemon announces it; a replay only counts what was turned away."""

from collections.abc import Sequence

from stillmark.engine.records import Event
from stillmark.engine.stage import Run


class Listener:
    def ran(self, run: Run) -> None:
        """Live readings were run as they arrived."""

    def caught_up_on(self, run: Run) -> None:
        """Stored readings were run. The channels' debts say which of them are news."""

    def derived(self, node: int, events: Sequence[Event]) -> None:
        """A derivation has decided these."""

    def rewound(self, channel: int, time: int, live: bool) -> None:
        """What the channel had said from `time` on is void; `live` if a late arrival is the cause."""

    def reached(self, node: int, cursor: int, *, finished: bool) -> None:
        """The node has used its readings up to `cursor`."""
