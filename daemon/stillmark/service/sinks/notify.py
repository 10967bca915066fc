"""Tells people, in words, by whatever Apprise can reach: e-mail, SMS, Teams, Slack, ntfy and the rest."""

import asyncio
import logging
import re
from collections.abc import MutableMapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from stillmark.config.alarms import LEVELS, STALE
from stillmark.config.people import Route, named_routes
from stillmark.config.settings import Settings
from stillmark.config.sources import zone
from stillmark.errors import InputError, OperationError
from stillmark.presentation.messages import Item, compose, level_of
from stillmark.service.sinks.sink import DeliveryError, Notice, Record, RefusedError, Sink, is_settled_soon
from stillmark.times import from_iso
from stillmark.topics import matches

_TYPES = dict(zip(LEVELS, ("success", "info", "warning", "failure"), strict=True))
_CAUSES = {
    r"(?:error=|status code:? |HTTP )([45]\d\d)\b": "it answered {0}",
    r"\((53\d), b": "the mail server refused the login ({0})",
    r"\(([45]\d\d), b": "the mail server answered {0}",
    r"CERTIFICATE_VERIFY_FAILED": "its certificate is not trusted",
    r"STARTTLS|WRONG_VERSION_NUMBER": "it does not offer TLS as the URL asks",
    r"Name or service|name resolution|NameResolution|nodename nor": "its host name is unknown",
    r"[Cc]onnection refused": "it refused the connection",
    r"timed out": "it did not answer in time",
    r"[Cc]onnection (?:error|Error)": "the connection failed",
}
"""Apprise's log quotes parts of URLs, so none of it is passed on: it is only searched for these."""


def from_settings(settings: Settings) -> list[Sink]:
    return [NotifySink(name, route, settings) for name, route in named_routes(settings.notify).items()]


def route_named(settings: Settings, name: str) -> "NotifySink":
    if name not in (routes := named_routes(settings.notify)):
        known = f"the routes are {', '.join(routes)}" if routes else "the settings hold no [[notify]]"
        raise InputError(f"no route is named {name!r}: {known}")
    return NotifySink(name, routes[name], settings)


def send_report(settings: Settings, route: str, title: str, text: str, path: Path) -> None:
    """Blocks until the route has taken it. A route that cannot carry a file gets the text alone."""
    try:
        sink = route_named(settings, route)
        if sink.carries_files:
            sink.tell(title, f"{text}\nThe report is attached.", attachment=path)
        else:
            sink.tell(title, text)
    except DeliveryError as error:
        raise OperationError(f"cannot send {path} to the route {route}: {error}") from None


class NotifySink(Sink):
    batch = 5000

    def __init__(self, name: str, route: Route, settings: Settings) -> None:
        import apprise  # which takes a second that a site without routes need not spend

        logger = logging.getLogger("apprise")
        logger.propagate = False
        logger.setLevel(logging.DEBUG)
        self.name, self.escalates_after, self._route = f"notify/{name}", route.after, route
        self._zone, self._page = zone(settings.timezone), settings.http.page_url
        # With no timeout of its own, Apprise works on our thread and not in a pool that all routes share.
        # With a retry, it tries once more for just those recipients that failed.
        asset = apprise.AppriseAsset(async_mode=False, service_timeout=0, default_service_retry=1)
        if (service := apprise.Apprise.instantiate(route.read_url(), asset)) is None:
            raise InputError(
                f"Apprise cannot use the url of the route {name}: check its scheme and its parts against"
                " Apprise's manual, and write special characters in a password as %XX"
            )
        self._service, self._apprise = service, apprise.Apprise(service, asset)
        self.carries_files = service.attachment_support
        self._thread = ThreadPoolExecutor(1, self.name)

    def wants(self, event: Record) -> bool:
        route = self._route
        worst = max(LEVELS.index(level_of(event)), LEVELS.index(event.get("previous", "normal")))
        return (
            event["kind"] in route.kinds
            and worst >= LEVELS.index(route.level)
            and matches(route.match, event["channel"])
            and not is_settled_soon(event)
        )

    def is_news(self, event: Record, told: MutableMapping[str, Any]) -> bool:
        """A forecast is revised dozens of times. People hear of it again when the time left has halved."""
        channel = event["channel"]
        if event["kind"] == "forecast_withdrawn":
            told.pop(channel, None)
        elif event["kind"] in ("forecast", "group_forecast"):
            now, failure = from_iso(event["time"]), from_iso(event["failure_time"])
            then, expected = told.get(channel, (now, now))
            if now < expected and failure - now > (expected - then) / 2:
                return False
            told[channel] = now, failure
        return True

    def sequence(self, event: Record) -> str:
        """Whatever waits goes in one message."""
        return ""

    def linger(self, event: Record) -> float:
        """A logger's channels fall silent, and return, within a few seconds of each other."""
        return 3.0 if event.get("name") == STALE else 0.1

    async def send(self, notices: Sequence[Notice]) -> None:
        items = [Item(notice.event, notice.unit, notice.description, notice.components) for notice in notices]

        def tell() -> None:
            self.tell(*compose(items, self._zone, self._page, self._service.body_maxlen))

        await asyncio.get_running_loop().run_in_executor(self._thread, tell)

    def tell(self, title: str, text: str, level: str = "watch", attachment: Path | None = None) -> None:
        """Blocks until the service has taken the message, or raises DeliveryError."""
        said: list[str] = []
        result = self._apprise.notify(
            text,
            title,
            _TYPES[level],
            body_format="text",
            attach=str(attachment) if attachment else None,
            log_callback=lambda entry, service: said.append(entry.message),
            log_level=logging.DEBUG,
        )
        if result:
            return
        log = "\n".join(said)
        found = (
            cause.format(*hit.groups()) for sign, cause in _CAUSES.items() if (hit := re.search(sign, log))
        )
        cause = next(found, "it did not take the message")
        if any(line.startswith("Sent ") for line in said):
            # Trying again would send the message to the others over and over.
            raise RefusedError(f"it reached only some of its recipients ({cause})")
        raise DeliveryError(cause)
