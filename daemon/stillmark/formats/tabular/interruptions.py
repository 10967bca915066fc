"""Lines without a time among a table's rows. Some of them change what the rows below mean."""

import re

from stillmark.errors import InputError
from stillmark.formats.tabular.header import are_units, as_line, kind_of, names_time
from stillmark.formats.tabular.sheet import Sheet, labelled
from stillmark.formats.tabular.zones import ZONE_LABEL
from stillmark.formats.vocabulary import CHANNEL, POSITION, SERIAL, STATION, tidy

_TITLE = re.compile(
    r"(?!(?i:\W*(page|seite|part|teil|block)))([^\d:=\t]{1,40}?)(\d{1,6}[A-Za-z]?|\b[A-Z])\W*"
)
"""A name that ends in a number or a letter, as "Sensor B" and "[PZ-2]" do."""


def check_interruption(sheet: Sheet, cells: dict[str, str], where: str) -> bool:
    """Whether the line only repeats the table's heading, as where files were joined end to end.

    One that begins another table, or names another sensor, zone or unit, is an error.
    """
    filled = {name: cell for name, cell in cells.items() if cell}
    line = as_line(list(cells.values()))
    if all(tidy(cell) == name for name, cell in filled.items()) or line in sheet.preamble:
        return True
    if sheet.units and all(cell.strip("()[]") == sheet.units.get(name) for name, cell in filled.items()):
        return True
    is_text = len(filled) > 1 and all(kind_of(cell) == "text" for cell in filled.values())
    if is_text and any(names_time(cell) or tidy(cell) in cells for cell in filled.values()):
        raise InputError(
            f"{where} starts another table with other columns: split the file there, "
            "or set `header_line` under [files] to read that one"
        )
    if is_text and sheet.units and are_units([cells.get(name, "") for name in sheet.names]):
        raise InputError(f"{where} states other units than the header: split the file there")
    for label, value in labelled([line]):
        is_identity = any(pattern.fullmatch(label) for pattern in (STATION, CHANNEL, SERIAL, POSITION))
        if value and (is_identity or ZONE_LABEL.match(label)) and label in dict(labelled(sheet.preamble)):
            raise InputError(f"{where} gives the rows below it another {label}: split the file there")
    if (title := _TITLE.fullmatch(line)) and any(
        (other := _TITLE.fullmatch(above)) and other[2] == title[2] for above in sheet.preamble
    ):
        raise InputError(f"{where} gives the rows below it another title, {line!r}: split the file there")
    if line.startswith("TOA5\t") and sheet.station.partition("/")[0] != line.split("\t")[1]:
        raise InputError(f"{where} starts another station's table: split the file there")
    return False
