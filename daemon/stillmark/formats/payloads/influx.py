"""InfluxDB line protocol."""

import re

from stillmark.formats.checks import quoted
from stillmark.formats.incoming import Incoming, Refusal, as_number
from stillmark.formats.payloads.telegraf import add_point
from stillmark.readings import Reason

_KEY = r"(?:[^\\ ,=]++|\\.)++"
_VALUE = r'"(?:[^\\"]++|\\.)*+"|(?:[^\\ ,]++|\\.)++'
_PAIR = re.compile(rf"({_KEY})=({_VALUE})")
_POINT = re.compile(
    rf"((?:[^\\ ,]++|\\.)++)((?:,{_KEY}=(?:[^\\ ,]++|\\.)++)*+) ++((?:,?{_KEY}=(?:{_VALUE}))++)(?: ++(\S++))?"
)
_FLAGS = ("t", "f", "true", "false")


def read(incoming: Incoming) -> None:
    for line in map(str.strip, incoming.lines()):
        if line and not line.startswith("#"):
            with incoming.item:
                _read_point(incoming, line)


def _read_point(incoming: Incoming, line: str) -> None:
    if "\ufffd" in line or not (found := _POINT.fullmatch(line)):
        raise Refusal(Reason.MALFORMED, f"{quoted(line)} is not line protocol in UTF-8")
    measurement, tag_set, field_set, stamp = found.groups()
    time = incoming.time(stamp) if stamp else incoming.arrival()
    tags = {_unescaped(key): _unescaped(value) for key, value in _PAIR.findall(tag_set)}
    fields = {
        _unescaped(key): as_number(text.removesuffix("i").removesuffix("u"))
        for key, text in _PAIR.findall(field_set)
        if text[0] != '"' and text.lower() not in _FLAGS
    }
    add_point(incoming, _unescaped(measurement), tags, fields, time)


def _unescaped(text: str) -> str:
    return re.sub(r"\\([ ,=\\])", r"\1", text) if "\\" in text else text
