"""Tables, numbers and progress bars, as the commands print them."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from stillmark.digits import plain, with_sigma
from stillmark.times import iso

if TYPE_CHECKING:
    from rich.progress import Progress

    from stillmark.pipeline.announcing.idle_rules import IdleRule
    from stillmark.pipeline.offline import Tally
    from stillmark.pipeline.output.export import Summary
    from stillmark.pipeline.replay.soundness import Soundness

SHOWN = 10
"""Of a list of names or rejects."""


def progress_bar() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    # Older releases of rich end even a disabled bar with a blank line.
    console.quiet = not console.is_terminal
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def printable(text: object) -> str:
    """Stations' text must not reach a terminal as control codes."""
    words = "" if text is None else str(text)
    return words if words.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)


def some_of(names: Sequence[object]) -> str:
    """
    >>> some_of(range(12))
    '0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more'
    """
    more = len(names) - SHOWN
    return ", ".join(map(str, names[:SHOWN])) + f" and {more:,} more" * (more > 0)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[str] = ()) -> None:
    """One row to a line and nothing cut off, so that it can be searched and piped."""
    lines = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(header, line, widths, strict=True)
        padded = (cell.rjust(width) if name in right else cell.ljust(width) for name, cell, width in cells)
        print("  ".join(padded).rstrip())


def print_summaries(summaries: Sequence["Summary"]) -> None:
    figures = ("rate/day", "blunders", "jumps", "alarms")
    rows = (
        (
            *(s.channel, s.readings, _minute(s.first), _minute(s.last)),
            *(with_sigma(s.estimate, s.sigma), s.unit, plain(s.rate), s.blunders, s.jumps, s.alarms),
        )
        for s in summaries
    )
    header = ("channel", "readings", "from", "to", "estimate", "unit", *figures)
    print_table(header, rows, right=("readings", *figures))
    if forecasts := sorted((s.first_forecast, s.channel) for s in summaries if s.first_forecast is not None):
        channels = some_of([channel for _, channel in forecasts])
        print(printable(f"Failure was forecast, first at {_minute(forecasts[0][0])}, on {channels}."))


def print_soundness(soundness: "Soundness", idle: Sequence["IdleRule"]) -> None:
    levels = ("watch", "warning", "critical")
    if soundness.channels:
        print("\nHow often each rule would have raised:")
        rows = (
            (*rule, channels, *(soundness.raises[rule, level] for level in levels))
            for rule, channels in sorted(soundness.channels.items())
        )
        print_table(("alarm", "quantity", "since", "channels", *levels), rows, right=("channels", *levels))
    tight = [
        f"The {t.level} limit of {t.name}, {t.limit:g}, lies within the scatter of {t.channel}:"
        f" ±{plain(float(f'{t.scatter:.2g}'))}."
        for t in soundness.tight
    ]
    for warning in (*idle, *tight):
        print(printable(warning))


def print_tally(tally: "Tally") -> None:
    """On standard error, as these are complaints about the input."""
    complain = partial(print, file=sys.stderr)
    if tally.repeats:
        complain(f"{tally.repeats:,} repeated readings were dropped.")
    if tally.rejected:
        reasons = ", ".join(
            f"{count:,} {reason.replace('_', ' ')}" for reason, count in tally.rejected.most_common()
        )
        complain(f"{tally.rejected.total():,} rejected: {reasons}.")
    for reject in tally.rejects[:SHOWN]:
        when = "" if reject.time is None or reject.source else f"at {iso(reject.time)}"
        where = " ".join(filter(None, (reject.source, reject.channel, when)))
        complain(printable(f"  {where}: {reject.detail}"))


def _minute(time: int) -> str:
    return iso(time)[:16] + "Z"
