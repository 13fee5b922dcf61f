"""Where a table's header is, and how its names and numbers are written."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

PREVIEW_ROWS = 1000
UNIT = "[%$€£¥₹₩₽₪₺]|USD|EUR|GBP|CHF|JPY"
PADDED_UNIT = f"[ \u00a0\u202f]?(?:{UNIT})[ \u00a0\u202f]?"

Rows = Sequence[Sequence[Any]]


class Layout(NamedTuple):
    reading: str
    header: int
    decimal: str


def name_key(name: Any) -> str:
    """What is left of a column's name without its letter case, spaces, underscores and comment sign."""
    return re.sub(r"^#\s|[\s_\u200b\ufeff]", "", unicodedata.normalize("NFKC", str(name)).casefold())


def number_pattern(decimal: str) -> str:
    """A number with this decimal mark. The other mark, a space or an apostrophe may group its thousands."""
    group = "[,' ’\u00a0\u202f]" if decimal == "." else "[.' ’\u00a0\u202f]"
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return f"[-+−]?(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+−]?[0-9]+)?"


def pick_layout(readings: Mapping[str, Rows], wanted: Collection[str]) -> Layout:
    """Choose among readings of a file's first rows, one for each separator or sheet.

    The header has the most `wanted` names. It is the first such row with numbers below it, so that no data
    passes for a title, or else the wordiest. The decimal mark is the one that reads more of the cells.
    """
    keys = {name_key(name) for name in wanted}

    def numbers(rows: Rows, mark: str) -> int:
        is_number = re.compile(number_pattern(mark)).fullmatch
        return sum(
            bool(is_number(re.sub(PADDED_UNIT, "", str(cell).strip()))) for row in rows for cell in row[:100]
        )

    def merit(place: tuple[str, int]) -> tuple[int, ...]:
        rows, row = readings[place[0]], place[1]
        names = {*map(name_key, rows[row])} - {""}
        below = [*islice(filter(any, rows[row + 1 :]), 1)]
        heads_data = bool(names & keys) and len(names) > 1 and any(numbers(below, mark) for mark in ".,")
        return len(names & keys), heads_data, -row * heads_data, sum(n[0].isalpha() for n in names), -row

    places = [(reading, row) for reading, rows in readings.items() for row in range(min(len(rows), 100))]
    reading, header = max(places, key=merit)
    texts = [[cell for cell in row if isinstance(cell, str)] for row in readings[reading][header + 1 :]]
    semicolons = reading == ";" and len(readings[reading][header]) > 1
    marks = ",." if semicolons else ".,"  # a tie goes to the usual one
    return Layout(reading, header, max(marks, key=lambda mark: numbers(texts, mark)))
