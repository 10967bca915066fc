import json

import numpy as np
import pytest
from pynmeagps import NMEAReader

from stillmark.errors import InputError
from stillmark.formats.clocks import from_gps
from stillmark.formats.gnss.nmea import Sentences
from tests.formats.helpers import PAYLOADS, at, decode, read, saved, sentence
from tests.outside import outside

SIX = at("2026-03-14T06:00:00Z")
BASELINE = [("a/east", SIX, 412.3051), ("a/north", SIX, -88.1274), ("a/up", SIX, 35.6602)]
HEADER = "%  GPST  latitude(deg) longitude(deg)  height(m)   Q  ns   sdn(m)   sde(m)   sdu(m)\n"


def gga(clock, minutes="30.0000000", quality=4):
    return sentence(
        f"GNGGA,{clock},46{minutes},N,00900.0000000,E,{quality},19,0.7,900.000,M,48.000,M,1.0,0007"
    )


def solution(second, latitude=46.5, quality=1):
    return f"2409 {second}.000 {latitude:.9f} 9.0 948.0 {quality} 9 0.004 0.003 0.009 0 0 0 1.0 9.9\n"


def test_rtklib_examples():
    result = decode((PAYLOADS / "rtklib_enu.pos").read_bytes(), format="rtklib")
    assert (result.readings, result.sigmas) == (BASELINE, [0.003, 0.004, 0.009])
    assert [(r.reason, r.time) for r in result.rejects] == [("marked_invalid", SIX + 30 * 10**6)]
    bare = (PAYLOADS / "rtklib_week_tow.txt").read_bytes()
    assert decode(bare, format="rtklib", layout="enu", timezone="GPS").readings == BASELINE
    assert "set `layout`" in decode(bare, format="rtklib").rejects[0].detail


def test_nmea_example():
    payload, arrival = (PAYLOADS / "nmea_gga_gst.txt").read_bytes(), at("2026-03-15T00:00:03Z")
    result = decode(payload, format="nmea", arrival=arrival, origin=(-33.500001, -70.2500005, 939.445))
    assert result.times == [at("2026-03-14T23:59:59Z")] * 3
    assert (result.values, result.sigmas) == (pytest.approx([0, 0, 0], abs=1e-7), [0.004, 0.005, 0.012])
    assert sorted(result.reasons) == ["malformed", "marked_invalid", "marked_invalid"]


def test_the_origin_and_sigmas_outlive_a_restart():
    memory = {}
    decode(
        gga("060400.00"), sentence("GNGST,060400.00,0,0,0,0,0.005,0.004,0.012"), format="nmea", memory=memory
    )
    result = decode(gga("060401.00", "30.0010000"), format="nmea", memory=json.loads(json.dumps(memory)))
    # A minute of latitude is 1852.7 m at 46.5°, and 0.3 m more at this height.
    assert (result.values, result.sigmas) == (pytest.approx([0, 1.853, 0], abs=1e-3), [0.004, 0.005, 0.012])


def test_a_back_fill_takes_its_date_from_the_message_before():
    result = decode(sentence("GNZDA,235959.00,10,03,2026,00,00"), gga("000001.00"), format="nmea")
    assert set(result.times) == {at("2026-03-11T00:00:01Z")}
    assert decode(gga("060400.00"), format="nmea", retained=True).reasons == ["retained"]


@pytest.mark.parametrize(
    ("day", "lead"), [("1980-06-01", 0), ("2005-04-02", 13), ("2016-12-31", 17), ("2026-03-14", 18)]
)
def test_leap_seconds(day, lead):
    assert at(day) - from_gps(np.array(at(day))) == lead * 10**6


def test_a_day_without_a_fix_stays_out_of_a_fixed_history(tmp_path):
    first = saved(tmp_path, HEADER + solution(100) + solution(130, 46.500001), "g_2026-03-08.pos")
    second = saved(tmp_path, HEADER + solution(86500, 46.50002, quality=5), "g_2026-03-09.pos")
    result = read(second, first)
    assert result.values == pytest.approx([0, 0, 0, 0.1112, 0, 0], abs=1e-4)
    assert result.reasons == ["marked_invalid"]
    assert len(read(second).values) == 3


def test_another_station_does_not_continue_a_stored_history(tmp_path):
    memory = {}
    read(saved(tmp_path, HEADER + solution(100)), memory=memory)
    with pytest.raises(InputError, match="name it with `station`"):
        read(saved(tmp_path, HEADER + solution(200, 46.6)), memory=memory)


def test_a_cut_line_and_degrees_minutes_seconds_just_south_of_the_equator(tmp_path):
    line = "2409 100.000 -0 30 00.00000 9 00 00.00000 948.0 1 9 0.004 0.003 0.009 0 0 0 1.0 9.9\n"
    path = saved(tmp_path, HEADER.replace("(deg)", "(d'\")") + line + line[:60])
    result = read(path, origin=(-0.5, 9, 948))
    assert (result.values, result.rejects[0].source) == (
        pytest.approx([0, 0, 0], abs=1e-6),
        f"{path}, line 3",
    )


