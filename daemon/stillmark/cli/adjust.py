"""`stillmark adjust`: one epoch of a survey network, or two compared."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer


def adjust(
    file: Annotated[Path, typer.Argument(help="The network: gama-local XML, or CSV.", show_default=False)],
    later: Annotated[Path | None, typer.Argument(help="A later epoch, to compare with the first.")] = None,
    method: Annotated[
        str, typer.Option(help="robust, least-squares, or a weight function such as huber or igg3.")
    ] = "robust",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of the report.")] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw the network into this .svg or .html file.")] = None,
    bound: Annotated[
        float | None,
        typer.Option(help="Metres within which each adjusted coordinate lies of its given value."),
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(
            help="With two epochs: the reference points, by commas. By default the fixed or datum points."
        ),
    ] = None,
) -> None:
    """Adjust a survey network and name its blunders. Given two epochs, find the displacements."""
    import msgspec
    import numpy as np

    from stillmark.errors import InputError
    from stillmark.formats.networks import read_network
    from stillmark.presentation import network_records as records
    from stillmark.presentation import network_report as report
    from stillmark.presentation.charts import network as drawing
    from stillmark.survey import adjustment, bounds, comparison

    if plot and plot.suffix.lower() not in (".svg", ".html"):
        raise InputError(f"the drawing's name must end in .svg or .html, not {plot.name}")
    if bound is not None and not 1e-6 <= bound < math.inf:
        raise InputError("--bound must be a length in metres, above zero")
    if reference and not later:
        raise InputError("--reference needs two epochs to compare")
    networks = [read_network(path) for path in (file, later) if path]
    if bound:
        networks = [replace(n, bounds=np.where(np.isnan(n.bounds), bound, n.bounds)) for n in networks]
        if not all(bounds.bounded(network).any() for network in networks):
            raise InputError("--bound needs given coordinates for the adjusted points, and the file has none")

    if later:
        names = [name.strip() for names in reference or () for name in names.split(",")]
        compared = comparison.compare(networks[0], networks[1], method, names)
        record, describe = records.comparison_record(compared), report.comparison_report
        picture = plot and drawing.draw_comparison(compared, f"{file.name} to {later.name}")
    else:
        result = adjustment.adjust(networks[0], method)
        record, describe = records.adjustment_record(result), report.adjustment_report
        picture = plot and drawing.draw_adjustment(result, file.name)

    if plot and picture:
        page = '<!doctype html><meta charset="utf-8">\n' if plot.suffix.lower() == ".html" else ""
        try:
            plot.write_text(page + picture, encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {plot}: {error.strerror}") from None
    if not as_json:
        typer.echo(describe(record))
        return
    typer.echo(msgspec.json.format(msgspec.json.encode(record)))
    for epoch in record.get("epochs", [record]):
        for line in report.omissions(epoch):
            typer.echo(f"stillmark: {line}", err=True)
