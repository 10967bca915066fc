"""How large our messages may be, and how fast they may go."""

from collections.abc import Sequence
from math import inf
from time import monotonic

from msgspec import Raw, json

from stillmark.service.mqtt.packets import LARGEST_PACKET, OVERHEAD, Outgoing


class Sizes:
    """MQTT 5 states a maximum. With 3.1.1, or for a topic that it will not have, a broker just hangs up."""

    FORGIVEN_AFTER = 600.0
    """Seconds. The broker may have been mended by then."""

    def __init__(self) -> None:
        self.largest_packet = LARGEST_PACKET
        self._fatal: dict[str, int] = {}
        """By topic: the smallest payload on which the broker has hung up."""
        self._learned_at = 0.0

    @property
    def version(self) -> tuple[int, float]:
        """Changes when the limits do."""
        return self.largest_packet, self._learned_at

    def was_fatal(self, message: Outgoing) -> None:
        self._fatal[message[0]], self._learned_at = len(message[1]), monotonic()

    def is_over_the_maximum(self, message: Outgoing) -> bool:
        return len(message[0].encode()) + len(message[1]) + OVERHEAD > self.largest_packet

    def fit(self, messages: Sequence[Outgoing]) -> tuple[list[Outgoing], list[Outgoing]]:
        """Those that fit, with arrays halved until they do; and those that cannot."""
        if monotonic() - self._learned_at > self.FORGIVEN_AFTER:
            self._fatal.clear()
        if (
            not self._fatal
            and max((len(payload) for _, payload, _ in messages), default=0) < self.largest_packet - 2**16
        ):
            return list(messages), []
        fitting, unfit, waiting = [], [], list(reversed(messages))
        while waiting:
            topic, payload, retain = message = waiting.pop()
            if len(payload) < self._fatal.get(topic, inf) and not self.is_over_the_maximum(message):
                fitting.append(message)
            elif payload.startswith(b"[") and (
                half := len(items := json.decode(payload, type=list[Raw])) // 2
            ):
                waiting += [(topic, json.encode(part), retain) for part in (items[half:], items[:half])]
            else:
                unfit.append(message)
        return fitting, unfit


class Pace:
    """A token bucket, in messages a second. Its rate halves when the broker complains, and creeps back."""

    STEP = 0.1
    """Seconds' worth of messages that may go at once."""
    _FIRST_GUESS, _SLOWEST, _RECOVERY = 100.0, 2.0, 0.05

    def __init__(self, ceiling: float) -> None:
        self._ceiling = self._rate = ceiling
        self._tokens, self._filled = 0.0, monotonic()

    def allowed(self) -> int:
        if self._rate == inf:
            return 2**16
        elapsed, self._filled = monotonic() - self._filled, monotonic()
        self._tokens = min(self._tokens + elapsed * self._rate, max(1.0, self.STEP * self._rate))
        return max(0, int(self._tokens))

    def spend(self, messages: int) -> None:
        self._tokens -= messages
        self._rate = min(self._rate + self._RECOVERY * messages, self._ceiling)

    def slow_down(self) -> None:
        """It begins with a second's rest."""
        self._rate = min(self._ceiling, max(self._SLOWEST, min(self._rate / 2, self._FIRST_GUESS)))
        self._tokens, self._filled = -self._rate, monotonic()
