"""The store as a whole."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from stillmark.arrays import Rows
from stillmark.engine.events import E
from stillmark.engine.records import ESTIMATE
from stillmark.readings import READING
from stillmark.store import database
from stillmark.store.channels import DERIVATION, Channels
from stillmark.store.checkpoints import Checkpoints
from stillmark.store.events import Events
from stillmark.store.memory import Memory
from stillmark.store.misdated import MisdatedReadings
from stillmark.store.outbox import Outbox
from stillmark.store.rejects import Rejects
from stillmark.store.series import Series
from stillmark.times import BEGINNING


class Store:
    """What is in memory runs ahead of the disk within a transaction, so a store that failed one is not used again."""

    def __init__(self, db: sqlite3.Connection, *, packs: bool = True) -> None:
        self.db = db
        self.channels = Channels(db)
        series = partial(Series, db, channels=len(self.channels), packs=packs)
        self.readings = series("readings", READING)
        self.derived = series("derived", READING)
        self.checkpoints, self.events = Checkpoints(db, packs=packs), Events(db)
        self.rejects, self.outbox = Rejects(db), Outbox(db)
        self.memory, self.format_memory = Memory(db, "daemon"), Memory(db, "formats")
        # A store that began in format 1 has a name of its own for this series.
        self.estimates = series(self.memory.get("estimates", "estimates"), ESTIMATE)
        self.rewound = series("rewound", ESTIMATE)
        """The estimate that a channel had reached, kept while it is rebuilt."""
        self.misdated = MisdatedReadings(db)
        self.folders = Memory(db, "folders")
        """How far each watched file has been read, and which channels each folder feeds."""
        self.cuts, self.outputs = Memory(db, "pruned"), Memory(db, "outputs")
        """By node: where retention has cut its history, and the channels that a derivation has made."""
        self.references = Memory(db, "references")
        """By the name of a pruned channel: the time of the cut, and what its displacement counted from then."""

    @classmethod
    @contextmanager
    def writing(cls, folder: Path, *, durable: bool = True) -> Iterator[Self]:
        """One that is not `durable` is scratch: it is neither synced nor compressed."""
        with database.writing(folder, durable=durable) as db:
            yield cls(db, packs=durable)

    @classmethod
    @contextmanager
    def reading(cls, folder: Path, *, for_long: bool = False) -> Iterator[Self]:
        with database.reading(folder, for_long=for_long) as db:
            yield cls(db)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.db.execute("BEGIN IMMEDIATE")
        yield
        self.channels.save_pending()
        self.db.execute("COMMIT")

    def add_channels(self, names: Sequence[str]) -> None:
        self.channels.add(names)
        for series in (self.readings, self.derived, self.estimates, self.rewound):
            series.make_room(len(self.channels))

    def last_known(self, channels: Any) -> Any:
        """The latest estimate of a channel, or of each of several, which a rebuild does not take away."""
        latest, kept = self.estimates.latest[channels], self.rewound.latest[channels]
        if isinstance(latest, np.void):
            return kept if kept["time"] > latest["time"] else latest
        return np.where(kept["time"] > latest["time"], kept, latest)

    def measured(self) -> list[str]:
        """The channels that hold stations' readings."""
        return [self.channels.names[i] for i in np.flatnonzero(self.readings.latest["time"] > BEGINNING)]

    def size(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return self.db.execute(query).fetchone()[0]

    def pruned(self, node: int) -> int:
        """The time before which the node's readings were deleted for their age. Its events there stay."""
        return self.cuts.get(str(node), BEGINNING)

    def is_derivation(self, channel: int) -> bool:
        return self.channels.names[channel].startswith(DERIVATION)


class StoredHistory:
    """The engine's view of the store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def estimates(self, channel: str, start: int, end: int) -> Rows:
        known = self._store.channels.ids.get(channel)
        if known is None:
            return np.empty(0, ESTIMATE)
        return self._store.estimates.read(known, int(start), int(end))

    def events(self, channel: str, kind: type[E], start: int, end: int) -> list[E]:
        return self._store.events.standing(channel, kind, int(start), int(end))
