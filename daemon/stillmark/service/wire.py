"""The one place that reaches past aiomqtt to its paho client.

aiomqtt owns the connection, but acknowledges a message on receipt and spends a task on each. We must
acknowledge after the commit, and want whole batches to cost one system call.
"""

import asyncio
import socket
import struct
from collections.abc import Callable, Sequence
from typing import Any

import aiomqtt
from paho.mqtt.client import PUBACK, MQTTMessage, MQTTv5
from paho.mqtt.reasoncodes import ReasonCode

OnMessage = Callable[[str, bytes, bool, int], None]
OnDelivery = Callable[[int, str | None], None]
_READ_SIZE = 1 << 16


class Wire:
    def __init__(
        self,
        client: aiomqtt.Client,
        on_message: OnMessage,
        on_delivery: OnDelivery,
        is_full: Callable[[], bool],
    ) -> None:
        """`on_message` gets a topic, a payload, the retain flag and a packet id as the inbox keeps it.
        `on_delivery` gets the packet id of one of ours, and the reason if the broker refused it.
        """
        self._client: Any = client
        self._paho: Any = vars(client)["_client"]
        self._on_message, self._on_delivery = on_message, on_delivery
        self._is_full, self._paused, self._loop = is_full, False, asyncio.get_running_loop()
        self.window, self.can_retain = 2_000, True
        """How many of our messages may be in flight, and whether the broker retains any."""
        self.speaks_mqtt5 = self._paho.protocol == MQTTv5
        self._paho.manual_ack_set(True)
        self._paho.max_inflight_messages_set(0)
        self._paho.disable_logger()
        self._paho.on_message, self._paho.on_publish = self._message, self._published
        self._paho.on_connect, self._paho.on_disconnect = self._connected, self._disconnected
        self._paho.on_socket_open = self._opened
        create = self._paho._create_socket
        self._paho._create_socket = lambda: _BufferedSocket(create())

    @property
    def lost(self) -> "asyncio.Future[None]":
        return self._client._disconnected

    def publish(self, letters: Sequence[tuple[str, bytes, bool]]) -> list[int]:
        """At QoS 1. Returns the packet ids."""
        publish = self._paho.publish
        return [
            publish(topic, payload, 1, retain and self.can_retain).mid for topic, payload, retain in letters
        ]

    def acknowledge(self, packets: Sequence[int]) -> None:
        if ids := [PUBACK << 24 | 2 << 16 | abs(packet) for packet in packets if packet]:
            self._paho._packet_queue(PUBACK, struct.pack(f"!{len(ids)}I", *ids), 0, 1)

    def unsubscribe(self, topics: list[str]) -> None:
        """Without waiting: some brokers never answer for a subscription from an earlier connection."""
        self._paho.on_unsubscribe = None
        self._paho.unsubscribe(topics)

    def resume(self) -> None:
        """Read on, if reading had paused and there is room again."""
        if self._paused and not self._is_full():
            self._paused = False
            self._watch()
            self._read()

    def close(self) -> None:
        """aiomqtt leaves the socket open after a failed or abandoned connection."""
        if self._paho.socket() is not None:
            self._paho._sock_close()
        for outcome in (self._client._connected, self.lost):
            if outcome.done() and not outcome.cancelled():
                outcome.exception()

    def _opened(self, *arguments: object) -> None:
        self._client._on_socket_open(*arguments)
        self._loop.call_soon_threadsafe(self._watch)

    def _watch(self) -> None:
        if (connection := self._paho.socket()) is not None:
            self._loop.add_reader(connection.fileno(), self._read)

    def _read(self) -> None:
        while (connection := self._paho.socket()) is not None:
            if self._is_full():
                self._paused = self._loop.remove_reader(connection.fileno())
                return
            self._paho.loop_read()
            if not connection.pending():
                return

    def _message(self, client: object, data: object, message: MQTTMessage) -> None:
        topic = message._topic.decode(errors="replace")
        self._on_message(
            topic, bytes(message.payload), message.retain, -message.mid if message.dup else message.mid
        )

    def _published(
        self, client: object, data: object, packet: int, reason: ReasonCode, properties: object
    ) -> None:
        self._on_delivery(packet, str(reason) if reason.is_failure else None)

    def _connected(
        self, client: object, data: object, flags: object, reason: ReasonCode, properties: Any
    ) -> None:
        self.window = min(self.window, getattr(properties, "ReceiveMaximum", self.window))
        self.can_retain = bool(getattr(properties, "RetainAvailable", True))
        self._client._on_connect(client, data, flags, reason, properties)

    def _disconnected(self, *arguments: object) -> None:
        if not self._client._connected.done():
            # aiomqtt would wait out its timeout. This is how some brokers say that they lack MQTT 5.
            self._client._connected.set_exception(aiomqtt.MqttError("the broker closed the connection"))
        self._client._on_disconnect(*arguments)


class _BufferedSocket:
    def __init__(self, inner: Any) -> None:
        self._inner, self._data, self._at = inner, b"", 0
        self.send, self.close, self.fileno, self.setblocking = (
            inner.send,
            inner.close,
            inner.fileno,
            inner.setblocking,
        )
        getattr(inner, "_socket", inner).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def recv(self, size: int) -> bytes:
        if self._at >= len(self._data):
            self._data, self._at = self._inner.recv(_READ_SIZE), 0
        self._at += size
        return self._data[self._at - size : self._at]

    def pending(self) -> int:
        return max(0, len(self._data) - self._at) or getattr(self._inner, "pending", int)()
