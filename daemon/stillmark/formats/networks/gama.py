"""GNU Gama's gama-local XML: metres and gon or d-m-s, with sigmas in millimetres and cc or arc seconds."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from stillmark.arrays import Floats
from stillmark.errors import InputError
from stillmark.formats.networks.gama_schema import Element, parse_elements
from stillmark.formats.networks.numbers import number, sexagesimal
from stillmark.survey.field_book import FieldBook
from stillmark.survey.network import ARCSECOND, AXES, CC, GON, MILLIMETRE, Kind, Network, Role

Choice = TypeVar("Choice")

_KINDS = {
    "direction": (Kind.DIRECTION, "direction-stdev"),
    "angle": (Kind.ANGLE, "angle-stdev"),
    "azimuth": (Kind.AZIMUTH, "azimuth-stdev"),
    "z-angle": (Kind.ZENITH_ANGLE, "zenith-angle-stdev"),
    "distance": (Kind.DISTANCE, "distance-stdev"),
    "s-distance": (Kind.SLOPE_DISTANCE, "distance-stdev"),
    "dh": (Kind.HEIGHT_DIFFERENCE, ""),
}
_AXES = {axes: axes for axes in ("ne", "sw", "es", "wn", "en", "nw", "se", "ws")}
_PLANE_ROLES = {"": None, "xy": Role.ADJUSTED, "XY": Role.DATUM}
_HEIGHT_ROLES = {"": None, "z": Role.ADJUSTED, "Z": Role.DATUM}
_ROLES = {
    xy + z: (plane, height) for xy, plane in _PLANE_ROLES.items() for z, height in _HEIGHT_ROLES.items()
}


class _Located(InputError):
    """An error that already names its line."""


def parse_gama(content: bytes) -> Network:
    root = parse_elements(content)
    if len(root.children) != 1:
        raise InputError(f"the file must hold one <network>, not {len(root.children)}")
    (network,) = root.children
    parameters = Element("parameters", {}, network.line)
    for element in network.named("parameters"):
        parameters = Element("parameters", parameters.attributes | element.attributes, element.line)
    settings = _settings(network, parameters)

    reader = _Reader(settings["sigma_apriori"])
    for section in network.named("points-observations"):
        reader.read(section)
    shown_in = parameters.attributes.get("angular") or parameters.attributes.get("angles")
    degrees = reader.units.count(ARCSECOND) > reader.units.count(CC) or (
        shown_in == "360" and CC not in reader.units
    )
    built = reader.book.network(degrees=degrees, **settings)
    if {"latitude", "ellipsoid"} & set(parameters.attributes) and Kind.ZENITH_ANGLE in built.observations[
        "kind"
    ]:
        raise InputError(
            f"line {parameters.line}: latitude and ellipsoid ask for zenith angles to be reduced to an "
            "ellipsoid, which is not supported: reduce them first, and remove both attributes"
        )
    return built


def _settings(network: Element, parameters: Element) -> dict[str, Any]:
    with _at(network):
        axes = _choice(network, "axes-xy", _AXES, "ne")
        clockwise = _choice(network, "angles", {"left-handed": True, "right-handed": False}, "left-handed")
    with _at(parameters):
        defaults = {"sigma-apr": 10.0, "conf-pr": 0.95, "tol-abs": 1000.0}
        sigma, confidence, tolerance = (_number(parameters, key, usual) for key, usual in defaults.items())
        if min(sigma, tolerance) <= 0 or not 0 < confidence < 1:
            raise InputError("sigma-apr and tol-abs must be above 0, and conf-pr between 0 and 1")
        by_fit = _choice(parameters, "sigma-act", {"aposteriori": True, "apriori": False}, "aposteriori")
    return {
        "axes": axes,
        "clockwise": clockwise,
        "sigma_apriori": sigma,
        "confidence": confidence,
        "tolerance": tolerance * MILLIMETRE,
        "scale_by_fit": by_fit,
        "description": "\n".join("".join(part.text).strip() for part in network.named("description")),
    }


class _Reader:
    def __init__(self, sigma_apriori: float) -> None:
        self.book = FieldBook()
        self.units: list[float] = []
        """The unit of each observation's sigma."""
        self._sigma_apriori = sigma_apriori
        self._implicit: dict[str, list[float]] = {}

    def read(self, section: Element) -> None:
        with _at(section):
            self._implicit = {
                key: [number(part, key) for part in text.split()] for key, text in section.attributes.items()
            }
            for key, terms in self._implicit.items():
                if len(terms) > (3 if key == "distance-stdev" else 1):
                    raise InputError(f"{key} holds too many numbers")
        for element in section.children:
            with _at(element):
                if element.name == "point":
                    self._point(element)
                else:
                    self._cluster(element)

    def _point(self, element: Element) -> list[float]:
        name = _text(element, "id")
        x, y, z = (_number(element, axis, math.nan) for axis in AXES)
        adjusted, fixed = (_choice(element, key, _ROLES, "") for key in ("adj", "fix"))
        plane, height = (Role.FIXED if held else role for role, held in zip(adjusted, fixed, strict=True))
        self.book.point(name, x, y, z, plane=plane, height=height)
        return [x, y, z]

    def _cluster(self, cluster: Element) -> None:
        first = len(self.units)
        for element in cluster.children:
            with _at(element):
                if element.name == "cov-mat":
                    if element is not cluster.children[-1]:
                        raise InputError(f"<cov-mat> must come last in <{cluster.name}>")
                    self.book.correlate(_band(element, np.array(self.units[first:])))
                elif element.name == "point":
                    self._coordinates(element)
                elif element.name == "vec":
                    self._vector(element)
                else:
                    self._observation(element, cluster)

    def _coordinates(self, element: Element) -> None:
        name, values = _text(element, "id"), self._point(element)
        if all(map(math.isnan, values)):
            raise InputError(f"point {name} in <coordinates> needs x and y, or z")
        for kind, value in zip((Kind.X, Kind.Y, Kind.Z), values, strict=True):
            if not math.isnan(value):
                self.book.observe(kind, name, name, value, line=element.line)
                self.units.append(MILLIMETRE)

    def _vector(self, element: Element) -> None:
        ends = _text(element, "from"), _text(element, "to")
        lift = _number(element, "to_dh", 0.0) - _number(element, "from_dh", 0.0)
        for kind in (Kind.DX, Kind.DY, Kind.DZ):
            self.book.observe(kind, *ends, _number(element, kind.label), lift=lift, line=element.line)
            self.units.append(MILLIMETRE)

    def _observation(self, element: Element, cluster: Element) -> None:
        kind, implicit = _KINDS[element.name]
        station = _text(element if "from" in element.attributes else cluster, "from")
        backsight = _text(element, "bs") if kind == Kind.ANGLE else ""
        target = _text(element, "fs" if kind == Kind.ANGLE else "to")
        if kind.angular and (angle := sexagesimal(_text(element, "val"))) is not None:
            value, unit = angle, ARCSECOND
        else:
            value = number(_text(element, "val"), f"the {element.name} from {station} to {target}")
            value, unit = (value * GON, CC) if kind.angular else (value, MILLIMETRE)

        if "stdev" in element.attributes:
            sigma = _number(element, "stdev")
        elif kind == Kind.HEIGHT_DIFFERENCE:
            sigma = self._sigma_apriori * math.sqrt(max(_number(element, "dist", math.nan), 0.0))
        else:
            sigma = _implicit_sigma(abs(value), *self._implicit.get(implicit, [math.nan]))
        instrument = _number(element, "from_dh", _number(cluster, "from_dh", 0.0))
        self.book.observe(
            kind,
            station,
            target,
            value,
            sigma=sigma * unit,
            backsight=backsight,
            direction_set=id(cluster),
            lift=0.0 if kind == Kind.HEIGHT_DIFFERENCE else _number(element, "to_dh", 0.0) - instrument,
            line=element.line,
        )
        self.units.append(unit)


