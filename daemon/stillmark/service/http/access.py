"""Who may use the HTTP server. Another site's page, open in the user's browser, may not."""

import hmac
import secrets
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, LooseHeaders

from stillmark.config.connections import TOKEN_FILE, HttpSettings, is_loopback
from stillmark.config.settings import Settings
from stillmark.errors import InputError

OPEN_PATHS = ("/healthz", "/readyz")
SHARED_NAME = "shared token"
"""Stands in the audit log for `http.token`, where others have tokens of their own."""
_CHALLENGE = {
    "WWW-Authenticate": 'Basic realm="Stillmark: any name, and the token as the password", charset="UTF-8"'
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
    " frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Holder(NamedTuple):
    """Whoever holds a token."""

    name: str | None
    """None where there are no users, and people give their own names."""
    role: str


Tokens = dict[bytes, Holder]
TOKENS = web.AppKey[Callable[[], Tokens]]("tokens")
"""Asked at each request, so that a reload takes a token away at once."""


def holder(request: web.Request) -> Holder:
    return _holder(request.app[TOKENS](), request) or Holder(None, "operator")


def tokens_for(settings: Settings) -> Tokens:
    """Empty if none is needed. Where there are users, the daemon makes no token of its own."""
    tokens: Tokens = {}
    for user in settings.users:
        own = Holder(user.name, user.role)
        if (other := tokens.setdefault(user.read_token().encode(), own)) != own:
            raise InputError(f"the users {other.name!r} and {user.name!r} have the same token")
    if shared := settings.http.configured_token() if tokens else token_for(settings.http, settings.data):
        tokens.setdefault(shared.encode(), Holder(SHARED_NAME if tokens else None, "operator"))
    return tokens


def token_for(settings: HttpSettings, data: Path) -> str | None:
    """The configured token; or, beyond loopback, one that is kept in the data folder."""
    if (token := settings.configured_token()) or is_loopback(settings.host):
        return token
    path = data / TOKEN_FILE
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(24) + "\n")
    return path.read_text().strip()


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    tokens = request.app[TOKENS]()
    # A page can point its own host name at 127.0.0.1, but cannot hide that name from us.
    if not tokens and not is_loopback(_host_name(request)):
        return refusal(403, "without a token, this server answers to localhost and 127.0.0.1 only")
    if _from_another_site(request):
        return refusal(403, "another site's page may not use this server")
    if tokens and request.path not in OPEN_PATHS:
        if (known := _holder(tokens, request)) is None:
            return refusal(401, "this needs a token: as a bearer token, or as the password", _CHALLENGE)
        if known.role != "operator" and request.method not in (hdrs.METH_GET, hdrs.METH_HEAD):
            return refusal(403, f"{known.name} is a viewer, and only an operator may change anything")
    # A form on another site cannot send JSON without the browser asking us first.
    if request.method == hdrs.METH_POST and request.content_type != "application/json":
        return refusal(415, "send JSON, with Content-Type: application/json")
    return await handler(request)


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def refusal(status: int, cause: str, headers: LooseHeaders | None = None) -> web.Response:
    return web.json_response({"error": cause}, status=status, headers=headers)


def _host_name(request: web.Request) -> str:
    with suppress(ValueError):
        return request.url.host or ""
    return ""


def _from_another_site(request: web.Request) -> bool:
    if (site := request.headers.get("Sec-Fetch-Site")) is not None:
        follows_link = request.method == hdrs.METH_GET and request.headers.get("Sec-Fetch-Dest") == "document"
        if site == "same-origin" or (site == "none" and hdrs.ORIGIN not in request.headers):
            return False
        return not (follows_link and request.path == "/")
    origin = request.headers.get(hdrs.ORIGIN)
    return origin is not None and origin.partition("://")[2] != request.host


def _holder(tokens: Tokens, request: web.Request) -> Holder | None:
    scheme, _, credentials = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    offered = credentials.encode(errors="surrogateescape")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            offered = b64decode(offered).partition(b":")[2]
    return next((known for token, known in tokens.items() if hmac.compare_digest(offered, token)), None)
