"""Uplinks from The Things Stack, version 3."""

from stillmark.formats.delivery import Delivery
from stillmark.formats.payloads.lorawan import read_uplink


def read(delivery: Delivery) -> None:
    content = delivery.json()
    ids, uplink = content["end_device_ids"], content.get("uplink_message", {})
    if not uplink.get("f_port") and "decoded_payload" not in uplink:
        delivery.expects_readings = False  # A join, a downlink's receipt or a frame of MAC commands.
        return
    labels = {
        "application": ids.get("application_ids", {}).get("application_id"),
        "device": ids["device_id"],
        "eui": ids.get("dev_eui"),
    }
    read_uplink(
        delivery, uplink.get("decoded_payload"), uplink.get("received_at", content.get("received_at")), labels
    )