def test_an_nmea_log_without_a_date(tmp_path):
    path = saved(tmp_path, gga("235959.00") + gga("000000.00"))
    with pytest.raises(InputError, match="set `date`"):
        read(path)
    assert read(path, date="2026-03-14").times[:2] == [at("2026-03-14T23:59:59Z"), at("2026-03-15")]


def test_the_same_epochs_agree_in_six_layouts():
    folder = outside("loggers/rtklib_derived")
    reference = read(folder / "gsi0759_enu_calendar.pos")
    assert (len(reference.times), reference.times[0]) == (345, at("2005-04-01T23:59:47Z"))
    for path in folder.iterdir():
        result, is_nmea = read(path), path.suffix == ".nmea"
        assert (result.times, result.rejects) == (
            pytest.approx(reference.times, abs=5000 * is_nmea, rel=0),
            [],
        )
        # Two roundings at the epoch and two at the origin. GGA prints height and geoid to a millimetre each.
        assert result.values == pytest.approx(reference.values, abs=2.1e-3 if is_nmea else 2.8e-4)
        assert is_nmea or result.sigmas == pytest.approx(reference.sigmas, abs=4e-4)


def test_sentences_against_pynmeagps():
    lines = outside("loggers/nmea/putty_nmea_netr9.log").read_text().splitlines()
    sentences = Sentences()
    sentences.read(lines, 1)
    parsed = [NMEAReader.parse(line) for line in lines if "GGA" in line]
    wanted = np.array([(p.lat, p.lon, p.alt + p.sep) for p in parsed])
    assert np.array(sentences.fixes)[:, 3:] == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize(
    ("name", "epochs", "start"),
    [
        ("loggers/nmea/putty_nmea_netr9.log", 625, "2022-11-03T14:05:10"),
        ("loggers/nmea/pygpsdata-um981.log", 2, "2026-02-24T13:00:58"),
        ("loggers/rtklib/ecef_gpst2_111_dd.pos", 2, "2023-01-08T09:59:42"),
        ("loggers/rtklib/lla_gpst_000_dd.pos", 2, "2023-01-08T09:59:42"),
        ("loggers/rtklib/lla_gpst2_111_ds.pos", 2, "2023-01-08T09:59:42"),
        ("loggers/rtklib/lla_utc_111_dd.pos", 2, "2023-01-08T09:59:42"),
        ("gnss/ngl/BARC.IGS08.tenv.txt", 1812, "2007-06-06T12:00"),
        ("gnss/ngl/ngl_CLV1_IGS14_sample.tenv3", 60, "2017-11-10T12:00"),
        ("gnss/spotgins/SPOTGINS_CRAL00FRA.enu", 5426, "2010-02-09T11:57:49"),
    ],
)
def test_real_files(name, epochs, start):
    result = read(outside(name))
    assert (result.names, len(result.times), result.times[0]) == (
        ["east", "north", "up"],
        3 * epochs,
        at(start),
    )
    assert result.rejects == []


def test_tenv3_adds_whole_metres_and_the_rest():
    result = read(outside("gnss/ngl/ngl_CLV1_IGS14_sample.tenv3"))
    assert result.values[::60] == pytest.approx([3759.618614, 4009355.461116, 703.38109], abs=1e-9)
    assert result.sigmas[::60] == [0.000654, 0.000784, 0.002502]


PBO = (
    "PBO Station Position Time Series. Reference Frame : NAM14\n4-character ID: ABCD\n"
    "*YYYYMMDD HHMMSS JJJJJ.JJJJ X Y Z Sx Sy Sz Rxy Rxz Ryz NLat Elong Height dN dE dU Sn Se Su Rne Rnu Reu Soln\n"
    " 20240313 115900 60382.4993 -2e6 -4e6 3e6 .1 .1 .1 .8 .7 .8 35 240 100 .2 .1 .3 .02 .01 .03 .1 .1 .1 final\n"
)


def test_a_pbo_position_file(tmp_path):
    result, time = read(saved(tmp_path, PBO)), at("2024-03-13T11:59Z")
    assert result.readings == [("east", time, 0.1), ("north", time, 0.2), ("up", time, 0.3)]
    assert (result.sigmas, result.rejects) == ([0.01, 0.02, 0.03], [])
    with pytest.raises(InputError, match="WXYZ follows ABCD"):
        read(saved(tmp_path, PBO + PBO.replace("ABCD", "WXYZ")))


def test_the_standard_deviations_of_a_pbo_table_are_sigmas(tmp_path):
    text = "Date, North (mm), North Std. Deviation (mm), Quality,\n2024-03-13,2.50, 1.10, final,\n"
    result = read(saved(tmp_path, text))
    assert (result.names, result.sigmas) == (["North (mm)"], [1.1])
