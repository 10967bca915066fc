"""Puts the daemon together, and sees to its start, its reloads and its stop."""

import asyncio
import errno
import gc
import secrets
import signal
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from operator import attrgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic, thread_time
from typing import Any

import structlog
from aiohttp import web

from stillmark.config.connections import TOKEN_FILE, is_loopback
from stillmark.config.settings import Settings
from stillmark.config.sources import Folder
from stillmark.errors import InputError
from stillmark.pipeline.graph.plan import Plan
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.tracking.warmup import warm_up
from stillmark.service import folders, systemd
from stillmark.service.clock import wall_clock
from stillmark.service.http import access, api, charts, page
from stillmark.service.mqtt.connection import Session
from stillmark.service.mqtt.filters import disjoint
from stillmark.service.mqtt.handshake import tls_context
from stillmark.service.sinks.dispatcher import Dispatcher, make_sinks
from stillmark.service.sinks.sink import Sink
from stillmark.service.worker import Worker
from stillmark.store.store import Store
from stillmark.times import iso

log = structlog.get_logger()
STOP_SECONDS = 5.0
QUIET_SECONDS = 10
_NEED_RESTART = {key: attrgetter(key) for key in ("data", "http.listen", "log_level")}


def serve(load: Callable[[], Settings]) -> None:
    """Run until SIGTERM or SIGINT. `load` is called again for each reload."""
    asyncio.run(_serve(load))


async def _serve(load: Callable[[], Settings]) -> None:
    async with running(load) as daemon:
        await daemon.stopping.wait()


@asynccontextmanager
async def running(load: Callable[[], Settings]) -> AsyncIterator["Daemon"]:
    """The daemon, with its HTTP server up. A failure of any of its parts cancels the body and is raised."""
    settings = load()
    _check_secrets(settings)
    with Store.writing(settings.data) as store:
        daemon = Daemon(store, settings, load)
        try:
            async with daemon.serving():
                yield daemon
        except ExceptionGroup as failures:
            raise _first_cause(failures) from None
        finally:
            daemon.worker.close()


