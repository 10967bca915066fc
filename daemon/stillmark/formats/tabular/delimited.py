"""Text tables with commas, semicolons, tabs, bars or spaces between their cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from stillmark.config.sources import FileSettings
from stillmark.errors import InputError
from stillmark.formats.checks import EXCERPT
from stillmark.formats.part import BLOCK, open_text
from stillmark.formats.tabular import spaced
from stillmark.formats.tabular.cuts import cut_lines
from stillmark.formats.tabular.header import Header, Heading, find_header, header_with, kind_of
from stillmark.formats.tabular.interruptions import check_interruption
from stillmark.formats.tabular.numbers import is_numeric, sample
from stillmark.formats.tabular.quoting import Restore, find_restore
from stillmark.formats.tabular.sheet import LINE, Chunk, Sheet
from stillmark.formats.tabular.widths import fit_separated, fit_spaced
from stillmark.readings import Reason, Reject

_SEPARATORS = ("\t", ";", "|", ",", " ")
_MAX_CELL_LINES = 20
"""A quote still open after this many lines is a stray character, not the start of a cell."""
_SURPLUS = "\0surplus"


def open_delimited(path: Path, head: Sequence[str], settings: FileSettings) -> Sheet:
    """`head` is the file's first lines."""
    restore = find_restore(head)
    head = [*map(restore, head)]
    separator = _find_separator(head)
    spans = spaced.find_spans(head) if separator == " " else ()
    rows = [
        []
        if re.match(r'"?sep=.', line)
        else spaced.head_cells(line, spans)
        if spans
        else _split(line, separator)
        for line in head
    ]
    header = find_header(rows, str(path), settings.header_line)
    if header.start and separator == " ":
        is_lined_up = spaced.is_lined_up(header.names, head[: header.start], spans)
        header = fit_spaced(header, rows, str(path), is_lined_up=is_lined_up)
    elif header.start:
        header = fit_separated(header, rows, str(path))
    return _sheet(path, settings, header, separator, restore, spans, typed=False)


def open_headed(path: Path, head: Sequence[str], settings: FileSettings, heading: Heading) -> list[Sheet]:
    """A table that people type, with a column that it must have. Its header shows the separator."""
    restore = find_restore(head)
    head = [*map(restore, head)]
    headers = {
        separator: header
        for separator in (",", ";", "\t", "|")
        if (header := header_with(heading, [_split(line[:5000], separator) for line in head], str(path)))
    }
    widest = sorted(headers, key=lambda separator: -len(headers[separator].names))[:1]
    return [
        _sheet(path, settings, headers[separator], separator, restore, typed=True) for separator in widest
    ]


def _sheet(
    path: Path,
    settings: FileSettings,
    header: Header,
    separator: str,
    restore: Restore,
    spans: spaced.Spans = (),
    *,
    typed: bool,
) -> Sheet:
    """A short row of a `typed` table merely leaves out its empty cells. In a logger's, it was cut off."""

    def chunks() -> Iterator[Chunk]:
        number, size = header.start + 1, max(path.stat().st_size, 1)
        with open_text(path, settings) as file:
            for _ in range(header.start):
                file.readline(BLOCK)
            while block := file.read(BLOCK):
                block += (rest := file.readline(BLOCK))
                if len(rest) == BLOCK:
                    raise InputError(f"{path} has a line of over {BLOCK >> 20} million characters")
                if '"' in block and block.count('"') % 2:
                    block += _up_to_closing_quote(iter(lambda: file.readline(BLOCK), ""))
                block = restore(block)
                count = block.count("\n") + (not block.endswith("\n"))
                frame = _parse(block, count, separator, header.names, spans).with_columns(
                    pl.col(LINE) + number
                )
                chunk = _without_overlong_rows(sheet, frame, file.buffer.tell() / size)
                chunk = _without_cut_rows(sheet, chunk, block, number) if sheet.may_be_cut else chunk
                yield _without_short_rows(sheet, chunk, len(spans)) if spaced.is_packed(spans) else chunk
                number += count

    sheet = Sheet(
        path, chunks, header.units, separator,
        station=header.station, names=header.names, preamble=header.preamble, start=header.start,
    )  # fmt: skip
    return sheet


