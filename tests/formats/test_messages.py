import json
import math
import random
import subprocess
import sys

import pytest
from pydantic import ValidationError

from stillmark.config.settings import load_settings
from stillmark.config.sources import DEFAULT_SOURCE, Source
from stillmark.formats.checks import EARLIEST, LATEST
from stillmark.formats.incoming import MAX_PAYLOAD
from stillmark.formats.messages import Decoder
from stillmark.formats.payloads.sparkplug import Payload
from stillmark.readings import MAX_MAGNITUDE, Message
from stillmark.topics import MAX_NAME_LENGTH, channel_name
from tests.formats.helpers import EXAMPLE_CONFIG, NOW, PAYLOADS, Result, at, decode, read, sentence

EXPECTED = json.loads((PAYLOADS / "expected.json").read_text())["files"]
SOURCES = load_settings(EXAMPLE_CONFIG).sources
TEN = at("2027-01-02T10:00:00Z")
PREFIXES = {
    "campbell_csijson.json": "LeftAbutment/Geo10/",
    "campbell_geojson.json": "QX7A-M2KD-9TRB/Crest/",
    "sparkplug_dbirth.bin": "dam/rtu1/blockC/",
    "sparkplug_ddata.bin": "dam/rtu1/blockC/",
    "telegraf_batch.json": "",
}


@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.startswith(("nmea", "rtklib"))])
def test_each_example_gives_its_readings(name):
    example, memory = EXPECTED[name], {}
    sources = [*SOURCES, Source(topic="site/tilt/+")]

    def run(file):
        message = Message(EXPECTED[file]["topic"], (PAYLOADS / file).read_bytes(), NOW)
        return Result([Decoder(sources, memory).decode([message])])

    if earlier := example["context"].get("after"):
        run(earlier)
        memory = json.loads(json.dumps(memory))
    result = run(name) if example["topic"] else read(PAYLOADS / name, timezone="+01:00")
    wanted = [(PREFIXES.get(name, "") + r["channel"], at(r["time"]), r["value"]) for r in example["readings"]]
    # A sentinel is stored raw, and set aside by the calibration stage.
    wanted += [
        (PREFIXES[name] + r["channel"], at(r["time"]), -7999)
        for r in example["no_reading"]
        if r["reason"] == "sentinel"
    ]
    assert result.readings == sorted(wanted)
    faults = [r for r in example["no_reading"] if r["reason"] not in ("not numeric", "sentinel")]
    assert sorted((r.channel, r.time) for r in result.rejects) == sorted(
        (PREFIXES.get(name, "") + r["channel"], at(r["time"])) for r in faults
    )


@pytest.mark.parametrize(
    "stamp",
    [
        *(
            "2027-01-02T10:00:00Z",
            "2027-01-02T11:00:00+01:00",
            "2027-01-02 10:00",
            "2027-01-02t10:00:00.000000400z",
        ),
        *(1798884000, 1798884000.0, 1798884000_000, 1798884000_000000, 1798884000_000000000, "1798884000"),
    ],
)
@pytest.mark.parametrize("extra", [{}, {"note": "takes the general path", "ok": True}])
def test_times_in_every_form(stamp, extra):
    result = decode({"time": stamp, "value": 20.1, "sigma": 0.5, **extra})
    assert (result.readings, result.sigmas, result.rejects) == ([("a", TEN, 20.1)], [0.5], [])


def test_bare_numbers_and_several_fields():
    assert decode("20.1\n").readings == [("a", NOW, 20.1)]
    result = decode(
        {"time": 1798884000, "east": 1.2, "north": -0.4, "sigma_east": 0.1, "sigma": 0.2, "fw": "1.2"}
    )
    assert (result.readings, result.sigmas) == ([("a/east", TEN, 1.2), ("a/north", TEN, -0.4)], [0.1, 0.2])


def test_a_bad_item_costs_only_itself():
    result = decode(
        '[{"time":1,"value":NaN},{"time":"soon","value":1},7,{"time":2,"value":2},{"time":3,"value":1e999}]'
    )
    assert result.values == [2]
    assert sorted(result.reasons) == ["bad_time", "malformed", "not_a_number", "not_a_number"]


