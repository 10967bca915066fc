"""Kinds of instrument, each with the settings that are safe for it. A new kind is one line here."""

import re
from datetime import timedelta
from difflib import get_close_matches
from math import tau

_RESPONSE: dict[str, object] = {}
"""What the structure does. The defaults are made for these."""
_LOAD: dict[str, object] = {"forecast": False, "report_changes": False}
"""It acts on the structure, and changes as it pleases: that is no news, and foretells no failure."""

KINDS: dict[str, dict[str, object]] = {
    "crackmeter": _RESPONSE,
    "displacement": _RESPONSE,
    "extensometer": _RESPONSE,
    "gnss": _RESPONSE,
    "inclinometer": _RESPONSE,
    "pendulum": _RESPONSE,
    "prism": _RESPONSE,
    "settlement": _RESPONSE,
    "strain": _RESPONSE,
    "tilt": _RESPONSE,
    "load_cell": _RESPONSE,
    "piezometer": _RESPONSE,
    "seepage": _RESPONSE,
    "barometer": _LOAD,
    "load": _LOAD,
    "reservoir_level": _LOAD,
    "temperature": _LOAD,
    "rain": {"summed": True, "forecast": False},
    "angle": _RESPONSE,
    "manual": {"stale_after": timedelta(days=100)},
}
FULL_CIRCLES = {
    "gon": 400.0,
    "grad": 400.0,
    "mgon": 4e5,
    "rad": tau,
    "mrad": 1000 * tau,
    "arcsec": 1_296_000.0,
}
FULL_CIRCLES |= dict.fromkeys(("°", "deg", "degree", "degrees"), 360.0)
_OTHER_NAMES = {
    "crack": "crackmeter",
    "flow": "seepage",
    "level": "reservoir_level",
    "rain_gauge": "rain",
    "rainfall": "rain",
    "reservoir": "reservoir_level",
    "tiltmeter": "tilt",
    "water_level": "reservoir_level",
    "weir": "seepage",
}


def kind_named(text: str) -> str:
    """
    >>> kind_named("Reservoir level"), kind_named("rainfall")
    ('reservoir_level', 'rain')
    """
    word = re.sub(r"[\s_-]+", "_", text.strip().casefold())
    if word and (word := _OTHER_NAMES.get(word, word)) not in KINDS:
        near = get_close_matches(word, KINDS, n=1)
        advice = f"did you mean {near[0]}?" if near else f"choose from {', '.join(sorted(KINDS))}"
        raise ValueError(f"there is no kind {text[:60]!r}: {advice}")
    return word
