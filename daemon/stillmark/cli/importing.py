"""The two ways of `stillmark import`. Each returns its tally, and a sentence on the outcome."""

from collections.abc import Iterator, MutableMapping
from functools import partial
from pathlib import Path
from shlex import quote
from typing import Any

from msgspec import convert, to_builtins
from rich.progress import Progress

from stillmark.cli.client import Client
from stillmark.config.settings import Settings
from stillmark.errors import InputError
from stillmark.formats.files import read_site_files
from stillmark.formats.vocabulary import without_unit
from stillmark.pipeline.offline import Tally
from stillmark.pipeline.requests.importing import Import, Packer, Receipt
from stillmark.readings import Batch
from stillmark.service.clock import wall_clock
from stillmark.store.store import Store


def into_stopped(files: list[Path], settings: Settings, bar: Progress) -> tuple[Tally, str]:
    with Store.writing(settings.data) as store:
        run = Import(store, settings, wall_clock())
        held = run.load(_read(files, settings, store.format_memory, bar))
        run.catch_up(partial(bar.advance, bar.add_task("Tracking", total=run.tally.readings)))
        return (
            run.tally,
            f"The store in {settings.data} now has {len(store.measured()):,} channels.{_note(held)}",
        )


def into_running(
    files: list[Path], settings: Settings, bar: Progress, config: Path | None, http: str | None
) -> tuple[Tally, str]:
    with Store.reading(settings.data) as store:
        address, packer = http or store.memory.get("http"), Packer(store)
    if address is None:
        raise InputError(f"the data folder {settings.data} is in use, and not by a daemon: try again later")
    client, tally = Client(config, address, data=settings.data), Tally()
    held: list[int] = []
    for batch in _read(files, settings, packer.memory, bar):
        tally.add_rejects(batch.rejects)
        for upload in packer.uploads(batch):
            receipt = convert(client.post("import", **to_builtins(upload)), Receipt)
            tally.readings += receipt.readings
            held += receipt.actions
            tally.repeats += receipt.repeats
            tally.add_rejects(receipt.rejects)
    return tally, f"The running daemon is tracking them.{_note(held)}"


def near_misses(settings: Settings) -> list[str]:
    """Stored channels that the settings do not name, though they name one that differs only by unit or case."""
    with Store.reading(settings.data) as store:
        stored, named = set(store.measured()), set(settings.site.patterns())
    meant = {name.casefold(): name for name in named}
    return [
        f"The settings for {other} do not apply to {name}. Write that name in the settings,"
        f" or run: stillmark rename {quote(name)} {quote(other)}"
        for name in sorted(stored - named)
        if (other := meant.get(without_unit(name).strip().casefold()))
    ]


def _read(
    files: list[Path], settings: Settings, memory: MutableMapping[str, Any], bar: Progress
) -> Iterator[Batch]:
    reading = bar.add_task("Reading", total=1)
    return read_site_files(files, settings, memory, lambda share: bar.update(reading, completed=share))


def _note(held: list[int]) -> str:
    undo = "; ".join(f"stillmark undo {action}" for action in held)
    return f"\nBaselines that were in use stay. To count from the imported readings instead: {undo}" * bool(
        held
    )
