"""A table with new columns, as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterator, Mapping

import pandas as pd

from ..validation import Array
from .layout import name_key, number_pattern
from .table import Table

_ROWS_AT_ONCE = 50_000


def csv_blocks(table: Table, added: Mapping[str, Array]) -> Iterator[bytes]:
    """The table's rows with the `added` columns last, in UTF-8 with commas and decimal points."""
    taken = set(map(name_key, added))
    names = [f"{name} (input)" if name_key(name) in taken else name for name in table.names]
    header = _as_text(pd.Series([*names, *added], dtype="string")).tolist()
    columns = [_column(table, position) for position in range(len(names))]
    columns += [pd.Series(values, table.cells.index) for values in added.values()]
    frame = pd.concat(columns, axis=1)
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        block = frame.iloc[start : start + _ROWS_AT_ONCE]
        # Python quotes a cell that holds a carriage return only if line ends have one too.
        yield block.to_csv(index=False, header=start == 0 and header, lineterminator="\r\n").encode()


def _column(table: Table, position: int) -> pd.Series:
    cells = table.cells[position]
    if cells.dtype.kind in "iuf":
        return cells
    if table.decimal == ",":
        numeric = cells.str.fullmatch(number_pattern(",")) & cells.str.contains(",")
        cells = cells.mask(numeric, cells.str.replace(".", "").str.replace(",", "."))
    return _as_text(cells)


def _as_text(cells: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running a cell as a formula."""
    formulas = cells.str.match("[-+=@]") & ~cells.str.fullmatch(number_pattern("."))
    return cells.mask(formulas, "'" + cells) if formulas.any() else cells
