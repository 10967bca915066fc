"""The instrument table, as people save it."""

import csv
import io
import tomllib
from datetime import datetime, timedelta

import pytest
import xlsxwriter

from stillmark.cli.options import load_site
from stillmark.config.settings import Settings
from stillmark.errors import InputError
from stillmark.pipeline.graph.plan import Plan
from stillmark.times import iso, micros
from stillmark.topics import Patterns, matches

TABLE = """\
channel,kind,unit,description,east,north,height,alarm,quantity,over,warning,critical,since,raw,factor,zero,components
pit/rain,rain,mm,Gauge by the office,,,,wet,total,24h,30,60.5,,,,,
pit/rain,,,,,,,soaked,total,72h,80,,,,,,
007,piezometer,kPa,"Toe, left",2600100.5,1200200.25,410,high,,,90,,,hz,-0.11,9000,
007,piezometer,kPa,,,,,high,,,120,,2027-03-21,hz,-0.11,9000,
pit/p1,,mm,,,,,,displacement,,25,,,,,,east north
"""
TOML = """
channels = [
  { match = "pit/rain", kind = "rain", unit = "mm", description = "Gauge by the office" },
  { match = "007", kind = "piezometer", unit = "kPa", description = "Toe, left", east = 2600100.5, north = 1200200.25, height = 410, calibrations = [{ kind = "vibrating_wire", raw = "hz", factor = -0.11, zero = 9000 }] },
  { match = "pit/p1", unit = "mm" },
]
points = [{ name = "pit/p1", components = ["pit/p1/east", "pit/p1/north"] }]
alarms = [
  { name = "wet", match = "pit/rain", quantity = "total", over = "24h", warning = 30, critical = 60.5 },
  { name = "soaked", match = "pit/rain", quantity = "total", over = "72h", warning = 80 },
  { name = "high", match = "007", warning = 90 },
  { name = "high", match = "007", warning = 120, since = 2027-03-21 },
  { name = "displacement", match = "pit/p1", quantity = "displacement", warning = 25 },
]
"""  # noqa: E501
ROWS = list(csv.reader(io.StringIO(TABLE)))


@pytest.fixture
def load(tmp_path):
    def load(table=None, config="", name="instruments.csv"):
        if table is not None:
            (tmp_path / name).write_text(table, newline="")
        (tmp_path / "site.toml").write_text(f'instruments = "{name}"\n{config}')
        return load_site(tmp_path / "site.toml").site

    return load


def written(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def continental(cell):
    return "21.03.2027" if cell == "2027-03-21" else cell.replace(".", ",")


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        written(ROWS, "\t"),
        "\ufeff" + written([[continental(cell) for cell in row] for row in ROWS], ";"),
        written(
            [["Trigger plan, revision 3"], ["Issued", "2027-01-05"], [], ROWS[0], [], *ROWS[1:], [""] * 17]
        ),
        written([[f" {cell.title()} " for cell in ROWS[0]], *ROWS[1:]]).replace("East ", "Easting (m)"),
        written(
            [[*ROWS[0], "Serial no.", "Checked by"], *([*row, 4711, "the surveyor"] for row in ROWS[1:])]
        ),
        "\n".join(line.rstrip(",") for line in TABLE.splitlines()),
        TABLE.replace("pit/rain,,", ",,")
        .replace("rain,mm", "Rainfall,mm")
        .replace("total,24h", "Total,24 hours"),
        TABLE.replace("mm,,,,,,displ", "mm,-,-,n/a,-,-,displ"),
    ],
    ids=["plain", "tabs", "continental", "title", "case", "remarks", "ragged", "merged", "dashes"],
)
def test_a_table_gives_what_the_toml_would(load, table):
    assert load(table).model_dump() == Settings.model_validate(tomllib.loads(TOML)).site.model_dump()


