"""Every kind of event, as a type. This is the one place that spells the kinds and their fields."""

import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, TypeVar, dataclass_transform

from stillmark.times import from_iso, iso

Time = Annotated[int, "published in ISO 8601"]
KINDS: dict[str, type["Event"]] = {}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(dataclasses.field,))
class _Declared:
    """`class Jump(Event, kind="jump")` makes a frozen dataclass, and lists it in KINDS."""

    kind: ClassVar[str]

    def __init_subclass__(cls, kind: str = "") -> None:
        dataclass(cls, frozen=True, kw_only=True)
        if kind and issubclass(cls, Event):
            cls.kind, KINDS[kind] = kind, cls


class Event(_Declared):
    channel: str = dataclasses.field(kw_only=False)
    time: int = dataclasses.field(kw_only=False)
    """When it was decided: the time of the reading that decided it."""
    key: str = ""
    """Tells it from the channel's other events of its kind, where `identity` would not."""

    @property
    def identity(self) -> str:
        return str(self.time)

    @property
    def id(self) -> str:
        text = f"{self.kind}\n{self.channel}\n{self.key or self.identity}"
        return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()

    @property
    def fields(self) -> dict[str, Any]:
        """Its kind's own fields, ready for JSON. An optional one is left out while it is None."""
        return {
            name: iso(value) if is_time and value is not None else value
            for name, is_time, optional in _own_fields(self.kind)
            if (value := getattr(self, name)) is not None or not optional
        }

    def record(self) -> dict[str, Any]:
        """As it is published."""
        return {
            "id": self.id,
            "kind": self.kind,
            "channel": self.channel,
            "time": iso(self.time),
            **self.fields,
        }


E = TypeVar("E", bound=Event)


def restored(kind: str, channel: str, time: int, fields: Mapping[str, Any], key: str) -> Event:
    """The event whose `fields` these were."""
    values: dict[str, Any] = {
        name: from_iso(fields[name]) if is_time and fields[name] else fields[name]
        for name, is_time, _ in _own_fields(kind)
        if name in fields
    }
    return KINDS[kind](channel, time, key=key, **values)


@cache
def _own_fields(kind: str) -> list[tuple[str, bool, bool]]:
    """Each one's name, whether it is a time, and whether it is optional."""
    own = dataclasses.fields(KINDS[kind])[len(dataclasses.fields(Event)) :]
    return [(field.name, field.type in (Time, Time | None), field.default is None) for field in own]


# The tracker's


class Change(Event):
    onset: Time
    """The first reading that showed it."""

    @property
    def identity(self) -> str:
        """A late reading may shift the moment of decision, but leaves the onset."""
        return str(self.onset)


class JumpSuspected(Change, kind="jump_suspected"):
    size: float


class Jump(Change, kind="jump"):
    size: float
    sigma: float
    before: float
    after: float


class JumpWithdrawn(Change, kind="jump_withdrawn"):
    size: float


class RateChange(Change, kind="rate_change"):
    before: float
    after: float
    sigma: float


class NoiseChange(Change, kind="noise_change"):
    before: float
    after: float


class Stuck(Change, kind="stuck"):
    value: float


# The forecast's


class Accelerating(Change, kind="accelerating"):
    """The speed keeps growing, and no date can be given yet."""

    speed_up: float
    """The speed now over the speed at the onset."""
    rate: float


class AccelerationEnded(Change, kind="acceleration_ended"):
    """The follow-up of `accelerating`, and of a forecast."""


class Forecast(Event, kind="forecast"):
    failure_time: Time
    earliest: Time
    latest: Time
    onset: Time


class GroupForecast(Event, kind="group_forecast"):
    """Members of a group forecast about the same time."""

    failure_time: Time
    earliest: Time
    latest: Time
    members: list[str]


class ForecastWithdrawn(Event, kind="forecast_withdrawn"):
    failure_time: Time


# The baseline's


class BaselineInDoubt(Change, kind="baseline_in_doubt"):
    """The first reading was taken for a blunder. Movement that stopped dead would look the same."""

    value: float
    """The first reading."""
    size: float
    """The step from it, which the displacement leaves out."""


# The alarms'


class Alarm(Event, kind="alarm"):
    """A change of an alarm's level."""

    name: str
    level: str
    previous: str
    quantity: str | None = None
    value: float | None = None
    limit: float | None = None
    """The limit of the level reached; on a clear, of the level left."""
    over: float | None = None
    """The window of a plain rate or a total, in seconds."""
    members: list[str] | None = None
    """For a rule with `at_least`: the channels that hold the level."""
    cause: str | None = None
    """Set unless live readings moved past a limit, or back."""
    start: Time | None = None
    end: Time | None = None
    """The span in which late readings showed the level."""
    last_reading: Time | None = None
    retired: bool | None = None

    @property
    def identity(self) -> str:
        return f"{self.name} {self.level} {self.time}"

    @property
    def fields(self) -> dict[str, Any]:
        return super().fields | ({"last_reading": None} if self.cause == "never_seen" else {})


class Exceedance(Event, kind="exceedance"):
    """A reading is past a limit, and nothing confirms it yet."""

    name: str
    level: str
    quantity: str
    value: float
    limit: float
    next_due_in: float | None
    """Seconds until the channel's next reading is expected, if that is known."""
    over: float | None = None
    cause: str | None = None

    @property
    def identity(self) -> str:
        return f"{self.name} {self.level} {self.time}"


class Reminder(Event, kind="reminder"):
    name: str
    level: str
    since: Time
    quantity: str | None = None
    value: float | None = None
    limit: float | None = None

    @property
    def identity(self) -> str:
        return f"{self.name} {self.time}"


class Stale(Event, kind="stale"):
    cause: str
    last_reading: Time | None


class Suspended(Event, kind="suspended"):
    """A span of maintenance or exclusion now hides the channel's movement."""

    state: str
    end: Time
    action: int


class Resumed(Event, kind="resumed"):
    action: int


class Gap(Event, kind="gap"):
    start: Time
    end: Time


class Fault(Event, kind="fault"):
    cause: str


# The service's


class SessionLost(Event, kind="session_lost"):
    """The broker kept no readings for us from `start` to `end`."""

    start: Time
    end: Time


class SessionShortened(Event, kind="session_shortened"):
    """The broker says that it keeps our readings for only so long while we are away."""

    seconds: int


# Error bounds', groups' and networks'


class BoundViolated(Event, kind="bound_violated"):
    excess: float
    count: int
    error_bound: float
    rate_bound: float | None


class GroupJump(Change, kind="group_jump"):
    size: float
    members: dict[str, float]
    reporting: int

    @property
    def identity(self) -> str:
        return iso(self.onset)


class EpochFailed(Event, kind="epoch_failed"):
    reason: str


class PointsNotFixed(Event, kind="points_not_fixed"):
    points: list[str]


class ReferencesDisagree(Event, kind="references_disagree"):
    points: list[str]


class ObservationBlunder(Event, kind="blunder"):
    observation: str
    size: float | None
    unit: str
    alternatives: list[str]


class ReferenceMoved(Event, kind="reference_moved"):
    point: str
    displacement: dict[str, float]
    sigmas: dict[str, float]


class ReferenceRestored(Event, kind="reference_restored"):
    point: str
    displacement: dict[str, float]
    sigmas: dict[str, float]
