"""Posts each event as JSON."""

from collections.abc import Sequence

import aiohttp
from pydantic import SecretStr, field_validator

from stillmark.config.outputs import OutputSection
from stillmark.service.sinks.sink import DeliveryError, Notice, Record, RefusedError, Sink, is_settled_soon

_TIMEOUT = aiohttp.ClientTimeout(total=15)
_ABOUT_THE_EVENT = (400, 413, 422)
"""Answers that blame one event, and not the receiver."""
_WORTH_A_CALL = (
    *("alarm", "reminder", "exceedance", "baseline_in_doubt", "fault", "session_lost", "jump", "group_jump"),
    *("accelerating", "forecast", "group_forecast", "forecast_withdrawn"),
)


class Webhook(OutputSection):
    url: SecretStr
    """Each event is posted here as JSON. Never logged or stored."""
    token: SecretStr | None = None
    """Sent as a bearer token."""
    kinds: tuple[str, ...] = _WORTH_A_CALL
    """The kinds of event to post. By default, no `exceedance` if the next reading is due within the hour."""

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: SecretStr) -> SecretStr:
        if not url.get_secret_value().startswith(("http://", "https://")):
            raise ValueError("the url must start with http:// or https://")
        return url

    def sink(self) -> Sink:
        return WebhookSink(self)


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
