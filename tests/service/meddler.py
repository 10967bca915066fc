"""A proxy on loopback that makes Mosquitto behave as other brokers do, by changing packets on their way."""

import socket
import threading
from contextlib import suppress
from typing import NamedTuple

from stillmark.demo.broker import LOOPBACK

CONNACK, PUBLISH, PUBACK, SUBSCRIBE = 2, 3, 4, 8


class Packet(NamedTuple):
    head: bytes
    body: bytes

    @property
    def kind(self):
        return self.head[0] >> 4

    @property
    def topic(self):
        return self.body[2 : 2 + int.from_bytes(self.body[:2])].decode() if self.kind == PUBLISH else ""

    def answer(self, code):
        """The PUBACK of this PUBLISH."""
        start = 2 + len(self.topic.encode())
        return Packet(b"\x40\x03", self.body[start : start + 2] + bytes([code]))


class Meddler:
    """`up` and `down` get each packet, and return those to pass on. They raise ConnectionError to hang up."""

    def __init__(self, broker):
        self._broker, self._listener = broker, socket.create_server((LOOPBACK, 0))
        self.url = f"mqtt://{LOOPBACK}:{self._listener.getsockname()[1]}"
        self.up = self.down = lambda packet: [packet]
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def reply(self, packet):
        self._near.sendall(b"".join(packet))

    def _accept(self):
        with suppress(OSError):
            while near := self._listener.accept()[0]:
                self._near, far = near, socket.create_connection((LOOPBACK, self._broker.port))
                for ends in ((near, far, "up"), (far, near, "down")):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, direction):
        with suppress(OSError, IndexError), source, source.makefile("rb") as stream:
            target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while head := stream.read(2):
                while head[-1] > 127:
                    head += bytes([stream.read(1)[0]])
                size = sum((byte & 127) << 7 * place for place, byte in enumerate(head[1:]))
                for packet in getattr(self, direction)(Packet(head, stream.read(size))):
                    target.sendall(b"".join(packet))
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
