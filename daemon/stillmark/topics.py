"""MQTT's wildcards, which select topics and channels alike, and what a channel may be called."""

import re
from collections.abc import Iterable
from functools import cache

MAX_NAME_LENGTH = 200
# Brokers drop a client that publishes to a topic with a wildcard, a control character or a non-character.
_NON_CHARACTERS = "".join(f"{chr(plane << 16 | 0xFFFE)}{chr(plane << 16 | 0xFFFF)}" for plane in range(17))
_FORBIDDEN = re.compile(f"[+#\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff\\ufdd0-\\ufdef{_NON_CHARACTERS}]")


def matches(pattern: str, name: str) -> bool:
    """
    >>> matches("dam/+/x", "dam/p1/x"), matches("dam/#", "dam"), matches("dam/+", "dam/p1/x")
    (True, True, False)
    """
    return _expression(pattern).fullmatch(name) is not None


class Patterns:
    """Many patterns, searched in a time that does not grow with their number.

    >>> Patterns(["dam/#", "dam/crest", "+/toe", "dam/crest/#"]).matching("dam/crest")
    (0, 1, 3)
    """

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._ends: list[int] = []
        self._branches: dict[str, Patterns] = {}
        for index, pattern in enumerate(patterns):
            node = self
            for level in pattern.split("/"):
                node = node._branches.setdefault(level, Patterns())
            node._ends.append(index)

    def matching(self, name: str) -> tuple[int, ...]:
        """Their indices, in order."""
        if not self._branches:
            return ()
        nodes, open_ended = [self], []
        for level in name.split("/"):
            open_ended += _below(nodes, "#")
            nodes = _below(nodes, level) + _below(nodes, "+")
        return tuple(sorted({i for node in nodes + open_ended + _below(nodes, "#") for i in node._ends}))


def _below(nodes: list[Patterns], level: str) -> list[Patterns]:
    return [node._branches[level] for node in nodes if level in node._branches]


def is_literal(pattern: str) -> bool:
    return "+" not in pattern and "#" not in pattern


def check_pattern(pattern: str) -> str:
    *levels, last = pattern.split("/")
    literal = [level for level in levels if level != "+"] + ([] if last in ("+", "#") else [last])
    if not pattern or any(_FORBIDDEN.search(level) for level in literal):
        raise ValueError(
            f"{pattern!r} is no MQTT filter: + stands for one whole level, and # only at the end"
        )
    return pattern


def channel_name(text: str) -> str:
    """The text with each character that a topic cannot hold written as in a URL.

    >>> channel_name("gauge #2")
    'gauge %232'
    """
    return _FORBIDDEN.sub(lambda found: f"%{ord(found[0]):02X}", text)


@cache
def _expression(pattern: str) -> re.Pattern[str]:
    levels = ["[^/]*" if level == "+" else re.escape(level) for level in pattern.split("/")]
    if levels[-1] == re.escape("#"):
        return re.compile("/".join(levels[:-1]) + "(/.*)?" if levels[:-1] else ".*", re.DOTALL)
    return re.compile("/".join(levels))
