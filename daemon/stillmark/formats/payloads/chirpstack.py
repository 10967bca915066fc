"""Uplinks from ChirpStack, version 4."""

from stillmark.formats.delivery import Delivery
from stillmark.formats.payloads.lorawan import read_uplink


def read(delivery: Delivery) -> None:
    content = delivery.json()
    device = content["deviceInfo"]
    if not content.get("fPort") and not content.get("object"):
        delivery.expects_readings = False  # A join, a status or a frame of MAC commands.
        return
    labels = {
        "application": device.get("applicationName"),
        "device": device.get("deviceName"),
        "eui": device["devEui"],
    }
    read_uplink(delivery, content.get("object"), content.get("time"), labels)
