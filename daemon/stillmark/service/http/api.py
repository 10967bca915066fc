"""The JSON API, `/metrics` and the health checks."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic
from typing import Annotated, Any, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import DecodeError, json
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from stillmark.config.base import Moment, Section
from stillmark.config.sources import zone
from stillmark.errors import InputError, NeedsConfirmingError, OperationError, UnknownError
from stillmark.pipeline.announcing.records import as_records, further_fields
from stillmark.pipeline.audit.actions import Request
from stillmark.pipeline.output import views
from stillmark.pipeline.requests.importing import Upload, deliver
from stillmark.pipeline.requests.operations import channel_id, perform
from stillmark.presentation.catalogue import Catalogue
from stillmark.service.clock import wall_clock
from stillmark.service.http.access import holder, refusal
from stillmark.service.http.delivery_metrics import delivery_metrics
from stillmark.service.http.metrics import Snapshot
from stillmark.service.sinks.dispatcher import Dispatcher
from stillmark.service.worker import Worker
from stillmark.store.database import FILE_NAME, explained
from stillmark.times import BEGINNING, END, iso, micros

STUCK_AFTER = 120.0
"""Seconds without a commit, after which the daemon calls itself unhealthy."""
LARGEST_UPLOAD = 16 << 20
Model = TypeVar("Model", bound=BaseModel)
Result = TypeVar("Result")
Offset = Annotated[int, Field(ge=0, le=10**9)]
_NO_TIME = "this is no time: write 2027-01-31, 2027-01-31T06:00 or 2027-01-31T06:00+01:00"
routes = web.RouteTableDef()


@dataclass
class Backend:
    worker: Worker
    dispatcher: Dispatcher
    health: Callable[[], dict[str, Any]]
    reload: Callable[[], Awaitable[list[str]]]
    scraper: Executor = field(default_factory=lambda: ThreadPoolExecutor(1, "metrics"))
    catalogue: Catalogue | None = None
    """The page's, kept for as long as the settings are."""


BACKEND = web.AppKey("backend", Backend)


class Query(Section):
    channel: str | None = None
    kind: str | None = None
    search: str = ""
    start: Moment | None = Field(None, alias="from")
    end: Moment | None = Field(None, alias="to")
    limit: Annotated[int, Field(ge=1, le=100_000)] = 1000
    offset: Offset = 0

    @property
    def span(self) -> tuple[int, int]:
        return micros(self.start) if self.start else BEGINNING, micros(self.end) if self.end else END


def query(request: web.Request, model: type[Model]) -> Model:
    return model.model_validate(dict(request.query), context=_local(request))


def _local(request: web.Request) -> dict[str, object]:
    """A time that names no offset is in the site's zone."""
    return {"zone": zone(request.app[BACKEND].worker.monitor.settings.timezone)}


async def read(request: web.Request, look: Callable[..., Result], *arguments: object) -> Result:
    """One turn on the store's thread. `look` takes the monitor first."""
    return await request.app[BACKEND].worker.read(lambda monitor: look(monitor, *arguments))


def answer(content: object, status: int = 200) -> web.Response:
    headers = {"Cache-Control": "no-store"}
    return web.Response(
        body=json.encode(content), status=status, content_type="application/json", headers=headers
    )


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        # Damage to old history, which a large store shows only when it is read, need not stop live work.
        with explained(request.app[BACKEND].worker.monitor.settings.data / FILE_NAME):
            return await handler(request)
    except OperationError as error:
        return refusal(500, str(error))
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, problem['loc']))}: "
            + (_NO_TIME if problem["type"].startswith("datetime") else problem["msg"])
            for problem in error.errors()[:5]
        )
        return refusal(400, "; ".join(problem.removeprefix(": ")[:300] for problem in problems))
    except InputError as error:
        return refusal({UnknownError: 404, NeedsConfirmingError: 409}.get(type(error), 400), str(error))


