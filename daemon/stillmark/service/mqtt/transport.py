"""The one place that reaches past aiomqtt to its paho client.

aiomqtt owns the connection, but acknowledges a message on receipt and spends a task on each. We must
acknowledge after the commit, and want a whole batch to cost one system call.
"""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from itertools import cycle, islice
from typing import Any, TypeVar

import aiomqtt
from paho.mqtt import MQTTException
from paho.mqtt.client import PUBACK, MQTTv5
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from stillmark.service.mqtt import packets
from stillmark.service.mqtt.packets import OnMessage, Outgoing, Splitter

Result = TypeVar("Result")
HUNG_UP = "the broker closed the connection"
NEVER_EXPIRES = 0xFFFFFFFF
_READ_SIZE = 1 << 17
_OUR_IDS = range(100, 2**16)
"""paho numbers the few packets that are left to it from 1."""
_FILTERS_AT_ONCE = 8
"""The most that AWS IoT takes in one packet."""


@dataclass
class Capabilities:
    """What the broker grants on one connection."""

    window: int = 2_000
    """How many of our messages may be in flight."""
    largest_packet: int = packets.LARGEST_PACKET
    qos: int = 1
    retain: bool = True
    resumed: bool = False
    """Whether it still had our session."""
    session_expiry: int | None = None
    """Seconds, if it says that it will not keep the session for ever."""


def reason_text(code: int) -> str:
    with suppress(ValueError, KeyError):
        return str(ReasonCode(PacketTypes.PUBACK, identifier=code))
    return f"code {code}"


class Transport:
    def __init__(
        self,
        client: aiomqtt.Client,
        on_message: OnMessage,
        on_answer: Callable[[int, int], None],
        is_full: Callable[[], bool],
    ) -> None:
        """`on_answer` gets the packet id of one of our messages, and the broker's reason code."""
        self._client: Any = client
        self._paho: Any = vars(client)["_client"]
        self._on_answer, self._is_full, self._paused = on_answer, is_full, False
        self._loop, self._ids = asyncio.get_running_loop(), cycle(_OUR_IDS)
        self.speaks_mqtt5 = self._paho.protocol == MQTTv5
        self.capabilities = Capabilities()
        self._pinged: deque[list[int]] = deque()
        """At QoS 0: for each ping of ours, the messages that went just before it."""
        self._splitter = Splitter(on_message, on_answer, self._other, mqtt5=self.speaks_mqtt5)
        self._paho.on_connect, self._paho.on_disconnect = self._connected, self._disconnected
        self._paho.on_socket_open = self._opened

    @property
    def lost(self) -> "asyncio.Future[None]":
        return self._client._disconnected

    async def unless_lost(self, work: Awaitable[Result]) -> Result:
        task = asyncio.ensure_future(work)
        try:
            await asyncio.wait((task, self.lost), return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
            raise aiomqtt.MqttError(str(self.lost.exception() or HUNG_UP))
        finally:
            task.cancel()

    def abandon(self, cause: str) -> None:
        """Give the connection up, without a farewell that might never be read."""
        if not self.lost.done():
            self.lost.set_exception(aiomqtt.MqttError(cause))

    def publish(self, messages: Sequence[Outgoing]) -> list[int]:
        """Returns the packet ids. Where the broker lacks QoS 1, its answer to a ping acknowledges them."""
        ids = list(islice(self._ids, len(messages)))
        if self.capabilities.qos:
            self._write(
                packets.publications(
                    messages, ids, mqtt5=self.speaks_mqtt5, can_retain=self.capabilities.retain
                )
            )
        else:
            self.publish_unconfirmed(messages)
            self._write(packets.PING)
            self._pinged.append(ids)
        return ids

    def publish_unconfirmed(self, messages: Sequence[Outgoing]) -> None:
        self._write(
            packets.unconfirmed_publications(
                messages, mqtt5=self.speaks_mqtt5, can_retain=self.capabilities.retain
            )
        )

    def acknowledge(self, ids: Sequence[int]) -> None:
        self._write(packets.acknowledgements(ids))

    async def subscribe(self, filters: Sequence[str], *, qos: int) -> list[int | None]:
        """Returns the QoS granted for each filter, or None where it was refused."""
        granted: list[int | None] = []
        for start in range(0, len(filters), _FILTERS_AT_ONCE):
            some = [(topic, qos) for topic in filters[start : start + _FILTERS_AT_ONCE]]
            codes = await self.unless_lost(self._client.subscribe(some))
            granted += [None if code.is_failure else code.value for code in codes]
        return granted

    def unsubscribe(self, filters: list[str]) -> None:
        """Without waiting: some brokers never answer for a subscription from an earlier connection."""
        self._paho.on_unsubscribe = None
        for start in range(0, len(filters), _FILTERS_AT_ONCE):
            self._paho.unsubscribe(filters[start : start + _FILTERS_AT_ONCE])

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
        """Through paho's queue, as a packet that it takes no further interest in.

        It goes at once, unless a writer is already waiting: a turn of the event loop would slow each round of a
        small window.
        """
        if data:
            paho = self._paho
            is_waiting, paho._registered_write = paho._registered_write, True
            paho._packet_queue(PUBACK, data, 0, 1)
            if not is_waiting:
                paho._registered_write = False
                paho.loop_write()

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
            except (OSError, ValueError, MQTTException):
                self._hand_to_paho(b"")  # which it takes for the end of the stream
            if self._paho.socket() is None or not getattr(connection, "pending", int)():
                break
        # Mosquitto holds back small packets until the last is acknowledged, which TCP would delay by 40 ms.
        with suppress(AttributeError, OSError):
            self._tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _hand_to_paho(self, packet: bytes) -> None:
        self._paho._sock_recv = BytesIO(packet).read
        self._paho.loop_read()

    def _other(self, packet: bytes) -> None:
        if packet[0] >> 4 == packets.PINGRESP and self._pinged:
            for number in self._pinged.popleft():
                self._on_answer(number, 0)
        self._hand_to_paho(packet)

    def _connected(
        self, client: object, data: object, flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        expiry = getattr(properties, "SessionExpiryInterval", NEVER_EXPIRES)
        self.capabilities = Capabilities(
            window=min(Capabilities.window, getattr(properties, "ReceiveMaximum", Capabilities.window)),
            largest_packet=getattr(properties, "MaximumPacketSize", Capabilities.largest_packet),
            qos=getattr(properties, "MaximumQoS", 1),
            retain=bool(getattr(properties, "RetainAvailable", True)),
            resumed=flags.session_present,
            session_expiry=None if expiry == NEVER_EXPIRES else expiry,
        )
        self._client._on_connect(client, data, flags, reason, properties)

    def _disconnected(
        self, client: object, data: object, flags: Any, reason: ReasonCode, properties: Any
    ) -> None:
        if not self._client._connected.done():
            # aiomqtt would wait out its timeout. This is how some brokers say that they lack MQTT 5.
            self._client._connected.set_exception(aiomqtt.MqttError(HUNG_UP))
        elif reason.is_failure and not self._client._connected.cancelled():
            self.abandon(f"the broker says: {reason}" if flags.is_disconnect_packet_from_server else HUNG_UP)
        self._client._on_disconnect(client, data, flags, reason, properties)
