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
    """MQTT wildcards, over channel names. Where entries overlap, each key comes from the last that sets it.
    A channel named in full is expected to report."""
    unit: str = ""
    """Shown beside its numbers. If unset, the unit that the source states."""
    kind: Annotated[str, AfterValidator(kind_named)] = ""
    """What the instrument is, such as `prism`, `piezometer` or `rain`. It picks safe defaults for the other keys."""
    description: str = Field("", max_length=500)
    """What people call it, or where it is."""
    east: float | None = None
    """Its position, in the site's own grid."""
    north: float | None = None
    """Its position, in the site's own grid."""
    height: float | None = None
    """Its position, in the site's own grid."""
    baseline: float | Moment | None = Field(None, union_mode="left_to_right")
    """Displacement counts from this value, or from the estimate at this date. If unset, from the start."""
    baseline_over: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """The baseline is the mean of the readings over this long, from its date or from the start. Whole days
    take a daily cycle out of it."""
    stale_after: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """Silence longer than this is an alarm. If unset, three and a half times the usual interval."""
    by_hand: bool = False
    """It is read on visits. Its interval is that between them; until that is known, it is stale after 100 days."""
    signed: bool | None = None
    """It departs from zero either way, so a limit on its `value` or `estimate` holds on both sides. If unset, true
    of a string's or track's profiles, and of what is derived from a signed channel."""
    track: bool = True
    """If false, readings are stored and passed on as their own estimates, as suits a counter."""
    summed: bool = False
    """Each reading is an amount since the last one, as of rain. It is not tracked, and has no displacement."""
    full_circle: Annotated[float, Field(gt=0)] | None = None
    """Readings that differ by this much are the same angle. For `kind = "angle"`, the unit tells it."""

    @property
    def turn(self) -> float | None:
        """The full circle, if the channel is an angle."""
        return self.full_circle or (FULL_CIRCLES.get(self.unit.casefold()) if self.kind == "angle" else None)
