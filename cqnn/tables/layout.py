"""Where a table's header is, and how its names and numbers are written."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

PREVIEW_ROWS = 1000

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

    The header is the first row with the most `wanted` names, and then the most words. The decimal mark is the
    one that more of the cells below it can be read with.
    """
    keys = {name_key(name) for name in wanted}

    def merit(place: tuple[str, int]) -> tuple[int, int, int]:
        names = {name_key(cell) for cell in readings[place[0]][place[1]]}
        return len(names & keys), sum(name[:1].isalpha() for name in names), -place[1]

    places = [(reading, row) for reading, rows in readings.items() for row in range(min(len(rows), 100))]
    reading, header = max(places, key=merit)
    rows = readings[reading]
    cells = [cell.strip() for row in rows[header + 1 :] for cell in row[:100] if isinstance(cell, str)]
    marks = ",." if reading == ";" and len(rows[header]) > 1 else ".,"  # a tie goes to the usual one
    decimal = max(
        marks, key=lambda mark: sum(map(bool, map(re.compile(number_pattern(mark)).fullmatch, cells)))
    )
    return Layout(reading, header, decimal)
