"""Small named values that are saved with the readings: origins, aliases, subscriptions."""

import sqlite3
from collections.abc import Iterator, MutableMapping
from typing import Any

from msgspec import msgpack


class Memory(MutableMapping[str, Any]):
    """The keys under one prefix. A value that is changed in place must be assigned again to be saved."""

    def __init__(self, db: sqlite3.Connection, prefix: str) -> None:
        self._db, self._prefix = db, f"{prefix}/"
        found = db.execute("SELECT key, value FROM memory WHERE key GLOB ?", (f"{prefix}/*",))
        self._values = {key.removeprefix(self._prefix): msgpack.decode(value) for key, value in found}

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value
        self._db.execute("REPLACE INTO memory VALUES (?, ?)", (self._prefix + key, msgpack.encode(value)))

    def __delitem__(self, key: str) -> None:
        del self._values[key]
        self._db.execute("DELETE FROM memory WHERE key = ?", (self._prefix + key,))

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
