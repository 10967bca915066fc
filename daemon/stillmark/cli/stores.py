"""`stillmark export`, `import` and `backup`: the commands that work on a daemon's data folder."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from stillmark.cli.options import Config, Data, DateOrder, Files, Out, Station, Timezone
from stillmark.errors import InputError


def export(
    out: Out,
    data: Data = None,
    config: Config = None,
    raw: Annotated[
        bool, Option("--raw", help="Also write readings.csv: the readings as they arrived.")
    ] = False,
) -> None:
    """Write a store's estimates and events, also while the daemon runs."""
    from stillmark.config.settings import load_settings

    folder = load_settings(config, data=data).data

    from stillmark.cli.terminal import print_summaries
    from stillmark.pipeline.export import output_folder, write_readings, write_results
    from stillmark.pipeline.results import stored_results

    with stored_results(folder) as results, output_folder(out):
        print_summaries(write_results(results, out))
        if raw:
            write_readings(results.store, out)


def import_(
    files: Files,
    data: Data = None,
    config: Config = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    station: Station = None,
) -> None:
    """Load history into a stopped daemon's store. Nothing is published for it."""
    from stillmark.config.settings import load_settings

    settings = load_settings(
        config, data=data, files__timezone=timezone, files__date_order=date_order, files__station=station
    )

    from stillmark.cli.terminal import print_tally, progress_bar
    from stillmark.formats.files import read_files
    from stillmark.pipeline.importing import Import
    from stillmark.service.clock import wall_clock
    from stillmark.store.store import Store

    with Store.writing(settings.data) as store, progress_bar() as bar:
        run, reading = Import(store, settings, wall_clock()), bar.add_task("Reading", total=1)
        run.load(
            read_files(
                files, settings.files, store.format_memory, lambda share: bar.update(reading, completed=share)
            )
        )
        run.catch_up(partial(bar.advance, bar.add_task("Tracking", total=run.tally.readings)))
        channels = len(store.measured())
    print_tally(run.tally)
    if not run.tally.readings and not run.tally.repeats:
        raise InputError(f"there is no reading in {', '.join(map(str, files[:3]))}")
    print(
        f"Imported {run.tally.readings:,} readings. The store in {settings.data} now has {channels:,} channels."
    )


def backup(
    out: Annotated[
        Path, Option(metavar="DIR", help="A new folder. It is a data folder itself: to restore, run on it.")
    ],
    data: Data = None,
    config: Config = None,
) -> None:
    """Copy a store and check the copy, also while the daemon runs."""
    from stillmark.config.settings import load_settings
    from stillmark.store.database import back_up

    size = back_up(load_settings(config, data=data).data, out)
    print(f"Wrote {size / 1e6:,.1f} MB to {out}. To restore: stillmark run --data {out}")
