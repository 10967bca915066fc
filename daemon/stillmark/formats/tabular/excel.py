"""Workbooks. Each sheet that is not hidden is a table."""

from collections.abc import Callable, Iterator
from pathlib import Path

import fastexcel
import polars as pl

from stillmark.errors import InputError
from stillmark.formats.tabular.header import Header
from stillmark.formats.tabular.sheet import HEAD, LINE, Chunk, Sheet

_CELLS_AT_A_TIME = 500_000
Finder = Callable[[list[list[str]], str], Header | None]


def open_workbook(path: Path, find_header: Finder) -> list[Sheet]:
    """A sheet in which no header is found is passed over."""
    sheets, faults = [], []
    try:
        book = fastexcel.read_excel(path.read_bytes())
        for name in book.sheet_names:
            text = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if text.visible == "visible" and text.height:
                numbers = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="float")
                try:
                    sheets += _sheet(path, name, text.to_polars(), numbers.to_polars(), find_header)
                except InputError as fault:
                    faults.append(fault)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path} is no readable workbook: {str(error).splitlines()[0]}. If it is a zip file, unpack it"
        ) from None
    if faults:
        raise faults[0]
    return sheets


def _sheet(
    path: Path, name: str, text: pl.DataFrame, numbers: pl.DataFrame, find_header: Finder
) -> list[Sheet]:
    rows = [[(cell or "").strip() for cell in row] for row in text.head(HEAD).iter_rows()]
    if (header := find_header(rows, f"{path}, sheet {name}")) is None:
        return []
    # The library rounds a number that it turns into text, so numeric cells are taken from the second load.
    exact = [
        number.cast(pl.String)
        .str.strip_suffix(".0")
        .zip_with(
            number.is_not_null() & (cells.cast(pl.Float64, strict=False) != number).fill_null(False), cells
        )
        for cells, number in zip(text, numbers, strict=True)
    ]
    frame = pl.DataFrame(dict(zip(header.names, exact, strict=True)))
    frame = frame.with_columns(pl.int_range(1, frame.height + 1).alias(LINE))[header.start :]

    def chunks() -> Iterator[Chunk]:
        step = max(_CELLS_AT_A_TIME // frame.width, 1000)
        for start in range(0, frame.height, step):
            yield Chunk(frame[start : start + step], min((start + step) / frame.height, 1))

    return [
        Sheet(
            path,
            chunks,
            header.units,
            name=name,
            station=header.station,
            names=header.names,
            preamble=header.preamble,
        )
    ]
