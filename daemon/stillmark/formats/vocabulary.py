"""What the keys of messages and the headers of tables are taken to mean."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

TIME_KEYS = ("time", "timestamp", "ts", "datetime", "date")
RECORD_NUMBER = re.compile(
    "(rec|record|recnbr|row|line|index|idx|seq|sequence|scan)(no|nr|id|num|number)?|rn|序号"
)
PERHAPS_RECORD_NUMBER = re.compile("|no|nr|num|number|id|sample|column1|unnamed0|indexlevel0")
TIME_NAME = re.compile(
    r"(reading|measurement|sample|obs|unix|utc|local|gps)?"
    r"(time|timestamp|tmstamp|date|datetime|dateandtime|epoch|ts|t|unix|mjd|jd|decimalyear|decyear"
    r"|zeit|zeitstempel|datum|datumzeit|datumuhrzeit|fecha|fechahora|data|horodatage|dateheure|时间|日期|日時)"
    r"(utc|gmt\d*|local|(?<!epoch)s|ms|us|ns)?"
)
_NUMBERED = "(id|name|code|no|nr|num|number|nummer)?"
STATION = re.compile(f"(station|site|logger|device|node|group|borehole|location|messstelle){_NUMBERED}")
CHANNEL = re.compile(
    "(channel|sensor|instrument|point|prism|target|tag|series|variable|parameter|quantity|component|metric"
    "|field|measurement|topic|kanal|punkt|messpunkt|piezo|gauge|well|benchmark|marker|monument|pillar|pendulum"
    "|capteur|sensore|punto|ponto|prisma|prisme"
    f"|[a-z]{{3,9}}meter){_NUMBERED}|name|id"
)
SERIAL = re.compile(
    f"(sensor|logger|device|instrument|probe|node)?(serial|serien|sn){_NUMBERED}|(dev)?eui|mac|imei"
    "|(sensor|logger|device|instrument|probe|node)id"
)
POSITION = re.compile(
    "(sensor|probe|tip|node)?(depth|elev(ation)?|chainage|position|segment|tiefe|profondeur|profundidad|profondita)"
    "(m|cm|ft)?"
)
VALUE = re.compile("(raw|measured)?(value|val|reading|wert|messwert|valeur|valor|valore)")
_PBO_SIGMAS = {f"{axis}stddeviation": axis for axis in ("north", "east", "vertical")}
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_BRACKETED = re.compile(r"(?<=\S)\s*[(\[（]\s*([^()\[\]（）]{1,40}?)\s*[)\]）]$")


@lru_cache(maxsize=65_536)
def tidy(name: str) -> str:
    """Names that print alike are alike. The quote that keeps a spreadsheet from running one is no part of it.

    >>> tidy(" North\\u00a0 pier\\u200b")
    'North pier'
    """
    name = re.sub(r"^'(?=\s*[=+\-@])", "", name)
    return " ".join(unicodedata.normalize("NFC", name).translate(_INVISIBLE).split())


def unit_in(header: str) -> str:
    """
    >>> unit_in("North (mm)"), unit_in("Tilt(1,1)")
    ('mm', '')
    """
    found = _BRACKETED.search(header[-100:])
    return found[1] if found and not re.fullmatch(r"[\d\s,.]+", found[1]) else ""


def without_unit(header: str) -> str:
    return _BRACKETED.sub("", header) if unit_in(header) else header


@lru_cache(maxsize=4096)
def plain(header: str) -> str:
    """A header without its unit, case, accents and punctuation.

    >>> plain(" Date/Time (UTC)"), plain("Température")
    ('datetime', 'temperature')
    """
    bare = without_unit(header.strip())
    return "".join(c for c in unicodedata.normalize("NFKD", bare).casefold() if c.isalnum())


def sigma_fields(names: Collection[str], main: str | None = None) -> dict[str, str]:
    """For each field that has one, the field that holds its sigma.

    A bare `sigma` serves the main field if there is one, and otherwise all. Except in PBO's
    position files no other word will do: a logger's `_Std` is a measurement in its own right.

    >>> sigma_fields(["east", "north", "sigma_east", "sigma"])
    {'east': 'sigma_east', 'north': 'sigma'}
    """
    by_plain = {plain(name): name for name in names}
    by_plain |= {f"{axis}sigma": by_plain[key] for key, axis in _PBO_SIGMAS.items() if key in by_plain}
    if not any("sigma" in key for key in by_plain):
        return {}
    pairs = {}
    for name in names:
        for key in (f"{plain(name)}sigma", f"sigma{plain(name)}"):
            if plain(name) and key in by_plain:
                pairs[name] = by_plain[key]
    if shared := by_plain.get("sigma"):
        taken = {*pairs, *pairs.values(), shared}
        served = [main] if (main := main or by_plain.get("value")) else names
        pairs |= {name: shared for name in served if name not in taken}
    return pairs
