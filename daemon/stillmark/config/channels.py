"""Everything that can be set for a channel."""

from datetime import timedelta
from typing import Annotated

from pydantic import AfterValidator, Field

from stillmark.config.base import Duration, Moment, Pattern
from stillmark.config.calibration import CalibrationSettings
from stillmark.config.kinds import kind_named
from stillmark.config.models import ModelSettings
from stillmark.config.tracking import TrackingSettings

LABELS = frozenset({"match", "description", "east", "north", "height"})
"""The keys that no result depends on."""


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
    """Its position."""
    height: float | None = None
    """Its position."""
    baseline: float | Moment | None = Field(None, union_mode="left_to_right")
    """Displacement counts from this value, or from the estimate at this date. If unset, from the start."""
    stale_after: Annotated[Duration, Field(gt=timedelta(0))] | None = None
    """Silence longer than this is an alarm. If unset, three and a half times the usual interval."""
    track: bool = True
    """If false, readings are stored and passed on as their own estimates, as suits rainfall or a counter."""
