"""SenML in JSON (RFC 8428)."""

from typing import Any

from stillmark.formats.checks import clip
from stillmark.formats.clocks import from_unix
from stillmark.formats.incoming import Incoming, Refusal
from stillmark.readings import Reason

_RELATIVE_BELOW = 2**28


def read(incoming: Incoming) -> None:
    pack = incoming.json()
    if any(isinstance(record, dict) and any(key.endswith("_") for key in record) for record in pack):
        raise Refusal(Reason.MALFORMED, "the pack has an extension that a reader must understand")
    base: dict[str, Any] = {"bn": "", "bt": 0, "bu": None, "bv": 0, "bs": 0}
    for record in pack if isinstance(pack, list) else [pack]:
        with incoming.item:
            base |= {key: record[key] for key in base.keys() & record.keys()}  # These hold until changed.
            if "v" in record or "s" in record:
                _read_record(incoming, record, base)


def _read_record(incoming: Incoming, record: dict[str, Any], base: dict[str, Any]) -> None:
    # Without a base name, only the topic tells one device's "temp" from another's.
    labels = {"station": "" if base["bn"] else incoming.naming.match}
    channel = incoming.channel(clip(base["bn"]) + clip(record.get("n", "")), labels.get)
    seconds = float(base["bt"]) + float(record.get("t", 0))
    time = (
        incoming.arrival(channel) + from_unix(seconds, "s")
        if seconds < _RELATIVE_BELOW
        else incoming.time(seconds)
    )
    if "v" in record:
        incoming.add(channel, time, _plus(record["v"], base["bv"]), unit=record.get("u", base["bu"]))
    if "s" in record:  # The value integrated over time: another quantity, in another unit.
        incoming.add(f"{channel}/sum", time, _plus(record["s"], base["bs"]))


def _plus(value: Any, base: Any) -> object:
    return value + base if type(value) in (int, float) else None
