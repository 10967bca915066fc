"""What all sections of the settings share."""

import re
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
)

from stillmark.topics import MAX_NAME_LENGTH, channel_name, check_pattern

_SECONDS = {"ms": 1e-3, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800, "y": 31_557_600}
_WORDS = {"second": "s", "minute": "m", "hour": "h", "hr": "h", "day": "d", "week": "w", "year": "y"}


class Section(BaseModel):
    """A field's docstring is its entry in the settings reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def parse_duration(text: object) -> object:
    """
    >>> parse_duration("1.5h"), parse_duration("2 days")
    (5400.0, 172800.0)
    """
    if not isinstance(text, str):
        return text
    # A capital M may be meant for months.
    found = re.fullmatch(r"\s*(\d+\.?\d*)\s*([a-z]*)\s*", text if "M" in text else text.lower())
    unit = _WORDS.get(found[2].removesuffix("s"), found[2] or "s") if found else ""
    if not found or unit not in _SECONDS:
        raise ValueError(
            f"{text!r} is no duration: write seconds, or a number and one of {', '.join(_SECONDS)}"
        )
    return float(found[1]) * _SECONDS[unit]


def _zoned(moment: datetime, info: ValidationInfo) -> datetime:
    local: tzinfo = (info.context or {}).get("zone", UTC)
    moment = moment.replace(tzinfo=moment.tzinfo or timezone(local.utcoffset(moment) or timedelta(0)))
    if not datetime.min.replace(tzinfo=UTC) <= moment <= datetime.max.replace(tzinfo=UTC):
        raise ValueError("in UTC, this time lies outside the years 1 to 9999")
    return moment


def _midnight(moment: object) -> object:
    return moment.isoformat() if type(moment) is date else moment


def _check_name(name: str) -> str:
    if channel_name(name) != name:
        raise ValueError(f"{name!r} cannot hold wildcards or control characters")
    return name


_AS_SECONDS = PlainSerializer(timedelta.total_seconds, float)
_SPAN = Field(ge=timedelta(0), le=timedelta(days=1000 * 366))
Duration = Annotated[timedelta, BeforeValidator(parse_duration), _SPAN, _AS_SECONDS]
Moment = Annotated[datetime, BeforeValidator(_midnight), AfterValidator(_zoned)]
"""A date or a time. Unless it names its offset, it is in the `zone` of the validation's context, or else in UTC."""
Pattern = Annotated[str, AfterValidator(check_pattern)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(_check_name)]