def _find_separator(head: Sequence[str]) -> str:
    """The one that leaves the most cells readable as numbers and dates."""
    lines = [line[:2000] for line in head if re.search(r"\d", line) and not line.startswith(("#", "%"))]
    lines = lines[len(lines) // 2 :][-8:] or [line[:2000] for line in head if line.strip()][-1:]
    for separator in "\t;|":  # These are rare inside cells, so a header with as many settles it.
        widths = {len(_split(line, separator)) for line in lines}
        if (
            len(widths) == 1
            and widths != {1}
            and any(
                len(row := _split(line[:2000], separator)) in widths and "number" not in map(kind_of, row)
                for line in head[:30]
                if line[:2000] not in lines
            )
        ):
            return separator

    def merit(separator: str) -> float:
        rows = [_split(line, separator) for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) <= len(rows):
            return -1
        kinds = [kind_of(cell) for row in rows for cell in row if cell]
        share = sum(kind != "text" for kind in kinds) / max(len(kinds), 1)
        # Spaces and commas also occur inside cells, so they must do clearly better.
        return share * {" ": 0.3, ",": 0.6}.get(separator, 1)

    best = max(_SEPARATORS, key=merit)
    return best if merit(best) >= 0 else ","


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return spaced.split(line)
    try:
        return [
            cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        ]
    except csv.Error:
        return [line]


def _up_to_closing_quote(lines: Iterator[str]) -> str:
    taken = ""
    for line in islice(lines, _MAX_CELL_LINES):
        taken += line
        if line.count('"') % 2:
            break
    return taken


def _parse(block: str, count: int, separator: str, names: list[str], spans: spaced.Spans) -> pl.DataFrame:
    """All cells as text, with those beyond the header's width in one more column. LINE counts from zero."""
    if separator == " ":
        block, separator = (
            "\n".join("\t".join(spaced.row_cells(line, spans)) for line in block.split("\n")),
            "\t",
        )
    columns = [*names, _SURPLUS]
    numbered = separator.join(map(str, range(len(columns))))
    if '"' not in block or f'{separator} "' not in block:
        try:
            frame = pl.read_csv(
                f"{numbered}\n{block}".encode(),
                separator=separator,
                infer_schema=False,
                truncate_ragged_lines=True,
            )
            if frame.height == count:
                frame.columns = columns
                return frame.with_columns(pl.int_range(count).alias(LINE))
        except pl.exceptions.PolarsError:
            pass
    # Quotes that span lines, or never close. Rare, so slow and careful.
    numbers, rows = [], []
    for number, cells in _records(block.removesuffix("\n").split("\n"), separator):
        numbers.append(number)
        padded = cells[: len(columns)] + [""] * (len(columns) - len(cells))
        rows.append([cell or None for cell in padded])
    frame = pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")
    return frame.with_columns(pl.Series(LINE, numbers, pl.Int64))


def _records(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    index = 0
    while index < len(lines):
        line, span = lines[index], 1
        if '"' not in line:
            cells = line.split(separator)
        else:
            window = (f"{text}\n" for text in lines[index : index + _MAX_CELL_LINES])
            reader = csv.reader(window, delimiter=separator, skipinitialspace=True, strict=True)
            try:
                cells, span = next(reader), reader.line_num
            except csv.Error:
                cells = [cell.strip().removeprefix('"').removesuffix('"') for cell in line.split(separator)]
        yield index, cells
        index += span


def _without_cut_rows(sheet: Sheet, chunk: Chunk, block: str, first: int) -> Chunk:
    def split(line: str) -> list[str]:
        cells = _split(line, " ") if sheet.separator == " " else next(_records([line], sheet.separator))[1]
        return [cell.strip() for cell in cells]

    may_be_short = sheet.separator != " " and chunk.frame[sheet.names[-1]].has_nulls()
    lines = [first + i for i in cut_lines(block, sheet.separator * may_be_short, len(sheet.names), split)]
    detail = "the line seems cut off: if it is whole, write it as the others are, with a line end"
    return _rejecting(sheet, chunk, lines, detail)


def _without_short_rows(sheet: Sheet, chunk: Chunk, width: int) -> Chunk:
    """Between single spaces, nothing shows which of a row's readings is missing."""
    last = chunk.frame[sheet.names[:width][-1]]
    if not last.has_nulls() or not is_numeric(sample(last)):
        return chunk
    short = chunk.frame.filter(last.is_null()).fill_null("").iter_rows()
    lines = [
        line for *cells, line in short if kind_of(cells[0]) != "text" and "number" in map(kind_of, cells[1:])
    ]
    return _rejecting(sheet, chunk, lines, f"fewer cells than the usual {width}: write NAN for a missing one")


def _rejecting(sheet: Sheet, chunk: Chunk, lines: list[int], detail: str) -> Chunk:
    if not lines:
        return chunk
    is_bad = chunk.frame[LINE].is_in(lines)
    rejects = [Reject(Reason.MALFORMED, detail, sheet.at(line)) for line in chunk.frame[LINE].filter(is_bad)]
    return Chunk(chunk.frame.filter(~is_bad), chunk.done, [*chunk.rejects, *rejects])


def _without_overlong_rows(sheet: Sheet, frame: pl.DataFrame, done: float) -> Chunk:
    """A row with a cell too many may have any of its cells under the wrong header."""
    rejects = []
    if frame[_SURPLUS].null_count() < frame.height:
        overlong = (pl.col(_SURPLUS).str.strip_chars() != "").fill_null(False)
        for *cells, line in frame.filter(overlong).iter_rows():
            text = sheet.separator.join(cell or "" for cell in cells)
            named = {name: (cell or "").strip() for name, cell in zip(frame.columns, cells, strict=False)}
            if not check_interruption(sheet, named, sheet.at(line)) and not text.startswith(("#", "%")):
                detail = (
                    f"more cells than the header's {len(cells) - 1}: is a {sheet.separator!r} left unquoted?"
                )
                rejects.append(
                    Reject(Reason.MALFORMED, detail, sheet.at(line), payload=text.encode()[:EXCERPT])
                )
        frame = frame.filter(~overlong)
    return Chunk(frame.drop(_SURPLUS), done, rejects)
