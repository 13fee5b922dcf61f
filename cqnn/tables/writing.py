"""A table with new columns, as CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import pyarrow
from pyarrow.csv import WriteOptions, write_csv

from ..validation import Array
from .layout import name_key, number_pattern
from .table import Table, is_text

_ROWS_AT_ONCE = 50_000


def csv_blocks(table: Table, added: Mapping[str, Array]) -> Iterator[bytes]:
    """The table's rows with the `added` columns last, in UTF-8 with commas and decimal points."""
    taken = set(map(name_key, added))
    names = [f"{name} (input)" if name_key(name) in taken else name for name in table.names]
    yield _lines([_as_text(pd.Series([name], dtype="string")) for name in (*names, *added)])
    columns = [_column(table, position) for position in range(len(names))]
    columns += map(pd.Series, added.values())
    for start in range(0, len(table.cells), _ROWS_AT_ONCE):
        yield _lines([column.iloc[start : start + _ROWS_AT_ONCE] for column in columns])


def _lines(columns: Sequence[pd.Series]) -> bytes:
    """Arrow quotes all text or none, so quotation marks appear only where some cell needs them."""
    quoted = any(is_text(cells) and cells.str.contains('[,"\r\n]').any() for cells in columns)
    block, sink = pyarrow.table([*map(pyarrow.array, columns)], [""] * len(columns)), io.BytesIO()
    write_csv(block, sink, WriteOptions(include_header=False, quoting_style="needed" if quoted else "none"))
    return sink.getvalue()


def _column(table: Table, position: int) -> pd.Series:
    cells = table.cells[position]
    if not is_text(cells):
        return cells
    if table.decimal == ",":
        numeric = cells.str.fullmatch(number_pattern(",")) & cells.str.contains(",")
        cells = cells.mask(numeric, cells.str.replace(".", "").str.replace(",", "."))
    return _as_text(cells)


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    formulas = cells.str.match("[-+=@]") & ~cells.str.fullmatch(number_pattern("."))
    return cells.mask(formulas, "'" + cells) if formulas.any() else cells
