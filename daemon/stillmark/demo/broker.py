"""A broker on loopback, for the demo and the tests. It keeps nothing on disk, so it is not for a real site."""

import socket
from typing import Any

from stillmark.errors import InputError

LOOPBACK = "127.0.0.1"


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return probe.getsockname()[1]


def embedded_broker(port: int) -> Any:
    """A context manager. The broker speaks MQTT 3.1.1, in a child process that ends with this one."""
    try:
        from iotcore import Broker
    except ImportError:
        raise InputError("the demo needs its broker: install stillmark[demo]") from None
    return Broker(port=port, listen=LOOPBACK, max_payload_size=16_000_000)
