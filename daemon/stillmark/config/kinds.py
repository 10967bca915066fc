"""Kinds of instrument, each with the settings that are safe for it. A new kind is one line here."""

import re
from difflib import get_close_matches
from math import tau

_LEVEL: dict[str, object] = {}
"""A response of the structure that is bad on one side only. The plain defaults are made for it."""
_MOVEMENT: dict[str, object] = {"signed": True}
"""A response that is as bad in either direction."""
_LOAD: dict[str, object] = {"forecast": False, "report_changes": False}
"""It acts on the structure, and changes as it pleases: that is no news, and foretells no failure."""

KINDS: dict[str, dict[str, object]] = {
    "cant": _MOVEMENT,
    "crackmeter": _MOVEMENT,
    "displacement": _MOVEMENT,
    "extensometer": _MOVEMENT,
    "gnss": _MOVEMENT,
    "inclinometer": _MOVEMENT,
    "pendulum": _MOVEMENT,
    "prism": _MOVEMENT,
    "settlement": _MOVEMENT,
    "strain": _MOVEMENT,
    "tilt": _MOVEMENT,
    "twist": _MOVEMENT,
    "load_cell": _MOVEMENT,
    "piezometer": _LEVEL,
    "seepage": _LEVEL,
    "barometer": _LOAD,
    "load": _LOAD,
    "reservoir_level": _LOAD,
    "temperature": _LOAD,
    "rain": {"summed": True, "forecast": False},
    "angle": _MOVEMENT,
    "manual": {"by_hand": True},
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
