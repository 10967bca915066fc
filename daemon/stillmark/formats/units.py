"""A channel keeps the unit that was first stated for it. A reading in another is converted, or else rejected."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from stillmark.readings import Batch, Reason, Reject

_SIZES = (
    {"m": 1, "meter": 1, "metre": 1, "km": 1e3, "dm": 0.1, "cm": 0.01, "mm": 1e-3, "millimeter": 1e-3,
     "millimetre": 1e-3, "um": 1e-6, "micron": 1e-6, "ft": 0.3048, "feet": 0.3048, "in": 0.0254, "inch": 0.0254},
    {"pa": 1, "hpa": 100, "kpa": 1e3, "MPa": 1e6, "mbar": 100, "bar": 1e5, "psi": 6894.757293168,
     "mh2o": 9806.65, "cmh2o": 98.0665, "mmh2o": 9.80665, "fth2o": 2989.06692},
    {"rad": 1, "mrad": 1e-3, "urad": 1e-6, "deg": math.pi / 180, "degree": math.pi / 180,
     "gon": math.pi / 200, "mgon": math.pi / 200_000, "arcsec": math.pi / 648_000},
    {"n": 1, "kn": 1e3, "MN": 1e6},
    {"v": 1, "volt": 1, "mv": 1e-3},
    {"hz": 1, "khz": 1e3},
    {"strain": 1, "ue": 1e-6, "uε": 1e-6, "ustrain": 1e-6, "microstrain": 1e-6},
)  # fmt: skip
"""Each kind of quantity, with the size of each unit. Only mega is written with a capital."""
_TEMPERATURES = {
    **dict.fromkeys(("c", "degc", "cel", "celsius"), (1.0, 0.0)),
    **dict.fromkeys(("f", "degf", "fahrenheit"), (5 / 9, -160 / 9)),
    **dict.fromkeys(("k", "kelvin"), (1.0, -273.15)),
}
_SCALES = [*({unit: (size, 0.0) for unit, size in sizes.items()} for sizes in _SIZES), _TEMPERATURES]


@lru_cache(maxsize=1024)
def conversion(unit: str, wanted: str) -> tuple[float, float] | None:
    """The factor and the offset; None if the two measure different things, or are not known.

    >>> conversion("m", "mm"), conversion("Deg C", "°C"), conversion("Digits", "digit"), conversion("Hz", "kPa")
    ((1000.0, 0.0), (1.0, 0.0), (1.0, 0.0), None)
    """
    unit, wanted = _spelling(unit), _spelling(wanted)
    if unit == wanted:
        return 1.0, 0.0
    for scales in _SCALES:
        if unit in scales and wanted in scales:
            (size, zero), (wanted_size, wanted_zero) = scales[unit], scales[wanted]
            return size / wanted_size, (zero - wanted_zero) / wanted_size
    return None


def _spelling(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit.replace("º", "°")).replace("μ", "u").replace("°", "deg")
    text = re.sub(r"[\s_.]", "", text)
    if text in ("MPa", "MN"):
        return text
    return re.sub(r"(?<=[a-z]{3})s$", "", text.lower()).replace("celsiu", "celsius").replace("inche", "inch")


def in_known_units(batch: Batch, unit_of: Callable[[str, str], str]) -> Batch:
    """`unit_of` gives a channel's unit, from its name and the unit that a reading states."""
    units = {name: unit_of(name, unit) for name, unit in batch.units.items()}
    if units == batch.units and not batch.other_units:
        return batch
    changed = {name for name, unit in units.items() if unit != batch.units[name]}
    changed |= {name for name, _, _ in batch.other_units}
    rows, rejects, kept = batch.rows.copy(), list(batch.rejects), np.ones(len(batch.rows), bool)
    for index in np.flatnonzero(np.array([name in changed for name in batch.names], bool)[rows["channel"]]):
        channel, time, value, sigma = rows[index].item()
        name = batch.names[channel]
        stated = batch.other_units.get((name, time, value), batch.units[name])
        if (scale := conversion(stated, units[name])) is None:
            detail = (
                f"{value!r} {stated}: the channel is in {units[name]}. If the change is meant, "
                f'give the readings another channel; or, with no calibration, set `unit = "{stated}"` for it'
            )
            rejects.append(Reject(Reason.OTHER_UNIT, detail, "", name, time))
            kept[index] = False
        elif scale != (1, 0):
            # So that 0.0122 m is 12.2 mm, and not 12.200000000000001.
            rows[index] = channel, time, float(f"{value * scale[0] + scale[1]:.14g}"), sigma * scale[0]
    return replace(batch, rows=rows[kept], rejects=rejects, units=units, other_units={})
