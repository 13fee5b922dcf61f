"""From a table's columns to a model's inputs and targets, and what about them would mislead."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..storage import Columns
from .tables import Kind, Table

MAX_CATEGORIES = 50
_SHOWN_ROWS = 20
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")


class Dataset(NamedTuple):
    """Rows are numbered as in the file."""

    X: pd.DataFrame
    y: pd.DataFrame
    columns: Columns
    classes: bool
    """Whether the target is labels."""


def for_training(
    table: Table, inputs: Sequence[int], targets: Sequence[int], categories: Collection[int], gaps: bool
) -> Dataset:
    """The columns at these positions. Only if `gaps` are allowed does a row with one not stop the command.

    A target that is text, or among the `categories`, holds classes.
    """
    named = [table.names[p] for p in targets if p in categories or table.holds_names(p)]
    if named and len(targets) > 1:
        raise ValueError(f"--target {shlex.quote(named[0])} holds classes, so it must be the only target")
    kinds: dict[int, Kind] = {p: "category" if p in categories else table.kind(p) for p in inputs}
    kinds |= dict.fromkeys(targets, "class" if named else "number")
    values, problems = _read(table, kinds)
    if kinds.keys() - values.keys() - {*targets}:
        problems[-1] += ". --ignore leaves an input out, and --category takes its cells as names"
    for position, cells in values.items():
        name = table.names[position]
        if kinds[position] in ("category", "class"):
            problems += _as_names(name, cells, kinds[position])
        if not gaps and len(missing := table.cells.index.difference(cells.index)):
            problems.append(f"column {name!r}, row {missing[0]}: the cell is empty or has no value")
            problems[-1] += ", and --skip-incomplete leaves such rows out"
    _refuse(problems)
    frame = pd.DataFrame({table.names[p]: cells for p, cells in values.items()}, table.cells.index).dropna()
    if frame.empty:
        raise ValueError("every row has a gap; leave out the emptiest columns with --ignore")
    names = {kind: [table.names[p] for p in inputs if kinds[p] == kind] for kind in ("date", "category")}
    levels = {name: sorted(frame[name].unique()) for name in names["category"]}
    X = _encoded(frame[[table.names[p] for p in inputs]], levels)
    if X.columns.has_duplicates:
        raise ValueError(f"two inputs would be called {X.columns[X.columns.duplicated()][0]!r}; rename one")
    y, ranges = frame[[table.names[p] for p in targets]], [*zip(X.min(), X.max(), strict=True)]
    columns = Columns([*X], names["date"], [*y], categories=levels, ranges=ranges)
    return Dataset(X, y.apply(_labels) if named else y, columns, bool(named))


def for_prediction(table: Table, wanted: Sequence[str], columns: Columns) -> pd.DataFrame:
    """The inputs from the `wanted` columns, with NaN for a gap or an unknown category."""
    sources = dict(zip(table.positions(wanted), dict.fromkeys(source_names(columns)), strict=True))
    kinds: dict[int, Kind] = {
        position: "category" if name in columns.categories else "date" if name in columns.dates else "number"
        for position, name in sources.items()
    }
    values, problems = _read(table, kinds)
    _refuse(problems)
    frame = pd.DataFrame({sources[p]: cells for p, cells in values.items()}, table.cells.index)
    return _encoded(frame, columns.categories)


def source_names(columns: Columns) -> list[str]:
    """The table's column that each of a model's inputs comes from."""
    source = {own: name for name, levels in columns.categories.items() for own in _indicators(name, levels)}
    return [source.get(name, name) for name in columns.inputs]


def running_numbers(X: pd.DataFrame, columns: Columns) -> list[str]:
    """The inputs that have each whole number of a range once, as an ID does. A lone one is taken for time."""
    plain = [name for name in X if name not in columns.dates] if X.shape[1] > 1 and len(X) > 5 else []
    return [
        name
        for name in plain
        if X[name].is_unique and not (X[name] % 1).any() and np.ptp(X[name]) < 1.1 * len(X)
    ]


def outside(X: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    """Whether each cell lies outside the range of the training data, where that is known."""
    low, high = np.transpose(columns.ranges) if columns.ranges else (-np.inf, np.inf)
    return X.lt(low) | X.gt(high)


def listed(rows: Sequence[int]) -> str:
    """How many rows there are, and the first of them."""
    return (
        f"({len(rows):,}): " + ", ".join(map(str, rows[:_SHOWN_ROWS])) + ", ..." * (len(rows) > _SHOWN_ROWS)
    )


def _read(table: Table, kinds: Mapping[int, Kind]) -> tuple[dict[int, pd.Series], list[str]]:
    """Each column's cells that have values, and what is wrong with the columns that cannot be read."""
    values, problems = {}, []
    for position, kind in kinds.items():
        try:
            values[position] = table.values(position, kind)
        except ValueError as error:
            problems.append(str(error))
    return values, problems


def _refuse(problems: list[str]) -> None:
    if problems:
        raise ValueError(". ".join(problems))


def _as_names(name: str, cells: pd.Series, kind: Kind) -> Iterator[str]:
    counts, most = cells.value_counts(), MAX_CATEGORIES if kind == "category" else len(cells)
    if len(counts) > min(most, max(2, len(cells) / 2)):
        texts = f"{len(counts):,} different texts, such as {cells.iloc[0]!r:.60}, are too many for"
        if kind == "category":
            ignore = f"--ignore {shlex.quote(name)}"
            yield f"column {name!r} is neither numbers nor dates, and its {texts} categories; use {ignore}"
        else:
            yield f"column {name!r} is the target, and its {texts} classes; merge the rare ones"
    elif len(cells) and cells.iloc[-1].casefold() in _TOTALS and counts[cells.iloc[-1]] == 1:
        yield f"column {name!r}, row {cells.index[-1]}: this looks like a row of totals; delete it"


def _labels(cells: pd.Series) -> pd.Series:
    """The classes, as whole numbers if that changes no spelling."""
    if cells.nunique() < 2:
        raise ValueError(
            f"column {cells.name!r} must have at least two classes; got only {cells.iloc[0]!r:.60}"
        )
    return cells.astype(int if cells.str.fullmatch("0|-?[1-9][0-9]{0,17}").all() else object)


def _indicators(name: str, levels: Sequence[str]) -> dict[str, str]:
    """The level that sets each of a category's inputs to 1. Two levels need only one input."""
    return {f"{name}={level}": level for level in (levels[1:] if len(levels) == 2 else levels)}


def _encoded(frame: pd.DataFrame, categories: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    inputs = []
    for name, cells in frame.items():
        if name not in categories:
            inputs.append(cells.astype(float))
            continue
        known = cells.isin(categories[name])
        for own, level in _indicators(name, categories[name]).items():
            inputs.append(cells.isin([level]).astype(float).where(known).rename(own))
    return pd.concat(inputs, axis=1) if inputs else frame
