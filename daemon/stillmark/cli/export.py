"""`stillmark export`"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from stillmark.cli.choices import From, To, checked_pattern, period
from stillmark.cli.options import Config, Data, Out
from stillmark.errors import InputError

if TYPE_CHECKING:
    from stillmark.pipeline.output.extracts import Extract
    from stillmark.pipeline.results import Results

FORMATS = ("csv", "parquet", "xlsx")
Match = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="Only these channels: MQTT wildcards, as in dam/#. May be repeated."),
]
Wide = Annotated[bool, Option("--wide", help="A column for each channel, and not a row for each reading.")]
Quantity = Annotated[
    str | None, Option(metavar="FIELD", help="What --wide shows, such as displacement. [default: estimate]")
]
Format = Annotated[
    str | None, Option("--format", metavar="NAME", help="csv, parquet or xlsx. [default: csv]")
]
Raw = Annotated[bool, Option("--raw", help="Also write readings.csv: the readings as they arrived.")]


def export(
    out: Out,
    data: Data = None,
    config: Config = None,
    match: Match = None,
    start: From = None,
    end: To = None,
    wide: Wide = False,
    quantity: Quantity = None,
    format_: Format = None,
    raw: Raw = False,
) -> None:
    """Write a store's estimates and events, also while the daemon runs."""
    from stillmark.config.settings import load_settings

    if format_ and format_.lower() not in FORMATS:
        raise InputError(f"there is no --format {format_}: choose from {', '.join(FORMATS)}")
    if quantity and not wide:
        raise InputError("--quantity goes with --wide: a long table holds every quantity")
    patterns = [checked_pattern(pattern) for pattern in match or ["#"]]
    folder = load_settings(config, data=data).data
    if not (match or start or end or wide or format_):
        _write_all(folder, out, raw=raw)
        return

    from stillmark.pipeline.output.extracts import Extract

    def choose(results: "Results") -> Extract:
        first, last = period(start, end, results.plan.site.timezone)
        return Extract(results, patterns, first, last, wide, quantity or "estimate")

    _write_extract(folder, out, choose, (format_ or "csv").lower(), raw=raw)


def _write_all(folder: Path, out: Path, *, raw: bool) -> None:
    """As `replay` would, but with the alarms that were announced."""
    from stillmark.cli.terminal import print_summaries
    from stillmark.pipeline.output.export import output_folder, write_misdated, write_readings, write_results
    from stillmark.pipeline.results import stored_results

    with stored_results(folder) as results, output_folder(out):
        summaries = write_results(results, out)
        if raw:
            write_readings(results.store, out)
            write_misdated(results.record or results.store, out)
    print_summaries(summaries)


def _write_extract(
    folder: Path, out: Path, choose: Callable[["Results"], "Extract"], suffix: str, *, raw: bool
) -> None:
    from tempfile import TemporaryDirectory

    from stillmark.formats.writing import spool, write_table
    from stillmark.pipeline.output.export import EVENTS, output_folder, write_events
    from stillmark.pipeline.results import stored_results

    with output_folder(out), TemporaryDirectory(prefix=".export-", dir=out.absolute()) as scratch:
        # A running daemon's log grows for as long as the store is held, so it is let go before the slow part.
        with stored_results(folder) as results:
            extract = choose(results)
            tables = {"estimates": extract.estimates} | ({"readings": extract.readings} if raw else {})
            spooled = {name: spool(frames(), Path(scratch, name)) for name, frames in tables.items()}
            with (out / EVENTS).open("wb") as file:
                write_events(extract.events(), file)
        for name, parts in spooled.items():
            write_table(parts, out / f"{name}.{suffix}")
    print(f"Wrote {', '.join(f'{name}.{suffix}' for name in spooled)}, {EVENTS} in {out}")
