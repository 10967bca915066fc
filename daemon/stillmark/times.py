"""Inside Stillmark a time is a whole number of microseconds since 1970, in UTC."""

from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
BEGINNING, END = -(2**62), 2**62
"""Before and after every reading, with room to add or subtract a duration."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def micros(moment: datetime | timedelta) -> int:
    """A duration's length, or a moment's time. A moment with no zone is in UTC."""
    if isinstance(moment, datetime):
        moment = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return moment // _MICROSECOND


def from_iso(text: str) -> int:
    return micros(datetime.fromisoformat(text))


def to_datetime(time: int) -> datetime:
    return _EPOCH + int(time) * _MICROSECOND


def iso(time: int) -> str:
    """
    >>> iso(1798884000 * SECOND)
    '2027-01-02T10:00:00Z'
    """
    return to_datetime(time).isoformat().replace("+00:00", "Z")
