"""`stillmark report`"""

from pathlib import Path
from typing import Annotated

from typer import Option

from stillmark.cli.choices import From, To, checked_pattern, period
from stillmark.cli.options import Config, Data
from stillmark.errors import InputError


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

    settings = load_settings(config, data=data)
    checked_pattern(match)
    path = out / "report.html" if out.is_dir() else out
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out {out} is neither a folder nor a name that ends in .html")

    try:
        words = commentary.read_text(encoding="utf-8-sig") if commentary else ""
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"--commentary needs a text file in UTF-8, and {commentary} is none: {error}"
        ) from None

    from stillmark.pipeline.output.export import output_folder
    from stillmark.pipeline.results import stored_results
    from stillmark.presentation.report.writer import TITLE, Cover, write_report

    cover = Cover(title or TITLE, words, annex)
    with stored_results(settings.data) as results:
        first, last = period(start, end, results.plan.site.timezone)
        with output_folder(path.parent):
            findings = write_report(results, path, first, last, match, cover)
    print(*findings, f"Wrote {path}", sep="\n")
    if send:
        from stillmark.service.sinks.notify import send_report

        dates = f" from {start}" * bool(start) + f" to {end}" * bool(end)
        send_report(settings, send, cover.title + dates, "\n".join(findings), path)
        print(f"Sent it to {send}")
