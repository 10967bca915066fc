"""What the broker shows of our own topics. It is asked for a few seconds on each connection.

A store that was restored knows nothing of the alarms that were first raised after its backup, so they are found here.
RabbitMQ and AWS IoT give a wildcard no retained messages. On such a broker, one retained message lists them.
"""

from contextlib import suppress

from msgspec import DecodeError, Struct, json

from stillmark.pipeline.monitor import Monitor
from stillmark.service.clock import wall_clock
from stillmark.times import iso
from stillmark.topics import channel_name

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
        self.list_topic, self.status_filter = f"{prefix}/raised", f"{self._status}/#"
        self.filters = [self.status_filter, f"{self._alarms}#", self.list_topic]
        self.wildcards_work = False
        self.listed: list[tuple[str, str]] | None = None
        """What we last published at `list_topic`."""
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
                self.wildcards_work |= retained
                self.heard_us |= status.instance == self._instance
                self._others += (
                    status.state == "online" and status.instance != self._instance and not retained
                )
            elif retained and topic == self.list_topic:
                listed = json.decode(payload or b"[]", type=list[tuple[str, str]])
                self.raised.update(alarm for alarm in listed if channel_name(name := "/".join(alarm)) == name)
            elif retained and topic.startswith(self._alarms):
                alarm = json.decode(payload, type=_AlarmState)
                if alarm.level != "normal" and topic == f"{self._alarms}{alarm.channel}/{alarm.name}":
                    self.raised.add((alarm.channel, alarm.name))

    def clear_unknown(self, monitor: Monitor) -> None:
        for channel, name in self.raised:
            if name not in monitor.alarm_states.alarms.get(channel, ()):
                state = {"channel": channel, "name": name, "level": "normal", "cause": "not_in_store"}
                rest = {"since": iso(wall_clock()), "acknowledged": None, "shelved": None, "retired": False}
                monitor.store.outbox.add_alarm_state(channel, name, json.encode(state | rest))
        self.raised = set()

    def new_list(self, monitor: Monitor) -> bytes | None:
        """None if it is as it was. Alarms that were read back stay in it until they have been seen to."""
        raised = {(channel, name) for channel, name, state in monitor.alarm_states if state.level != "normal"}
        before, self.listed = self.listed, sorted(raised | self.raised)
        return None if self.listed == before else json.encode(self.listed)
