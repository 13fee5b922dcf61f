"""A table's columns by name, as numbers. An empty, text or ambiguous cell stops with its column and row."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid

from ..._support.validation import Array
from . import dates
from .layout import name_key, number_pattern

_TRUTHS = {"true": 1.0, "false": 0.0}
_FLOATS = "double[pyarrow]"


def is_text(cells: pd.Series) -> bool:
    """Parquet's numbers stay numbers. All other cells are text until they are used."""
    return cells.dtype.kind not in "iuf"


def unnamed(position: int) -> str:
    """What to call a column whose header cell is empty."""
    return f"column {position + 1}"


@dataclass(frozen=True)
class ReadOptions:
    """What the user says about a file, where the file cannot tell."""

    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class Table:
    """`cells` has a column of text or numbers for each name, and the file's row numbers as its index."""

    names: list[str]
    cells: pd.DataFrame
    decimal: str
    options: ReadOptions

    def positions(self, wanted: Sequence[str]) -> list[int]:
        """Where these columns are. Letter case and spaces count only where they tell two columns apart."""
        found = [self._position(name) for name in wanted]
        if (repeated := pd.Index(found).duplicated()).any():
            raise ValueError(f"column {self.names[found[repeated.argmax()]]!r} cannot be used twice")
        return found

    def numbers(self, position: int, advice: str = "") -> Array:
        """The column's finite numbers. `advice` ends the message if the column holds text from its start."""
        cells = self.cells[position]
        values = (self._parsed(position) if is_text(cells) else cells).to_numpy(float, na_value=np.nan)
        bad = ~np.isfinite(values)
        kind = "a finite number" + " with a decimal comma" * (self.decimal == ",")
        self._refuse(position, bad, f"is not {kind}{advice if bad[:1].any() else ''}")
        return np.asarray(values)

    def numbers_its_rows(self) -> bool:
        """Whether the first column has no name and counts from 0 or 1, as pandas and R write it."""
        if self.names[0] != unnamed(0):
            return False
        cells = self.cells[0].astype(str).tolist()
        return any(cells == [str(start + row) for row in range(len(cells))] for start in (0, 1))

    def holds_dates(self, position: int) -> bool:
        """Whether the column starts with a date. Numbers such as 20240131 count if all fit --date-format."""
        cells, given = self.cells[position], self.options.date_format
        if is_text(cells) and not re.fullmatch(number_pattern(self.decimal), cells.iloc[0]):
            return bool(self._date_formats(position))
        return given is not None and bool(dates.as_days(cells.astype("string"), given).notna().all())

    def days(self, position: int) -> Array:
        """The column's dates, as days since 1970-01-01."""
        cells = self.cells[position].astype("string").fillna("")
        formats = self._date_formats(position) or ["ISO8601"]
        readings = sorted((dates.as_days(cells, f) for f in formats), key=pd.Series.count, reverse=True)
        best = readings[0]
        self._refuse(position, best.isna(), "is not a date like the others; --date-format can describe them")
        for rival in readings[1:]:
            if rival.notna().all():
                reason = "could have the day or the month first; use --date-format %d/%m/%Y or the like"
                self._refuse(position, rival != best, reason)
        return np.asarray(best, float)

    def _date_formats(self, position: int) -> list[str]:
        first = self.cells[position].iloc[:1].astype("string").fillna("")
        given = self.options.date_format
        if given and dates.as_days(first, given).count():
            return [given]
        return [f for f in (("ISO8601",) if given else dates.FORMATS) if dates.as_days(first, f).count()]

    def _parsed(self, position: int) -> pd.Series:
        """A column of text as floats, with NA in place of whatever is not a number."""
        cells = self.cells[position]
        if cells.iloc[0].lower() in _TRUTHS:
            return cells.str.lower().map(_TRUTHS)
        if self.decimal == "." or not cells.str.contains(".", regex=False).any():
            with suppress(ArrowInvalid):  # most columns need no tidying, which takes far longer than parsing
                return (cells if self.decimal == "." else cells.str.replace(",", ".")).astype(_FLOATS)
        self._refuse_ambiguous(position)
        cells = cells.where(cells.str.fullmatch(number_pattern(self.decimal))).str.replace("−", "-")
        ungrouped = cells.str.replace(f"[^-+0-9eE{self.decimal}]", "", regex=True)
        return ungrouped.str.replace(",", ".").astype(_FLOATS)

    def _refuse_ambiguous(self, position: int) -> None:
        """Read 1,234 as a thousand and more only if the user, or another cell of the column, says so."""
        cells, other = self.cells[position], "," if self.decimal == "." else "."
        marked = cells.str.contains(other, regex=False)
        if self.options.decimal or not marked.any():
            return
        grouped = marked & cells.str.fullmatch(number_pattern(self.decimal))
        doubtful = grouped & cells.str.fullmatch(number_pattern(other))
        if doubtful.equals(grouped):
            reason = (
                f"could have decimals or thousands; use --decimal '{other}' or --decimal '{self.decimal}'"
            )
            self._refuse(position, doubtful, reason)

    def _refuse(self, position: int, bad: Sequence[bool] | pd.Series, reason: str) -> None:
        if len(refused := self.cells[position][bad]):
            row, cell = next(refused.items())
            problem = "the cell is empty" if pd.isna(cell) or cell == "" else f"{cell!r:.60} {reason}"
            raise ValueError(f"column {self.names[position]!r}, row {row}: {problem}")

    def _position(self, name: str) -> int:
        alike = self._by_key.get(name_key(name), [])
        matches = [position for position in alike if self.names[position] == name] or alike
        if not matches:
            shown = ", ".join(f"{name!r:.60}" for name in self.names[:30]) + ", ..." * (len(self.names) > 30)
            raise ValueError(f"there is no column {name!r}; the columns are {shown}")
        if len(matches) > 1:
            raise ValueError(f"{len(matches)} columns are called {name!r}; rename all but one")
        return matches[0]

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[name_key(name)].append(position)
        return positions
