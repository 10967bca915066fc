"""What to subscribe to. A broker may send a message once for each filter that matches it (MQTT 5.0, 3.3.4)."""

from collections.abc import Iterable
from itertools import zip_longest


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that match all that these do, and of which no two match the same topic.

    >>> disjoint(["sensors/gnss/#", "sensors/#", "lab/+/x", "lab/a/+", "lab/a"])
    ['sensors/#', 'lab/+/+', 'lab/a']
    """
    kept: list[str] = []
    for wanted in filters:
        while other := next((other for other in kept if _overlap(wanted, other)), None):
            kept.remove(other)
            wanted = _union(wanted, other)
        kept.append(wanted)
    return kept


def _overlap(first: str, second: str) -> bool:
    if first.startswith("$") != second.startswith("$"):
        return False  # no wildcard matches a leading $
    for levels in zip_longest(first.split("/"), second.split("/")):
        if "#" in levels:
            return True
        if None in levels or (levels[0] != levels[1] and "+" not in levels):
            return False
    return True


def _union(first: str, second: str) -> str:
    """The narrowest filter that covers two which overlap."""
    levels: list[str] = []
    for one, other in zip_longest(first.split("/"), second.split("/")):
        if "#" in (one, other):
            return "/".join([*levels, "#"])
        levels.append(one if one == other else "+")
    return "/".join(levels)