def test_a_workbook_with_several_sheets(load, tmp_path):
    def typed(column, cell):
        if column == "since" and cell:
            return datetime.fromisoformat(cell)
        is_number = column != "channel" and cell.lstrip("-").replace(".", "").isdigit()
        return float(cell) if is_number else cell

    with xlsxwriter.Workbook(tmp_path / "site.xlsx", {"default_date_format": "dd/mm/yyyy"}) as book:
        book.add_worksheet("Notes").write_column(0, 0, ["Ask the designer", "before any change"])
        for name, rows in (("Weather", ROWS[1:3]), ("Ground", ROWS[3:])):
            sheet = book.add_worksheet(name)
            sheet.write(0, 0, name)
            for k, row in enumerate([ROWS[0], *(list(map(typed, ROWS[0], row)) for row in rows)]):
                sheet.write_row(2 + k, 0, row)
    assert load(name="site.xlsx").model_dump() == load(TABLE).model_dump()


@pytest.mark.parametrize("table", ["channel\na 1\nb 2\n", "Our site\nChannel;Unit\na 1;m\nb 2;m\n"])
def test_only_the_channel_is_needed(load, table):
    assert Plan(load(table)).expected() == ["a 1", "b 2"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",30,", ",3O,", "line 2.*'3O'.*warning|line 2, column warning: '3O'"),
        (",60.5,", ",20,", "line 2: limits must rise"),
        ("rain,mm", "rian,mm", "line 2, column kind: .*did you mean rain"),
        ("72h", "72", "line 3, column over: '72': write a duration"),
        ("2027-03-21", "2027-02-31", "line 5.*since"),
        ("2027-03-21", "46467", "line 5, column since"),
        ("2027-03-21", "", "line 5: line 4 has other limits for the alarm high"),
        ("007,piezometer,kPa,,", "007,piezometer,m,,", "line 5, column unit: line 4 has another unit"),
        ("21,hz,-0.11", "21,hz,-0.12", "line 5: line 4 has another calibration"),
        ("displacement", "movement", "line 6, column quantity: 'movement'"),
        ("pit/p1", "", "line 6, column channel"),
        ("pit/p1", "pit/p#", "line 6, column channel"),
        (",25,", ",,", "line 6: set at least one limit"),
        ("critical", "critcal", "column 'critcal'.*did you mean critical"),
        ("critical", "red", "column 'red': this header is not known: head the levels"),
        ("channel", "name", "no column called channel"),
        ("Gauge by", "Gauge, by", "line 2"),
    ],
)
def test_a_bad_cell_is_named(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(TABLE.replace(old, new))


def test_a_replaced_sensor_has_a_second_calibration(load):
    table = "channel,c0,c1,c2,since,temperature,temperature_factor,temperature_zero\n"
    table += "a,1,2,3,,t,0.5,18\na,,4,,2027-03-01\n"
    first, second = load(table).channel("a").calibrations
    assert (first.polynomial, first.since, first.temperature.channel) == ((1, 2, 3), None, "t")
    assert (second.polynomial, second.since.month) == ((0, 4), 3)


def test_times_are_written_in_the_zone_of_the_site(load):
    config = 'timezone = "Europe/Zurich"\n[[channels]]\nmatch = "a"\nbaseline = 2027-07-01T08:00:00'
    site = load(TABLE, config)
    assert iso(micros(site.alarms[3].since)) == "2027-03-20T23:00:00Z"
    assert iso(micros(site.channel("a").baseline)) == "2027-07-01T06:00:00Z"


def test_the_table_wins_over_the_toml_and_both_over_the_kind(load):
    config = '[[channels]]\nmatch = "#"\nunit = "m"\nstale_after = "2h"\nforecast = true'
    settings = load("channel,kind,unit\nair,temperature,°C", config).channel("air")
    assert (settings.unit, settings.stale_after) == ("°C", timedelta(hours=2))
    assert (settings.forecast, settings.report_changes) == (True, False)


def test_channels_that_differ_only_in_their_labels_share_a_profile(load):
    plan = Plan(
        load("channel,kind,description,east\n" + "".join(f"p{k},prism,No. {k},{k}\n" for k in range(50)))
    )
    assert len({plan.profile(f"p{k}") for k in range(50)}) == 1


def test_the_tree_of_patterns_agrees_with_each_pattern_alone():
    levels = ["a", "b", "", "+"]
    paths = [*levels, *(f"{x}/{y}" for x in levels for y in levels), "a/b/a", "+/+/b"]
    patterns = ["#", *filter(None, paths), *(f"{path}/#" for path in paths)]
    for name in (path for path in paths if path and "+" not in path):
        assert Patterns(patterns).matching(name) == tuple(
            i for i, p in enumerate(patterns) if matches(p, name)
        )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("channel,unit,warning\na,m,15 mm", "line 2, column warning: it is in mm, and the channel in m"),
        ("channel,unit,Warning (mm)\n+,m,\na,,15", "line 3, column warning: it is in mm"),
        ("channel,quantity,over,warning (mm/h)\na,rate,1h,2", "it is in mm/h: give a rate's limits a day"),
        ("channel,unit,quantity,warning\na,m,rate,2 mm/d", "it is in mm/d, and the channel in m"),
        ("channel,unit,Amber\na,mm,>10 mm", "column 'Amber': this header is not known"),
        ("channel,warning,Model limit\na,5,7", "column 'Model limit': this header is not known"),
        ("channel,unit,components\np,mm,e n\np/+,m,", "point p and its components are in m and mm"),
        ("channel,unit,components\np,,e n\np/e,m,\np/n,mm,", "point p and its components are in m and mm"),
    ],
)
def test_a_limit_that_would_be_misread_is_refused(load, table, message):
    with pytest.raises(InputError, match=message):
        load(table + "\n")


