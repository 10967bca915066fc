"""Who is told of alarms, and who may look and act."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, SecretStr, model_validator

from stillmark.config.base import Duration, Pattern, Section
from stillmark.config.connections import read_secret
from stillmark.errors import InputError

_FOR_PEOPLE = (
    *("alarm", "reminder", "exceedance", "baseline_in_doubt", "fault", "session_lost"),
    *("accelerating", "forecast", "group_forecast", "forecast_withdrawn"),
)


class Route(Section):
    name: Annotated[str, Field(pattern=r"^[\w.-]{1,60}$")] | None = None
    """For logs, metrics and commands. If unset, the URL's scheme: `mailtos`, then `mailtos-2`."""
    match: Pattern = "#"
    """The channels to tell of."""
    url: SecretStr | None = None
    """Any Apprise URL. Never logged or stored."""
    url_file: Path | None = None
    """A file that holds the URL alone."""
    level: Literal["watch", "warning", "critical"] = "watch"
    """The lowest level to tell of."""
    after: Duration | None = None
    """Tell only of alarms that stay unacknowledged this long."""
    kinds: tuple[str, ...] = _FOR_PEOPLE
    """The kinds of event to tell of."""

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if (self.url is None) == (self.url_file is None):
            raise ValueError("give either url or url_file")
        return self

    def read_url(self) -> str:
        return (read_secret(self.url, self.url_file) or "").strip()


def named_routes(routes: Sequence[Route]) -> dict[str, Route]:
    named: dict[str, Route] = {}
    schemes = Counter[str]()
    for number, route in enumerate(routes, 1):
        if not (found := re.match(r"([a-zA-Z0-9]{1,32})://", route.read_url())):
            raise InputError(f"notify[{number}].url must start with a scheme, such as mailtos:// or ntfys://")
        scheme = found[1].lower()
        schemes[scheme] += not route.name
        name = route.name or (scheme if schemes[scheme] == 1 else f"{scheme}-{schemes[scheme]}")
        if name in named:
            raise InputError(f"two entries of [[notify]] are named {name!r}")
        named[name] = route
    return named


class User(Section):
    name: Annotated[str, Field(max_length=200, pattern=r"\S")]
    """For the audit log."""
    role: Literal["viewer", "operator"] = "viewer"
    """A viewer may look. An operator may also act, and reload."""
    token: SecretStr | None = None
    """Never logged or stored."""
    token_file: Path | None = None
    """A file that holds the token alone."""

    @model_validator(mode="after")
    def _check_token(self) -> Self:
        if (self.token is None) == (self.token_file is None):
            raise ValueError("give either token or token_file")
        return self

    def read_token(self) -> str:
        if not (token := (read_secret(self.token, self.token_file) or "").strip()):
            raise InputError(f"the token of the user {self.name!r} is empty")
        return token
