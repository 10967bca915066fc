"""`stillmark fit`: the batch methods on a table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from stillmark.cli.options import Config, DateOrder
from stillmark.errors import InputError

if TYPE_CHECKING:
    from stillmark.fitting.outcome import Outcome

_SHOWN_ROWS = 20


def fit(
    file: Annotated[Path, Argument(metavar="FILE", help="A CSV, TSV, Excel or Parquet table.")],
    response: Annotated[str, Option("--response", "-y", metavar="COLUMN", help="The column to explain.")],
    predictor: Annotated[
        list[str] | None,
        Option(
            "--predictor",
            "-x",
            metavar="TERM",
            help="A column, or its powers as in level^2 or level^1..4. Repeat it, or use commas. "
            "[default: every other numeric column]",
        ),
    ] = None,
    time: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Add a smooth drift along this column. Twice: a surface over a plane."),
    ] = None,
    season: Annotated[bool, Option("--season", help="Add the yearly and half-yearly cycles.")] = False,
    period: Annotated[list[float] | None, Option(metavar="DAYS", help="Add a cycle of this length.")] = None,
    no_intercept: Annotated[bool, Option("--no-intercept", help="Add no constant term.")] = False,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto (robust), least-squares, a weight function such as huber or igg3, semiparametric, "
            "kernel, two-stage, bounded, or fill-gaps.",
        ),
    ] = "auto",
    sigma: Annotated[
        str | None, Option(metavar="VALUE|COLUMN", help="The response's known standard deviation.")
    ] = None,
    penalty: Annotated[
        str | None,
        Option(metavar="NAME", help="Of the drift: spline, difference, second-difference, ar1 or distance."),
    ] = None,
    smoothing: Annotated[
        str | None, Option(metavar="NAME|VALUE", help="helmert, gcv, l-curve, or the amount itself.")
    ] = None,
    error_bound: Annotated[
        str | None, Option(metavar="VALUE|COLUMN", help="The most that a reading can be wrong by.")
    ] = None,
    bound: Annotated[
        list[str] | None,
        Option(metavar="[TERM=]LOW:HIGH", help="The limits of one coefficient, or of all the others."),
    ] = None,
    estimator: Annotated[
        str | None,
        Option(
            metavar="NAME", help="Of a bounded fit: auto, centre, constrained, shrunk or shrunk-constrained."
        ),
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print JSON, with every row, instead of the report.")
    ] = False,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw the fit into this .html file.")] = None,
    date_order: DateOrder = None,
    config: Config = None,
) -> None:
    """Fit a model to a table, and print its coefficients, their sigmas and the suspect rows."""
    from stillmark.cli.terminal import SHOWN, printable
    from stillmark.config.settings import load_settings
    from stillmark.fitting import report
    from stillmark.fitting.methods import fit_table
    from stillmark.fitting.request import Request
    from stillmark.fitting.terms import LINE, Table
    from stillmark.formats.tables import read_table
    from stillmark.readings import Reject

    if plot and plot.suffix.lower() != ".html":
        raise InputError(f"the plot's name must end in .html, not {plot.name}")
    request = Request(
        response=response,
        predictors=tuple(predictor or ()),
        time=tuple(time or ()),
        season=season,
        periods=tuple(period or ()),
        intercept=not no_intercept,
        method_name=method,
        sigma=sigma,
        penalty=penalty,
        smoothing=smoothing,
        error_bound=error_bound,
        bounds=tuple(bound or ()),
        estimator=estimator,
    )
    rejects: list[Reject] = []
    settings = load_settings(config, files__date_order=date_order).files
    table = Table(read_table(file, settings, line_column=LINE, on_reject=rejects.append))
    for reject in rejects[:SHOWN]:
        echo(printable(f"stillmark: {reject.source}: {reject.detail}; taken as missing"), err=True)
    if len(rejects) > SHOWN:
        echo(f"stillmark: and {len(rejects) - SHOWN:,} more like these", err=True)

    outcome = fit_table(table, request)
    if as_json:
        print(report.as_json(outcome))
    else:
        _print_report(outcome)
    if plot:
        from stillmark.presentation.charts.fit import plot_page

        try:
            plot.write_text(plot_page(outcome), encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {plot}: {error.strerror}") from None


def _print_report(outcome: "Outcome") -> None:
    from stillmark.cli.terminal import print_table, printable
    from stillmark.fitting import report

    print(printable(report.headline(outcome)))
    if outcome.figures:
        print(report.figures_line(outcome))
    if outcome.coefficients:
        print()
        header, rows = report.coefficient_table(outcome)
        print_table(header, rows, right=header[1:])
    title, header, rows = report.row_table(outcome, _SHOWN_ROWS)
    print(f"\n{title}")
    if rows:
        print_table(header, rows, right=[name for name in header if name != "time"])
    if outcome.notes:
        print("", *(printable(f"Note: {note}.") for note in outcome.notes), sep="\n")
