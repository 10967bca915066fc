"""How the daemon meets the outside: the broker, and its own HTTP server."""

import os
import re
from datetime import timedelta
from ipaddress import ip_address
from math import inf
from pathlib import Path
from socket import gethostname
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, SecretStr, field_validator, model_validator

from stillmark.config.base import Duration, Name, Section
from stillmark.errors import InputError

TOKEN_FILE = "token"
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


def read_secret(given: SecretStr | None, file: Path | None) -> str | None:
    if file is None:
        return given.get_secret_value() if given else None
    try:
        return file.read_text(encoding="utf-8-sig").strip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(
            f"cannot read the secret in {file}: {getattr(error, 'strerror', 'not text')}"
        ) from None


class MqttSettings(Section):
    url: SecretStr = SecretStr("mqtt://127.0.0.1:1883")
    """The broker: `mqtt://`, `mqtts://` (TLS), `ws://` or `wss://`."""
    username: str | None = None
    """Or write it in the URL."""
    password: SecretStr | None = None
    """Never logged or stored."""
    password_file: Path | None = None
    """A file that holds the password alone."""
    ca_file: Path | None = None
    """The authority that signed the broker's certificate. If unset, the system's authorities."""
    certificate_file: Path | None = None
    """A client certificate, in PEM."""
    key_file: Path | None = None
    """Its key, unless the certificate's file holds it."""
    protocol: Literal["auto", "5", "3.1.1"] = "auto"
    """`auto` asks for MQTT 5, and falls back to 3.1.1."""
    client_id: str | None = None
    """Names the persistent session. If unset, each store makes its own."""
    keepalive: Annotated[Duration, Field(ge=timedelta(seconds=1), le=timedelta(hours=18))] = timedelta(
        seconds=20
    )
    """A connection silent for twice this long is made again."""
    prefix: Name = "stillmark"
    """The root of the topics that the daemon publishes to."""
    publish: Literal["channel", "batch"] = "channel"
    """One estimate to a message, or arrays of them."""
    max_rate: Annotated[float, Field(ge=5)] | None = None
    """The most messages to publish in a second. If unset: 80 for AWS IoT and Azure Event Grid, else no limit."""

    @field_validator("protocol", mode="before")
    @classmethod
    def _as_text(cls, protocol: object) -> str:
        return str(protocol)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        parts = urlsplit(url.get_secret_value())
        try:
            valid = parts.scheme in _PORTS and parts.hostname and parts.port != 0
        except ValueError:  # its text would quote the URL, password and all
            valid = False
        if not valid:
            raise ValueError("write the broker as mqtt://HOST:PORT, or with mqtts://, ws:// or wss://")
        return url

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.ca_file or self.certificate_file) and not self.uses_tls:
            raise ValueError("certificates are set, but the url has no TLS: start it with mqtts:// or wss://")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs certificate_file")
        if (self.password or self.password_file) and not (self.username or self._part("username")):
            raise ValueError("a password needs a username")
        return self

    def _part(self, name: str) -> str:
        return unquote(str(getattr(urlsplit(self.url.get_secret_value()), name) or ""))

    @property
    def host(self) -> str:
        return self._part("hostname")

    @property
    def port(self) -> int:
        return int(self._part("port") or _PORTS[self._part("scheme")])

    @property
    def uses_tls(self) -> bool:
        return self._part("scheme") in ("mqtts", "wss")

    @property
    def websocket_path(self) -> str | None:
        return self._part("path") or "/mqtt" if self._part("scheme").startswith("ws") else None

    @property
    def address(self) -> str:
        """The URL without its credentials."""
        return f"{self._part('scheme')}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"

    @property
    def publish_rate(self) -> float:
        """Both services allow 100 a second, and a tenth of a second's worth may go at once."""
        throttled = re.search(r"\.iot\.[\w-]+\.amazonaws\.com|\.eventgrid\.azure\.net$", self.host)
        return self.max_rate or (80 if throttled else inf)

    def credentials(self) -> tuple[str | None, str | None]:
        password = read_secret(self.password, self.password_file) or self._part("password")
        return self.username or self._part("username") or None, password or None


class HttpSettings(Section):
    listen: str = "127.0.0.1:9464"
    """Any address but loopback needs a [token](interfaces.md#access)."""
    url: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None
    """The page's address in messages. If unset, made from `listen`."""
    token: SecretStr | None = None
    """A shared operator's token."""
    token_file: Path | None = None
    """A file that holds the token alone."""

    @field_validator("listen")
    @classmethod
    def _check_listen(cls, listen: str) -> str:
        host, _, port = listen.rpartition(":")
        if not host or not port.isdecimal() or int(port) > 65535:
            raise ValueError(f"{listen!r} is not HOST:PORT, such as 127.0.0.1:9464")
        return listen

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])

    @property
    def page_url(self) -> str:
        everywhere = self.host in ("0.0.0.0", "::")
        return (self.url or f"http://{f'{gethostname()}:{self.port}' if everywhere else self.listen}").rstrip(
            "/"
        )

    def configured_token(self, kept: Path | None = None) -> str | None:
        """`kept` is the file of a token that the daemon made for itself."""
        file = self.token_file or (kept if not self.token and kept and os.access(kept, os.R_OK) else None)
        return read_secret(self.token, file) or None


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
