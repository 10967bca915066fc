"""Everything that can be set for a channel."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from stillmark.config.base import Duration, Moment, Pattern
from stillmark.config.calibration import CalibrationSettings
from stillmark.config.kinds import FULL_CIRCLES, kind_named
from stillmark.config.models import ModelSettings
from stillmark.config.tracking import TrackingSettings

LABELS = frozenset({"match", "description", "east", "north", "height", "signed"})
"""The keys that no estimate depends on."""


class ChannelSettings(ModelSettings, TrackingSettings, CalibrationSettings):
    match: Pattern = "#"
    """A name or pattern. Where entries overlap, each key comes from the last that sets it."""
    unit: str = ""
    """If unset, the unit that the source states."""
    kind: Annotated[str, AfterValidator(kind_named)] = ""
    """The [kind of instrument](site.md#kinds), which picks defaults for the other keys."""
    description: str = Field("", max_length=500)
    """What people call it, or where it is."""
    east: float | None = None
    """Its position, in the site's own grid."""
    north: float | None = None
    """Its position, in the site's own grid."""
    height: float | None = None
    """Its position, in the site's own grid."""
    baseline: float | Moment | None = Field(None, union_mode="left_to_right")
    """The [baseline](actions.md#baselines), as a value or a date."""
    baseline_over: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """The baseline is the mean over this long."""
    stale_after: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """A longer [silence](alarms.md#silence) is an alarm."""
    by_hand: bool = False
    """It is read on visits, as for [`manual`](site.md#kinds)."""
    signed: bool | None = None
    """A limit on its `value` or `estimate` holds in both directions. If unset, true for strings, tracks, and
    channels derived from a signed one."""
    track: bool = True
    """If false, each reading is its own estimate, as suits a counter."""
    summed: bool = False
    """Each reading is an amount since the last, as for [`rain`](site.md#kinds)."""
    full_circle: Annotated[float, Field(gt=0)] | None = None
    """Readings that differ by this much are the same angle."""

    @property
    def turn(self) -> float | None:
        """The full circle, if the channel is an angle."""
        return self.full_circle or (FULL_CIRCLES.get(self.unit.casefold()) if self.kind == "angle" else None)
