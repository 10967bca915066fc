"""Who may use the HTTP server. Another site's page, open in the user's browser, may not."""

import hmac
import secrets
from contextlib import suppress
from pathlib import Path

from aiohttp import BasicAuth, hdrs, web
from aiohttp.typedefs import Handler, LooseHeaders, Middleware

from stillmark.config.connections import TOKEN_FILE, HttpSettings, is_loopback

OPEN_PATHS = ("/metrics", "/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:;"
    " frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def token_for(settings: HttpSettings, data: Path) -> str | None:
    """The configured token; or, beyond loopback, one that is kept in the data folder."""
    if (token := settings.configured_token()) or is_loopback(settings.host):
        return token
    path = data / TOKEN_FILE
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(24) + "\n")
    return path.read_text().strip()


def guard(token: str | None) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        # A page can point its own host name at 127.0.0.1, but cannot hide that name from us.
        if token is None and not is_loopback(_host_name(request)):
            return refusal(403, "without a token, this server answers to localhost and 127.0.0.1 only")
        if _from_another_site(request):
            return refusal(403, "another site's page may not use this server")
        if (
            token
            and request.path not in OPEN_PATHS
            and not hmac.compare_digest(_offered(request), token.encode())
        ):
            challenge = {
                hdrs.WWW_AUTHENTICATE: 'Basic realm="Stillmark: any name, and the token as the password"'
            }
            return refusal(401, "this needs the token: as a bearer token, or as the password", challenge)
        # A form on another site cannot send JSON without the browser asking us first.
        if request.method == hdrs.METH_POST and request.content_type != "application/json":
            return refusal(415, "send JSON, with Content-Type: application/json")
        return await handler(request)

    return check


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


def _offered(request: web.Request) -> bytes:
    header = request.headers.get(hdrs.AUTHORIZATION, "")
    with suppress(ValueError):
        return BasicAuth.decode(header, "utf-8").password.encode()
    return header.removeprefix("Bearer ").encode(errors="replace")
