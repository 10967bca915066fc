"""The watched folders. Files are read on a thread of their own, and their readings are committed with their marks."""

import asyncio
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

import structlog

from stillmark.config.sources import Folder
from stillmark.pipeline.monitor import Monitor
from stillmark.service.clock import wall_clock
from stillmark.service.worker import Worker

if TYPE_CHECKING:
    from stillmark.formats.folders import Update, Watcher

log = structlog.get_logger()


async def watch(folder: Folder, worker: Worker) -> None:
    """Until it is cancelled. An update is stored whole or not at all, so another watcher can take over."""
    stored = await worker.read(lambda monitor: (dict(monitor.store.marks), dict(monitor.store.format_memory)))
    watcher = await asyncio.to_thread(_watcher, folder, *stored)
    log.info("Watching", folder=str(folder.directory), match=folder.match)
    while True:
        updates = watcher.scan(monotonic())
        while update := await asyncio.to_thread(next, updates, None):
            await worker.change(partial(_store, update))
        await asyncio.sleep(folder.every.total_seconds())


def _watcher(folder: Folder, marks: dict[str, object], memory: dict[str, object]) -> "Watcher":
    from stillmark.formats.folders import Watcher  # polars is 40 MB that most daemons never need

    return Watcher(folder, marks, memory)


def _store(update: "Update", monitor: Monitor) -> None:
    for batch in update.batches:
        monitor.receive_batch(batch, wall_clock())
    monitor.store.format_memory.update(update.memory)
    for path, mark in update.marks.items():
        if mark is None:
            monitor.store.marks.pop(path, None)
        else:
            monitor.store.marks[path] = mark
