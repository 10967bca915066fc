"""A network as one plain table, with a row for each point and for each observation."""

import math
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from stillmark.errors import InputError
from stillmark.formats.networks.numbers import number, sexagesimal
from stillmark.formats.tables import read_table
from stillmark.survey.field_book import FieldBook
from stillmark.survey.network import ARCSECOND, CC, DEGREE, GON, MILLIMETRE, Kind, Network, Role

Row = dict[str, Any]

_LINE = "\0line"
_WORDS = ("kind", "from", "to", "backsight", "set", "unit")
_SIGMAS = ("sigma_x", "sigma_y", "sigma_z")
_CORRELATIONS = {"corr_xy": (1, 0), "corr_yz": (1, 1), "corr_xz": (2, 0)}
"""With their places in a band matrix."""
_NUMBERS = ("value", "sigma", "length", "instrument_height", "target_height", "x", "y", "z", "bound")
_COLUMNS = (*_WORDS, *_NUMBERS, *_SIGMAS, *_CORRELATIONS)
_OTHER_NAMES = {"type": "kind", "station": "from", "target": "to", "stdev": "sigma"}
_OTHER_NAMES |= {"east": "x", "north": "y", "height": "z"}

_ROLES = {"fixed": Role.FIXED, "datum": Role.DATUM, "adjusted": Role.ADJUSTED}
_TRIPLES = {"vector": (Kind.DX, Kind.DY, Kind.DZ), "position": (Kind.X, Kind.Y, Kind.Z)}
_SINGLES = {kind.label: kind for kind in Kind if kind <= Kind.HEIGHT_DIFFERENCE}
_UNITS = {"gon": (GON, CC), "deg": (DEGREE, ARCSECOND)}


def read_network_table(path: Path) -> Network:
    rows, headers = _rows(path)
    book, angle_units = FieldBook(), set()
    for row in rows:
        try:
            kind = _plain(_cell(row, "kind"))
            if kind in _ROLES:
                _point(book, row, _ROLES[kind])
            elif kind in _TRIPLES:
                _triple(book, row, _TRIPLES[kind])
            elif kind in _SINGLES:
                angle_units.add(_single(book, row, _SINGLES[kind]))
            else:
                kinds = ", ".join([*_ROLES, *_SINGLES, *_TRIPLES])
                raise InputError(f"there is no kind {row['kind']!r}; choose from {kinds}")
        except InputError as error:
            raise InputError(f"line {row[_LINE]}: {error}") from None
    _refuse_names_alike(rows)
    network = book.network(axes="en", degrees=ARCSECOND in angle_units and CC not in angle_units)
    if {"x", "y"} & headers and (network.observations["kind"] <= Kind.AZIMUTH).any():
        raise InputError(
            "with horizontal angles it matters where x and y point: name the columns east and north"
        )
    return replace(
        network,
        roles=np.where(network.observed & (network.roles == Role.UNUSED), Role.ADJUSTED, network.roles),
    )


def _rows(path: Path) -> tuple[list[Row], set[str]]:
    """The rows without their empty cells, under the columns' usual names; and the names that the file uses."""
    words = [*_WORDS, *(name for name, usual in _OTHER_NAMES.items() if usual in _WORDS)]
    table = read_table(path, text=[*words, "value"], line_column=_LINE)
    headers = {column: _plain(column) for column in table.columns if column != _LINE}
    usual = {column: _OTHER_NAMES.get(name, name) for column, name in headers.items()}
    for column, name in usual.items():
        # Remarks are harmless. A column of numbers, or one with a misspelt name, was meant to count.
        remarks = not table[column].dtype.is_numeric() and not get_close_matches(name, _COLUMNS, cutoff=0.75)
        if name not in _COLUMNS and not remarks and table[column].count():
            raise InputError(
                f"a network has no column {column!r}; choose from {', '.join(_COLUMNS)}, east, north"
            )
        if list(usual.values()).count(name) > 1:
            raise InputError(f"two columns give {name!r}: keep one")
    # Degrees-minutes-seconds keep the values text. Otherwise the table's own number style applies.
    if not any(
        sexagesimal(cell or "") is not None for cell in table.rename(usual).get_column("value", default=())
    ):
        table = read_table(path, text=words, line_column=_LINE)
    rows = table.rename(usual).iter_rows(named=True)
    return [{key: cell for key, cell in row.items() if cell is not None} for row in rows], set(
        headers.values()
    )


