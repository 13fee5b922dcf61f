"""From a CSV, TSV, spreadsheet or Parquet file to a `Table`."""

import csv
import io
import logging
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv
from bs4 import UnicodeDammit
from numpy.typing import NDArray
from pyarrow.compute import binary_length, utf8_trim_whitespace
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from ..._support.files import read_limited
from .layout import PREVIEW_ROWS, Layout, name_key, pick_layout
from .table import ReadOptions, Table, is_text, unnamed

MAX_FILE_BYTES = 2**30
MAX_COLUMNS = 16_384

_SEPARATORS = ";\t,|"  # with one column, the first keeps a decimal comma whole
_ROWS_AT_ONCE = 400

_Columns = tuple[list[pyarrow.ChunkedArray], NDArray[np.intp]]
"""The cells as text, and the numbers of their rows."""

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())  # what it would log is an error here


def read_table(path: str, wanted: Collection[str], options: ReadOptions | None = None) -> Table:
    """Read the table that has the `wanted` columns. The path "-" is standard input."""
    with sys.stdin.buffer if path == "-" else open(path, "rb") as stream:
        content = read_limited(stream, MAX_FILE_BYTES, "a table's file")
    reader = BINARY_FORMATS.get(Path(path).suffix.lower(), _delimited)
    try:
        return reader(content, wanted, options or ReadOptions())
    except (ValueError, OSError, KeyError, pyarrow.ArrowException, CalamineError) as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _delimited(content: bytes, wanted: Collection[str], options: ReadOptions) -> Table:
    encodings = [options.encoding] if options.encoding else []
    decoded = UnicodeDammit(content, encodings, user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup
    if not text or text.isspace() or "\0" in text:
        raise ValueError("it holds no text; expected CSV, TSV, or a name that ends in .xlsx or .parquet")
    if decoded.contains_replacement_characters:
        raise ValueError("it is neither Unicode nor Windows-1252; name its encoding with --encoding")
    utf8 = text.encode()
    del decoded, text

    def rows(separator: str, strict: bool) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(utf8), "utf-8", newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
        done = 0
        try:
            for done, row in enumerate(reader, 1):  # noqa: B007
                yield row
        except csv.Error as error:
            if strict:
                raise ValueError(
                    f"row {done + 1} has a stray quotation mark or a huge cell ({error})"
                ) from None
            yield []

    layout = pick_layout({s: list(islice(rows(s, False), PREVIEW_ROWS)) for s in _SEPARATORS}, wanted)
    body = rows(layout.reading, True)
    names = _names(body, layout)
    return _table(
        names, _plain_columns(utf8, names, layout) or _columns(body, names, layout), layout, options
    )


def _plain_columns(utf8: bytes, names: Sequence[str], layout: Layout) -> _Columns | None:
    """`_columns`, several times sooner, if the rows are all as wide as the header and have no quotes."""
    line_end = re.search(rb"[\r\n]", utf8)
    if len(names) < 2 or not line_end or utf8.find(b'"', line_end.end()) >= 0:
        return None
    keys = [*map(str, range(len(names)))]
    try:
        read = pyarrow.csv.read_csv(
            pyarrow.py_buffer(utf8),
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=layout.header + 1, column_names=keys),
            pyarrow.csv.ParseOptions(delimiter=layout.reading, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pyarrow.large_string())),
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = [*map(utf8_trim_whitespace, read.columns)]
    filled = np.flatnonzero(np.any([binary_length(column).to_numpy() > 0 for column in columns], axis=0))
    if len(filled) < len(read):
        columns = [column.take(filled) for column in columns]
    return columns, filled + layout.header + 2


