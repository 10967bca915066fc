"""What the broker has lost: messages that it says it dropped, and our session with all that it held."""

import structlog

from stillmark.engine.events import SessionLost, SessionShortened
from stillmark.pipeline.monitor import Monitor
from stillmark.service.clock import wall_clock
from stillmark.store.memory import Memory
from stillmark.times import SECOND, iso

log = structlog.get_logger()
BROKER_DROPS = "$SYS/broker/publish/messages/dropped"
CHANNEL = "stillmark/broker"
"""What events about the broker give as their channel."""
_SAVED_EVERY = 10 * SECOND


class BrokerLosses:
    """Both happen while the daemon is down, so what is needed to notice them is stored."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._count: int | None = memory.get("broker drops")
        self.dropped: int | None = None
        """Learned of since this process began. None if the broker does not say."""
        self.dropped_for_others = self.sessions = 0
        self.caught_up_at: int | None = memory.get("broker heard")
        """When the broker last held nothing for us that we had not stored."""

    def hear(self, payload: bytes, *, kept_up: bool) -> None:
        """`kept_up` says that our own queue at the broker cannot have filled since its last count."""
        if not payload.isdigit() or len(payload) > 18:
            return
        count, before = int(payload), self._count
        # A broker that is restarted counts from zero again.
        new = 0 if before is None else count - before if count >= before else count
        self._count, self.dropped = count, (self.dropped or 0) + new
        if new and kept_up:
            self.dropped_for_others += new
            advice = "is there an abandoned session? Set its persistent_client_expiration"
            log.info(f"The broker has dropped another client's messages: {advice}", dropped=new)
        elif new:
            advice = "raise its max_queued_messages; they may have been for another client"
            log.warning(f"The broker has dropped messages: {advice}", dropped=new)

    def subscribed(self, monitor: Monitor, *, resumed: bool, expiry: int | None) -> None:
        now = wall_clock()
        if not resumed and self.caught_up_at is not None:
            self.sessions += 1
            span = {"start": iso(self.caught_up_at), "end": iso(now)}
            log.error("The broker has lost our session: have the stations send this span again", **span)
            monitor.announcer.send(SessionLost(CHANNEL, now, start=self.caught_up_at, end=now))
        if not resumed or self.caught_up_at is None:
            self._memory["broker heard"] = self.caught_up_at = now
        if expiry != self._memory.get("session expiry"):
            self._memory["session expiry"] = expiry
            if expiry is not None:
                monitor.announcer.send(SessionShortened(CHANNEL, now, seconds=expiry))

    def save(self) -> None:
        if self._count != self._memory.get("broker drops"):
            self._memory["broker drops"] = self._count
        if self.caught_up_at and abs(self.caught_up_at - self._memory.get("broker heard", 0)) > _SAVED_EVERY:
            self._memory["broker heard"] = self.caught_up_at
