"""Numbers as spreadsheets write them: either decimal mark, grouped thousands, a unit in the cell."""

import re
import unicodedata
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import polars as pl

from stillmark.arrays import Floats
from stillmark.errors import InputError

MISSING = ("", "nan", "na", "n/a", "n.a.", "#n/a", "null", "none", "nil", "-", "--", "---", "–", "—", "?")
"""What people and programs write where there is no value, in lower case."""

_NUMBER = re.compile(
    r"[(+\-−–]?\s*(?P<digits>[.,]?\d[\d.,'’ ]*?)(e[+-]?\d+|d[+-]\d+)?[)-]?\s?"
    r"(?P<unit>(?!['’]\d{3})[^\d\s.,:()+\-][^\s:]{0,7})?",
    re.I,
)
_MARK = re.compile(r"[*?!#†‡]+")
"""After a number, these put it in doubt. They are no unit, however many cells have them."""
_GROUPED = {mark: rf"^[+-]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+" for mark in ".,"}
_OTHER = {".": ",", ",": "."}
_SAMPLE = 100
_ALL_PLAIN = re.compile(r"(?:-?\d+(?:\.\d+)?\n)++")


class Style(NamedTuple):
    """How a column writes its numbers."""

    decimal: str = "."
    grouped: bool = False
    """Whether 1,234 (or 1.234 under a decimal comma) is known to be a whole number."""
    unit: str = ""


def looks_like_number(cell: str) -> bool:
    return _match(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


@lru_cache(maxsize=8192)
def _match(cell: str) -> re.Match[str] | None:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell)) if len(cell) < 60 else None


def sample(column: pl.Series) -> list[str]:
    """Cells from all over the column that hold something, as stripped text."""
    cells = column.drop_nulls()
    for _ in range(2):
        picked = cells.gather_every(len(cells) // _SAMPLE + 1).cast(pl.String).to_list()
        present = [cell for cell in map(str.strip, picked) if not is_missing(cell)]
        if 4 * len(present) >= len(picked) or cells.dtype != pl.String:
            break
        cells = cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(MISSING))
    return present


def plain_numbers(cells: list[str]) -> Floats:
    """Those of the sampled cells that are plain numbers, with either decimal mark."""
    texts = [cell.replace(",", ".") for cell in cells]
    numbers = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    return numbers[np.isfinite(numbers)]


def is_numeric(cells: list[str]) -> bool:
    """A sensor that mostly wrote "ERR" is still numeric; notes with an odd number among them are not."""
    if _are_plain(cells):
        return True
    unit = _unit(cells)
    numbers = [cell for cell in cells if (found := _match(cell)) and _unit_of(found) in ("", unit)]
    return bool(numbers) and (2 * len(numbers) >= len(cells) or 2 * len(set(numbers)) > len(set(cells)))


def _are_plain(cells: list[str]) -> bool:
    return _ALL_PLAIN.fullmatch("\n".join(cells) + "\n") is not None


def _unit_of(number: re.Match[str]) -> str:
    return "" if not number["unit"] or _MARK.fullmatch(number["unit"]) else number["unit"]


def _unit(cells: list[str]) -> str:
    """The unit that most cells end in. Labels such as 1A and 2A have none."""
    if _are_plain(cells):
        return ""
    endings = Counter(
        found["unit"]
        for cell in cells
        if (found := _match(cell)) and _unit_of(found) and re.search(r"[ .,°%]", cell)
    )
    return next((unit for unit, count in endings.most_common(1) if 2 * count > len(cells)), "")


def _marks(cells: list[str]) -> Counter[str]:
    """Votes for the decimal mark. A cell such as 1,234 votes for "either ,"."""
    votes: Counter[str] = Counter()
    if _are_plain(cells) and (points := len(re.findall(r"\.(?!\d{3}\n)", "\n".join(cells) + "\n"))):
        return Counter({".": points})
    for cell in cells:
        digits = found["digits"].strip() if (found := _match(cell)) else ""
        mark = max(".,", key=digits.rfind)
        if mark not in digits:
            votes["whole"] += bool(digits)
        elif not re.fullmatch(_GROUPED[mark], digits) or (found and found[2]):
            votes[mark] += digits.count(mark) == 1
        else:
            votes[_OTHER[mark] if digits.count(mark) > 1 else f"either {mark}"] += 1
    return votes