@pytest.mark.parametrize(
    ("payload", "reason"),
    [
        (b"\xff\xfe", "malformed"),
        (b'{"v":', "malformed"),
        (b"", "malformed"),
        (b"NaN", "not_a_number"),
        (b"true", "not_a_number"),
        (b'{"value": "high"}', "not_a_number"),
        (b'{"time": 1, "value": null}', "not_a_number"),
        (b'{"time": 1, "value": 1e308}', "out_of_range"),
        (b'{"time": 1e300, "value": 1}', "bad_time"),
        (b'{"time": null, "value": 1}', "bad_time"),
        (b'{"time": "0001-01-01T00:00:00Z", "value": 1}', "bad_time"),
        pytest.param(b'{"' + b"n" * 300 + b'": 1}', "bad_name", id="long"),
        pytest.param(b"[" * 100_000, "too_large", id="deep list"),
        pytest.param(b'{"a":' * 40 + b"1" + b"}" * 40, "too_large", id="deep object"),
        pytest.param(b"1" * (MAX_PAYLOAD + 1), "too_large", id="huge"),
    ],
)
def test_bad_input_is_one_reject_and_harms_nothing(payload, reason):
    result = decode(payload, {"time": 5, "value": 2})
    assert (result.reasons, result.values, result.rejects[0].source) == ([reason], [2], "s/a")
    assert result.rejects[0].payload == payload


def test_a_flood_of_bad_items_is_summed_up():
    rejects = decode([1] * 5000).rejects
    assert (len(rejects), rejects[-1].detail[:9]) == (101, "4900 more")
    assert decode([1] * 60_000).reasons[100:] == ["too_large"]


def test_retained_messages_count_only_with_their_own_time():
    result = decode("5.0", {"value": 5}, {"time": 1, "value": 6}, retained=True)
    assert (result.values, result.reasons) == ([6], ["retained", "retained"])


def test_a_topic_of_no_source():
    assert decode("1", topic="a/x", filter="b/#").reasons == ["not_subscribed"]


@pytest.mark.parametrize("source", [{}, {"format": "json", "readings": [{"path": "value"}]}])
def test_a_configured_time_is_never_replaced_by_the_arrival(source):
    result = decode({"value": 1}, {"value": 2, "meta": {"at": 1798884000}}, time="meta.at", **source)
    assert (result.times, result.reasons) == ([TEN], ["bad_time"])


def test_templates_and_names_that_a_topic_cannot_hold():
    result = decode(
        {"id": 7, "gauge #2": 1}, format="json", topic="s/x/y", channel="{topic[-1]}/{id}/{field}"
    )
    assert result.names == ["y/7/gauge %232"]
    assert decode({"v": 1}, format="json", channel="{id}/{field}").reasons == ["bad_name"]


def test_gps_time():
    assert decode({"time": "2026-03-14T06:00:18", "value": 1}, timezone="GPS").times == [
        at("2026-03-14T06:00Z")
    ]


def test_the_repeated_and_the_missing_hour():
    def times(clocks, arrival):
        payloads = [{"time": f"2026-10-25T{clock}", "value": 1} for clock in clocks]
        return decode(*payloads, arrival=at(arrival), timezone="Europe/Zurich").times

    first, second = at("2026-10-25T00:30Z"), at("2026-10-25T01:30Z")
    assert times(["02:30"], "2026-10-25T00:30:02Z") == [first]
    assert times(["02:30"], "2026-10-25T01:30:02Z") == [second]
    assert times(["02:30", "02:30"], "2026-10-27T00:00Z") == [first, second]
    assert decode({"time": "2026-03-29T02:30", "value": 1}, timezone="Europe/Zurich").reasons == ["bad_time"]


