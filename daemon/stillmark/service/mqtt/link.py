"""The connection to the broker: made, subscribed, watched, and made again."""

import asyncio
import random
import ssl
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any

import aiomqtt
import structlog
from aiomqtt.exceptions import MqttConnectError
from msgspec import json
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from stillmark.config.connections import MqttSettings
from stillmark.errors import InputError
from stillmark.service.mqtt.inbox import WINDOW, Inbox, Taken
from stillmark.service.mqtt.losses import BROKER_DROPS, BrokerLosses
from stillmark.service.mqtt.publisher import Delivery, Publisher
from stillmark.service.mqtt.wire import Wire

log = structlog.get_logger()
HEARTBEAT = 1.0
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
_V5, _V311 = aiomqtt.ProtocolVersion.V5, aiomqtt.ProtocolVersion.V311
_PROTOCOLS = {"auto": (_V5, _V311), "5": (_V5,), "3.1.1": (_V311,)}
_NEVER_EXPIRES = 0xFFFFFFFF
_OFFLINE = json.encode({"state": "offline"})


def tls_context(settings: MqttSettings) -> ssl.SSLContext | None:
    """The broker's certificate and name are always verified."""
    if not settings.uses_tls:
        return None
    file = settings.ca_file
    try:
        context = ssl.create_default_context(cafile=file)
        if file := settings.certificate_file:
            context.load_cert_chain(file, settings.key_file, password="")
    except OSError as error:
        key = f", with its key unencrypted in {settings.key_file or 'the same file or in mqtt.key_file'}"
        raise InputError(
            f"cannot load the certificate {file}: {error.strerror}."
            f" It must be PEM{key * (file == settings.certificate_file)}"
        ) from None
    return context


class Link:
    def __init__(
        self, inbox: Inbox, publisher: Publisher, losses: BrokerLosses, health: Callable[[], dict[str, Any]]
    ) -> None:
        self._inbox, self._publisher, self._losses, self._health = inbox, publisher, losses, health
        self._wire: Wire | None = None
        self.subscribed = False
        self.connections = 0
        self.problem: str | None = "not connected yet"
        self._listened, self._spoke_mqtt5 = 0.0, False
        self._asks_for_drops = True

    def take_listened(self) -> float:
        """The seconds since the last call for which the broker is known to have been within earshot."""
        listened, self._listened = self._listened, 0.0
        # More than this gathers only behind a slow commit, while the readings wait unseen in the inbox.
        return min(listened, 2 * HEARTBEAT)

    def acknowledger(self, taken: Taken) -> Callable[[], None]:
        """To be called after the commit. A packet id means nothing on a later connection."""
        wire = self._wire
        return lambda: (
            wire.acknowledge(taken.packets[taken.connection :]) if wire and wire is self._wire else None
        )

    def pace(self) -> None:
        if self._wire:
            self._wire.resume()

    async def keep(
        self,
        settings: MqttSettings,
        identifier: str,
        topics: Sequence[str],
        former: Sequence[str],
        on_ready: Callable[[], None],
    ) -> None:
        """Stay connected until cancelled. `former` topics may still be in the broker's copy of the session."""
        pause = FIRST_PAUSE
        while True:
            for protocol in _PROTOCOLS[settings.protocol]:
                began, connections = monotonic(), self.connections
                try:
                    await self._session(settings, protocol, identifier, topics, former, on_ready)
                except (aiomqtt.MqttError, OSError, InputError) as error:
                    problem = _advice(error, settings, was_connected=self.connections > connections)
                    if self.connections > connections or self._is_out_of_reach(error):
                        break
            if problem != self.problem:
                log.warning(
                    "No connection to the broker; trying again until there is",
                    broker=settings.address,
                    cause=problem,
                )
            self.problem = problem
            pause = (
                FIRST_PAUSE if monotonic() - began > 2 * LONGEST_PAUSE else min(1.5 * pause, LONGEST_PAUSE)
            )
            await asyncio.sleep(pause * random.uniform(0.5, 1.0))

    def _is_out_of_reach(self, error: Exception) -> bool:
        """No reason to fall back: a broker that returned just then would be met with 3.1.1, which hides refusals."""
        if isinstance(error, MqttConnectError):
            return False
        return "refused" in str(error) or (self._spoke_mqtt5 and "timed out" in str(error))

    async def _session(
        self,
        settings: MqttSettings,
        protocol: aiomqtt.ProtocolVersion,
        identifier: str,
        topics: Sequence[str],
        former: Sequence[str],
        on_ready: Callable[[], None],
    ) -> None:
        status, own = f"{settings.prefix}/status", f"{settings.prefix}/"
        client = _client(settings, protocol, identifier, aiomqtt.Will(status, _OFFLINE, qos=1, retain=True))
        wire = Wire(client, self._receiver(own), self._publisher.acknowledged, self._inbox.is_full)
        try:
            self._wire = wire  # a resumed session's messages come before the subscriptions are answered
            async with client:
                await self._subscribe(client, wire, topics, former)
                self.connections, self.subscribed, self.problem = self.connections + 1, True, None
                self._spoke_mqtt5 = protocol is _V5
                version = "5" if protocol is _V5 else "3.1.1"
                log.info("Listening", broker=settings.address, mqtt=version, topics=list(topics))
                self._publisher.attach(wire)
                on_ready()
                try:
                    await self._beat(wire, status)
                except asyncio.CancelledError:
                    with suppress(TimeoutError, aiomqtt.MqttError):
                        await asyncio.wait_for(self._round_trip(wire, status, _OFFLINE), 2)
                    raise
        finally:
            self._wire, self.subscribed = None, False
            self._publisher.detach()
            self._inbox.connection_lost()
            wire.close()

    def _receiver(self, own: str) -> Callable[[str, bytes, bool, int], None]:
        put, special = (
            self._inbox.put,
            (BROKER_DROPS, *(own + word for word in ("estimate", "event/", "alarm/", "status"))),
        )

        def receive(topic: str, payload: bytes, retained: bool, packet: int) -> None:
            if not topic.startswith(special):
                put(topic, payload, retained, packet)
            elif topic == BROKER_DROPS:
                self._losses.hear(payload)
            elif packet:
                put("", b"", False, packet)  # our own words, which a wide filter echoes: acknowledged in turn

        return receive

    async def _subscribe(
        self, client: aiomqtt.Client, wire: Wire, topics: Sequence[str], former: Sequence[str]
    ) -> None:
        granted = await _unless_lost(wire, client.subscribe([(topic, 1) for topic in topics]))
        if refused := [topic for topic, code in zip(topics, granted, strict=True) if code.is_failure]:
            raise InputError(f"the broker refused the subscription to {refused[0]}: let this user read it")
        if unwanted := [topic for topic in former if topic not in topics]:
            wire.unsubscribe(unwanted)
        if self._asks_for_drops and wire.speaks_mqtt5:
            # Mosquitto counts what it drops. Some brokers hang up on the question, and are not asked again.
            self._asks_for_drops = False
            await _unless_lost(wire, client.subscribe(BROKER_DROPS))
            self._asks_for_drops = True

    async def _beat(self, wire: Wire, status: str) -> None:
        """The status message doubles as proof that the broker can be heard: a frozen link returns none."""
        while True:
            began = monotonic()
            await self._round_trip(wire, status, json.encode({"state": "online", **self._health()}))
            await _unless_lost(wire, asyncio.sleep(HEARTBEAT))
            if len(self._inbox) < WINDOW // 2:
                self._listened += min(monotonic() - began, 2 * HEARTBEAT)

    async def _round_trip(self, wire: Wire, topic: str, payload: bytes) -> None:
        arrived = asyncio.Event()
        self._publisher.add([Delivery(None, 0, [(topic, payload, True)], then=arrived.set)])
        await _unless_lost(wire, arrived.wait())


