"""A table with new columns, as CSV that is safe to open in a spreadsheet."""

import io
from collections.abc import Iterator, Mapping, Sequence

import pandas as pd
import pyarrow
from pyarrow.csv import WriteOptions, write_csv

from ..._support.validation import Array
from .layout import name_key, number_pattern
from .table import Table, is_text

_ROWS_AT_ONCE = 50_000
_SIGNED_NUMBER = r"[-+][0-9,]*\.?[0-9]+\.?([eE][-+]?[0-9]+)?"


def csv_blocks(table: Table, added: Mapping[str, Array | pd.Series]) -> Iterator[bytes]:
    """The table's rows with the `added` columns last, in UTF-8 with commas and decimal points."""
    taken = set(map(name_key, added))
    names = [f"{name} (input)" if name_key(name) in taken else name for name in table.names]
    yield _lines([pyarrow.array([name]) for name in _as_text(pd.Series([*names, *added], dtype="string"))])
    columns = [pyarrow.array(_column(table, position)) for position in range(len(names))]
    columns += (pyarrow.array(_as_text(cells) if is_text(cells) else cells) for cells in added.values())
    for start in range(0, len(table.cells), _ROWS_AT_ONCE):
        yield _lines([column.slice(start, _ROWS_AT_ONCE) for column in columns])


def _lines(columns: Sequence[pyarrow.Array]) -> bytes:
    """Arrow quotes all text or none, so quotation marks appear only where some cell needs them."""
    block = pyarrow.table(columns, [""] * len(columns))

    def written(quoting: str) -> bytes:
        write_csv(block, sink := io.BytesIO(), WriteOptions(include_header=False, quoting_style=quoting))
        return sink.getvalue()

    try:
        return written("none")
    except pyarrow.ArrowInvalid:
        return written("needed")


def _column(table: Table, position: int) -> pd.Series:
    cells = table.cells[position]
    if not is_text(cells):
        return cells
    if table.decimal == ",":
        numeric = cells.str.fullmatch(number_pattern(","))
        # A column of 1.234 alone might be codes, but beside 1.234,5 it would pass for a fraction.
        if table.options.decimal or (numeric & cells.str.contains(",", regex=False)).any():
            cells = cells.mask(numeric, cells.str.replace(".", "").str.replace(",", "."))
    return _as_text(cells)


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    formulas = cells.str.match("[-+=@]") & ~cells.str.fullmatch(_SIGNED_NUMBER)
    return cells.mask(formulas, "'" + cells) if formulas.any() else cells
