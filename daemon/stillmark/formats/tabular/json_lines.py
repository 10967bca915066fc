"""JSON Lines, or one JSON list of objects. Each object is a row, and nested keys are joined by dots."""

from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stillmark.arrays import Ints
from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.incoming import Refusal, leaves, load_json
from stillmark.formats.part import line_blocks, open_text
from stillmark.formats.tabular.sheet import LINE, MAX_COLUMNS, Chunk, Sheet, check_names
from stillmark.readings import Reason, Reject

_MAX_CELLS = 20_000_000


def open_json(path: Path, settings: FileSettings, *, is_list: bool) -> Sheet:
    def from_lines() -> Iterator[Chunk]:
        for first, lines, done in line_blocks(path, settings):
            try:
                columns = _regular_columns(lines)
            except (ValueError, RecursionError):
                yield _chunk(sheet, [(n, line) for n, line in enumerate(lines, first) if line.strip()], done)
            else:
                yield Chunk(_frame(sheet, columns, first + np.arange(len(lines))), done)

    def from_list() -> Iterator[Chunk]:
        with open_text(path, settings) as file:
            try:
                items = load_json(file.read())
            except Refusal as refusal:
                raise InputError(f"{path}: {refusal.detail}") from None
        yield _chunk(sheet, list(enumerate(items, 1)), 1)

    sheet = Sheet(path, from_list) if is_list else Sheet(path, from_lines, separator="\n")
    return sheet


def _regular_columns(lines: list[str]) -> dict[str, list[Any]]:
    """Fast, for flat objects with no keys beyond the first one's. Anything else is a ValueError."""
    keys = {f"f{index}": key for index, key in enumerate(msgspec.json.decode(lines[0], type=dict[str, Any]))}
    if len(keys) > MAX_COLUMNS or len(keys) * len(lines) > _MAX_CELLS:
        raise ValueError
    fields: list[Any] = [(field, str | int | float | bool | None, None) for field in keys]
    row = msgspec.defstruct("Row", fields, rename=keys, forbid_unknown_fields=True, gc=False)
    rows = list(map(msgspec.json.Decoder(row).decode, lines))
    return {key: list(map(attrgetter(field), rows)) for field, key in keys.items()}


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
    keys = dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > MAX_COLUMNS or len(keys) * len(rows) > _MAX_CELLS:
        raise InputError(f"{sheet} has {len(keys)} different keys: write rows of time, channel and value")
    columns = {key: [row.get(key) for row in rows] for key in keys}
    return Chunk(_frame(sheet, columns, np.array(numbers, np.int64)), done, rejects)


def _valid(text: str) -> str:
    """JSON can spell half of a surrogate pair, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _frame(sheet: Sheet, columns: dict[str, list[Any]], numbers: Ints) -> pl.DataFrame:
    check_names(columns, sheet)
    return pl.DataFrame({**{key: _column(cells) for key, cells in columns.items()}, LINE: pl.Series(numbers)})


def _column(cells: list[Any]) -> pl.Series:
    types = set(map(type, cells)) - {type(None)}
    if types == {float}:
        return pl.Series(cells, dtype=pl.Float64)
    return pl.Series(
        cells if types == {str} else [c if c is None else str(c) for c in cells], dtype=pl.String
    )
