"""Which of several files continue one history, and which are different stations with like columns."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np

from stillmark.arrays import Rows
from stillmark.formats.part import Part
from stillmark.readings import READING, Batch

_KEPT = 2048
"""Readings kept from each end of a file, and from all over it, to compare with other files."""
_SEAM = 5
"""A file continues another if it starts within this many of their usual intervals."""
_DATING = re.compile(
    r"(?<![A-Za-z\d])(\d+|\d{8}T\d+Z?)(?![A-Za-z\d])|(19|20)\d\d(\d\d){0,5}(?!\d)"
    r"|(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|nov(ember)?|dec(ember)?|part|week|month|day|old|new|backup|copy|sheet)\d*(?![a-z])",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?<![A-Za-z])(?![QH][1-4]\b)[A-Z]+-?\d")


@dataclass
class Station:
    parts: list[Part]
    prefix: str = ""
    """Empty unless another station has a channel of the same name."""


@dataclass
class _Outline:
    """Enough of a file to compare it with another, however long it is."""

    part: Part
    label: str
    names: dict[str, int] = field(default_factory=dict)
    some: Rows = field(default_factory=lambda: np.empty(0, READING))
    count: int = 0
    start: int = 0
    end: int = 0

    def add(self, batch: Batch) -> None:
        if not len(batch.rows):
            return
        self.names |= {name: hash(name) for name in batch.names}
        rows = batch.rows.copy()
        rows["channel"] = np.array([self.names[name] for name in batch.names])[rows["channel"]]
        self.count += len(rows)
        rows = np.concatenate([self.some, rows])
        self.start, self.end = int(rows["time"].min()), int(rows["time"].max())
        if len(rows) > 3 * _KEPT:
            orders = (rows["time"], -rows["time"], _identities(rows))
            rows = rows[np.unique([np.argpartition(order, _KEPT)[:_KEPT] for order in orders])]
        self.some = rows

    @property
    def interval(self) -> float:
        return (self.end - self.start) / max(self.count / len(self.names) - 1, 1)


def _identities(rows: Rows) -> np.ndarray:
    """A hash of channel and time, so that two files keep the same readings of those that they share."""
    mixed = (rows["time"] ^ rows["channel"]).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)


def _clash(one: _Outline, other: _Outline) -> bool:
    """Whether the two cannot be one history: they cover the same time, and not with the same readings."""
    if one.end < other.start or other.end < one.start or one.names.keys().isdisjoint(other.names):
        return False
    _, left, right = np.intersect1d(_identities(one.some), _identities(other.some), return_indices=True)
    differing = np.sum(~np.isclose(one.some["value"][left], other.some["value"][right], rtol=1e-14, atol=0))
    if one.part.names_channels and other.part.names_channels:
        return bool(
            differing > max(len(left) / 2, 2)
        )  # Names in rows are deliberate: only proof overrides them.
    return not len(left) or bool(differing > len(left) / 10)


def _continues(earlier: list[_Outline], later: list[_Outline]) -> bool:
    gap = min(outline.start for outline in later) - max(outline.end for outline in earlier)
    both = earlier + later
    if len({o.label for o in both if o.part.station or _CODE.search(o.label)}) > 1:
        return False
    return gap <= _SEAM * max(outline.interval for outline in both)


def find_stations(parts: Sequence[Part], read: Callable[[Part], Iterable[Batch]]) -> list[Station]:
    """Group the parts, each group in time order. See "Several files" in docs/files.md for the rule."""
    if len(parts) == 1:
        return [Station(list(parts))]
    titles = _titles(parts)
    outlines = []
    for part in parts:
        undated = re.sub(r"[\s_.()-]*\0[\s_.()\0-]*", "_", _DATING.sub("\0", titles[part])).strip("_/")
        outlines.append(_Outline(part, part.station or ("" if part.names_channels else undated)))
        for batch in read(part):
            outlines[-1].add(batch)
    stations = [Station([outline.part]) for outline in outlines if not outline.count]
    for family in _families(
        sorted((o for o in outlines if o.count), key=lambda o: (o.start, titles[o.part]))
    ):
        groups = _histories(family)
        names = [_name(group, titles) for group in groups] if len(groups) > 1 else [""]
        repeated = {name for name, count in Counter(names).items() if count > 1}
        for group, name in zip(groups, names, strict=True):
            stations.append(
                Station([o.part for o in group], titles[group[0].part] if name in repeated else name)
            )
    return stations


def _titles(parts: Sequence[Part]) -> dict[Part, str]:
    """Each part's path below the folder that all share, as short as still tells it from the others."""
    paths = {part: Path(os.path.abspath(part.path)) for part in parts}  # noqa: PTH100 (a link keeps its name)
    folder = os.path.commonpath([path.parent for path in paths.values()])
    sheets = Counter(paths.values())
    stems = Counter(path.with_suffix("") for path in sheets)
    titles = {}
    for part, path in paths.items():
        file = (
            (path.with_suffix("") if stems[path.with_suffix("")] == 1 else path)
            .relative_to(folder)
            .as_posix()
        )
        titles[part] = (
            file if sheets[path] == 1 else part.sheet if len(sheets) == 1 else f"{file}/{part.sheet}"
        )
    return titles


def _families(outlines: list[_Outline]) -> list[list[_Outline]]:
    """Files that are linked by channels of the same name. Other files cannot be confused with them."""
    families: list[tuple[set[str], list[_Outline]]] = []
    for outline in outlines:
        linked = [family for family in families if not family[0].isdisjoint(outline.names)]
        families = [family for family in families if family[0].isdisjoint(outline.names)]
        names = set(outline.names).union(*(family[0] for family in linked))
        families.append((names, [*(o for family in linked for o in family[1]), outline]))
    return [sorted(members, key=lambda outline: outline.start) for _, members in families]


def _histories(family: list[_Outline]) -> list[list[_Outline]]:
    by_label = defaultdict(list)
    for outline in family:
        by_label[outline.label].append(outline)
    groups = []
    for alike in by_label.values():
        # If piezo_1 and piezo_2 clash, the number names the station, and only dates may be set aside.
        groups += [alike] if not _any_clash(alike) else _split_by_numbers(alike)
    groups.sort(key=lambda group: group[0].start)
    merged = [groups[0]]
    if len(groups) > 1 and not _any_clash(family):
        for _, later in pairwise(groups):
            if _continues(merged[-1], later):
                merged[-1] = merged[-1] + later
            else:
                merged.append(later)
        return merged
    return groups


def _any_clash(outlines: list[_Outline]) -> bool:
    return any(_clash(one, other) for one, other in combinations(outlines, 2))


def _split_by_numbers(alike: list[_Outline]) -> list[list[_Outline]]:
    groups: dict[str, list[_Outline]] = defaultdict(list)
    for outline in alike:
        title = f"{outline.part.path.with_suffix('')} {outline.part.sheet}"
        groups[re.sub(r"(?<!\d)(19|20)\d\d([-_.]?\d\d){0,5}(?!\d)", "", title)].append(outline)
    return [g for group in groups.values() for g in ([[o] for o in group] if _any_clash(group) else [group])]


def _name(group: list[_Outline], titles: dict[Part, str]) -> str:
    first = group[0]
    return first.part.station or (len(group) > 1 and first.label) or titles[first.part]
