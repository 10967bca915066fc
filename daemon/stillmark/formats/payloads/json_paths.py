"""Any JSON, through the paths that a source configures."""

from collections.abc import Iterator
from functools import partial

from stillmark.config.sources import Conditions, JsonReading
from stillmark.formats.checks import clip, quoted
from stillmark.formats.incoming import Incoming, Lookup, Refusal
from stillmark.formats.payloads import native
from stillmark.formats.vocabulary import TIME_KEYS
from stillmark.readings import Reason

Scopes = tuple[object, ...]
"""What encloses a value, the innermost first."""


def read(incoming: Incoming) -> None:
    if not incoming.source.readings:
        native.read(incoming)
        return
    content = incoming.json()
    for rule in incoming.source.readings:
        keys = rule.path.split(".")
        for top in content if isinstance(content, list) and keys[0] != "*" else [content]:
            for value, scopes, field, index in _follow(top, keys, (), "", ""):
                with incoming.item:
                    _read_value(incoming, rule, value, field, partial(_look_up, scopes, index))


def _follow(
    node: object, keys: list[str], scopes: Scopes, field: str, index: str
) -> Iterator[tuple[object, Scopes, str, str]]:
    """Each value at the path, with its scopes, its own key and what the last `*` stood for."""
    if not keys:
        yield node, scopes, field, index
    elif keys[0] == "*" and isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _follow(child, keys[1:], (node, *scopes), clip(str(key)), clip(str(key)))
    elif (child := _child(node, keys[0])) is not _ABSENT:
        yield from _follow(child, keys[1:], (node, *scopes), keys[0], index)


_ABSENT = object()


def _child(node: object, key: str) -> object:
    if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
        return node[int(key)]
    return node.get(key, _ABSENT) if isinstance(node, dict) else _ABSENT


def _look_up(scopes: Scopes, index: str, path: str) -> object:
    for node in scopes:
        for key in path.split("."):
            node = _child(node, key)
        if node is not _ABSENT:
            return node
    return index if path == "index" else None


def _unmet(conditions: Conditions, lookup: Lookup) -> str | None:
    return next((path for path, allowed in conditions if lookup(path) not in allowed), None)


def _read_value(incoming: Incoming, rule: JsonReading, value: object, field: str, lookup: Lookup) -> None:
    time_path = incoming.source.time or next((key for key in TIME_KEYS if lookup(key) is not None), None)
    is_swept_up = rule.path.endswith("*") and (
        isinstance(value, str | bool) or field in (time_path, rule.sigma)
    )
    if is_swept_up or _unmet(rule.where, lookup):
        return
    channel = incoming.channel(field, lookup, rule.channel)
    if time_path and lookup(time_path) is None:
        raise Refusal(Reason.BAD_TIME, f"the time field `{time_path}` is missing", channel)
    time = incoming.time(lookup(time_path), channel) if time_path else incoming.arrival(channel)
    if path := _unmet(rule.valid, lookup):
        raise Refusal(Reason.MARKED_INVALID, f"`{path}` is {quoted(lookup(path))}", channel, time)
    incoming.add(channel, time, value, rule.sigma and lookup(rule.sigma), rule.unit and lookup(rule.unit))
