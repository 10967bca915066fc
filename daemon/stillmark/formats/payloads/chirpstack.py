"""Uplinks from ChirpStack, version 4."""

from stillmark.formats.incoming import Incoming
from stillmark.formats.payloads.lorawan import read_uplink


def read(incoming: Incoming) -> None:
    content = incoming.json()
    device = content["deviceInfo"]
    if not content.get("fPort") and not content.get("object"):
        incoming.expects_readings = False  # A join, a status or a frame of MAC commands.
        return
    labels = {
        "application": device.get("applicationName"),
        "device": device.get("deviceName"),
        "eui": device["devEui"],
    }
    read_uplink(incoming, content.get("object"), content.get("time"), labels)
