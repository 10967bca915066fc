"""The connection to the broker: made, subscribed, watched, and made again."""

import asyncio
import random
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import count
from time import monotonic
from typing import Any

import aiomqtt
import structlog
from msgspec import json

from stillmark.config.connections import MqttSettings
from stillmark.errors import InputError
from stillmark.pipeline.monitor import Monitor
from stillmark.presentation.wording import duration
from stillmark.service.clock import wall_clock
from stillmark.service.mqtt import handshake, read_back
from stillmark.service.mqtt.filters import disjoint
from stillmark.service.mqtt.handshake import OFFLINE, ConnectOptions
from stillmark.service.mqtt.inbox import WINDOW, Inbox, Taken
from stillmark.service.mqtt.losses import BROKER_DROPS, BrokerLosses
from stillmark.service.mqtt.outgoing import Publication
from stillmark.service.mqtt.packets import OnMessage
from stillmark.service.mqtt.publisher import Publisher
from stillmark.service.mqtt.transport import HUNG_UP, Capabilities, Transport
from stillmark.topics import Patterns

log = structlog.get_logger()
NOT_YET = "not connected yet"
"""The problem until the first attempt has ended."""
HEARTBEAT = 1.0
ANSWER_SECONDS = 10.0
"""How long the broker may leave the oldest of our messages unanswered."""
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 10.0
BRIEF_SECONDS, BRIEF_CONNECTIONS = 2 * LONGEST_PAUSE, 3
"""So many connections in a row, each closed within so many seconds, are the mark of a shared client id."""
WARNINGS = ("client_id", "prefix", "echo", "qos", "subscription_qos", "retain", "session_expiry")
FEW = 100
"""Messages. No broker's queue for a client is shorter."""


@dataclass(frozen=True)
class Session:
    settings: MqttSettings
    identifier: str
    topics: Sequence[str]
    """The sources' filters."""
    former: Sequence[str]
    """Filters that may still be in the broker's copy of the session."""
    read: Callable[[Callable[[Monitor], Any]], Awaitable[Any]]
    change: Callable[[Callable[[Monitor], Any]], Awaitable[Any]]


