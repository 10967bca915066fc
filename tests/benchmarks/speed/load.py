"""A station and a consumer on bare sockets, so that the two cores go to what is being measured."""

import json
import socket
import struct
import threading
import time
from functools import lru_cache

import numpy as np

from stillmark.times import SECOND, iso
from tests.service.rig import LOOPBACK, START, wait_for

MARK = b'"estimate":'


def packet(kind, body):
    length, size = bytearray(), len(body)
    while size >> 7:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([kind, *length, size]) + body


def text(string):
    return struct.pack("!H", len(string)) + string.encode()


def connect(port):
    link = socket.create_connection((LOOPBACK, port))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    link.sendall(packet(0x10, text("MQTT") + bytes([4, 2, 0, 0]) + text("")))
    assert link.recv(4) == b"\x20\x02\0\0"
    return link


@lru_cache
def when(epoch):
    return iso((START + 600 * epoch) * SECOND)


def reading(channel, epoch, value, number):
    body = text(f"sensors/{channel}") + struct.pack("!H", number % 65535 + 1)
    return packet(0x32, body + f'{{"time":"{when(epoch)}","value":{value}}}'.encode())


def readings(channels, first, count):
    """QoS 1 packets, one reading in each, going round the channels."""
    values = np.random.default_rng(first).normal(20, 1, count).round(4).tolist()
    for number, value in enumerate(values, first):
        yield reading(f"site/c{number % channels}", number // channels, value, number)


def publish(port, packets):
    packets = list(packets)
    with connect(port) as link:
        for start in range(0, len(packets), 5000):
            link.sendall(b"".join(some := packets[start : start + 5000]))
            link.recv(4 * len(some), socket.MSG_WAITALL)


class Consumer:
    """Counts estimates as they come, and notes when."""

    def __init__(self, port, keep=False):
        self.count, self.marks, self.data, self._link = 0, [], [] if keep else None, connect(port)
        self._link.sendall(
            packet(0x82, b"\0\1" + text("stillmark/estimate/#") + b"\0" + text("stillmark/estimates") + b"\0")
        )
        self._thread = threading.Thread(target=self._listen, daemon=True)
        self._thread.start()

    def _listen(self):
        edge = b""
        while data := self._link.recv(1 << 20):
            self.count += (edge + data).count(MARK)
            edge = (edge + data)[1 - len(MARK) :]
            self.marks.append((time.perf_counter(), self.count))
            if self.data is None:
                time.sleep(0.005)
            else:
                self.data.append(data)

    def close(self):
        self._link.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._link.close()

    def wait_for(self, count):
        """Returns when the count was reached."""
        while self.count < count:
            before = self.count
            wait_for(lambda before=before: self.count > before, 30, f"estimate {before + 1} of {count}")
        return self.marks[-1][0]

    def arrivals(self):
        """When each (channel, time) was heard."""
        stream, ends = b"".join(self.data), np.cumsum([len(data) for data in self.data])
        heard, at = {}, 0
        while (at := stream.find(b'{"time"', at)) >= 0:
            record = json.loads(stream[at : (at := stream.index(b"}", at) + 1)])
            heard[record["channel"], record["time"]] = self.marks[np.searchsorted(ends, at)][0]
        return heard
