"""PUBLISH and PUBACK, the two packets that every reading costs (MQTT 5.0, sections 2.1, 3.3 and 3.4).

paho spends more on each than the engine spends on a reading, so they are framed here, in bulk.
Every other packet, and the session itself, remain paho's.
"""

import struct
from collections.abc import Callable, Iterable, Sequence

PUBLISH, PUBACK, PUBREC, PINGRESP = 3, 4, 5, 13
PING = b"\xc0\x00"
LARGEST_PACKET, OVERHEAD = 268_435_460, 10
"""The protocol's limit, and the most that we add to a topic and a payload."""
EXACTLY_ONCE = 1 << 16
"""Added to the packet id of a message at QoS 2."""
KEPT_BYTES = 8 << 20
"""Of a longer packet, the rest is thrown away as it arrives. What is kept is still too large to be a reading."""
_QOS_1, _QOS_2, _RETAIN, _DUPLICATE = 0b0010, 0b0100, 0b0001, 0b1000
_TOO_SHORT = "a packet is shorter than its parts"

Outgoing = tuple[str, bytes, bool]
"""A topic, a payload, and whether to retain it."""
OnMessage = Callable[[str, bytes, bool, int], None]
"""Gets a topic, a payload, the retain flag, and a packet id: 0 at QoS 0, and negative for a possible repeat."""


def publications(messages: Iterable[Outgoing], ids: Iterable[int], *, mqtt5: bool, can_retain: bool) -> bytes:
    """At QoS 1."""
    parts: list[bytes] = []
    no_properties, plain = b"\0" * mqtt5, PUBLISH << 4 | _QOS_1
    for (topic, payload, retain), packet in zip(messages, ids, strict=True):
        name = topic.encode()
        first, size = plain | (retain and can_retain), len(name) + len(payload) + 4 + mqtt5
        if 128 <= size < 16_384:
            head = _HEAD(first, size & 127 | 128, size >> 7, len(name))
        else:
            head = bytes([first, *_variable_bytes(size)]) + len(name).to_bytes(2)
        parts += head, name, packet.to_bytes(2), no_properties, payload
    return b"".join(parts)


def unconfirmed_publications(messages: Iterable[Outgoing], *, mqtt5: bool, can_retain: bool) -> bytes:
    """At QoS 0."""
    parts: list[bytes] = []
    for topic, payload, retain in messages:
        name = topic.encode()
        body = len(name).to_bytes(2) + name + b"\0" * mqtt5 + payload
        parts += bytes([PUBLISH << 4 | (retain and can_retain), *_variable_bytes(len(body))]), body
    return b"".join(parts)


def acknowledgements(packets: Sequence[int]) -> bytes:
    """A message at QoS 2 gets a PUBREC. paho answers the PUBREL that follows."""
    puback, pubrec = PUBACK << 28 | 2 << 16, (PUBREC << 28 | 2 << 16) - EXACTLY_ONCE
    words = [(puback if packet < EXACTLY_ONCE else pubrec) + packet for packet in map(abs, packets) if packet]
    return struct.pack(f"!{len(words)}I", *words)


class Splitter:
    """Cuts a stream into packets, however it was cut in transit."""

    def __init__(
        self,
        on_message: OnMessage,
        on_answer: Callable[[int, int], None],
        on_other: Callable[[bytes], None],
        *,
        mqtt5: bool,
    ) -> None:
        """`on_answer` gets a PUBACK's packet id and reason code; `on_other` any other packet, whole."""
        self._on_message, self._on_answer, self._on_other = on_message, on_answer, on_other
        self._mqtt5 = mqtt5
        self._held = bytearray()
        self._needed = self._unwanted = 0

    def feed(self, data: bytes) -> None:
        """Raises ValueError for a malformed packet, after which the stream is of no use."""
        if self._unwanted:
            data, self._unwanted = data[self._unwanted :], max(0, self._unwanted - len(data))
        if self._held:
            self._held += data
            if len(self._held) < self._needed:
                return
            data = bytes(self._held)
        try:
            self._held = bytearray(data[self._split(data) :])
        except IndexError:
            raise ValueError(_TOO_SHORT) from None

    def _split(self, data: bytes) -> int:
        """Returns where the first packet that is not yet whole begins."""
        on_message, mqtt5, start, length = self._on_message, self._mqtt5, 0, len(data)
        self._needed = 0
        while start + 2 <= length:
            first, size, body = data[start], data[start + 1], start + 2
            if size > 127:
                size, body = _variable(data, start + 1)
            following = body + size
            end = following if size <= KEPT_BYTES else body + KEPT_BYTES
            if end > length:
                self._needed = end - start
                return start
            if first >> 4 == PUBLISH:
                payload = name_end = body + 2 + (data[body] << 8 | data[body + 1])
                packet = 0
                if qos := first & (_QOS_1 | _QOS_2):
                    packet, payload = data[name_end] << 8 | data[name_end + 1], name_end + 2
                    if not packet or qos > _QOS_2:
                        raise ValueError("a message's QoS or packet id is malformed")
                    if qos == _QOS_2:
                        packet += EXACTLY_ONCE
                if mqtt5:
                    payload = sum(_variable(data, payload)) if data[payload] else payload + 1
                if payload > end:
                    raise ValueError(_TOO_SHORT)
                topic = data[body + 2 : name_end].decode("utf-8", "replace")
                on_message(
                    topic, data[payload:end], first & _RETAIN > 0, -packet if first & _DUPLICATE else packet
                )
            elif first >> 4 == PUBACK:
                if size < 2:
                    raise ValueError(_TOO_SHORT)
                self._on_answer(data[body] << 8 | data[body + 1], data[body + 2] if size > 2 else 0)
            else:
                self._on_other(data[start:end])
            start = following
        self._unwanted += max(0, start - length)
        return start


_HEAD = struct.Struct("!BBBH").pack


def _variable(data: bytes, start: int) -> tuple[int, int]:
    """A variable byte integer, and where it ends: beyond the data, if it is not yet whole."""
    number = 0
    for count, byte in enumerate(data[start : start + 4]):
        number |= (byte & 127) << 7 * count
        if byte < 128:
            return number, start + count + 1
    if len(data) >= start + 4:
        raise ValueError("a packet's length is malformed")
    return 0, len(data) + 1


def _variable_bytes(number: int) -> list[int]:
    return [number] if number < 128 else [number & 127 | 128, *_variable_bytes(number >> 7)]
