"""What the broker shows of our own topics. It is asked for a few seconds on each connection."""

from contextlib import suppress

from msgspec import DecodeError, Struct, json

from stillmark.pipeline.monitor import Monitor
from stillmark.service.clock import wall_clock
from stillmark.times import iso

HEARTBEATS, AGAIN_AFTER = 3, 30
"""How many status messages to send before judging, and before asking again while something is amiss."""


class _Status(Struct):
    state: str
    instance: str = ""


class _AlarmState(Struct):
    channel: str
    name: str
    level: str


class ReadBack:
    def __init__(self, prefix: str, instance: str) -> None:
        self._status, self._alarms, self._instance = f"{prefix}/status", f"{prefix}/alarm/", instance
        self.filters = [self._status, f"{self._alarms}#"]
        self.start()

    def start(self) -> None:
        self.is_open, self.heard_us, self._others = True, False, 0
        self.raised: set[tuple[str, str]] = set()
        """The channel and name of each alarm that the broker retains as raised."""

    @property
    def heard_another(self) -> bool:
        """One message may be the last of our own previous run."""
        return self._others > 1

    def hear(self, topic: str, payload: bytes, retained: bool) -> None:
        with suppress(DecodeError, UnicodeDecodeError):
            if topic == self._status:
                status = json.decode(payload, type=_Status)
                self.heard_us |= status.instance == self._instance
                self._others += (
                    status.state == "online" and status.instance != self._instance and not retained
                )
            elif retained and topic.startswith(self._alarms):
                alarm = json.decode(payload, type=_AlarmState)
                if alarm.level != "normal" and topic == f"{self._alarms}{alarm.channel}/{alarm.name}":
                    self.raised.add((alarm.channel, alarm.name))

    def clear_unknown(self, monitor: Monitor) -> None:
        """A store that was restored knows nothing of the alarms that were first raised after its backup."""
        for channel, name in self.raised:
            if name not in monitor.alarm_states.alarms.get(channel, ()):
                state = {"channel": channel, "name": name, "level": "normal", "cause": "not_in_store"}
                rest = {"since": iso(wall_clock()), "acknowledged": None, "shelved": None, "retired": False}
                monitor.store.outbox.add_alarm_state(channel, name, json.encode(state | rest))