@routes.get("/healthz")
async def healthy(request: web.Request) -> web.Response:
    if monotonic() - request.app[BACKEND].worker.last_cycle > STUCK_AFTER:
        return web.Response(status=503, text="the store has stopped answering\n")
    return web.Response(text="ok\n")


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    connection = request.app[BACKEND].worker.connection
    return (
        web.Response(text="ok\n")
        if connection.subscribed
        else web.Response(status=503, text=f"{connection.problem}\n")
    )


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.StreamResponse:
    backend = request.app[BACKEND]
    families = (
        await backend.worker.read(
            lambda monitor: Snapshot(
                monitor, backend.worker, delivery_metrics(backend.worker, backend.dispatcher)
            )
        )
    ).render()
    response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
    with suppress(ConnectionError):
        await response.prepare(request)
        while text := await asyncio.get_running_loop().run_in_executor(backend.scraper, next, families, b""):
            await response.write(text)
    return response


@routes.get("/api/status")
async def status(request: web.Request) -> web.Response:
    return answer(request.app[BACKEND].health())


@routes.get("/api/channels")
async def channels(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    return answer(
        await worker.read(lambda monitor: views.channels(monitor, asked.search, asked.offset, asked.limit))
    )


@routes.get("/api/history")
async def history(request: web.Request) -> web.Response:
    """From `from` on, with `next` to ask for the rest; or, with no `from`, the latest."""
    asked, worker = query(request, Query), request.app[BACKEND].worker
    if asked.channel is None:
        raise InputError("history needs a channel")
    name, (start, end), limit = asked.channel, asked.span, asked.limit
    rows = await worker.read(
        lambda monitor: (
            monitor.store.estimates.read(channel_id(monitor, name), start, end, limit + 1)
            if asked.start
            else monitor.store.estimates.read_back(channel_id(monitor, name), end, limit)
        )
    )
    names, further = worker.monitor.store.channels.names, further_fields(worker.monitor.settings)
    following = iso(rows["time"][limit]) if len(rows) > limit else None
    records = await asyncio.to_thread(as_records, rows[:limit], names, further)
    return answer({"estimates": records, "next": following})


@routes.get("/api/events")
async def events(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    return answer(
        await worker.read(
            lambda m: m.store.events.listing(asked.channel, asked.kind, *asked.span, asked.limit)
        )
    )


@routes.get("/api/alarms")
async def alarms(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    only = [asked.channel] if asked.channel else None
    return answer(
        await worker.read(lambda monitor: views.open_alarms(monitor, only, asked.limit, asked.offset))
    )


@routes.get("/api/rejects")
async def rejects(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    return answer(await worker.read(lambda monitor: monitor.store.rejects.listing(asked.limit)))


@routes.get("/api/undelivered")
async def undelivered(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    return answer(await worker.read(lambda monitor: monitor.store.outbox.undelivered(asked.limit)))


@routes.get("/api/user")
async def user(request: web.Request) -> web.Response:
    return answer(holder(request)._asdict())


@routes.get("/api/actions")
async def audit_log(request: web.Request) -> web.Response:
    asked, worker = query(request, Query), request.app[BACKEND].worker
    return answer(await worker.read(lambda monitor: monitor.actions.listing(asked.channel, asked.limit)))


@routes.post("/api/actions")
async def act(request: web.Request) -> web.Response:
    fields = TypeAdapter(dict[str, Any]).validate_json(await request.read())
    signed = {"author": name} if (name := holder(request).name) else {}
    asked, worker = (
        Request.model_validate(fields | signed, context=_local(request)),
        request.app[BACKEND].worker,
    )
    return answer(await worker.change(lambda m: m.actions.record(perform(m, asked, wall_clock()))), 201)


@routes.post("/api/import")
async def import_(request: web.Request) -> web.Response:
    try:
        upload = json.decode(await request.clone(client_max_size=LARGEST_UPLOAD).read(), type=Upload)
    except DecodeError as error:
        raise InputError(f"this is no upload of readings: {error}") from None
    return answer(await request.app[BACKEND].worker.change(lambda m: deliver(m, upload, wall_clock())))


@routes.post("/api/reload")
async def reload(request: web.Request) -> web.Response:
    return answer({"reloaded": True, "needs_restart": await request.app[BACKEND].reload()})
