"""Posts events from the outbox, in order, until each is accepted."""

import asyncio

import aiohttp
import structlog

from stillmark.config.connections import Webhook
from stillmark.pipeline.monitor import Monitor
from stillmark.service.worker import Worker
from stillmark.store.outbox import OutboxEntry

log = structlog.get_logger()
QUEUE = "webhook"
FIRST_PAUSE, LONGEST_PAUSE = 0.5, 60.0
_ABOUT_THE_EVENT = (400, 413, 422)
"""Answers that blame one event. It goes to the back, so that it cannot hold up the alarms behind it."""


async def deliver(worker: Worker) -> None:
    pause = FIRST_PAUSE
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=15)) as session:
        while await worker.webhook_due.wait():
            worker.webhook_due.clear()
            while (hook := worker.monitor.settings.webhook) and (entry := await worker.read(_next)):
                answer = await _post(session, hook, entry)
                if answer is None or answer in _ABOUT_THE_EVENT:
                    await _settle(worker, entry, again=answer is not None)
                if answer is None:
                    pause = FIRST_PAUSE
                else:
                    log.warning("The webhook failed; trying again", answer=answer, event_id=entry.subject)
                    await asyncio.sleep(pause)
                    pause = min(2 * pause, LONGEST_PAUSE)


def _next(monitor: Monitor) -> OutboxEntry | None:
    return next(monitor.store.outbox.after(QUEUE, 0), None)


async def _settle(worker: Worker, entry: OutboxEntry, *, again: bool) -> None:
    def settle(monitor: Monitor) -> None:
        monitor.store.outbox.remove([(QUEUE, entry.id)])
        if again:
            monitor.store.outbox.add(QUEUE, entry.subject, entry.body)

    await worker.change(settle)


async def _post(session: aiohttp.ClientSession, hook: Webhook, entry: OutboxEntry) -> int | str | None:
    """None if it was accepted. An error's own text is left out, since it quotes the URL, which may be a secret."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": entry.subject}
    if hook.token:
        headers["Authorization"] = f"Bearer {hook.token.get_secret_value()}"
    try:
        url = hook.url.get_secret_value()
        async with session.post(url, data=entry.body, headers=headers, allow_redirects=False) as response:
            return None if 200 <= response.status < 300 else response.status
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        return type(error).__name__
