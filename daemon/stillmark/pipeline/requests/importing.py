"""Loads history into a daemon's own store: directly if it is stopped, and in uploads if it runs."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct, msgpack

from stillmark.config.settings import Settings
from stillmark.errors import InputError
from stillmark.formats.checks import checked
from stillmark.pipeline.admission.dating import set_aside_ahead
from stillmark.pipeline.admission.intake import make_plan
from stillmark.pipeline.audit.actions import Actions
from stillmark.pipeline.monitor import Monitor
from stillmark.pipeline.offline import Offline, Progress
from stillmark.pipeline.results import note_progress, note_settings, noted_settings
from stillmark.readings import READING, Batch, Reject
from stillmark.store.store import Store

UPLOAD = 20_000


class Import:
    def __init__(self, store: Store, settings: Settings, now: int) -> None:
        self._store, self._now = store, now
        # With no settings for the site, the daemon's last ones hold: others would have everything rebuilt.
        site = settings.site if settings.site.model_fields_set else noted_settings(store)
        plan = make_plan(store, site)
        with store.transaction():
            store.memory.pop("http", None)  # No daemon answers for the store now.
            note_settings(store, site)
            note_progress(store, behind=True)
        self._actions = Actions(store.db)
        self._offline = Offline(store, plan, self._actions, settings.max_channels)
        self.tally = self._offline.tally

    def load(self, batches: Iterable[Batch]) -> list[int]:
        """Returns the actions that it led to."""
        logged = len(self._actions.log)
        self._offline.load((set_aside_ahead(self._store, batch, self._now) for batch in batches), self._now)
        return _ids_since(self._actions, logged)

    def catch_up(self, progress: Progress) -> None:
        """Readings whose estimates the daemon has yet to publish are left for it to run."""
        if not self._store.channels.pending:
            self._offline.catch_up(progress)
        with self._store.transaction():
            note_progress(self._store, behind=bool(self._store.channels.pending))
            self._store.memory["imported"] = True


class Upload(Struct, frozen=True):
    """Readings from files, on their way to a running daemon. Few enough to keep no live reading waiting."""

    store: str
    """The identifier of the store that they are meant for."""
    names: list[str]
    rows: bytes
    units: dict[str, str]
    memory: bytes
    """What reading the files has added to the formats' memory, such as a GNSS station's origin. In MessagePack."""
    other_units: tuple[tuple[tuple[str, int, float], str], ...] = ()


class Receipt(Struct, frozen=True):
    readings: int
    repeats: int
    rejects: list[Reject]
    actions: list[int]
    """Those that it led to: each keeps baselines where they were."""


class Packer:
    def __init__(self, store: Store) -> None:
        self.memory = dict(store.format_memory)
        """A copy of the daemon's, for the reader of the files."""
        self._store = store.memory.get("client", "")
        self._sent = {key: msgpack.encode(value) for key, value in self.memory.items()}

    def uploads(self, batch: Batch) -> Iterator[Upload]:
        by_channel = batch.rows.take(np.argsort(batch.rows["channel"], kind="stable"))
        for start in range(0, len(by_channel), UPLOAD):
            rows = by_channel[start : start + UPLOAD]
            present, rows["channel"] = np.unique(rows["channel"], return_inverse=True)
            names = [batch.names[channel] for channel in present]
            units = {name: batch.units[name] for name in names if name in batch.units}
            packed = {key: msgpack.encode(value) for key, value in self.memory.items()}
            news = {key: self.memory[key] for key, _ in packed.items() - self._sent.items()}
            self._sent = packed
            keys = (
                ((names[c], time, value) for c, time, value, _ in rows.tolist()) if batch.other_units else ()
            )
            others = tuple((key, batch.other_units[key]) for key in keys if key in batch.other_units)
            yield Upload(self._store, names, rows.tobytes(), units, msgpack.encode(news), others)


def deliver(monitor: Monitor, upload: Upload, now: int) -> Receipt:
    store = monitor.store
    if upload.store != store.memory.get("client"):
        raise InputError(
            "the daemon at this address has another data folder: give the right one's with --http"
        )
    try:
        rows, memory = (
            np.frombuffer(upload.rows, READING).copy(),
            msgpack.decode(upload.memory, type=dict[str, Any]),
        )
    except ValueError as error:
        raise InputError(f"this is no upload of readings: {error}") from None
    if len(rows) > UPLOAD or not np.isin(rows["channel"], np.arange(len(set(upload.names)))).all():
        raise InputError(f"an upload holds up to {UPLOAD:,} readings, of the channels that it names")
    store.format_memory.update(memory)
    monitor.alarm_states.now, logged = now, len(monitor.actions.log)
    batch = checked(
        Batch(upload.names, rows, [], upload.units, dict(upload.other_units)), lambda _: ("import", b"")
    )
    admitted = monitor.take(set_aside_ahead(store, batch, now), live=False)
    return Receipt(
        len(admitted.rows), admitted.repeats, admitted.rejects, _ids_since(monitor.actions, logged)
    )


def _ids_since(actions: Actions, logged: int) -> list[int]:
    return [action.id for action in actions.log[logged:] if action.kind == "baseline"]