def _spreadsheet(content: bytes, wanted: Collection[str], options: ReadOptions) -> Table:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet not in (None, *names):
        raise ValueError(f"--sheet must be one of {', '.join(map(repr, names))}; got {options.sheet!r}")
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False)
        for name in names
        if options.sheet in (None, name)
    }
    previews = {name: sheet.to_python(False, PREVIEW_ROWS) for name, sheet in sheets.items()}
    if not any(previews.values()):
        raise ValueError("it has no cells")
    keys = set(map(name_key, wanted))
    rivals = [name for name, rows in previews.items() if any(keys <= set(map(name_key, row)) for row in rows)]
    if len(rivals) > 1:
        raise ValueError(f"sheets {rivals[0]!r} and {rivals[1]!r} both have the columns; choose with --sheet")
    layout = pick_layout(previews, wanted)
    decimal = options.decimal or layout.decimal

    def as_text(cell: Any) -> str:
        return repr(cell).removesuffix(".0").replace(".", decimal) if isinstance(cell, float) else str(cell)

    rows = sheets[layout.reading].to_python(skip_empty_area=False, preserve_errors=True)
    body = ([*map(as_text, row)] for row in rows)
    header = _names(body, layout)
    return _table(header, _columns(body, header, layout), layout, options)


def _parquet(content: bytes, wanted: Collection[str], options: ReadOptions) -> Table:
    cells = pd.read_parquet(io.BytesIO(content), dtype_backend="pyarrow")
    if not len(cells):
        raise ValueError("it has no rows of data")
    if any(cells.index.names) or cells.index.dtype.kind == "M":
        cells = cells.reset_index()
    names = [str(name).strip() for name in cells.columns]
    cells = cells.set_axis(range(len(names)), axis=1).set_axis(range(1, len(cells) + 1))
    for position, column in cells.items():
        if is_text(column):
            cells[position] = column.astype("string").fillna("").str.strip()
    return Table(names, cells, options.decimal or ".", options)


def _names(rows: Iterator[list[str]], layout: Layout) -> list[str]:
    """Take the rows up to the header."""
    names = [" ".join(name.split()) for name in next(islice(rows, layout.header, None), [])]
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"a table may have {MAX_COLUMNS:,} columns; got {len(names):,}")
    return names


def _columns(rows: Iterator[list[str]], names: Sequence[str], layout: Layout) -> _Columns:
    """Of the rows below the header, which keep the numbers that a spreadsheet would show. Blank ones go."""

    def is_blank(row: list[str]) -> bool:  # in a lone column, "" is a missing value
        return not "".join(row).strip() and not len(row) == len(names) == 1

    filled = ((number, row) for number, row in enumerate(rows, layout.header + 2) if not is_blank(row))
    blocks, numbers = [], [np.zeros(0, int)]
    while block := dict(islice(filled, _ROWS_AT_ONCE)):
        blocks.append(_block(block, names))
        numbers.append(np.fromiter(block, int))
    return [*map(pyarrow.chunked_array, zip(*blocks, strict=True))], np.concatenate(numbers)


def _table(names: Sequence[str], found: _Columns, layout: Layout, options: ReadOptions) -> Table:
    """Without the blank unnamed columns."""
    columns, index = found
    if not len(index):
        raise ValueError("it has no rows of data under a header")
    kept = [position for position, name in enumerate(names) if name or any(columns[position].to_pylist())]
    cells = pd.DataFrame(dict(enumerate(pd.arrays.ArrowStringArray(columns[p]) for p in kept)), index)
    return Table([names[p] or unnamed(p) for p in kept], cells, options.decimal or layout.decimal, options)


def _block(rows: dict[int, list[str]], names: Sequence[str]) -> list[pyarrow.Array]:
    """The rows as columns. Python's strings take several times the memory of Arrow's."""
    width = len(names)
    for number, row in rows.items():
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise ValueError(f"row {number} has {len(row)} cells, but the header has only {names!r:.200}")
            row[:] = (row + [""] * width)[:width]
    columns = zip(*rows.values(), strict=True)
    return [utf8_trim_whitespace(pyarrow.array(cells, pyarrow.large_string())) for cells in columns]


BINARY_FORMATS = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), _spreadsheet),
    **dict.fromkeys((".parquet", ".pq"), _parquet),
}
