"""Which of several files continue one history, and which are different stations with like columns.

The rule is stated under "Several files" in docs/files.md. In doubt it keeps files apart, which the user sees
at once in the channels' names; a wrong merger would pass for movement.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stillmark.arrays import Ints, Rows
from stillmark.formats.part import Part
from stillmark.readings import READING, Batch

_KEPT = 2048
"""Readings kept from each end of a file, and from all over it, to compare with other files."""
_SEAM = 5
"""A file continues another if it starts within this many of their usual intervals."""
_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|oct(ober)?|(sept?|nov|dec)(ember)?"
)
_DATING = re.compile(
    r"(?<!\d)(\d\d[-_.]){0,2}(19|20)\d\d([-_.T ]?\d\d){0,5}Z?(?!\d)|\(\d+\)"
    rf"|(?<![a-z])({_MONTH}|part|week|month|day|old|new|backup|copy)([-_ ]?\d+)?(?![a-z\d])",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?<![A-Za-z])(?![QH][1-4]\b)[A-Z]+-?\d")


class Station(NamedTuple):
    parts: list[Part]
    prefix: str = ""
    """Empty unless another station has a channel of the same name."""


@dataclass
class _Outline:
    """Enough of a file to compare it with another, however long it is."""

    part: Part
    title: str = ""
    names: set[str] = field(default_factory=set)
    some: Rows = field(default_factory=lambda: np.empty(0, READING))
    count: int = 0
    start: int = 0
    end: int = 0

    def add(self, batch: Batch) -> None:
        if not len(batch.rows):
            return
        self.names.update(batch.names)
        self.count += len(batch.rows)
        rows = batch.rows.copy()
        rows["channel"] = np.array([hash(name) for name in batch.names])[rows["channel"]]
        rows = np.concatenate([self.some, rows])
        self.start, self.end = int(rows["time"].min()), int(rows["time"].max())
        if len(rows) > 3 * _KEPT:
            orders = (rows["time"], -rows["time"], _identities(rows))
            rows = rows[np.unique([np.argpartition(order, _KEPT)[:_KEPT] for order in orders])]
        self.some = rows

    @property
    def interval(self) -> float:
        return (self.end - self.start) / max(self.count / len(self.names) - 1, 1)

    @property
    def label(self) -> str:
        """What the files of one station have in common."""
        if self.part.station or self.part.names_channels:
            return self.part.station
        return undated(self.title)


def undated(title: str) -> str:
    """
    >>> undated("north_2024-05 (2)")
    'north'
    """
    return re.sub(r"[\s_.-]*\0[\s_.\0-]*", "_", _DATING.sub("\0", title)).strip("_/")


def find_stations(parts: Sequence[Part], read: Callable[[Part], Iterable[Batch]]) -> list[Station]:
    outlines = [_Outline(part) for part in parts]
    for outline in outlines:
        for batch in read(outline.part):
            outline.add(batch)
    stations = []
    for family in _families(outlines):
        _give_titles(family)
        histories = _histories(family)
        names = [h[0].part.station or (len(h) > 1 and h[0].label) or h[0].title for h in histories]
        for history, name in zip(histories, names, strict=True):
            prefix = "" if len(histories) == 1 else name if names.count(name) == 1 else history[0].title
            stations.append(Station([outline.part for outline in history], prefix))
    return stations


def _families(outlines: list[_Outline]) -> list[list[_Outline]]:
    """Files that are linked by channels of the same name, each family in time order."""
    families: list[tuple[set[str], list[_Outline]]] = []
    for outline in outlines:
        linked = [family for family in families if not family[0].isdisjoint(outline.names)]
        families = [family for family in families if family[0].isdisjoint(outline.names)]
        names = outline.names.union(*(family[0] for family in linked))
        families.append((names, [*(member for family in linked for member in family[1]), outline]))
    return [sorted(members, key=lambda member: (member.start, member.part.path)) for _, members in families]


def _give_titles(family: list[_Outline]) -> None:
    """Each part's path below the folder that all share, as short as still tells it from the others."""
    paths = [Path(os.path.normpath(outline.part.path.absolute())) for outline in family]
    folder = os.path.commonpath([path.parent for path in paths])
    sheets = Counter(paths)
    stems = Counter(path.with_suffix("") for path in sheets)
    for outline, path in zip(family, paths, strict=True):
        file = (
            (path.with_suffix("") if stems[path.with_suffix("")] == 1 else path)
            .relative_to(folder)
            .as_posix()
        )
        sheet = outline.part.sheet
        outline.title = file if sheets[path] == 1 else sheet if len(sheets) == 1 else f"{file}/{sheet}"


def _histories(family: list[_Outline]) -> list[list[_Outline]]:
    by_label = defaultdict(list)
    for outline in family:
        by_label[outline.label, outline.part.serial].append(outline)
    if _any_clash(family):
        # There are several stations here, so a seam may be chance, and only the labels count.
        return [
            h for alike in by_label.values() for h in ([[o] for o in alike] if _any_clash(alike) else [alike])
        ]
    first, *others = by_label.values()
    histories = [first]
    for later in others:
        if _continues(histories[-1], later):
            histories[-1] += later
        else:
            histories.append(later)
    return histories


def _any_clash(outlines: list[_Outline]) -> bool:
    return any(_clash(one, other) for one, other in combinations(outlines, 2))


def _clash(one: _Outline, other: _Outline) -> bool:
    """Whether the two cannot be one history: they cover the same time, and not with the same readings."""
    if one.end < other.start or other.end < one.start or one.names.isdisjoint(other.names):
        return False
    _, left, right = np.intersect1d(_identities(one.some), _identities(other.some), return_indices=True)
    differing = np.sum(~np.isclose(one.some["value"][left], other.some["value"][right], rtol=1e-14, atol=0))
    if one.part.names_channels and other.part.names_channels:
        return bool(
            differing > max(len(left) / 2, 2)
        )  # Names in rows are deliberate: only proof overrides them.
    return not len(left) or bool(differing > len(left) / 10)


def _continues(earlier: list[_Outline], later: list[_Outline]) -> bool:
    both = earlier + later
    if len({outline.label for outline in both if outline.part.station or _CODE.search(outline.label)}) > 1:
        return False
    if len({outline.part.serial for outline in both} - {""}) > 1:
        return False
    gap = later[0].start - max(outline.end for outline in earlier)
    return gap <= _SEAM * max(outline.interval for outline in both)


def _identities(rows: Rows) -> Ints:
    """A hash of channel and time, so that two files keep the same readings of those that they share."""
    mixed = (rows["time"] ^ rows["channel"]).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return ((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)).view(np.int64)
