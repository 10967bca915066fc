"""Which kind of table a file is. Its content decides, not its name."""

import re
from pathlib import Path

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.part import BLOCK, open_text
from stillmark.formats.tabular.delimited import open_delimited
from stillmark.formats.tabular.excel import open_workbook
from stillmark.formats.tabular.json_lines import open_json
from stillmark.formats.tabular.parquet import open_parquet
from stillmark.formats.tabular.sheet import HEAD, NoSeries, Sheet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"


def read_head(path: Path, settings: FileSettings) -> list[str]:
    """The first lines of a text file; none for a workbook or Parquet."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file: name the files themselves")
        if _signature(path) in (*_WORKBOOKS, _PARQUET):
            return []
        with open_text(path, settings) as file:
            text = file.read(BLOCK)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if not text.strip():
        raise NoSeries(f"{path} is empty")
    return text.split("\n", HEAD)[:HEAD]


def open_sheets(path: Path, head: list[str], settings: FileSettings) -> list[Sheet]:
    if not head:
        return [open_parquet(path)] if _signature(path) == _PARQUET else open_workbook(path)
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


def _signature(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)
