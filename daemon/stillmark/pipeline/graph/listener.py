"""What the runner tells as it works. The daemon announces it; a replay only counts what was turned away."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from stillmark.engine.events import Event
from stillmark.engine.stage import Run

Cause = Literal["back_fill", "action", "recomputed"]
"""Of a rebuild: a live reading that came late; an edit; or new settings, a new release or an import."""


class EngineError(Exception):
    """A fault of ours, met in one channel's readings. It must not stop the others."""


@contextmanager
def contained() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error:
        raise
    except Exception as error:
        raise EngineError(f"{type(error).__name__}: {error}") from error


class Listener:
    def ran(self, run: Run) -> None:
        """Live readings were run as they arrived."""

    def caught_up_on(self, run: Run) -> None:
        """Stored readings were run. What is pending says which of them are news."""

    def derived(self, node: int, events: Sequence[Event]) -> None:
        """A derivation has decided these."""

    def rewound(self, channel: int, time: int, cause: Cause) -> None:
        """The channel's estimates from `time` on are void."""

    def up_to_date(self, channel: int, cursor: int) -> None:
        """The channel's results reach the present, bar a brief wait."""

    def reached(self, node: int, cursor: int, *, finished: bool) -> None:
        """The node has used its readings up to `cursor`."""

    def failed(self, node: int, error: EngineError) -> None:
        """The node is given up until the next start. Its readings are still stored."""
        raise error
