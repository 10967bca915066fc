"""JSON Lines, or one JSON list of objects. Each object is a row, and nested keys are joined by dots."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.delivery import Refusal, leaves, load_json
from stillmark.formats.part import line_blocks, open_text
from stillmark.formats.tabular.sheet import LINE, MAX_COLUMNS, Chunk, Sheet, check_names
from stillmark.readings import Reason, Reject

_FLAT_OBJECT = msgspec.json.Decoder(dict[str, str | int | float | bool | None])
_MAX_CELLS = 20_000_000


def open_json(path: Path, settings: FileSettings, *, is_list: bool) -> Sheet:
    def from_lines() -> Iterator[Chunk]:
        for first, lines, done in line_blocks(path, settings):
            try:
                rows: list[Any] = list(map(_FLAT_OBJECT.decode, lines))
            except (ValueError, RecursionError):
                yield _chunk(sheet, [(n, line) for n, line in enumerate(lines, first) if line.strip()], done)
            else:
                yield Chunk(_frame(sheet, rows, range(first, first + len(rows))), done)

    def from_list() -> Iterator[Chunk]:
        with open_text(path, settings) as file:
            try:
                items = load_json(file.read())
            except Refusal as refusal:
                raise InputError(f"{path}: {refusal.detail}") from None
        yield _chunk(sheet, list(enumerate(items, 1)), 1)

    sheet = Sheet(path, from_list) if is_list else Sheet(path, from_lines, separator="\n")
    return sheet


def _chunk(sheet: Sheet, items: list[tuple[int, object]], done: float) -> Chunk:
    rows, numbers, rejects = [], [], []
    for number, item in items:
        try:
            row = load_json(item) if isinstance(item, str) else item
            if not isinstance(row, dict):
                raise Refusal(Reason.MALFORMED, "not a JSON object")
            rows.append({_valid(key): _valid(v) if isinstance(v, str) else v for key, v in leaves(row)})
            numbers.append(number)
        except Refusal as refusal:
            rejects.append(Reject(refusal.reason, refusal.detail, sheet.at(number)))
    return Chunk(_frame(sheet, rows, numbers), done, rejects)


def _valid(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _frame(sheet: Sheet, rows: list[dict[str, Any]], numbers: Sequence[int]) -> pl.DataFrame:
    keys = dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > MAX_COLUMNS or len(keys) * len(rows) > _MAX_CELLS:
        raise InputError(f"{sheet} has {len(keys)} different keys: write rows of time, channel and value")
    check_names(keys, sheet)
    columns = {key: _column([row.get(key) for row in rows]) for key in keys}
    return pl.DataFrame({**columns, LINE: pl.Series(numbers, dtype=pl.Int64)})


def _column(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if types == {float}:
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series(
        cells if types == {str} else [c if c is None else str(c) for c in cells], dtype=pl.String
    )
