"""Which kind of table a file is. Its content decides, not its name."""

import re
from functools import partial
from pathlib import Path

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.part import BLOCK, open_text
from stillmark.formats.tabular.delimited import open_delimited, open_headed
from stillmark.formats.tabular.excel import open_workbook
from stillmark.formats.tabular.header import Heading, find_header, header_with
from stillmark.formats.tabular.json_lines import open_json
from stillmark.formats.tabular.parquet import open_parquet
from stillmark.formats.tabular.sheet import HEAD, NoSeries, Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
_NOT_READ = {
    rb'"TOB[123]"': "a binary Campbell table (TOB): convert it to TOA5, as with CardConvert",
    rb"(\xef\xbb\xbf)?\s*<(?i:!doctype html|html|table)": "a web page: save its table as CSV or xlsx",
    rb"(\xef\xbb\xbf)?\s*<(\?xml|\w+( [^<>]*)?>\s*<)": "XML: export CSV from the logger's software",
    rb"%PDF-": "a PDF: ask for the readings as CSV or xlsx",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd": "compressed: unpack it",
    rb"SQLite format 3": "a database: export the table as CSV",
    rb"\x89HDF|CDF[\x01\x02\x05]|MATLAB \d\.\d MAT|TDSm": "HDF5, NetCDF, MATLAB or TDMS: export CSV or Parquet",
    rb".{60}(RINEX VERSION|CRINEX VERS)": "RINEX: process it to positions, as with RTKLIB",
    rb"\*?(11|41)\d{4}[+-]\w{8,16} ": "Leica GSI: export coordinates with their times as CSV",
}
"""How files begin that people may well have, and what to do with each."""


def read_head(path: Path, settings: FileSettings) -> list[str]:
    """The first lines of a text file; none for a workbook or Parquet."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: name the files themselves")
        start = _start(path)
        if start.startswith((*_WORKBOOKS, _PARQUET)):
            return []
        for signature, what in _NOT_READ.items():
            if re.match(signature, start):
                raise InputError(f"{path} is in a format that Stillmark does not read. It is {what}")
        with open_text(path, settings) as file:
            text = file.read(BLOCK)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not text.strip():
        raise NoSeries(f"{path} is empty")
    return text.split("\n", HEAD)[:HEAD]


def grows_by_lines(start: bytes, settings: FileSettings) -> bool:
    """Whether a file that begins so can be read a line at a time, with the byte of a line feed between lines."""
    is_wide = len("\n".encode(settings.encoding.removesuffix("-sig"))) > 1
    return not (is_wide or start.startswith((*_WORKBOOKS, _PARQUET)) or re.match(rb"\s*\[\s*[{\]]", start))


def open_sheets(path: Path, head: list[str], settings: FileSettings) -> list[Sheet]:
    if not head:
        if _start(path).startswith(_PARQUET):
            return [open_parquet(path)]
        if sheets := open_workbook(path, partial(find_header, line=settings.header_line)):
            return sheets
        raise InputError(f"{path} is empty")
    first = next((line for line in head if line.strip()), "")
    if "\0" in first[:100] or "\ufffd" in first[:2]:
        raise InputError(
            f"{path} is not UTF-8 text, a workbook or Parquet: unpack it, save it as UTF-8, "
            'or set `encoding` under [files], such as "utf-16"'
        )
    if re.match(r"\s*\[\s*[{\]]", "".join(head[:5])):
        return [open_json(path, settings, is_list=True)]
    if first.lstrip().startswith("{") or any(line.startswith('{"') for line in head[:10]):
        return [open_json(path, settings, is_list=False)]
    return [open_delimited(path, head, settings)]


def open_headed_sheets(path: Path, settings: FileSettings, heading: Heading) -> list[Sheet]:
    """Those that have a certain column."""
    if head := read_head(path, settings):
        return open_headed(path, head, settings, heading)
    return open_workbook(path, partial(header_with, heading))


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(200)
