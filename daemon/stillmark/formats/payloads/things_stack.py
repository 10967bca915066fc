"""Uplinks from The Things Stack, version 3."""

from stillmark.formats.incoming import Incoming, Refusal
from stillmark.formats.payloads.lorawan import read_uplink
from stillmark.readings import Reason


def read(incoming: Incoming) -> None:
    content = incoming.json()
    ids, uplink = content["end_device_ids"], content.get("uplink_message", {})
    if not uplink.get("f_port") and "decoded_payload" not in uplink:
        incoming.expects_readings = False  # A join, a downlink's receipt or a frame of MAC commands.
        return
    if content.get("simulated"):
        raise Refusal(Reason.MARKED_INVALID, "the uplink was simulated in the console, and measures nothing")
    labels = {
        "application": ids.get("application_ids", {}).get("application_id"),
        "device": ids["device_id"],
        "eui": ids.get("dev_eui"),
    }
    read_uplink(
        incoming, uplink.get("decoded_payload"), uplink.get("received_at", content.get("received_at")), labels
    )
