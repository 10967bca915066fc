"""A publisher of ready-made MQTT 3.1.1 packets, since no Python client is five times as fast as the daemon."""

import socket
import struct
import threading
import time
from contextlib import suppress

from stillmark.demo.broker import LOOPBACK
from tests.service.rig import START

CHANNELS = 100


class Firehose:
    def __init__(self, port, readings_to_a_message=1):
        self._socket = socket.create_connection((LOOPBACK, port))
        self._socket.sendall(_packet(0x10, _text("MQTT") + b"\x04\x02\x02\x58" + _text("firehose")))
        assert self._socket.recv(4) == b"\x20\x02\x00\x00"
        self._size, self._made = readings_to_a_message, 0
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()

    def prepare(self, messages, qos):
        """In bursts of one message for each channel."""
        rounds = range(self._made, self._made + messages // CHANNELS)
        self._made = rounds.stop
        return [self._burst(round_, qos) for round_ in rounds]

    def send(self, bursts, rate):
        """`rate` is in messages a second."""
        began = time.monotonic()
        for number, burst in enumerate(bursts):
            time.sleep(max(0, began + number * CHANNELS / rate - time.monotonic()))
            self._socket.sendall(burst)
        self.seconds = time.monotonic() - began

    def _burst(self, round_, qos):
        ticks = range(round_ * self._size, (round_ + 1) * self._size)
        # Parabolas, on every channel at once: the most work that readings can give the forecast.
        readings = ",".join(f'{{"time": {START + tick}, "value": {tick**2 % 1009 / 1000}}}' for tick in ticks)
        payload = (f"[{readings}]" if self._size > 1 else readings).encode()
        packets = []
        for channel in range(CHANNELS):
            packet_id = struct.pack("!H", (round_ * CHANNELS + channel) % 65_535 + 1) * qos
            packets.append(_packet(0x30 | qos << 1, _text(f"sensors/flood/{channel}") + packet_id + payload))
        return b"".join(packets)

    def _discard_acknowledgements(self):
        with suppress(OSError):
            while self._socket.recv(65_536):
                pass


def _packet(kind, body):
    """Of under 16 kB."""
    high, low = divmod(len(body), 128)
    return bytes((kind, low | 128, high) if high else (kind, low)) + body


def _text(text):
    return struct.pack("!H", len(text)) + text.encode()