def test_limits_may_state_the_unit_that_they_have(load):
    table = "channel,unit,quantity,over,Warning (amber),Critical (mm/day),Note on limits\n"
    (rule,) = load(table + "a,mm,Velocity,24 H,1,2,agreed\n").alarms
    assert (rule.measure, rule.warning, rule.critical) == ("rate over 24 h", 1, 2)
    config = 'strings = [{ name = "w/I", segments = "w/{1..3}", reads = "degrees", length = 1 }]'
    assert load("channel,unit,Warning (mm)\nw/#,m,\nw/I/cumulative/0,,5\n", config).alarms[0].warning == 5


@pytest.mark.parametrize("stage", [",,,", "a,,,", "a,fast,,"])
def test_a_further_stage_goes_on_with_the_alarm_above(load, stage):
    first, second = load(
        f"channel,alarm,quantity,over,warning,since\na,fast,rate,6h,5,\n{stage},8,2027-03-01\n"
    ).alarms
    assert second == first.model_copy(update={"warning": 8, "since": second.since})


def test_a_baseline_reaches_the_channels_that_count_from_it(load):
    config = 'tracks = [{ name = "up", left = "r/L{1..2}", right = "r/R{1..2}", reads = "m", spacing = 3 }]'
    table = "channel,components,baseline_date,baseline_over\n"
    site = load(table + "p,e n,2027-03-01,24h\np/n,,,48h\nr/+,,,72h\n", config)
    periods = [site.channel(name).baseline_over.days for name in ("p/e", "p/n", "up/settlement/3")]
    assert periods == [1, 2, 3]
    assert site.channel("p/e").baseline == site.channel("p/n").baseline == site.channel("p").baseline
    site = load(table + "r/L1,,2027-03-01,\n", config)
    assert site.channel("up/settlement/3").baseline is None, "one member's date is not the line's"


@pytest.mark.parametrize(
    ("cell", "names"),
    [
        ("Level (m)", ["Level (m)"]),
        ("Level (m), Air (°C),", ["Level (m)", "Air (°C)"]),
        ("dam/level dam/air", ["dam/level", "dam/air"]),
        ("Temp(1,2); Flow (l/s)", ["Temp(1,2)", "Flow (l/s)"]),
    ],
)
def test_a_covariate_may_be_named_as_a_header_is(load, cell, names):
    site = load(written([["channel", "covariates"], ["crest", cell]]))
    assert [getattr(entry, "channel", entry) for entry in site.channel("crest").covariates] == names


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("channel;critical\nlevel;1.762\nflow;250\n", "fraction or thousands"),
        ('channel,critical\nlevel,"1,762"\nflow,2.5\n', "fraction or thousands"),
        ("channel,unit,critical\na,mm,1\nb,mm,2\nTotal,,3\n", "line 4 seems to be a row of totals"),
    ],
)
def test_a_table_that_may_mean_something_else_is_refused(load, table, cause):
    with pytest.raises(InputError, match=cause):
        load(table)


def test_names_that_print_alike_are_one_channel(load):
    settings = load("channel,unit\nSu\u0308d\u00a0pier,mm\n```\n")
    assert [entry.match for entry in settings.channels] == ["Süd pier"]