class Daemon:
    def __init__(self, store: Store, settings: Settings, load: Callable[[], Settings]) -> None:
        self._load, self._first, self._started, self._version = (
            load,
            settings,
            monotonic(),
            version("stillmark"),
        )
        self._tokens, sinks = access.tokens_for(settings), make_sinks(settings)
        with store.transaction():
            self.dispatcher = Dispatcher(store, sinks)
            self._monitor = Monitor(store, settings, wall_clock(), thread_time)
            self._identifier = store.memory.setdefault("client", f"stillmark-{secrets.token_hex(6)}")
        self.worker = Worker(self._monitor, self.health)
        self.stopping, self._reloading = asyncio.Event(), asyncio.Lock()
        self.url = ""
        self._connecting: asyncio.Task[None] | None = None
        self._watching: asyncio.Task[None] | None = None

    def health(self) -> dict[str, Any]:
        monitor, worker = self._monitor, self.worker
        return {
            "version": self._version,
            "time": iso(wall_clock()),
            "uptime": round(monotonic() - self._started, 1),
            "broker": monitor.settings.mqtt.address,
            "topics": monitor.decoder.topics,
            "connected": worker.connection.subscribed,
            "problem": worker.connection.problem,
            "warnings": list(worker.connection.warnings.values()),
            "channels": int(monitor.listed().sum()),
            "behind": len(monitor.nodes.scheduler.behind),
            "alarms": dict(monitor.alarm_states.raised),
            "messages": worker.inbox.received,
            "readings": monitor.readings,
            "repeats": monitor.repeats + worker.redelivered,
            "rejects": monitor.rejected.total(),
            "dropped": worker.inbox.dropped,
            "backlog": len(worker.inbox),
            "outbox": sum(monitor.store.outbox.waiting.values()),
            "undelivered": monitor.store.outbox.refusals.total(),
        }

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        for stop in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(stop, self.stopping.set)
        async with self._http(), asyncio.TaskGroup() as self._tasks:
            loop.add_signal_handler(signal.SIGHUP, lambda: self._tasks.create_task(self._reload_on_signal()))
            working = self._tasks.create_task(self.worker.run(), name="worker")
            jobs = self._start(), self.dispatcher.run(self.worker), self._watchdog(), self._notice_quiet()
            helpers = [self._tasks.create_task(job) for job in jobs]
            yield
            log.info("Stopping")
            systemd.notify("STOPPING=1")
            self._watch([])
            self.worker.finish(STOP_SECONDS)
            await asyncio.wait([working])
            for task in (*helpers, self._connecting):
                if task:
                    task.cancel()

    async def reload(self) -> list[str]:
        """Bad settings raise InputError and change nothing. Returns the changes that wait for a restart."""
        async with self._reloading:
            before = self._mqtt_settings()
            try:
                settings, plan, tokens, sinks = await asyncio.to_thread(self._prepare)
            except InputError:
                raise
            except Exception as error:
                # Its text might quote a secret.
                raise InputError(f"the settings cannot be used: they end in {type(error).__name__}") from None

            def configure(monitor: Monitor) -> None:
                monitor.configure(settings, plan)
                if self.dispatcher.configure(sinks):
                    monitor.alarm_states.refresh_all()

            await self.worker.change(configure)
            self._tokens = tokens
            self._watch(settings.watched)
            if self._mqtt_settings() != before:
                await self._connect()
        waiting = [
            key.partition(".")[0] for key, get in _NEED_RESTART.items() if get(settings) != get(self._first)
        ]
        log.info("Settings reloaded", **{"needs_restart": waiting} if waiting else {})
        return waiting

    def _prepare(self) -> tuple[Settings, Plan, access.Tokens, list[Sink]]:
        """All of a reload that can fail. Within a commit, a failure would stop the daemon."""
        settings, first = self._load(), self._first
        _check_secrets(settings)
        # The server stays where it is, so where it is decides whether a token is needed.
        http = settings.http.model_copy(update={"listen": first.http.listen})
        tokens = access.tokens_for(settings.model_copy(update={"http": http, "data": first.data}))
        warm_up(settings)
        with (
            TemporaryDirectory(prefix="reload-", dir=first.data) as folder,
            Store.writing(Path(folder), durable=False) as store,
            store.transaction(),
        ):
            rehearsal = Monitor(store, settings, wall_clock())
            rehearsal.tick(wall_clock(), 0.0)
            rehearsal.finish()
        return settings, Plan(settings), tokens, make_sinks(settings)

    async def _reload_on_signal(self) -> None:
        try:
            await self.reload()
        except InputError as error:
            log.error("The new settings are bad, so the old ones stay", cause=str(error))

    async def _start(self) -> None:
        async with self._reloading:
            slow = asyncio.get_running_loop().call_later(
                2, log.info, "Compiling; only the first start takes this long"
            )
            await asyncio.to_thread(warm_up, self._first)
            slow.cancel()
            # What is loaded by now lives for good, and need not be searched for garbage again.
            gc.freeze()
            gc.set_threshold(100_000)  # A search of more would hold up a commit.
            systemd.notify("READY=1")
            self._watch(self._first.watched)
            await self._connect()

    def _watch(self, watched: Sequence[Folder]) -> None:
        """Afresh, so that a file that was refused is tried again."""
        if self._watching:
            self._watching.cancel()
        self._watching = None
        if watched and not self.stopping.is_set():
            self._watching = self._tasks.create_task(folders.watch(watched, self.worker))

    def _mqtt_settings(self) -> tuple[object, ...]:
        return self._monitor.settings.mqtt, self._monitor.decoder.topics

    async def _connect(self) -> None:
        if self._connecting:
            self._connecting.cancel()
            await asyncio.wait([self._connecting])
        mqtt, topics = self._monitor.settings.mqtt, self._monitor.decoder.topics

        def remember(monitor: Monitor) -> list[str]:
            # A persistent session keeps its subscriptions, so every topic ever asked for is remembered.
            monitor.store.memory["topics"] = sorted(
                {*monitor.store.memory.get("topics", ()), *disjoint(topics)}
            )
            return monitor.store.memory["topics"]

        former = await self.worker.change(remember)
        session = Session(
            mqtt, mqtt.client_id or self._identifier, topics, former, self.worker.read, self.worker.change
        )
        self._connecting = self._tasks.create_task(self.worker.connection.keep(session), name="connection")

    async def _notice_quiet(self) -> None:
        """A wrong topic gives no error, only silence."""
        quiet = 0
        while quiet < QUIET_SECONDS and not self.worker.inbox.received:
            await asyncio.sleep(1)
            quiet += self.worker.connection.subscribed
        if not (self.worker.inbox.received or self._watching):
            log.warning(
                "Nothing has arrived yet. If stations publish elsewhere, name their topics in [[sources]]",
                topics=list(self._monitor.decoder.topics),
            )

    async def _watchdog(self) -> None:
        while True:
            if monotonic() - self.worker.last_cycle < api.STUCK_AFTER:
                systemd.notify("WATCHDOG=1")
            await asyncio.sleep(2)

    @asynccontextmanager
    async def _http(self) -> AsyncIterator[None]:
        http = self._first.http
        app = web.Application(middlewares=[access.guard, api.explain_errors], client_max_size=65_536)
        app[access.TOKENS] = lambda: self._tokens
        app[api.BACKEND] = api.Backend(self.worker, self.dispatcher, self.health, self.reload)
        app.add_routes([*api.routes, *page.routes, *charts.routes])
        app.on_response_prepare.append(access.add_headers)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, http.host, http.port).start()
            except OSError as error:
                cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
                raise InputError(
                    f"cannot serve HTTP on {http.listen}: {cause}. Choose another with --http"
                ) from None
            self.url = f"http://{http.listen.rpartition(':')[0]}:{runner.addresses[0][1]}"
            # So that `import`, given only the data folder, can find the daemon that holds it.
            await self.worker.change(lambda m: m.store.memory.update(http=self.url.removeprefix("http://")))
            log.info("Serving", page=self.url, data=str(self._first.data), version=self._version)
            if not is_loopback(http.host):
                kept = (
                    "as configured"
                    if http.configured_token() or self._first.users
                    else f"in {self._first.data / TOKEN_FILE}"
                )
                log.warning(
                    "HTTP is open beyond this machine, so the page, the API and the metrics need a token",
                    token_is=kept,
                )
            yield
        finally:
            with suppress(asyncio.CancelledError):
                await runner.cleanup()


def _first_cause(failure: BaseException) -> BaseException:
    return _first_cause(failure.exceptions[0]) if isinstance(failure, BaseExceptionGroup) else failure


def _check_secrets(settings: Settings) -> None:
    """A missing file is a mistake in the settings, not a reason to keep retrying."""
    settings.mqtt.credentials()
    tls_context(settings.mqtt)