class Connection:
    def __init__(
        self, inbox: Inbox, publisher: Publisher, losses: BrokerLosses, health: Callable[[], dict[str, Any]]
    ) -> None:
        self._inbox, self._publisher, self._losses, self._health = inbox, publisher, losses, health
        self._transport: Transport | None = None
        self.subscribed = False
        self.connections = 0
        self.warnings: dict[str, str] = {}
        """By kind: what is amiss with a broker that otherwise works."""
        self.capabilities = Capabilities()
        self._instance, self._listened, self._storing = secrets.token_hex(4), 0.0, False
        self._agreed: ConnectOptions | None = None
        self._hang_ups = Counter[str]()
        """By optional subscription: how often in a row the connection ended on asking for it."""
        self._resumed = True
        """False from when the broker is found to have lost the session until that is recorded."""
        self.problem: str | None = NOT_YET
        self._opened, self._to_blame = 0.0, False
        """Of the latest connection: when it began, and whether a message of ours may have ended it."""
        self._brief_connections = self._mute_connections = 0
        """Connections in a row that ended soon, and that ended with nothing answered."""

    def take_listened(self) -> float:
        """The seconds since the last call for which the broker is known to have been within earshot."""
        listened, self._listened = self._listened, 0.0
        # More than this gathers only behind a slow commit, while the readings wait unseen in the inbox.
        return min(listened, 2 * HEARTBEAT)

    def acknowledger(self, taken: Taken, before: Callable[[], None]) -> Callable[[], None]:
        """To be called after the commit. A packet id means nothing on a later connection."""
        transport, self._storing = self._transport, bool(taken.messages)

        def acknowledge() -> None:
            self._storing = False
            if transport and transport is self._transport and taken.connection < len(taken.packets):
                before()
                transport.acknowledge(taken.packets[taken.connection :])

        return acknowledge

    def pace(self) -> None:
        if self._transport:
            self._transport.resume()

    async def keep(self, session: Session) -> None:
        """Stay connected until cancelled."""
        pause, self.warnings = FIRST_PAUSE, {}
        self._hang_ups.clear()
        self._publisher.start_afresh(session.settings.publish_rate)
        while True:
            began = monotonic()
            if problem := await self._try_candidates(session):
                if problem != self.problem:
                    broker = session.settings.address
                    log.warning(
                        "No connection to the broker; trying again until there is",
                        broker=broker,
                        cause=problem,
                    )
                self.problem = problem
            pause = FIRST_PAUSE if monotonic() - began > BRIEF_SECONDS else min(1.5 * pause, LONGEST_PAUSE)
            await asyncio.sleep(pause * random.uniform(0.5, 1.0))

    async def _try_candidates(self, session: Session) -> str | None:
        """Returns why there is no connection, or none any longer."""
        candidates = handshake.candidates(session.settings)
        while True:
            options, connections = candidates.pop(0), self.connections
            try:
                await self._connect(session, options)
            except (aiomqtt.MqttError, OSError, ValueError) as error:
                if self.connections > connections:
                    return self._explain_loss(session, error)
                knows_mqtt5 = self._agreed is not None and self._agreed.protocol == "5"
                if not (
                    candidates := handshake.still_worth_trying(
                        candidates, options, error, knows_mqtt5=knows_mqtt5
                    )
                ):
                    self._brief_connections = 0
                    return handshake.advice(error, session.settings)
            else:
                return None

    async def _connect(self, session: Session, options: ConnectOptions) -> None:
        settings, own = session.settings, read_back.ReadBack(session.settings.prefix, self._instance)
        client = handshake.make_client(settings, options, session.identifier)
        transport = Transport(
            client, self._receiver(session, own), self._publisher.answered, self._inbox.is_full
        )
        try:
            # A resumed session's messages come before the subscriptions are answered.
            self._transport = transport
            async with client:
                self._resumed &= transport.capabilities.resumed
                if not await self._set_up(session, options, transport, own):
                    return
                self.connections, self.subscribed, self.problem = self.connections + 1, True, None
                log.info(
                    "Listening", broker=settings.address, mqtt=options.protocol, topics=list(session.topics)
                )
                try:
                    await self._heartbeat(session, transport, own)
                except asyncio.CancelledError:
                    with suppress(TimeoutError, aiomqtt.MqttError):
                        async with asyncio.timeout(2):
                            await self._list_raised(session, transport, own)
                            await self._send_status(session, transport, OFFLINE)
                    raise
        finally:
            self._transport, self.subscribed = None, False
            self._to_blame = self._publisher.detach()
            self._inbox.connection_lost()
            transport.close()

    async def _set_up(
        self, session: Session, options: ConnectOptions, transport: Transport, own: read_back.ReadBack
    ) -> bool:
        """False if better candidates, which may have failed by chance, should get a second try."""
        await self._subscribe(session, transport)
        expiry = transport.capabilities.session_expiry
        await session.change(partial(self._losses.subscribed, resumed=self._resumed, expiry=expiry))
        self._resumed = True
        before, self._agreed = self._agreed, options
        if options not in (before, handshake.candidates(session.settings)[0]) and (
            before or options.is_reduced
        ):
            return False
        if not transport.speaks_mqtt5:
            transport.capabilities.qos, transport.capabilities.retain = (
                min(transport.capabilities.qos, options.qos),
                options.retain,
            )
        await self._ask_if_allowed(transport, [BROKER_DROPS] * transport.speaks_mqtt5 + own.filters)
        self._note_capabilities(transport.capabilities)
        return True

    def _receiver(self, session: Session, own: read_back.ReadBack) -> OnMessage:
        published = (
            f"{session.settings.prefix}/{word}"
            for word in ("estimate", "event/", "alarm/", "status", "raised")
        )
        put, special, counted = self._inbox.put, (BROKER_DROPS, *published), -FEW
        # Where overlapping filters were merged, the broker sends more than was asked for.
        widened = not set(disjoint(session.topics)) <= set(session.topics)
        wanted = Patterns(session.topics).matching

        def receive(topic: str, payload: bytes, retained: bool, packet: int) -> None:
            nonlocal counted
            if not topic.startswith(special) and (not widened or wanted(topic)):
                put(topic, payload, retained, packet)
                return
            if topic == BROKER_DROPS:
                self._losses.hear(payload, kept_up=self._is_idle and self._inbox.received - counted < FEW)
                counted = counted if retained else self._inbox.received  # a retained count may be old
            own.hear(topic, payload, retained)
            if packet:
                put("", b"", False, packet)  # no reading, but acknowledged in its turn

        return receive

    @property
    def _is_idle(self) -> bool:
        return not self._storing and not len(self._inbox)

    async def _subscribe(self, session: Session, transport: Transport) -> None:
        filters = disjoint(session.topics)
        granted = await transport.subscribe(filters, qos=1)
        if refused := [topic for topic, qos in zip(filters, granted, strict=True) if qos is None]:
            raise InputError(f"the broker refused the subscription to {refused[0]}: let this user read it")
        transport.unsubscribe([topic for topic in session.former if topic not in filters])
        if filters and not any(granted) and not transport.speaks_mqtt5:
            transport.capabilities.qos = 0  # 3.1.1 has no other way to say so
        unsafe = ", ".join(topic for topic, qos in zip(filters, granted, strict=True) if qos == 0)
        self._warn(
            "subscription_qos",
            unsafe and f"The broker sends {unsafe} at QoS 0: readings are lost in any break",
        )

    async def _ask_if_allowed(self, transport: Transport, filters: list[str]) -> None:
        """Some brokers hang up on a subscription that they deny, and are not asked for it again."""
        for topic in filters:
            if self._hang_ups[topic] < 2:
                self._hang_ups[topic] += 1
                await transport.subscribe([topic], qos=0)
                del self._hang_ups[topic]

    async def _heartbeat(self, session: Session, transport: Transport, own: read_back.ReadBack) -> None:
        """The status message doubles as proof that the broker can be heard: a frozen connection answers none."""
        self._opened = monotonic()
        self._publisher.attach(transport)
        await session.change(lambda monitor: monitor.alarm_states.refresh_all())
        for beat in count(1):
            began = monotonic()
            status = {"state": "online", "instance": self._instance, **self._health()}
            await self._send_status(session, transport, json.encode(status))
            if beat == 1 and not own.wildcards_work:  # There is a retained status to ask for by now.
                await self._ask_if_allowed(transport, [own.status_filter])
            await transport.unless_lost(asyncio.sleep(HEARTBEAT))
            if len(self._inbox) < WINDOW // 2:
                self._listened += min(monotonic() - began, 2 * HEARTBEAT)
            if self._is_idle:
                self._losses.caught_up_at = wall_clock()
            await self._list_raised(session, transport, own)
            if beat % read_back.AGAIN_AFTER == 0 and {"echo", "prefix"} & self.warnings.keys():
                own.start()
                await self._ask_if_allowed(transport, own.filters)
            elif beat % read_back.AGAIN_AFTER == read_back.HEARTBEATS and own.is_open:
                own.is_open = False
                transport.unsubscribe([topic for topic in own.filters if topic not in self._hang_ups])
                await self._judge_read_back(session, own)
            if monotonic() - self._opened > BRIEF_SECONDS:
                self._warn("client_id", None)

    async def _send_status(self, session: Session, transport: Transport, payload: bytes) -> None:
        answered, status = asyncio.Event(), (f"{session.settings.prefix}/status", payload, True)
        self._publisher.add([Publication(None, 0, [status], then=answered.set)])
        waited, progress = 0.0, self._publisher.answers
        while not answered.is_set():
            with suppress(TimeoutError):
                await transport.unless_lost(asyncio.wait_for(answered.wait(), HEARTBEAT))
            # While we do not read, or messages ahead of it are being answered, the broker is not to blame.
            excused = self._inbox.is_full() or self._publisher.answers > progress
            waited, progress = 0.0 if excused else waited + HEARTBEAT, self._publisher.answers
            if waited >= ANSWER_SECONDS:
                transport.abandon(f"the broker left a message unanswered for {duration(ANSWER_SECONDS)}")

    async def _list_raised(self, session: Session, transport: Transport, own: read_back.ReadBack) -> None:
        is_needed = (
            own.heard_us and transport.capabilities.retain and not (own.wildcards_work or own.heard_another)
        )
        if is_needed and (listed := await session.read(own.new_list)):
            self._publisher.add([Publication(None, 0, [(own.list_topic, listed, True)])])

    async def _judge_read_back(self, session: Session, own: read_back.ReadBack) -> None:
        topics = f"{session.settings.prefix}/#"
        unheard = (
            f"What we publish does not come back. Either the broker discards it, as The Things Stack does, or"
            f" this user may not read {topics}, which is needed to clear old alarm states after a restore"
        )
        shared = f"Another daemon publishes to {topics}: give each its own mqtt.prefix"
        self._warn("echo", None if own.heard_us else unheard)
        self._warn("prefix", shared if own.heard_another else None)
        if own.raised and not own.heard_another:
            await session.change(own.clear_unknown)

    def _note_capabilities(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities
        for kind, is_amiss, text in (
            ("retain", not capabilities.retain, "retains nothing: a new subscriber gets no alarm's state"),
            ("qos", not capabilities.qos, "lacks QoS 1: subscribers can miss events"),
            (
                "session_expiry",
                capabilities.session_expiry is not None,
                f"keeps readings for only {duration(capabilities.session_expiry or 0)} while we are away",
            ),
        ):
            self._warn(kind, f"The broker {text}" if is_amiss else None)

    def _explain_loss(self, session: Session, error: Exception) -> str:
        text = str(error) or type(error).__name__
        brief = monotonic() - self._opened < BRIEF_SECONDS and text == HUNG_UP and not self._to_blame
        self._brief_connections = self._brief_connections + 1 if brief else 0
        self._mute_connections = 0 if self._publisher.has_answered else self._mute_connections + 1
        if self._mute_connections >= BRIEF_CONNECTIONS:
            advice = f"let this user write {session.settings.prefix}/#"
            return f"the broker takes nothing that we publish ({text}): {advice}"
        if (said := "taken over" in text) or self._brief_connections >= BRIEF_CONNECTIONS:
            self._warn(
                "client_id",
                f"Another client {'has' if said else 'may have'} our client id, {session.identifier}, and gets part"
                " of the readings: stop the daemon that runs on a copy of this store, or set mqtt.client_id",
            )
        return f"the connection was lost ({self.warnings.get('client_id', text)})"

    def _warn(self, kind: str, text: str | None) -> None:
        if not text:
            self.warnings.pop(kind, None)
        elif self.warnings.get(kind) != text:
            self.warnings[kind] = text
            log.warning(text)
