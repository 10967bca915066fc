"""`stillmark report`"""

from datetime import date, datetime, time, tzinfo
from pathlib import Path
from typing import Annotated

from typer import Option

from stillmark.cli.options import Config, Data
from stillmark.errors import InputError
from stillmark.times import BEGINNING, END, micros

From = Annotated[
    str | None,
    Option("--from", metavar="TIME", help="ISO 8601; in the site's time zone, unless it has an offset."),
]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Likewise. A date is included to its end.")]


def report(
    start: From = None,
    end: To = None,
    out: Annotated[Path, Option(metavar="FILE", help="The HTML file to write.")] = Path("report.html"),
    match: Annotated[
        str, Option(metavar="PATTERN", help="Only these channels: MQTT wildcards, as in dam/#.")
    ] = "#",
    title: Annotated[str | None, Option(metavar="TEXT", help="Such as the site's name.")] = None,
    commentary: Annotated[
        Path | None, Option(metavar="FILE", help="The engineer's words, as plain text, for the first page.")
    ] = None,
    annex: Annotated[
        bool, Option("--annex", help="List everything, and plot the quiet channels too.")
    ] = False,
    send: Annotated[
        str | None, Option(metavar="ROUTE", help="Also send it to this [[notify]] route.")
    ] = None,
    data: Data = None,
    config: Config = None,
) -> None:
    """Write a period's report as one printable HTML file, also while the daemon runs."""
    from stillmark.config.settings import load_settings
    from stillmark.topics import check_pattern

    settings = load_settings(config, data=data)
    try:
        check_pattern(match)
    except ValueError as error:
        raise InputError(f"--match: {error}") from None
    path = out / "report.html" if out.is_dir() else out
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} is neither a folder nor a name that ends in .html")

    try:
        words = commentary.read_text(encoding="utf-8-sig") if commentary else ""
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"--commentary needs a text file in UTF-8, and {commentary} is none: {error}"
        ) from None

    from stillmark.config.sources import zone
    from stillmark.pipeline.export import output_folder
    from stillmark.pipeline.results import stored_results
    from stillmark.presentation.report.writer import TITLE, Cover, write_report

    cover = Cover(title or TITLE, words, annex)
    with stored_results(settings.data) as results:
        local = zone(results.plan.site.timezone)
        first = _time("--from", start, time.min, local) if start else BEGINNING
        last = _time("--to", end, time.max, local) if end else END
        if last < first:
            raise InputError(f"--to {end} is before --from {start}")
        with output_folder(path.parent):
            findings = write_report(results, path, first, last, match, cover)
    print(*findings, f"Wrote {path}", sep="\n")
    if send:
        from stillmark.service.sinks.notify import send_report

        period = f" from {start}" * bool(start) + f" to {end}" * bool(end)
        send_report(settings, send, cover.title + period, "\n".join(findings), path)
        print(f"Sent it to {send}")


def _time(flag: str, text: str, time_of_day: time, local: tzinfo) -> int:
    try:
        return micros(datetime.combine(date.fromisoformat(text), time_of_day, local))
    except ValueError:
        pass
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise InputError(
            f"{flag} {text!r} is no time: write 2027-01-31, 2027-01-31T06:00 or 2027-01-31T06:00+01:00"
        ) from None
    return micros(moment.replace(tzinfo=moment.tzinfo or local))