def _implicit_sigma(metres: float, a: float, b: float = 0.0, c: float = 1.0) -> float:
    """a + b·D^c, for a distance D in kilometres."""
    return a + b * (metres / 1000) ** c if b else a


def _band(element: Element, units: Floats) -> Floats:
    """The upper band, which the file lists row by row, as `FieldBook.correlate` takes it."""
    size, width = len(units), _number(element, "band")
    if _number(element, "dim") != size or not size:
        raise InputError(f"<cov-mat> has dim={_text(element, 'dim')}, but follows {size} observations")
    if width not in range(size):
        raise InputError(f"the band of <cov-mat> must be a whole number from 0 to {size - 1}")
    entries, diagonals = "".join(element.text).split(), int(width) + 1
    if len(entries) != (needed := size * diagonals - diagonals * (diagonals - 1) // 2):
        raise InputError(f"<cov-mat> holds {len(entries)} numbers, and its dim and band call for {needed}")
    row, offset = np.nonzero(np.add.outer(np.arange(size), np.arange(diagonals)) < size)
    band = np.zeros((diagonals, size))
    band[offset, row] = (
        [number(entry, "a covariance") for entry in entries] * units[row] * units[row + offset]
    )
    return band


@contextmanager
def _at(element: Element) -> Iterator[None]:
    try:
        yield
    except _Located:
        raise
    except (InputError, ArithmeticError) as error:
        raise _Located(f"line {element.line}: {error}") from None


def _text(element: Element, key: str) -> str:
    if key not in element.attributes:
        raise InputError(f"<{element.name}> needs the attribute {key!r}")
    return element.attributes[key]


def _number(element: Element, key: str, default: float | None = None) -> float:
    if default is not None and key not in element.attributes:
        return default
    return number(_text(element, key), f"{key} of {element.attributes.get('id', f'<{element.name}>')}")


def _choice(element: Element, key: str, choices: Mapping[str, Choice], default: str) -> Choice:
    if (text := element.attributes.get(key, default)) not in choices:
        owner = element.attributes.get("id", f"<{element.name}>")
        raise InputError(f"{key} of {owner} is {text!r}; choose from {', '.join(filter(None, choices))}")
    return choices[text]
