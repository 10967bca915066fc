"""Shorthand for feeding the readers."""

import json
from datetime import datetime
from pathlib import Path

from stillmark.config.sources import FileSettings, Source
from stillmark.formats.files import read_files
from stillmark.formats.messages import Decoder
from stillmark.readings import Message
from stillmark.times import micros

PAYLOADS = Path(__file__).parent / "payloads"
EXAMPLE_CONFIG = Path(__file__).parents[2] / "config" / "stations.toml"


def at(text):
    return micros(datetime.fromisoformat(text))


NOW = at("2026-03-14T06:05:00Z")


class Result:
    def __init__(self, batches):
        rows = sorted((b.names[c], t, v, s) for b in batches for c, t, v, s in b.rows.tolist())
        self.readings, self.sigmas = [row[:3] for row in rows], [row[3] for row in rows]
        self.names = sorted({row[0] for row in rows})
        self.times, self.values = [row[1] for row in rows], [row[2] for row in rows]
        self.rejects = [reject for batch in batches for reject in batch.rejects]
        self.reasons = [reject.reason for reject in self.rejects]
        self.units = {name: unit for batch in batches for name, unit in batch.units.items()}


def decode(*payloads, topic="s/a", arrival=NOW, retained=False, memory=None, filter="s/#", **source):
    raw = [
        p if isinstance(p, bytes) else (p if isinstance(p, str) else json.dumps(p)).encode() for p in payloads
    ]
    decoder = Decoder([Source(topic=filter, **source)], {} if memory is None else memory)
    return Result([decoder.decode([Message(topic, payload, arrival, retained) for payload in raw])])


def read(*paths, memory=None, **settings):
    return Result(list(read_files(paths, FileSettings(**settings), {} if memory is None else memory)))


def saved(folder, text, name="table.csv"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def sentence(body):
    checksum = 0
    for byte in body.encode():
        checksum ^= byte
    return f"${body}*{checksum:02X}\r\n"
