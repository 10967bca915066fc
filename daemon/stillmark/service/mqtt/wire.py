"""The one place that reaches past aiomqtt to its paho client.

aiomqtt owns the connection, but acknowledges a message on receipt and spends a task on each. We must
acknowledge after the commit, and want a whole batch to cost one system call.
"""

import asyncio
import socket
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from itertools import cycle, islice
from typing import Any

import aiomqtt
from paho.mqtt.client import PUBACK, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from stillmark.service.mqtt.packets import OnMessage, Splitter, acknowledgements, publications

OnDelivery = Callable[[int, str | None], None]
"""Gets the packet id of one of our messages, and the reason if the broker refused it."""
_READ_SIZE = 1 << 17
_OUR_IDS = range(100, 2**16)
"""paho numbers the few packets that are left to it from 1."""
_FIRST_FAILURE_CODE = 0x80


class Wire:
    def __init__(
        self,
        client: aiomqtt.Client,
        on_message: OnMessage,
        on_delivery: OnDelivery,
        is_full: Callable[[], bool],
    ) -> None:
        self._client: Any = client
        self._paho: Any = vars(client)["_client"]
        self._on_delivery, self._is_full, self._paused = on_delivery, is_full, False
        self._loop, self._ids = asyncio.get_running_loop(), cycle(_OUR_IDS)
        self.speaks_mqtt5 = self._paho.protocol == MQTTv5
        self.window, self._can_retain = 2_000, True
        """How many of our messages may be in flight, and whether the broker retains any."""
        self._splitter = Splitter(on_message, self._answered, self._hand_to_paho, mqtt5=self.speaks_mqtt5)
        self._paho.on_connect, self._paho.on_disconnect = self._connected, self._disconnected
        self._paho.on_socket_open = self._opened

    @property
    def lost(self) -> "asyncio.Future[None]":
        return self._client._disconnected

    def publish(self, messages: Sequence[tuple[str, bytes, bool]]) -> list[int]:
        """At QoS 1. Returns the packet ids."""
        ids = list(islice(self._ids, len(messages)))
        self._write(publications(messages, ids, mqtt5=self.speaks_mqtt5, can_retain=self._can_retain))
        return ids

    def acknowledge(self, packets: Sequence[int]) -> None:
        self._write(acknowledgements(packets))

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

    def _write(self, data: bytes) -> None:
        """Through paho's queue, as a packet that it takes no further interest in."""
        if data:
            self._paho._packet_queue(PUBACK, data, 0, 1)

    def _opened(self, client: object, data: object, connection: Any) -> None:
        self._tcp = getattr(connection, "_socket", connection)
        self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Our reader takes the place of aiomqtt's; its keep-alive task stays.
        self._loop.call_soon_threadsafe(self._begin, client, data, connection)

    def _begin(self, *arguments: object) -> None:
        self._client._on_socket_open(*arguments)
        self._loop.call_soon(self._watch)

    def _watch(self) -> None:
        if (connection := self._paho.socket()) is not None:
            self._loop.add_reader(connection.fileno(), self._read)

    def _read(self) -> None:
        while (connection := self._paho.socket()) is not None:
            if self._is_full():
                self._paused = self._loop.remove_reader(connection.fileno())
                return
            try:
                if not (data := connection.recv(_READ_SIZE)):
                    raise ConnectionResetError
                self._splitter.feed(data)
            except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
                pass
            except (OSError, ValueError, IndexError):
                self._hand_to_paho(b"")  # which it takes for the end of the stream
            if self._paho.socket() is None or not getattr(connection, "pending", int)():
                break
        # Mosquitto holds back small packets until the last is acknowledged, which TCP would delay by 40 ms.
        with suppress(AttributeError, OSError):
            self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _hand_to_paho(self, packet: bytes) -> None:
        self._paho._sock_recv = BytesIO(packet).read
        self._paho.loop_read()

    def _answered(self, packet: int, code: int) -> None:
        refused = code >= _FIRST_FAILURE_CODE
        self._on_delivery(packet, str(ReasonCode(PacketTypes.PUBACK, identifier=code)) if refused else None)

    def _connected(
        self, client: object, data: object, flags: object, reason: ReasonCode, properties: Any
    ) -> None:
        self.window = min(self.window, getattr(properties, "ReceiveMaximum", self.window))
        self._can_retain = bool(getattr(properties, "RetainAvailable", True))
        self._client._on_connect(client, data, flags, reason, properties)

    def _disconnected(self, *arguments: object) -> None:
        if not self._client._connected.done():
            # aiomqtt would wait out its timeout. This is how some brokers say that they lack MQTT 5.
            self._client._connected.set_exception(aiomqtt.MqttError("the broker closed the connection"))
        self._client._on_disconnect(*arguments)
