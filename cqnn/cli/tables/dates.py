"""Dates written as text, as days since 1970."""

from itertools import product

import pandas as pd

from ..._support.inputs import days

_DAYS = (
    *("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%m/%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y"),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
FORMATS = ("ISO8601", *(day + time for day, time in product(_DAYS, _TIMES)))

_ISO_START = r"[0-9]{4}(?:-[0-9]{2}$|[-/.][0-9]{1,2}[-/.][0-9])"


def as_days(cells: pd.Series, date_format: str) -> pd.Series:
    """NaN where a cell is not in this format. A time without a zone counts as UTC."""
    # pandas would read "now" in any format, and a bare number as a year.
    dated = cells.str.match(_ISO_START) if date_format == "ISO8601" else cells.str.contains("[0-9]", na=False)
    moments = pd.to_datetime(cells.where(dated), format=date_format, errors="coerce", utc=True)
    return pd.Series(days(moments), cells.index)
