"""The settings that were in force at any time, and each change of them in the audit log."""

from collections.abc import Iterator
from typing import Any

from msgspec import json

from stillmark.config.settings import Settings, SiteSettings
from stillmark.pipeline.audit.actions import Actions
from stillmark.store.store import Store
from stillmark.times import BEGINNING

_NAMING = ("name", "match", "topic", "since")
"""The keys that tell an entry from the others of its section."""


def log_settings(store: Store, actions: Actions, settings: Settings, now: int) -> bool:
    """True if they have changed. Secrets are written masked, so a change of one alone leaves no entry."""
    dump = settings.model_dump(mode="json", exclude_unset=True)
    if "url" in dump.get("mqtt", ()):
        dump["mqtt"]["url"] = settings.mqtt.address
    found = store.db.execute("SELECT settings FROM settings ORDER BY rowid DESC LIMIT 1").fetchone()
    if found is None:
        # A store of format 1 knows only its last settings for the site.
        outside = {key: value for key, value in dump.items() if key not in SiteSettings.model_fields}
        first = outside | json.decode(store.memory["site"]) if "site" in store.memory else dump
        found = (json.encode(first),)
        store.db.execute("INSERT INTO settings VALUES (?, ?)", (BEGINNING, *found))
    if changes := tuple(_changes("", json.decode(found[0]), dump)):
        store.db.execute("INSERT INTO settings VALUES (?, ?)", (now, json.encode(dump)))
        actions.add(kind="settings", at=now, author="stillmark", comment="", channel="", changes=changes)
    return bool(changes)


def site_at(store: Store, time: int) -> SiteSettings | None:
    query = "SELECT settings FROM settings WHERE at <= ? ORDER BY rowid DESC LIMIT 1"
    if (found := store.db.execute(query, (time,)).fetchone()) is None:
        return None
    site = {key: value for key, value in json.decode(found[0]).items() if key in SiteSettings.model_fields}
    return SiteSettings.model_validate_json(json.encode(site))


def _changes(place: str, old: Any, new: Any) -> Iterator[str]:
    """
    >>> list(_changes("", {"alarms": [{"name": "a", "watch": 1}]}, {"alarms": [{"name": "a", "watch": 2}]}))
    ['alarms a watch: 1 to 2']
    """
    if old == new:
        return
    if _is_section(old or new) and _is_section(new or old):
        before, after = _by_name(old or []), _by_name(new or [])
        for name in {**before, **after}:
            if name in before and name in after:
                yield from _changes(f"{place} {name}", before[name], after[name])
            else:
                verb, entry = ("added", after[name]) if name in after else ("removed", before[name])
                yield f"{place} {name}: {verb} {_text(entry)}"
        if [name for name in before if name in after] != [name for name in after if name in before]:
            yield f"{place}: the order has changed"
    elif isinstance(old or new, dict) and isinstance(new or old, dict):
        old, new = old or {}, new or {}
        for key in {**old, **new}:
            yield from _changes(f"{place} {key}".lstrip(), old.get(key), new.get(key))
    elif old or new or None in (old, new):
        yield f"{place}: {_text(old)} to {_text(new)}"


def _is_section(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)


def _by_name(entries: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    named: dict[str, dict[str, Any]] = {}
    for number, entry in enumerate(entries, 1):
        name = " ".join(str(entry[key]) for key in _NAMING if entry.get(key))
        named[f"{name} #{number}".lstrip() if not name or name in named else name] = entry
    return named


def _text(value: Any) -> str:
    return "unset" if value is None else json.encode(value).decode()
