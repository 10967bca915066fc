"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from stillmark.config.settings import Settings

Config = Annotated[
    Path | None, Option(metavar="FILE", help="The TOML settings. [default: $STILLMARK_CONFIG]")
]
Data = Annotated[
    Path | None, Option(metavar="DIR", help="The daemon's data folder. [default: stillmark-data]")
]
Http = Annotated[
    str | None, Option(metavar="HOST:PORT", help="The daemon's HTTP address. [default: 127.0.0.1:9464]")
]
Out = Annotated[Path, Option(metavar="DIR", help="The folder for estimates.csv and events.jsonl.")]
Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="Tables or loggers' files, which make one history.")
]
Timezone = Annotated[
    str | None, Option(metavar="ZONE", help="Of times that name none, such as Europe/Zurich. [default: UTC]")
]
DateOrder = Annotated[
    str | None, Option(metavar="ORDER", help="day-first or month-first, for dates like 01/02/2024.")
]
From = Annotated[
    str | None,
    Option(
        "--from", metavar="TIME", help="A date or a time in ISO 8601; in the site's timezone unless it says."
    ),
]
To = Annotated[str | None, Option("--to", metavar="TIME", help="Likewise. It is included.")]
Station = Annotated[
    str | None,
    Option(metavar="NAME", help="Take all the files as this station's, and put NAME/ before each channel."),
]


def load_site(config: Path | None, **flags: object) -> "Settings":
    """The settings with their instrument table read in, for the commands that work out results."""
    from stillmark.config.settings import load_settings

    settings = load_settings(config, **flags)
    if settings.instruments is None:
        return settings
    from stillmark.formats.instruments import with_instruments

    return with_instruments(settings)
