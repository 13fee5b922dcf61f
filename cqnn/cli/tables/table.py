"""A table's columns by name, as numbers, dates or categories. A bad cell stops with its column and row."""

import re
import shlex
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from pyarrow import ArrowInvalid

from ..._support.validation import Array
from . import dates
from .layout import PADDED_UNIT, PREVIEW_ROWS, UNIT, name_key, number_pattern

Kind = Literal["number", "date", "category", "class"]

_NO_VALUE = ["", "-", "–", "?", ".", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None"]
_NO_CLASS = [text for text in _NO_VALUE if text not in ("-", "–", "None")]
_DATE_LIKE = "[0-9]+[-/.][0-9A-Za-z]+[-/.][0-9]+"
_WITH_A_UNIT, _FEW = r"[-+]?[0-9][0-9.,]* ?[^\s0-9]{1,5}", 10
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

    def kind(self, position: int) -> Kind:
        """What most of the column's first cells are. Those that have no value do not count."""
        filled = self._filled(position, _NO_VALUE)
        if filled.cells.empty or filled.holds_dates(position):
            return "date" if len(filled.cells) else "number"
        cells = filled.cells[position].iloc[:PREVIEW_ROWS]
        if not is_text(cells):
            return "number"
        bare = cells.str.replace(PADDED_UNIT, "", regex=True).str.strip("()")
        numeric = bare.str.fullmatch(f"{number_pattern('.')}|{number_pattern(',')}") | bare.str.lower().isin(
            _TRUTHS
        )
        if cells.nunique() > _FEW:  # or else they may be names such as 1st, and not 12 kg
            numeric |= cells.str.fullmatch(_WITH_A_UNIT)
        if numeric.mean() >= 0.5:
            return "number"
        return "date" if cells.str.match(_DATE_LIKE).mean() >= 0.5 else "category"

    def holds_names(self, position: int) -> bool:
        """Whether the column is text, which as a target includes true and false."""
        cells = self._filled(position, _NO_VALUE).cells[position].iloc[:1]
        truths = is_text(cells) and cells.str.lower().isin(_TRUTHS).any()
        return bool(truths) or self.kind(position) == "category"

    def values(self, position: int, kind: Kind) -> pd.Series:
        """The cells that have a value, by row. Letter case and spacing do not count in a name.

        A category is in lower case. A class is written out again, so it takes its commonest spelling.
        """
        filled = self._filled(position, {"category": [""], "class": _NO_CLASS}.get(kind, _NO_VALUE))
        cells = filled.cells[position]
        if kind in ("category", "class"):
            texts = cells.astype("string").str.replace(r"\s+", " ", regex=True)
            if kind == "class" or not is_text(cells):
                texts = texts.str.replace(r"^(-?[0-9]+)[.,]0$", r"\1", regex=True)
            keys = texts.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True)
            return (
                keys if kind == "category" else texts.groupby(keys).transform(lambda own: own.mode().iloc[0])
            )
        read = filled.days if kind == "date" else filled.numbers
        return pd.Series(read(position) if len(cells) else [], cells.index, float)

    def numbers(self, position: int) -> Array:
        """The column's finite numbers."""
        cells = self.cells[position]
        values = (self._parsed(position) if is_text(cells) else cells).to_numpy(float, na_value=np.nan)
        bad = ~np.isfinite(values)
        kind = "a finite number" + " with a decimal comma" * (self.decimal == ",")
        self._refuse(position, bad, f"is not {kind}")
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
        readings = {one: dates.as_days(cells, one) for one in formats}
        chosen, *rivals = sorted(readings, key=lambda one: -readings[one].count())
        best = readings[chosen]
        self._refuse(position, best.isna(), "is not a date like the others; --date-format can describe them")
        for rival in rivals:
            if readings[rival].notna().all():
                choices = " or ".join(f"--date-format {shlex.quote(one)}" for one in (chosen, rival))
                self._refuse(
                    position, readings[rival] != best, f"could have the day or the month first; use {choices}"
                )
        return np.asarray(best, float)

    def _filled(self, position: int, blanks: Sequence[str]) -> "Table":
        """The table with this column alone, and only its rows that have a value."""
        cells = self.cells[position]
        blank = cells.isin(blanks) if is_text(cells) else np.isnan(cells.to_numpy(float, na_value=np.nan))
        return replace(self, cells=(cells[~blank] if blank.any() else cells).to_frame())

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
        cells, unit = self._without_unit(position)
        if unit not in ("$", "£", "USD", "GBP"):  # whose commas always group thousands
            self._refuse_ambiguous(position, cells)
        cells = cells.where(cells.str.fullmatch(number_pattern(self.decimal))).str.replace("−", "-")
        ungrouped = cells.str.replace(f"[^-+0-9eE{self.decimal}]", "", regex=True).str.replace(",", ".")
        if unit == "%":  # as a spreadsheet stores it, to the last bit
            ungrouped = ungrouped.mask(ungrouped.str.contains("[eE]", na=False)) + "e-2"
        return ungrouped.astype(_FLOATS)

    def _without_unit(self, position: int) -> tuple[pd.Series, str]:
        """The cells without the column's one currency or percent sign, and that sign or ""."""
        cells = self.cells[position]
        if not (marked := cells.str.contains(UNIT)).any():
            return cells, ""
        unit = re.findall(UNIT, cells[marked].iloc[0])[0]
        unlike = ~cells.str.contains(unit, regex=False) & (marked | (unit == "%"))
        self._refuse(position, unlike, f"is not in {unit}, as others in the column are")
        # Accountants put a debt in brackets. A unit between digits stays, and is refused.
        bare = cells.str.replace(PADDED_UNIT, "", n=1, regex=True).str.replace(
            r"^\((.*)\)$", r"-\1", regex=True
        )
        return bare.mask(cells.str.contains(f"[0-9.,]{PADDED_UNIT}[0-9]"), cells), unit

    def _refuse_ambiguous(self, position: int, cells: pd.Series) -> None:
        """Read 1,234 as a thousand and more only if the user, or another cell of the column, says so."""
        other = "," if self.decimal == "." else "."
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
