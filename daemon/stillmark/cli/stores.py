"""`stillmark import` and `backup`: the commands that work on a daemon's data folder."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from stillmark.cli.options import Config, Data, DateOrder, Files, Http, Station, Timezone, load_site
from stillmark.errors import InputError


def import_(
    files: Files,
    data: Data = None,
    config: Config = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    station: Station = None,
    http: Http = None,
) -> None:
    """Load history into a daemon's store, whether it runs or not. Only the alarms that then stand are published."""
    settings = load_site(
        config, data=data, files__timezone=timezone, files__date_order=date_order, files__station=station
    )

    from stillmark.cli.importing import into_running, into_stopped, near_misses
    from stillmark.cli.terminal import print_tally, printable, progress_bar
    from stillmark.store.database import InUseError

    with progress_bar() as bar:
        try:
            tally, outcome = into_stopped(files, settings, bar)
        except InUseError:
            tally, outcome = into_running(files, settings, bar, config, http)
    print_tally(tally)
    if not tally.readings and not tally.repeats:
        raise InputError(f"there is no reading in {', '.join(map(str, files[:3]))}")
    print(f"Imported {tally.readings:,} readings. {outcome}")
    for warning in near_misses(settings):
        print(printable(warning), file=sys.stderr)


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
