"""Parquet files, whose columns keep their types."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from stillmark.errors import InputError
from stillmark.formats.tabular.sheet import LINE, Chunk, Sheet, check_names

_CELLS_AT_A_TIME = 1_000_000


def open_parquet(path: Path) -> Sheet:
    def chunks() -> Iterator[Chunk]:
        try:
            scan = pl.scan_parquet(path.resolve(), glob=False)
            schema, height = scan.collect_schema(), scan.select(pl.len()).collect().item()
            check_names(schema, path)
            columns = [
                pl.nth(index) if dtype.is_numeric() or dtype == pl.Datetime else pl.nth(index).cast(pl.String)
                for index, dtype in enumerate(schema.dtypes())
                if not (dtype.is_nested() or dtype in (pl.Binary, pl.Duration))
            ]
            step = max(_CELLS_AT_A_TIME // max(len(schema), 1), 1000)
            for start in range(0, height, step):
                frame = scan.slice(start, step).select(columns).collect()
                rows = pl.int_range(start + 1, start + frame.height + 1).alias(LINE)
                yield Chunk(frame.with_columns(rows), min((start + step) / height, 1))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"{path} is no readable Parquet file: {str(error).splitlines()[0]}") from None

    sheet = Sheet(path, chunks)
    sheet.names = next(([name for name in chunk.frame.columns if name != LINE] for chunk in chunks()), [])
    return sheet
