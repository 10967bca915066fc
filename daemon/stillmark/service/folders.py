"""The watched folders. Files are read beside the worker, and their readings are committed with their marks."""

import asyncio
from collections.abc import Sequence
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any

import structlog

from stillmark.config.sources import Folder
from stillmark.pipeline.monitor import Monitor
from stillmark.service.worker import Worker

if TYPE_CHECKING:
    from stillmark.formats.folders.watcher import Update, Watcher

log = structlog.get_logger()


async def watch(folders: Sequence[Folder], worker: Worker) -> None:
    """Until it is cancelled. An update is stored whole or not at all, so other watchers can take over."""
    stored = await worker.read(
        lambda monitor: (dict(monitor.store.folders), dict(monitor.store.format_memory))
    )
    async with asyncio.TaskGroup() as tasks:
        for folder, watcher in zip(
            folders, await asyncio.to_thread(_watchers, folders, *stored), strict=True
        ):
            tasks.create_task(_follow(folder, watcher, worker))


async def _follow(folder: Folder, watcher: "Watcher", worker: Worker) -> None:
    fed = f"channels {folder.directory}"
    log.info("Watching", folder=str(folder.directory), match=folder.match)
    if not folder.timezone and worker.monitor.settings.timezone != "UTC":
        log.warning(
            "Times that state no zone are read as UTC: set this folder's timezone",
            folder=str(folder.directory),
        )
    while True:
        updates = watcher.scan(monotonic())
        while update := await asyncio.to_thread(next, updates, None):
            await worker.change(partial(_store, update, fed))
        await asyncio.sleep(seconds := folder.every.total_seconds())
        if not worker.connection.subscribed:
            await worker.change(partial(_count_silence, fed, seconds))


def _watchers(folders: Sequence[Folder], marks: dict[str, Any], memory: dict[str, Any]) -> list["Watcher"]:
    from stillmark.formats.folders.watcher import Folders  # polars is 40 MB that most daemons never need

    return Folders(folders, marks, memory).watchers


def _store(update: "Update", fed: str, monitor: Monitor) -> None:
    store = monitor.store
    known = set(store.folders.get(fed, ()))
    channels = {c for batch in update.batches for c in monitor.take_dated(batch).rows["channel"].tolist()}
    if not channels <= known:
        store.folders[fed] = sorted(known | channels)
    store.format_memory.update(update.memory)
    for path, mark in update.marks.items():
        if mark is None:
            store.folders.pop(path, None)
        else:
            store.folders[path] = mark


def _count_silence(fed: str, seconds: float, monitor: Monitor) -> None:
    """The broker's absence excuses its own channels, and not a folder's."""
    monitor.silence.missed(monitor.store.folders.get(fed, []), seconds)