def _could_be_thousands(cells: list[str], votes: Counter[str], separator: str) -> bool:
    """For a column in which every mark is followed by three digits."""
    hundreds = {cell for cell in cells if re.fullmatch(r"-?[1-9]\d\d", cell)}
    if len(hundreds) > 2 and any(re.fullmatch(r"-?1[.,]\d{3}", cell) for cell in cells):
        return True  # 998, 999, 1.000
    if separator == ";":
        return bool(votes["either ."] and votes["whole"] + votes["either ,"])
    return bool(votes["either ,"])


def find_styles(
    samples: dict[str, list[str]], separator: str, decimal: str | None, where: str, *, strict: bool = False
) -> dict[str, Style]:
    """A column's own cells settle its decimal mark; failing that, the other columns', then the separator.

    Unless `strict`, 1.250 between semicolons is a fraction if its whole column is written so.
    """
    votes = {name: _marks(cells) for name, cells in samples.items()}
    overall = sum(votes.values(), Counter[str]())
    styles = {}
    for name, own in votes.items():
        witness = next((v for v in (own, overall) if v["."] or v[","]), None)
        if decimal or witness:
            mark = decimal or max(".,", key=(witness or own).__getitem__)
        elif _could_be_thousands(samples[name], own, separator) or (
            strict and separator == ";" and own["either ."]
        ):
            example = next(cell for cell in samples[name] if re.search(r"[.,]", cell))
            raise InputError(
                f"{where}: {example!r} in column {name!r} could be a fraction or thousands: "
                'set `decimal` under [files] to "." or ","'
            )
        else:
            mark = "," if own["either ,"] else "."
        doubtful = own[f"either {_OTHER[mark]}"]
        if doubtful and not (own[mark] or decimal) and mark == "," and separator == ",":
            mark, doubtful = ".", 0  # Only quoted cells can hold a decimal comma here.
        styles[name] = Style(mark, bool(decimal) or doubtful > (own[mark] > 0), _unit(samples[name]))
    return styles


def why_no_number(cell: str) -> str:
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell.strip()):
        return "could be a fraction or thousands: write it as the others are, or set `decimal` under [files]"
    if (found := _match(cell.strip())) and found["unit"] and not _unit_of(found):
        return f"has the mark {found['unit']!r}: remove it if the reading is good"
    return "is not a finite number"


def parse_numbers(column: pl.Series, style: Style) -> pl.Series:
    """Float64, null where the cell is no number."""
    if column.dtype != pl.String:
        return column.cast(pl.Float64, strict=False)
    plain = column
    if style.decimal == ",":
        plain = column.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > column.null_count():
        failed = (numbers.is_null() & column.is_not_null()).arg_true()
        numbers = numbers.scatter(failed, _parse_untidy(column.gather(failed), style))
    return numbers


def _parse_untidy(cells: pl.Series, style: Style) -> pl.Series:
    other = _OTHER[style.decimal]
    text = (
        pl.col("cell").str.normalize("NFKC").str.strip_chars().str.strip_suffix(style.unit).str.strip_chars()
    )
    text = (
        text.str.replace(r"^[−–-] *", "-")
        .str.replace(r"^\+ +", "")
        .str.replace(r"[dD]([+-]\d+)$", "e$1")  # Fortran's exponent
        .str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
    )
    frame = cells.to_frame("cell").select(text)
    text = pl.col("cell")
    either = text.str.contains(rf"^[+-]?[1-9]\d{{0,2}}[{other}]\d{{3}}$")
    return frame.select(
        pl.when(either & (not style.grouped))
        .then(None)
        .when(text.str.contains(rf"{_GROUPED[other]}(?:[{style.decimal}]\d*)?$"))
        .then(text.str.replace_all(other, "", literal=True))
        .when(text.str.contains(r"^[+-]?\d{1,3}(?:[ '’]\d{3})+(?:[.,]\d*)?$"))
        .then(text.str.replace_all(r"[ '’]", ""))
        .otherwise(text)
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
    ).to_series()
