"""One clean table, to be saved in many ways."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from stillmark.times import micros

START = datetime(2024, 3, 8, tzinfo=UTC)


ROWS = [(START + timedelta(hours=7 * i), round(-1.25 + 0.37 * i, 2), 1470.5 + i) for i in range(30)]


CLEAN = sorted(
    (name, micros(t), v) for t, *values in ROWS for name, v in zip(("gap", "level"), values, strict=True)
)


def table(stamp="%Y-%m-%d %H:%M:%S", separator=",", number=str, header="time,gap,level", rows=ROWS):
    def time(t):
        return t.strftime(stamp) if isinstance(stamp, str) else str(stamp(t))

    lines = [
        header.replace(",", separator),
        *(separator.join([time(t), *map(number, vs)]) for t, *vs in rows),
    ]
    return "\n".join(lines) + "\n"


CASES = Path(__file__).parents[1] / "cases"


def local(zone, spelling="%F %T"):
    return lambda time: time.astimezone(ZoneInfo(zone)).strftime(spelling)


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))
