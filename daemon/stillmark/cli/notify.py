"""`stillmark notify`: try the routes that tell people."""

from socket import gethostname
from typing import Annotated

from typer import Argument

from stillmark.cli.options import Config
from stillmark.errors import InputError, OperationError


def notify(
    route: Annotated[str | None, Argument(help="The route's name. [default: each in turn]")] = None,
    config: Config = None,
) -> None:
    """Test a [[notify]] route: send it a message, and say whether that was taken."""
    from stillmark.config.people import named_routes
    from stillmark.config.settings import load_settings
    from stillmark.service.sinks.notify import route_named
    from stillmark.service.sinks.sink import DeliveryError

    settings = load_settings(config)
    sinks = {
        name: route_named(settings, name) for name in ([route] if route else named_routes(settings.notify))
    }
    if not sinks:
        raise InputError("the settings hold no [[notify]]: add one, and name their file with --config")
    failed = []
    for name, sink in sinks.items():
        text = f"Stillmark on {gethostname()} can reach you by the route {name}. This is no alarm."
        try:
            sink.tell("Test message", f"{text}\n{settings.http.page_url}/")
            print(f"{name}: sent")
        except DeliveryError as error:
            print(f"{name}: FAILED: {error}")
            failed.append(name)
    if failed:
        raise OperationError(f"the test did not reach {', '.join(failed)}")
