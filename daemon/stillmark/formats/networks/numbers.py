"""Numbers and angles as network files write them."""

import math
import re

from stillmark.errors import InputError
from stillmark.survey.network import DEGREE

_SEXAGESIMAL = re.compile(r"([+-]?)(\d{1,4})-(\d\d?)-(\d\d?(?:[.,]\d*)?)")


def number(text: str, what: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{what} is {text[:40]!r}, which is not a number")
    return value


def sexagesimal(text: str) -> float | None:
    """The radians of an angle written as degrees-minutes-seconds, or None if it is written otherwise.

    >>> round(sexagesimal("-0-30-00") / DEGREE, 9)
    -0.5
    """
    if not (found := _SEXAGESIMAL.fullmatch(text.strip())):
        return None
    degrees, minutes, seconds = (float(part.replace(",", ".")) for part in found.groups()[1:])
    if max(minutes, seconds) > 60:
        raise InputError(f"the angle {text.strip()} has more than 60 minutes or seconds")
    return (-1 if found[1] == "-" else 1) * (degrees + minutes / 60 + seconds / 3600) * DEGREE
