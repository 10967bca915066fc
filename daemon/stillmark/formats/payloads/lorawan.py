"""What the uplinks of LoRaWAN network servers have in common."""

from typing import Any

from stillmark.formats.incoming import Incoming, Refusal, leaves
from stillmark.readings import Reason


def read_uplink(incoming: Incoming, decoded: Any, received: object, labels: dict[str, Any]) -> None:
    """`decoded` is the output of the server's payload decoder. A configured `time` is a path within it."""
    if not isinstance(decoded, dict):
        raise Refusal(
            Reason.MALFORMED, "the uplink is not decoded: give the device a payload formatter or codec"
        )
    fields = dict(leaves(decoded))
    if (path := incoming.source.time) and path not in fields:
        raise Refusal(Reason.BAD_TIME, f"the time field `{path}` is missing")
    stamp = fields.pop(path) if path else received
    time = incoming.arrival() if stamp is None and not path else incoming.time(stamp)
    for name, value in fields.items():
        incoming.add_field(name, time, value, labels.get)
