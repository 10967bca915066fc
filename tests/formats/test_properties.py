"""Any input gives readings, a reject or a message, and never another exception. The examples are seeded."""

import json
import math
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stillmark.config.expression import Call, parse
from stillmark.config.sources import Source
from stillmark.errors import InputError
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.messages import FORMATS, Decoder
from stillmark.formats.tables import read_table
from stillmark.formats.tabular import zones
from stillmark.formats.tabular.dates import looks_like_date, parse_stamps
from stillmark.readings import MAX_MAGNITUDE, Message
from stillmark.times import micros
from tests.formats.helpers import NOW, Result, read, saved

pytestmark = pytest.mark.filterwarnings("error")
seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))


def joined(pieces, longest=12):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=longest).map("".join)


DATE_LIKE = joined(
    [
        *"-/.:, TZ+",
        "2024",
        "02",
        "29",
        "31",
        "13",
        "0",
        "24",
        "60",
        "9" * 25,
        "May",
        "pm",
        "CET",
        "UTC",
        "٣",
        "²",
    ]
)
SPELLINGS = {
    "%Y-%m-%dT%H:%M:%S%z": None,
    "%d.%m.%Y %H:%M:%S %z": "day-first",
    "%m/%d/%Y %I:%M:%S %p %z": "month-first",
    "%a, %d %b %Y %H:%M:%S %z": None,
    "%B %d, %Y %H:%M:%S UTC%z": None,
    "%Y%m%dT%H%M%S%z": None,
}
MOMENTS = st.datetimes(
    datetime.fromisoformat("1801-01-01"),
    datetime.fromisoformat("2199-01-01"),
    timezones=st.integers(-48, 56).map(lambda quarters: timezone(timedelta(minutes=15 * quarters))),
)


@seeded
@given(st.lists(MOMENTS, min_size=1, max_size=5), st.sampled_from(list(SPELLINGS)))
def test_a_date_reads_back_as_python_wrote_it(moments, spelling):
    times, zoned = parse_stamps(pl.Series([m.strftime(spelling) for m in moments]), SPELLINGS[spelling])
    assert times.tolist() == [micros(m.replace(microsecond=0).astimezone(UTC)) for m in moments]
    assert zoned.all()


@seeded
@given(st.lists(DATE_LIKE, min_size=1, max_size=20), st.sampled_from([None, "day-first", "year-first"]))
def test_any_text_is_a_time_or_a_bad_cell(cells, order):
    assert len(parse_stamps(pl.Series(cells), order).times) == len(cells)
    for cell in cells:
        looks_like_date(cell)
        zones.in_header(cell)
        zones.in_preamble([f"Time zone: {cell}", cell])


HEADERS = st.sampled_from(
    [
        "time", "Date", "Year", "DOY", "month", "day", "hour", "ms", "AM/PM", "tz", "Depth", "Serial", "channel",
        "value", "unit", "x", "sigma", "", "2024-01-01", "2024-02-01",
    ]
)  # fmt: skip
COLUMNS = st.sampled_from(
    [
        ["2024-05-01", "2024-05-02", "2024-05-02 10:00"], ["10:00", "24:00"], ["2024", "1970"], ["1", "2", "12"],
        ["1430", "0"], ["1.5", "1,5", "-1e400"], ["AM", "PM"], ["CET", "Europe/Zurich", "x"], ["mm", "m"], [""],
        ["1714557600", "9" * 25],
    ]
)  # fmt: skip


@settings(seeded, max_examples=150)
@given(st.lists(st.tuples(HEADERS, COLUMNS), min_size=2, max_size=5), st.randoms(use_true_random=False))
def test_any_table_gives_readings_or_a_message(tmp_path, columns, rng):
    rows = [[name for name, _ in columns], *([rng.choice(cells) for _, cells in columns] for _ in range(6))]
    path = saved(tmp_path, "\n".join(map(";".join, rows)))
    with suppress(InputError):
        assert all(EARLIEST <= time < LATEST for time in read(path).times)
    with suppress(InputError):
        assert read_table(path).height <= len(rows)


KEYS = st.sampled_from(
    [
        "time", "value", "sigma", "unit", "t", "n", "bn", "bt", "bv", "v", "s", "u", "head", "data", "fields", "vals",
        "name", "tags", "timestamp", "metrics", "properties", "observations", "end_device_ids", "device_id",
        "uplink_message", "decoded_payload", "f_port", "deviceInfo", "devEui", "object",
    ]
)  # fmt: skip
LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | DATE_LIKE | st.just(1798884000)
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=12
)
LINES = joined(
    [*' ,="\\\n*%', "$GPGGA", "tilt", "1.5", "2i", "2026/03/14", "06:00:18", "1798884000", "1e999"], 20
)


@seeded
@given(TREES.map(json.dumps).map(str.encode) | LINES.map(str.encode) | st.binary(max_size=40))
def test_any_payload_gives_usable_readings_or_rejects(payload):
    for name in FORMATS:
        decoder = Decoder([Source(topic="#", format=name, timezone="Europe/Zurich")], {})
        result = Result([decoder.decode([Message("spBv1.0/g/NDATA/n", payload, NOW)])])
        assert all(
            EARLIEST <= time < LATEST and abs(value) <= MAX_MAGNITUDE for _, time, value in result.readings
        )
        if name in ("native", "json", "influx", "telegraf", "senml", "campbell"):
            assert result.readings or result.rejects


@settings(seeded, max_examples=400)
@given(
    joined([*"()+-*/^,. {}_", "{a}", "{b/c}", "1", "0", "1e999", "9" * 400, "sin(", "max(", "pi", "if", "ª"])
)
def test_any_text_is_a_whole_expression_or_a_message(text):
    try:
        steps = parse(text).steps
    except ValueError:
        return
    assert sum(1 - step.arguments if isinstance(step, Call) else 1 for step in steps) == 1


ARITHMETIC = st.recursive(
    st.sampled_from(["{a}", "2", "0.5", "pi"]),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-*"), inner) | inner.map("-({})".format)
    ),
    max_leaves=8,
)


@seeded
@given(ARITHMETIC)
def test_an_expression_means_what_it_does_in_python(text):
    stack = []
    for step in parse(f"{{a}} + {text}").steps:
        if isinstance(step, Call):
            right, left = stack.pop(), stack.pop()
            stack.append({"+": left + right, "-": left - right, "*": left * right}[step.function])
        else:
            stack.append(3.0 if step == "a" else step)
    assert stack == [pytest.approx(eval(f"3 + {text}".replace("{a}", "3"), {"pi": math.pi}))]