def _client(
    settings: MqttSettings, protocol: aiomqtt.ProtocolVersion, identifier: str, will: aiomqtt.Will
) -> aiomqtt.Client:
    session: dict[str, Any] = {"clean_session": False}
    if protocol is _V5:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.SessionExpiryInterval, properties.ReceiveMaximum = _NEVER_EXPIRES, WINDOW
        session = {"clean_start": False, "properties": properties}
    username, password = settings.credentials()
    return aiomqtt.Client(
        settings.host,
        settings.port,
        username=username,
        password=password,
        identifier=identifier,
        protocol=protocol,
        will=will,
        keepalive=int(settings.keepalive.total_seconds()),
        tls_context=tls_context(settings),
        transport="websockets" if settings.websocket_path else "tcp",
        websocket_path=settings.websocket_path,
        **session,
    )


async def _unless_lost(wire: Wire, work: Any) -> Any:
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait((task, wire.lost), return_when=asyncio.FIRST_COMPLETED)
        if task.done():
            return task.result()
        raise aiomqtt.MqttError(str(wire.lost.exception() or "closed"))
    finally:
        task.cancel()


def _advice(error: Exception, settings: MqttSettings, *, was_connected: bool) -> str:
    text = str(error) or type(error).__name__
    if was_connected:
        return f"the connection was lost ({text})"
    if isinstance(error, MqttConnectError) and ("authorized" in text or "password" in text):
        return f"the broker turned us away ({text}): check mqtt.username and the password"
    if "CERTIFICATE_VERIFY_FAILED" in text:
        return f"{text}: set mqtt.ca_file to its authority, and use the host name that its certificate holds"
    if "WebSocket" in text:
        return f"{text}: check the path in the URL, or does this port want mqtt:// or mqtts://?"
    if "SSL" in text or "closed the connection" in text or "reset" in text:
        other = "mqtt:// (no TLS), or a client certificate" if settings.uses_tls else "mqtts:// (TLS)"
        return f"{text}: does this port want {other}?"
    if "refused" in text or "Name or service" in text or "name resolution" in text:
        return f"{text}: start the broker, or name another with --broker"
    return text
