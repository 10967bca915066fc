"""`stillmark run`"""

from functools import partial
from typing import Annotated

from typer import Option

from stillmark.cli.options import Config, Data, Http, load_site

Broker = Annotated[
    str | None, Option(metavar="URL", help="The MQTT broker. [default: mqtt://127.0.0.1:1883]")
]


def run(config: Config = None, broker: Broker = None, http: Http = None, data: Data = None) -> None:
    """Run the daemon: readings in over MQTT, estimates and events out."""

    load = partial(load_site, config, mqtt__url=broker, http__listen=http, data=data)
    level = load().log_level

    from stillmark.service import daemon, logs

    logs.configure(level)
    daemon.serve(load)
