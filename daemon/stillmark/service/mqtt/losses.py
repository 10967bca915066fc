"""What the broker says that it has dropped. Its queue overflows while the daemon is down, so its count is kept."""

import structlog

from stillmark.store.memory import Memory

log = structlog.get_logger()
BROKER_DROPS = "$SYS/broker/publish/messages/dropped"


class BrokerLosses:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._count: int | None = memory.get("broker drops")
        self.dropped: int | None = None
        """Learned of since this process began. None if the broker does not say."""

    def hear(self, payload: bytes) -> None:
        if not payload.isdigit() or len(payload) > 18:
            return
        count, before = int(payload), self._count
        # A broker that is restarted counts from zero again.
        new = 0 if before is None else count - before if count >= before else count
        self._count, self.dropped = count, (self.dropped or 0) + new
        if new:
            advice = "raise its max_queued_messages; they may have been for another client"
            log.warning(f"The broker has dropped messages: {advice}", dropped=new)

    def save(self) -> None:
        if self._count != self._memory.get("broker drops"):
            self._memory["broker drops"] = self._count
