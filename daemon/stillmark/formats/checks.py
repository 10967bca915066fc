"""The one gate that readings of every format pass."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np

from stillmark.readings import MAX_MAGNITUDE, Batch, Reason, Reject
from stillmark.times import micros
from stillmark.topics import MAX_NAME_LENGTH, channel_name

EARLIEST, LATEST = (micros(datetime(year, 1, 1, tzinfo=UTC)) for year in (1800, 2200))
OUTSIDE_THE_YEARS = "the time lies outside the years 1800 to 2200"
EXCERPT = 256
"""How many bytes of a file's line a reject keeps."""


def clip(name: str) -> str:
    """Shorten a name that is too long anyway, so that copying it for each reading costs nothing."""
    return name[: MAX_NAME_LENGTH + 1]


def quoted(thing: object) -> str:
    """A short, printable form of what a station sent, for a reject's detail."""
    if isinstance(thing, dict | list):
        return "an object" if isinstance(thing, dict) else "a list"
    if isinstance(thing, int) and thing.bit_length() > 128:
        return "a huge number"
    return repr(thing[:60] if isinstance(thing, str | bytes) else thing)


def checked(batch: Batch, origin: Callable[[int], tuple[str, bytes]]) -> Batch:
    """The batch with each unusable reading turned into a reject, and only the names still in use.

    `origin` gives a row's source and payload. A sigma that is not positive counts as not stated.
    """
    rows, rejects = batch.rows, batch.rejects
    names = [_escaped(clip(name)) for name in batch.names]
    with np.errstate(invalid="ignore"):
        rows["sigma"][~((rows["sigma"] > 0) & (rows["sigma"] <= MAX_MAGNITUDE))] = np.nan
    good = (np.abs(rows["value"]) <= MAX_MAGNITUDE) & (rows["time"] >= EARLIEST) & (rows["time"] < LATEST)
    named = [0 < len(name) <= MAX_NAME_LENGTH for name in names]
    if not all(named):
        good &= np.array(named)[rows["channel"]]
    if not good.all():
        for index in np.flatnonzero(~good).tolist():
            channel, time, value, _ = rows[index].item()
            rejects.append(_reject(names[channel], time, value, *origin(index)))
        rows = rows[good]
    used = np.bincount(rows["channel"], minlength=len(names)).astype(bool)
    if not used.all() or names != batch.names or len(set(names)) < len(names):
        index_of: dict[str, int] = {}
        codes = [index_of.setdefault(n, len(index_of)) if u else -1 for n, u in zip(names, used, strict=True)]
        rows["channel"] = np.array(codes, np.int64)[rows["channel"]]
        names = list(index_of)
    if not batch.units:
        return Batch(names, rows, rejects)
    units = {_escaped(clip(name)): _tidy_unit(unit) for name, unit in batch.units.items()}
    units = {name: units[name] for name in names if units.get(name)}
    others = (
        ((_escaped(clip(n)), time, value), unit) for (n, time, value), unit in batch.other_units.items()
    )
    return Batch(
        names, rows, rejects, units, {key: _tidy_unit(unit) for key, unit in others if key[0] in units}
    )


def _tidy_unit(unit: str) -> str:
    return _escaped(unit.strip()[:40])


_escaped = lru_cache(maxsize=65_536)(channel_name)


def _reject(name: str, time: int, value: float, source: str, payload: bytes) -> Reject:
    known_time = time if EARLIEST <= time < LATEST else None
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        reason, detail = Reason.BAD_NAME, f"a channel's name needs 1 to {MAX_NAME_LENGTH} characters"
    elif known_time is None:
        reason, detail = Reason.BAD_TIME, OUTSIDE_THE_YEARS
    elif np.isfinite(value):
        reason, detail = Reason.OUT_OF_RANGE, f"{value:g} is beyond ±{MAX_MAGNITUDE:g}, which marks a fault"
    else:
        reason, detail = Reason.NOT_A_NUMBER, f"{value} is not a finite number"
    return Reject(reason, detail, source, name[:MAX_NAME_LENGTH], known_time, payload)
