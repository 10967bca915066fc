"""Estimates as users see them. MQTT messages and CSV rows have the same fields."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from msgspec import defstruct, msgpack

from stillmark.arrays import Rows
from stillmark.config.settings import SiteSettings
from stillmark.engine.records import ESTIMATE
from stillmark.flags import FLAG_NAMES

LEADING = ("value", "estimate", "sigma", "rate", "rate_sigma", "weight")
FLAG_WORDS = ["|".join(names) for names in FLAG_NAMES]
_LAYOUT = ESTIMATE.descr


def further_fields(site: SiteSettings) -> tuple[str, ...]:
    """The fields after `flags`. Those that no channel of the site can have are left out."""
    fields = ["displacement", "acceleration", "acceleration_sigma", "noise"]
    fields += ["effect", "drift"] * any(entry.covariates for entry in site.channels)
    fields += ["residual"] * any(entry.freeze_at for entry in site.channels)
    fields += ["lower", "upper"] * any(entry.error_bound for entry in site.channels)
    return tuple(fields)


def as_records(rows: Rows, names: Sequence[str], further: tuple[str, ...]) -> list[Any]:
    """Structs for msgspec, which writes NaN as null."""
    distinct, index = np.unique(rows["time"], return_inverse=True)
    texts = np.datetime_as_string(distinct.view("M8[us]"), timezone="UTC").tolist()
    times = [text.replace(".000000Z", "Z") for text in texts]
    return list(
        map(
            _record_type(further),
            map(times.__getitem__, index.tolist()),
            map(names.__getitem__, rows["channel"].tolist()),
            *(rows[field].tolist() for field in LEADING),
            map(FLAG_WORDS.__getitem__, rows["flags"].tolist()),
            *(rows[field].tolist() for field in further),
        )
    )


def pack(rows: Rows) -> bytes:
    """With their layout, since they may wait in the outbox across an upgrade."""
    return msgpack.encode((_LAYOUT, rows.tobytes()))


def unpack(body: bytes) -> Rows:
    layout, data = msgpack.decode(body, type=tuple[list[tuple[str, str]], memoryview])
    return np.frombuffer(data, ESTIMATE if layout == _LAYOUT else np.dtype(layout))


@cache
def _record_type(further: tuple[str, ...]) -> type:
    return defstruct("Estimate", ("time", "channel", *LEADING, "flags", *further), gc=False)
