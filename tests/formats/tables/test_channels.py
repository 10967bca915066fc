"""A column that could tell sensors apart is used, or stops the run with the setting that settles it."""

from datetime import timedelta

import pytest

from stillmark.errors import InputError
from stillmark.formats.tabular import delimited
from tests.formats.helpers import read, saved
from tests.formats.tables.clean import ROWS, table


@pytest.mark.parametrize("header", ["station", "Piezometer", "Ort"])
def test_a_column_of_stations_keeps_them_apart(tmp_path, header):
    text = f"time,{header},east\n" + "".join(f"{t},{name},{v}\n" for name in "AB" for t, v, _ in ROWS)
    assert read(saved(tmp_path, text)).names == ["A/east", "B/east"]


@pytest.mark.parametrize("name", ["reading", "count", "N"])
def test_an_exact_ramp_is_no_record_number(tmp_path, name):
    text = f"time,{name}\n" + "".join(f"{t},{i}\n" for i, (t, *_) in enumerate(ROWS))
    assert read(saved(tmp_path, text)).values == list(range(len(ROWS)))


@pytest.mark.parametrize(("name", "ids"), [("point", [101, 102, 102, 101, 102]), ("sensor", ["1.1", "1.2"])])
def test_numbered_points_that_are_read_in_turn_stay_apart(tmp_path, name, ids):
    text = f"time,{name},dx\n" + "".join(f"{t},{ids[i % len(ids)]},{v}\n" for i, (t, v, _) in enumerate(ROWS))
    assert read(saved(tmp_path, text)).names == [f"{label}/dx" for label in sorted(set(ids))]


def test_one_round_of_numbered_sensors(tmp_path):
    text = "time,id,value\n" + "".join(f"2024-01-01,{i},0.5\n" for i in range(1, 6))
    assert read(saved(tmp_path, text)).names == list("12345")


def sensors(header, labels, apart=timedelta(minutes=1), offset=0.0):
    return f"time,{header},x\n" + "".join(
        f"{t + k * apart:%F %T},{label},{v + k * offset:.2f}\n"
        for t, v, _ in ROWS
        for k, label in enumerate(labels)
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (sensors("S/N", [1001, 1002]), ["1001/x", "1002/x"]),
        (sensors("Depth (m)", ["0.50", "1.00", "1.50"]), ["0.5/x", "1.5/x", "1/x"]),
        (
            sensors("Hole,Depth", ["a,10", "a,20", "b,10", "b,20"], timedelta()),
            ["a/10/x", "a/20/x", "b/10/x", "b/20/x"],
        ),
        (
            sensors("Rohr,Lage", ["a,o", "a,u", "b,o", "b,u"], timedelta()),
            ["a/o/x", "a/u/x", "b/o/x", "b/u/x"],
        ),
        (table(header="time,EC (uS/cm),Wall (WEST)"), ["EC (uS/cm)", "Wall (WEST)"]),
        (table(header="time,Depth (m),x"), ["Depth (m)", "x"]),
        (table(header="time,North\u00a0 pier ,x\u200b"), ["North pier", "x"]),
    ],
    ids=range(7),
)
def test_columns_that_tell_sensors_apart(tmp_path, text, names):
    assert read(saved(tmp_path, text)).names == names


@pytest.mark.parametrize(
    "text",
    [
        sensors("Tube", ["upper", "lower"]),
        sensors("Tube", ["T1", "T2", "T2"]),
        sensors("Tube", ["upper", "upper", "lower", "lower", "lower"]),
        sensors("Tube", ["upper"]) + sensors("Tube", ["lower"]).replace("2024", "2025").partition("\n")[2],
        sensors("Tube", ["upper", "lower", "lower", "upper", "upper"], offset=0)
        .replace("lower,", "lower,10")
        .replace("10-", "-10"),
        sensors("Tube", [11, 12], offset=5),
        sensors("Tube", [2.5, 5.0], timedelta(), 1),
    ],
    ids=range(7),
)
def test_a_column_that_may_tell_sensors_apart_needs_the_setting(tmp_path, text):
    with pytest.raises(InputError, match=r"'Tube'.*`channel_columns`"):
        read(saved(tmp_path, text))
    assert len(read(saved(tmp_path, text), channel_columns=["tube"]).names) == 2


@pytest.mark.parametrize(
    ("header", "first", "second"),
    [
        ("Kanal", ["1"] * 5, ["2"] * 5),
        ("Depth", ["5.0"] * 5, ["7.5"] * 5),
        ("Observation well", ["Nord"] * 5, ["Ost"] * 5),
        ("Ort", ["Nord", *[""] * 4], ["Ost", *[""] * 4]),
    ],
)
def test_sensors_in_blocks_need_the_setting(tmp_path, header, first, second):
    rows = [f"2024-05-{10 + i},{label},{i // 5 * 30 + i / 100}\n" for i, label in enumerate(first + second)]
    with pytest.raises(InputError, match=rf"'{header}'.*`channel_columns`"):
        read(saved(tmp_path, f"time,{header},x\n" + "".join(rows)))


def test_a_channel_with_two_axes_needs_the_setting(tmp_path):
    rows = [f"2024-05-13 08:{i:02},T1,{'XY'[i % 2]},{i % 2 + i / 100}\n" for i in range(10)]
    path = saved(tmp_path, "time,channel,axis,value\n" + "".join(rows))
    with pytest.raises(InputError, match="'axis' may tell"):
        read(path)
    assert read(path, channel_columns=["channel", "axis"]).names == ["T1/X", "T1/Y"]


def test_a_second_sensor_far_down_the_file_needs_the_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 300)
    rows = [f"{t:%F %T},{'upper' if i < 25 else 'lower'},1.5\n" for i, (t, *_) in enumerate(ROWS)]
    with pytest.raises(InputError, match="'Tube' may tell"):
        read(saved(tmp_path, "time,Tube,x\n" + "".join(rows)))


@pytest.mark.parametrize("last", ["Total,,12", "```"])
def test_a_row_without_a_time_is_no_second_station(tmp_path, last):
    text = "station,time,x\n" + "".join(f"W7,{t:%F %T},{x}\n" for t, x, _ in ROWS)
    assert read(saved(tmp_path, f"{text}{last}\n")).names == ["x"]


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("Technician", ["J Smith", "A Brown"]),
        ("Conditions", ["windy", "drizzle"]),
        ("Construction stage", ["piling", "excavation"]),
        ("Kommentar", ["Nullmessung", ""]),
        ("RAG", ["Green", "Amber"]),
    ],
)
def test_who_read_and_in_what_weather_names_no_sensor(tmp_path, header, words):
    rows = [f"{t:%F %T},{gap},{words[i // 4 % 2]}\n" for i, (t, gap, _) in enumerate(ROWS)]
    result = read(saved(tmp_path, f"time,gap,{header}\n" + "".join(rows)))
    assert (result.names, len(result.values)) == (["gap"], len(ROWS))


def test_beside_a_channel_any_text_that_leaves_its_readings_alike_is_passed_over(tmp_path):
    rows = [f"{t:%F %T},a,{gap},{'xy'[i // 4 % 2]}\n" for i, (t, gap, _) in enumerate(ROWS)]
    result = read(saved(tmp_path, "time,channel,value,Campaign\n" + "".join(rows)))
    assert (result.names, len(result.values)) == (["a"], len(ROWS))
