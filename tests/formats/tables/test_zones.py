"""A zone is used wherever a table states it, or stops the run with the setting that settles it."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from stillmark.errors import InputError
from stillmark.times import micros
from tests.formats.helpers import at, read, saved
from tests.formats.tables.clean import CLEAN, ROWS, local, table


@pytest.mark.parametrize("minutes", [20, 60])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_repeated_hour_follows_the_order_of_the_rows(tmp_path, minutes, direction):
    moments = [datetime(2026, 10, 24, 21, tzinfo=UTC) + timedelta(minutes=minutes * i) for i in range(20)]
    rows = [
        f"{t.astimezone(ZoneInfo('Europe/Zurich')):%F %T},{c},{i}\n"
        for i, t in enumerate(moments)
        for c in "ab"
    ]
    result = read(
        saved(tmp_path, "time,channel,value\n" + "".join(rows[::direction])), timezone="Europe/Zurich"
    )
    assert result.readings == [(c, micros(t), i) for c in "ab" for i, t in enumerate(moments)]


def test_the_missing_hour(tmp_path):
    result = read(
        saved(tmp_path, "time,v\n2026-03-29 02:30,1\n2026-03-29 03:30,2\n"), timezone="Europe/Zurich"
    )
    assert (result.times, result.reasons) == ([at("2026-03-29T01:30Z")], ["bad_time"])


NEW_YORK, PLUS_ONE = local("America/New_York"), local("Etc/GMT-1")


SAME = {
    "abbreviation in the header": table(PLUS_ONE, header="Zeit [MEZ],gap,level"),
    "abbreviation without brackets": table(local("Asia/Tokyo"), header="time_jst,gap,level"),
    "decimal hours": table(local("Asia/Kolkata"), header="Time (UTC+5.5),gap,level"),
    "hours with their unit": table(PLUS_ONE, header="Zeit UTC+1h,gap,level"),
    "offset after an underscore": table(PLUS_ONE, header="time_+0100,gap,level"),
    "zone in small letters": "# timestamps in cet\n" + table(PLUS_ONE),
    "UTC before a date": "Start time UTC 13/05/2024\n" + table(),
    "weekdays": table("%F %T,%a", header="time,Day of week,gap,level"),
    "French offset": table(PLUS_ONE, header="Date (TU+1),gap,level"),
    "column of offsets": table(local("America/New_York", "%F %T,%z"), header="time,offset,gap,level"),
    "a wall is no zone": "# WEST wall time series\n" + table(),
    "a borehole is no zone": "# Borehole BST-4\n# LVDT readings on the local grid against time\n" + table(),
    "a note below that agrees": table() + "# All times in UTC\n",
    "time of upload": table(
        lambda t: f"{t + timedelta(days=3):%F %T},{t:%F %T}", header="Received,Taken,gap,level"
    ),
    "half an hour": table(local("Asia/Kolkata"), header="Time (+05:30),gap,level"),
    "GMT offset": table(local("Etc/GMT+7"), header="Date Time GMT-07:00,gap,level"),
    "zone over the clock": table(
        local("America/New_York", "%F,%T"), header="Date,Time (America/New_York),gap,level"
    ),
    "zone among the units": table(PLUS_ONE, header="time,gap,level\nCET,mm,m"),
    "zone in a comment": "# All times in UTC+1\n" + table(PLUS_ONE),
    "zone under its label": "Time zone:\nAmerica/New_York\n" + table(NEW_YORK),
    "offset in hours": "UTC offset (h),+1\n\n" + table(PLUS_ONE),
    "zone in a table above": "lat,utc_offset_seconds,timezone,abbreviation\n40.7,-14400,America/New_York,EDT\n\n"
    + table(NEW_YORK),
    "label without a zone": "Timezone,\nSite,WEST wall\n" + table(),
    "export's date in UTC": "Exported 2024-05-01 10:00 UTC\n" + table(),
    "zone of no account": "Exported 2024-05-01 10:00 CEST\n" + table("%FT%TZ"),
    "column of names": table(local("America/New_York", "%F %T,America/New_York"), header="time,tz,gap,level"),
    "column of hours": table(
        lambda t: f"{NEW_YORK(t)},{int(local('America/New_York', '%z')(t)) // 100}",
        header="time,utc_offset,gap,level",
    ),
    "zones under any header": table(local("America/New_York", "%F,%H%M,%Z"), header="date,time,x,gap,level"),
    "UTC after local": table(lambda t: f"{PLUS_ONE(t)},{t:%F %T}", header="Local time,Time (UTC),gap,level"),
    "AM and PM without a header": table("%F %I:%M,%p", header="time,,gap,level"),
    "AM and PM after hours": table("%Y,%m,%d,%I,%p", header="Year,Month,Day,Hour,Half,gap,level"),
    "day of the year": table("%Y,%j,%-H%M", header="Year_RTM,Day_RTM,Hour_Minute_RTM,gap,level"),
    "day of the year and hour": table("%Y,%j,%H", header="year,julian day,hour,gap,level"),
    "hhmm with a point": table("%Y,%j,%-H%M.0", header="Year,DOY,Time,gap,level"),
    "decimal day": table(lambda t: f"{t:%Y},{int(f'{t:%j}') + t.hour / 24:.7f}", header="year,doy,gap,level"),
    "letters": table("%y %m %d %H %M", " ", header="#YYYY,MM,DD,hh,mm,gap,level"),
    "German calendar": table("%d,%b,%Y,%H:%M", header="Tag,Monat,Jahr,Zeit,gap,level"),
    "order in the header": table("%m.%d.%Y %H:%M", header="Date (mm.dd.yyyy),gap,level"),
    "rows that describe": table(header="Timestamp,gap,level\nwhen read,joint opening,water\n,mm,m\n,Smp,Smp"),
    "a wider table above": "a,b,c,d,e\nx,1,2,3,4\n\n" + table(),
    "joined files": "Serial: 7\n" + table(rows=ROWS[:9]) + "Serial: 7\n" + table(rows=ROWS[9:]),
    "numbered site": table("%F %T,0042,17", header="time,Ort,Filter No,gap,level"),
    "remarks": table(
        lambda t: f"{t:%F %T},{'AB' if t.hour % 2 else 'CD'},{'wet' if t.day < 12 else 'dry'}",
        header="time,Observer,Ground,gap,level",
    ),
    "no last line end": table().rstrip(),
}


@pytest.mark.parametrize("layout", SAME)
def test_what_a_table_says_of_its_times_is_used(tmp_path, layout):
    result = read(saved(tmp_path, SAME[layout]))
    assert (result.readings, result.rejects) == (CLEAN, [])


@pytest.mark.parametrize(
    "text",
    [
        table(NEW_YORK, header="Local time,gap,level"),
        table(NEW_YORK, header="Time (ET),gap,level"),
        table(NEW_YORK, header="time_LST,gap,level"),
        "Time zone: Eastern Standard Time\n" + table(NEW_YORK),
        "Time zone,(UTC-05:00) Eastern\n" + table(NEW_YORK),
        "Time zone: UTC-5\nDaylight saving: on\n" + table(NEW_YORK),
        "Launched 2024-03-07 10:00:00 GMT-05:00\n" + table(NEW_YORK),
        table(local("America/New_York", "%F %T,ET"), header="time,tz,gap,level"),
        table(local("America/New_York", "%F %T,no"), header="time,DST,gap,level"),
        table(NEW_YORK, header="Time (-5),gap,level"),
        table(NEW_YORK, header="time (america/new york),gap,level"),
        table(NEW_YORK, header="Time (New York),gap,level"),
        table(NEW_YORK, header="time_utc_minus_5,gap,level"),
        "# All times are Boston time\n" + table(NEW_YORK),
        table(NEW_YORK) + "\nAll times are in EST\n",
        table(NEW_YORK) + "# Time zone: America/New_York\n",
        table(NEW_YORK, header="time,gap,level,Level (EDT)"),
        table(local("America/New_York", "%F %T,Eastern Standard Time"), header="time,x,gap,level"),
    ],
    ids=range(18),
)
def test_a_zone_in_doubt_needs_the_setting(tmp_path, text):
    with pytest.raises(InputError, match="--timezone"):
        read(saved(tmp_path, text))
    assert read(saved(tmp_path, text), timezone="America/New_York").readings == CLEAN


def test_the_setting_can_give_an_abbreviation_its_summer_time(tmp_path):
    path = saved(tmp_path, table(NEW_YORK, header="Time (EST),gap,level"))
    assert read(path, timezone="America/New_York").readings == CLEAN
    assert read(path, timezone="Europe/Zurich").times == read(path).times != [row[1] for row in CLEAN]
