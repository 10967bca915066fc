"""Each reader on 300 readings and on a million, beside the script that a user would otherwise write.

python -m tests.benchmarks.reader_speed [READINGS]
"""

import json
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from pynmeagps import NMEAReader

from stillmark.config.settings import load_settings
from stillmark.config.sources import FileSettings
from stillmark.formats.files import read_files
from stillmark.formats.messages import Decoder
from stillmark.readings import Message
from tests.formats.helpers import EXAMPLE_CONFIG, NOW, PAYLOADS, sentence

ISO = "%Y-%m-%dT%H:%M:%SZ"


def cost(work):
    """CPU seconds of all threads; the best of several runs if they are short."""
    spent = []
    while sum(spent) < 0.3 and len(spent) < 5:
        start = time.process_time()
        work()
        spent.append(time.process_time() - start)
    return min(spent)


def frame(rows, columns):
    rng = np.random.default_rng(0)
    times = np.datetime64("2024-01-13", "us") + np.arange(rows) * np.timedelta64(30, "s")
    return pl.DataFrame({"time": times, **{name: rng.normal(20, 1, rows).round(4) for name in columns}})


def long(count):
    return frame(count, ["value"]).insert_column(
        1, pl.Series("channel", [f"dam/p{i % 100}" for i in range(count)])
    )


def wide(count):
    return frame(count // 10, [f"p{i}" for i in range(10)])


def write_toa5(path, count):
    table = wide(count)
    head = f'"TOA5","Toe","CR6","1","os","p","1","T"\n{",".join(table.columns)}\n"TS"{",mm" * 10}\n""{",Smp" * 10}\n'
    path.write_text(
        head + table.write_csv(include_header=False, datetime_format="%F %T", quote_style="non_numeric")
    )


def write_pos(path, count):
    lines = (
        f"{t:%Y/%m/%d %H:%M:%S}.000 46.500000001 9.000000002 {h} 1 9 0.004 0.003 0.009 0.001 0.001 0.001 1.0 9.9\n"
        for t, h in frame(count // 3, "h").iter_rows()
    )
    path.write_text("%  GPST latitude(deg) longitude(deg) height(m) Q ns\n" + "".join(lines))


def write_nmea(path, count):
    gga = "GNGGA,{:%H%M%S}.00,4630.0000600,N,00900.0000300,E,4,19,0.7,{},M,48.1,M,1.0,0007"
    lines = (sentence(gga.format(t, h)) for t, h in frame(count // 3, "h").iter_rows())
    path.write_text(sentence("GNZDA,000000.00,13,01,2024,00,00") + "".join(lines))


def write_tenv(path, count):
    line = "SITE 07JUN06 2007.4278 {} 1430 3 {} 0.001 0.002 0.0 0.0006 0.0008 0.0026 -0.15 0.23 -0.26\n"
    path.write_text(
        "".join(line.format(20000 + i % 70000, v) for i, v in enumerate(frame(count // 3, "v")["v"]))
    )


def pandas_csv(**options):
    return "pandas, load only", lambda path: pd.read_csv(path, parse_dates=[0], **options)


def pandas_pos(path):
    table = pd.read_csv(path, sep=r"\s+", comment="%", header=None)
    return pd.to_datetime(table[0] + " " + table[1])


FILES = {
    "CSV, long": (lambda p, n: long(n).write_csv(p, datetime_format=ISO), *pandas_csv()),
    "CSV, wide": (lambda p, n: wide(n).write_csv(p, datetime_format=ISO), *pandas_csv()),
    "CSV, long, decimal commas": (
        lambda p, n: long(n).write_csv(p, separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %T"),
        *pandas_csv(sep=";", decimal=",", dayfirst=True),
    ),
    "TOA5": (write_toa5, *pandas_csv(skiprows=[0, 2, 3])),
    "Parquet": (lambda p, n: long(n).write_parquet(p), "polars, load only", pl.read_parquet),
    "JSON Lines": (
        lambda p, n: long(n).write_ndjson(p),
        "pandas",
        lambda p: pd.read_json(p, lines=True, precise_float=True),
    ),
    "xlsx": (lambda p, n: wide(n).write_excel(p), "polars, load only", pl.read_excel),
    "RTKLIB": (write_pos, "pandas, load only", pandas_pos),
    "NMEA": (
        write_nmea,
        "pynmeagps",
        lambda p: [NMEAReader.parse(line).msgID for line in p.read_text().splitlines()],
    ),
    "Nevada": (write_tenv, "pandas", lambda p: pd.read_csv(p, sep=r"\s+", header=None)),
}


def files(count):
    print(
        f"| File | 300 readings, ms | {count:,}, s | Peer | Peer, ms | Peer, s | Ratio, large |\n"
        + "|---" * 7
        + "|"
    )
    for name, (write, peer_name, peer) in FILES.items():
        ours, theirs = [], []
        for size in (300, count):
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder) / "file.xlsx", size)

                def read(path=path, size=size):
                    assert (
                        sum(len(batch.rows) for batch in read_files([path], FileSettings(), {})) > size - 10
                    )

                ours.append(cost(read))
                theirs.append(cost(lambda path=path, peer=peer: peer(path)))
        print(
            f"| {name} | {ours[0] * 1e3:.1f} | {ours[1]:.2f} | {peer_name} | {theirs[0] * 1e3:.1f} | {theirs[1]:.2f} "
            f"| {theirs[1] / ours[1]:.1f} |"
        )


def plain_script(messages):
    parsed = ((message.topic, json.loads(message.payload)) for message in messages)
    return [
        (topic[8:], datetime.fromisoformat(item["time"]).timestamp(), item["value"]) for topic, item in parsed
    ]


def payloads():
    print("\n| Payload, in batches of 1,000 | µs a message | µs a reading |\n|---|---|---|")
    decoder = Decoder(load_settings(EXAMPLE_CONFIG).sources, {})
    native = [
        Message(f"sensors/dam/p{i}", b'{"time": "2027-01-02T10:00:00Z", "value": 20.1}', NOW)
        for i in range(1000)
    ]
    batches = {"native": native, "native, bare number": [m._replace(payload=b"20.1") for m in native]}
    for name, example in json.loads((PAYLOADS / "expected.json").read_text())["files"].items():
        if example["topic"] and name != "bare_number.txt":
            batches[name] = [Message(example["topic"], (PAYLOADS / name).read_bytes(), NOW)] * 1000
    for name, messages in batches.items():
        spent = cost(lambda messages=messages: decoder.decode(messages)) * 1e6
        print(f"| {name} | {spent / 1000:.1f} | {spent / len(decoder.decode(messages).rows):.1f} |")
    spent = cost(lambda: plain_script(native)) * 1e3
    print(f"| native, by `json.loads` with no checks | {spent:.1f} | {spent:.1f} |")


if __name__ == "__main__":
    files(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
    payloads()
