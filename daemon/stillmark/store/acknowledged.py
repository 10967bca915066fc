"""How many of the stored messages may have been acknowledged to the broker.

That changes just after each commit, so it has a small file of its own, which is never synced: it need only outlive a
kill. If it is missing or older than the store, all count as acknowledged, and so no new message is taken for a repeat.
"""

import os
import struct
from contextlib import suppress
from pathlib import Path

_COUNTS = struct.Struct("<qq")
"""Acknowledged, and stored or about to be."""


class AcknowledgedCount:
    def __init__(self, folder: Path) -> None:
        self._file = os.open(folder / "acknowledged", os.O_RDWR | os.O_CREAT, 0o644)
        self.count = 0

    def resume(self, stored: int) -> None:
        saved = os.pread(self._file, _COUNTS.size, 0).ljust(_COUNTS.size, b"\0")
        count, then_stored = _COUNTS.unpack(saved)
        self.count = min(count, stored) if then_stored >= stored else stored

    def advance(self, count: int, stored: int) -> None:
        self.count = max(self.count, count)
        with suppress(OSError):  # A full disk is for the commit to report.
            os.pwrite(self._file, _COUNTS.pack(self.count, stored), 0)

    def close(self) -> None:
        os.close(self._file)