def test_sparkplug_needs_its_birth_and_honours_quality():
    def send(kind, payload, memory):
        return decode(
            payload, topic=f"spBv1.0/g/{kind}/n", filter="spBv1.0/#", format="sparkplug", memory=memory
        )

    memory = {}
    birth = Payload(timestamp=1000, metrics=[{"name": "bdSeq", "datatype": 4, "long_value": 1}])
    birth.metrics.add(name="tilt", alias=0, datatype=2, int_value=3)
    data = Payload(timestamp=2000, metrics=[{"alias": 0, "int_value": 4294967255}])
    data.metrics.add(alias=0, int_value=9, properties={"keys": ["Quality"], "values": [{"int_value": 500}]})
    assert send("NDATA", data.SerializeToString(), memory).reasons == ["missing_input"] * 2
    assert send("NBIRTH", birth.SerializeToString(), memory).readings == [("g/n/tilt", 10**6, 3)]
    result = send("NDATA", data.SerializeToString(), memory)
    assert (result.values, result.reasons) == ([-41], ["marked_invalid"])
    assert send("NDEATH", birth.SerializeToString(), memory).rejects == []


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"timezone": "Europe/Nowhere"}, "no time zone"),
        ({"channel": "{devise}"}, "unknown to native"),
        ({"format": "senml", "layout": "enu"}, "applies to format rtklib"),
        ({"format": "rtklib", "layout": "enu"}, "need `timezone`"),
    ],
)
def test_bad_sources(source, cause):
    with pytest.raises(ValidationError, match=cause):
        Source(topic="a/#", **source)


PIECES = [
    b"null",
    b"[]",
    b"{}",
    b"1e999",
    b"-1",
    b"9" * 400,
    b'"\\ud800"',
    b"NaN",
    b"true",
    b'""',
    b"\0",
    b"\xff",
    b",",
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["topic"]] + ["native"])
def test_no_bytes_raise_or_give_an_unusable_reading(name):
    rng, memory = random.Random(name), {}
    native = b'[{"time": "2027-01-02T10:00:00Z", "value": 20.1, "sigma": 1, "unit": "mm"}, {"ts": 1, "a": {"b": 2}}]'
    original = native if name == "native" else (PAYLOADS / name).read_bytes()
    topic = "sensors/x" if name in ("native", "bare_number.txt") else EXPECTED[name]["topic"]
    messages = []
    for _ in range(400):
        payload = bytearray(original if rng.random() < 0.95 else rng.randbytes(60))
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(payload) + 1)
            payload[start : start + rng.randint(0, 8)] = rng.choice([*PIECES, rng.randbytes(1), b"7", b""])
        messages.append(Message(topic, bytes(payload), NOW, rng.random() < 0.1))
    result = Result([Decoder([*SOURCES, DEFAULT_SOURCE], memory).decode(messages)])
    assert result.rejects
    for (channel, time, value), sigma in zip(result.readings, result.sigmas, strict=True):
        assert 0 < len(channel) <= MAX_NAME_LENGTH
        assert channel_name(channel) == channel
        assert (EARLIEST <= time < LATEST, abs(value) <= MAX_MAGNITUDE) == (True, True)
        assert math.isnan(sigma) or sigma > 0
    json.dumps(
        [memory, result.units, [r[:5] for r in result.rejects]], allow_nan=False, ensure_ascii=False
    ).encode()


def test_native_payloads_need_no_heavy_library():
    program = (
        "import sys; from stillmark.formats.messages import Decoder; from stillmark.config.sources import *;"
        "Decoder([DEFAULT_SOURCE], {}); print({'polars', 'pymap3d', 'google.protobuf', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_a_simulated_uplink_is_no_reading():
    uplink = json.loads((PAYLOADS / "tts_v3_uplink.json").read_text()) | {"simulated": True}
    result = decode(uplink, format="things-stack")
    assert (result.readings, result.reasons) == ([], ["marked_invalid"])


def test_a_senml_sum_has_its_own_channel():
    pack = [{"bn": "weir", "bt": 1798884000, "u": "l/s", "v": 2, "s": 900}, {"t": 60, "s": 1020}]
    result = decode(pack, format="senml")
    assert result.readings == [("weir", TEN, 2), ("weir/sum", TEN, 900), ("weir/sum", TEN + 60 * 10**6, 1020)]
    assert result.units == {"weir": "l/s"}


def test_gga_quality_3_is_ppp():
    gga = sentence("GPGGA,060000.00,4630.0000,N,00800.0000,E,3,12,1.0,400.0,M,48.0,M,,")
    assert len(decode(gga, format="nmea", solutions="float").readings) == 3
    assert "PPP" in decode(gga, format="nmea").rejects[0].detail
