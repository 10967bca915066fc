"""`stillmark demo`"""

import signal
from contextlib import suppress
from typing import Annotated

from typer import Option

from stillmark.errors import InputError

Page = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="The page's address. [default: 127.0.0.1:9464, if it is free]"),
]
BrokerPort = Annotated[
    int | None, Option(metavar="PORT", min=1, max=65535, help="On loopback. [default: 1883, if it is free]")
]


def demo(http: Page = None, broker_port: BrokerPort = None) -> None:
    """Watch a simulated site: an embedded broker, the daemon and its page. Nothing is kept."""
    # Until the daemon handles signals itself, both unwind the stack, which deletes the data.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        _run(http, broker_port)


def _run(http: str | None, broker_port: int | None) -> None:
    import asyncio

    from pydantic import ValidationError

    from stillmark.config.connections import HttpSettings
    from stillmark.demo.broker import LOOPBACK, free_port

    port = free_port(broker_port or 1883)
    if broker_port not in (None, port):
        raise InputError(f"cannot start the broker on port {broker_port}: choose another with --broker-port")
    try:
        page = HttpSettings(listen=http or f"{LOOPBACK}:{free_port(HttpSettings().port)}")
    except ValidationError:
        raise InputError(f"--http {http!r} is not HOST:PORT, such as 127.0.0.1:9464") from None

    from stillmark.cli.terminal import printable
    from stillmark.demo.show import Demo
    from stillmark.service import logs

    logs.configure("warning")
    asyncio.run(Demo(port, page, lambda line: print(printable(line), flush=True)).run())