def _refuse_names_alike(rows: list[Row]) -> None:
    spellings: dict[str, str] = {}
    for row in rows:
        for name in (_cell(row, column) for column in ("from", "to", "backsight") if column in row):
            if (first := spellings.setdefault(name.casefold(), name)) != name:
                raise InputError(
                    f"line {row[_LINE]}: {name} and {first} differ only in letter case: "
                    "write one point the same way, and give two points names that differ more"
                )


def _point(book: FieldBook, row: Row, role: int) -> None:
    """The role applies to the coordinates that the row gives."""
    name, (x, y, z) = _cell(row, "from"), (_number(row, axis) for axis in "xyz")
    if math.isnan(x) and math.isnan(z) and role != Role.ADJUSTED:
        raise InputError(f"point {name} needs coordinates to be {Role.NAMES[role]}")
    plane, height = (None if math.isnan(value) else role for value in (x, z))
    book.point(name, x, y, z, plane=plane, height=height, bound=_number(row, "bound"))


def _single(book: FieldBook, row: Row, kind: Kind) -> float:
    """Returns the unit of the sigma."""
    stated = _plain(row.get("unit", ""))
    if kind.angular and (angle := sexagesimal(str(row.get("value", "")))) is not None:
        value, small = angle, ARCSECOND
    elif kind.angular:
        if stated not in _UNITS:
            raise InputError("an angle needs gon or deg in the column unit, or a value such as 57-32-28.4")
        value, small = _number(row, "value") * _UNITS[stated][0], _UNITS[stated][1]
    elif stated in ("", "m"):
        value, small = _number(row, "value"), MILLIMETRE
    else:
        raise InputError(f"lengths must be in m, not {row['unit']}")
    sigma = _number(row, "sigma")
    if kind == Kind.HEIGHT_DIFFERENCE and "length" in row:
        sigma = _number(row, "sigma", 1.0) * math.sqrt(max(_number(row, "length"), 0))
    book.observe(
        kind,
        _cell(row, "from"),
        _cell(row, "to"),
        value,
        sigma=sigma * small,
        backsight=_cell(row, "backsight") if kind == Kind.ANGLE else "",
        direction_set=row.get("set"),
        lift=_lift(row),
        line=row[_LINE],
    )
    return small


def _triple(book: FieldBook, row: Row, kinds: tuple[Kind, Kind, Kind]) -> None:
    station = _cell(row, "from")
    target = _cell(row, "to") if Kind.DX in kinds else station
    given = [axis for axis in range(3) if "xyz"[axis] in row] or [0, 1, 2]
    if given not in ([0, 1, 2], [0, 1], [2]):
        raise InputError(f"the row of {station} needs both x and y, or neither")
    sigmas = np.array([_number(row, _SIGMAS[axis], _number(row, "sigma")) for axis in given]) * MILLIMETRE
    for axis, sigma in zip(given, sigmas, strict=True):
        value = _number(row, "xyz"[axis])
        book.observe(kinds[axis], station, target, value, sigma=sigma, lift=_lift(row), line=row[_LINE])
    if _CORRELATIONS.keys() & row.keys() and (sigmas > 0).all():
        band = np.zeros((len(given), len(given)))
        band[0] = sigmas**2
        for name, (offset, first) in _CORRELATIONS.items():
            if first + offset < len(given):
                band[offset, first] = _number(row, name, 0.0) * sigmas[first] * sigmas[first + offset]
        book.correlate(band)


def _lift(row: Row) -> float:
    return _number(row, "target_height", 0.0) - _number(row, "instrument_height", 0.0)


def _cell(row: Row, column: str) -> str:
    if column not in row:
        raise InputError(f"the row needs a value in the column {column}")
    return " ".join(normalize("NFKC", row[column]).split())


def _number(row: Row, column: str, default: float = math.nan) -> float:
    return number(str(row[column]).replace(",", "."), column) if column in row else default


def _plain(text: str) -> str:
    return re.sub(r"[\s_-]+", "_", text.strip().casefold())
