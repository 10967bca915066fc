"""The command line's side of the JSON API."""

import json
import re
from datetime import datetime
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from stillmark.config.connections import TOKEN_FILE
from stillmark.config.settings import load_settings
from stillmark.config.sources import zone
from stillmark.errors import InputError, OperationError

_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}

_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z")


class Client:
    def __init__(
        self, config: Path | None, http: str | None, user: str | None = None, data: Path | None = None
    ) -> None:
        """To act, `user` needs a token of their own in the settings, unless `http.token` is set."""
        settings = load_settings(config, http__listen=http, data=data)
        self._http, self._zone = settings.http, zone(settings.timezone)
        self._token = self._http.configured_token(None if settings.users else settings.data / TOKEN_FILE)
        own = [entry for entry in settings.users if entry.name == user]
        anyone = [] if user else sorted(settings.users, key=lambda entry: entry.role != "operator")
        if not self._token and (entries := own or anyone):
            self._token = entries[0].read_token()

    def get(self, route: str, **query: object) -> Any:
        given = {key: value for key, value in query.items() if value is not None}
        return self._ask("GET", f"/api/{route}?{urlencode(given)}")

    def post(self, route: str, **fields: object) -> Any:
        given = {key: value for key, value in fields.items() if value is not None}
        return self._ask("POST", f"/api/{route}", json.dumps(given))

    def local(self, text: str, *, exact: bool = False) -> str:
        """With its times in the site's zone. A reading's must stay `exact`, so that `correct --at` finds it."""

        def spelt(found: re.Match[str]) -> str:
            moment = datetime.fromisoformat(found[0]).astimezone(self._zone)
            return moment.isoformat(timespec="auto" if exact else "seconds").replace("+00:00", "Z")

        return _TIME.sub(spelt, text)

    def _ask(self, method: str, path: str, body: str | None = None) -> Any:
        http, headers = self._http, {"Content-Type": b"application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}".encode()
        connection = HTTPConnection(_ANY_ADDRESS.get(http.host, http.host), http.port, timeout=120)
        try:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            content = json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise OperationError(
                f"no stillmark answers at {http.listen} ({getattr(error, 'strerror', None) or 'not its API'}):"
                " start it with `stillmark run`, or say where it is with --http"
            ) from None
        finally:
            connection.close()
        if response.status == 401:
            raise InputError(
                "this daemon needs its token: set STILLMARK_HTTP__TOKEN, or give its --config"
                " and, where that has [[users]], your name with --by"
            )
        if response.status == 409:
            raise InputError(f"{content['error']} with --confirm")
        if response.status >= 400:
            raise InputError(self.local(content["error"], exact=True))
        return content
