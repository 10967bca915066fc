"""Posts each event as JSON."""

from collections.abc import Sequence

import aiohttp

from stillmark.config.connections import Webhook
from stillmark.config.settings import Settings
from stillmark.service.sinks.sink import DeliveryError, Notice, Record, RefusedError, Sink, is_settled_soon

_TIMEOUT = aiohttp.ClientTimeout(total=15)
_ABOUT_THE_EVENT = (400, 413, 422)
"""Answers that blame one event, and not the receiver."""


def from_settings(settings: Settings) -> list[Sink]:
    return [WebhookSink(settings.webhook)] if settings.webhook else []


class WebhookSink(Sink):
    name = "webhook"

    def __init__(self, hook: Webhook) -> None:
        self._hook = hook

    def wants(self, event: Record) -> bool:
        chosen = "kinds" in self._hook.model_fields_set
        return event["kind"] in self._hook.kinds and (chosen or not is_settled_soon(event))

    async def send(self, notices: Sequence[Notice]) -> None:
        (notice,), url = notices, self._hook.url.get_secret_value()
        headers = {"Content-Type": "application/json", "Idempotency-Key": notice.event["id"]}
        if self._hook.token:
            headers["Authorization"] = f"Bearer {self._hook.token.get_secret_value()}"
        try:
            async with aiohttp.request(
                "POST", url, data=notice.body, headers=headers, allow_redirects=False, timeout=_TIMEOUT
            ) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            # The error's own text quotes the URL, which may be a secret.
            raise DeliveryError(f"it gave no answer ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise (RefusedError if status in _ABOUT_THE_EVENT else DeliveryError)(f"it answered {status}")
