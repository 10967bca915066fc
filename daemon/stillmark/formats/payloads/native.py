"""Stillmark's own payloads: a bare number, an object of numbers, or a list of such objects."""

import re
from typing import Any

from stillmark.formats.checks import quoted
from stillmark.formats.incoming import Incoming, Refusal, as_number, leaves
from stillmark.formats.vocabulary import TIME_KEYS, sigma_fields
from stillmark.readings import Reason

_VERSION = re.compile("version|firmware|^(fw|sw|hw|ver)$", re.IGNORECASE)


def read(incoming: Incoming) -> None:
    payload = incoming.message.payload
    bare = as_number(payload.decode("ascii", "replace").rstrip("\0")) if len(payload) < 100 else None
    content = incoming.json() if bare is None else bare
    for item in content if isinstance(content, list) else [content]:
        with incoming.item:
            if isinstance(item, dict):
                read_record(incoming, item)
            elif isinstance(content, list):
                raise Refusal(
                    Reason.MALFORMED, f"a list holds objects with a time and a value, not {quoted(item)}"
                )
            else:
                read_record(incoming, {"value": item})


def read_record(incoming: Incoming, record: dict[str, Any]) -> None:
    """Every number in the object is a reading. The field `value` is the channel itself."""
    fields = dict(leaves(record))
    lookup = fields.copy().get
    spelling = {name.lower(): name for name in fields}
    main = spelling.get("value")
    if main is None and "value" in record:
        raise Refusal(
            Reason.NOT_A_NUMBER, f"`value` is {quoted(record['value'])}", incoming.channel("", lookup)
        )
    time = _take_time(incoming, fields, spelling, incoming.channel("", lookup))
    all_quoted = not any(type(value) in (int, float) for value in fields.values())
    names = [name for name, value in fields.items() if name == main or _is_reading(name, value, all_quoted)]
    if not names:
        raise Refusal(
            Reason.NOT_A_NUMBER, "the object holds no number to read", incoming.channel("", lookup), time
        )
    sigmas = sigma_fields([*names, *(name for key, name in spelling.items() if "sigma" in key)])
    unit = fields.get(spelling.get("unit", ""))
    not_readings = {*sigmas.values(), spelling.get("sigma"), spelling.get("unit"), *incoming.labels}
    for name in names:
        if name not in not_readings:
            channel = incoming.channel("" if name == main else name, lookup)
            sigma = fields[sigmas[name]] if name in sigmas else None
            incoming.add(channel, time, fields[name], sigma, unit if main in (None, name) else None)


def _is_reading(name: str, value: object, all_quoted: bool) -> bool:
    """Among real numbers, quoted whole ones are serials; so is a quoted version."""
    if not isinstance(value, str):
        return not isinstance(value, bool)
    return as_number(value) is not None and (all_quoted or not (value.isdigit() or _VERSION.search(name)))


def _take_time(incoming: Incoming, fields: dict[str, object], spelling: dict[str, str], channel: str) -> int:
    wanted = incoming.source.time
    keys = [wanted] if wanted else [spelling[key] for key in TIME_KEYS if key in spelling]
    if not keys and (short := fields.get("t")) is not None:
        number = as_number(short)  # A small "t" is a temperature.
        keys = ["t"] if (number is None and isinstance(short, str)) or (number or 0) > 1e9 else []
    if not keys:
        return incoming.arrival(channel)
    if keys[0] not in fields:
        raise Refusal(Reason.BAD_TIME, f"the time field `{wanted}` is missing", channel)
    stamp, *others = (fields.pop(key) for key in keys)
    if isinstance(stamp, str) and stamp[2:3] == ":" and others:
        stamp = f"{others[-1]}T{stamp}"  # The date is in a field of its own.
    try:
        return incoming.time(stamp, channel)
    except Refusal as refusal:
        refusal.channel = channel
        raise
