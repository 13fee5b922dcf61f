"""The one way from users' data to rows of numbers. It knows dates, missing values and column names."""

from __future__ import annotations

import datetime
import sys
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from . import validation as check
from .lazy import pd
from .validation import Array

Kind = Literal["number", "date", "duration"]


class Data(NamedTuple):
    """Users' data with each date and duration counted in days. Its shape and other cells are unchecked."""

    values: Any
    labels: tuple[str, ...] | None
    times: dict[int, Kind]
    """The columns that held dates or durations."""


def read(name: str, value: Any, one_row: bool = False) -> Data:
    """Read an array, nested lists, or any library's data frame. Flat data is one column, or `one_row`."""
    if hasattr(value, "columns") and not isinstance(value, pd.DataFrame | pd.Series):
        import pyarrow

        value = pyarrow.table(value).to_pandas()  # from Polars, Arrow and the like
    has_pandas = "pandas" in sys.modules
    if has_pandas and isinstance(value, pd.Series):
        frame, shape = value.to_frame().T if one_row else value.to_frame(), value.shape
    elif has_pandas and isinstance(value, pd.DataFrame):
        frame, shape = value, value.shape
    elif check.is_cupy(value):
        return Data(value, None, {})
    else:
        array = check.unmasked_array(name, value)
        if array.dtype.kind not in "mMO" or not array.size:
            return Data(array, None, {})
        shape = array.shape
        width = shape[-1] if array.ndim > 1 else array.size if one_row else 1
        frame = pd.DataFrame(array.reshape(-1, width), dtype=object if array.dtype == object else None)
    labels = tuple(map(str, frame.columns)) if any(isinstance(c, str) for c in frame.columns) else None
    if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in set(frame.dtypes)):
        return Data(frame.to_numpy(float).reshape(shape), labels, {})
    kinds, columns = zip(*(_column(name, label, cells) for label, cells in frame.items()), strict=True)
    times = {index: kind for index, kind in enumerate(kinds) if kind != "number"}
    # A lone object, such as a sparse matrix, stays as it is so that its refusal can name it.
    return Data(np.column_stack(columns).reshape(shape) if shape or times else value, labels, times)


def days(times: pd.Series) -> Array:
    """Durations in days, or dates in days since 1970-01-01 UTC. The unit of storage changes no bit."""
    epoch = pd.Timestamp(0, unit="s", tz="UTC")
    elapsed = times if times.dtype.kind == "m" else pd.to_datetime(times, utc=True) - epoch
    second = np.timedelta64(1, "s")
    with np.errstate(invalid="ignore"):  # NaT leaves a rest of NaT, and so gives NaN
        whole, rest = divmod(elapsed.to_numpy(), second)
    counted: Array = (whole + rest / second) / 86_400
    return counted


def _column(name: str, label: Any, cells: pd.Series) -> tuple[Kind, Any]:
    if (missing := cells.isna().to_numpy()).any():
        row = int(missing.argmax())
        raise ValueError(
            f"{name} must have no missing values, such as NaN or NaT; got {cells.iloc[row]} in column "
            f"{label!r}, row {row}"
        )
    if not isinstance(cells.dtype, np.dtype | pd.DatetimeTZDtype):  # categories, periods, Arrow's types
        cells = pd.Series(plain := np.asarray(cells), dtype=plain.dtype)
    if cells.dtype.kind in "mM":
        return "date" if cells.dtype.kind == "M" else "duration", days(cells)
    types = set(map(type, cells)) if cells.dtype == object else set()
    if (
        isinstance(label, str)
        and str in types
        and (texts := pd.to_numeric(cells, errors="coerce").isna()).any()
    ):
        raise ValueError(
            f"{name} must hold numbers or dates; got {cells[texts].iloc[0]!r:.60} in column {label!r}. "
            "Encode text with pandas.get_dummies, or use `cqnn fit` and `cqnn predict`, which do that"
        )
    cell_types: dict[Kind, tuple[type, ...]] = {
        "date": (datetime.date, np.datetime64, pd.Period),
        "duration": (datetime.timedelta, np.timedelta64),
    }
    for kind, allowed in cell_types.items():
        if found := {cell_type for cell_type in types if issubclass(cell_type, allowed)}:
            if found != types:
                raise TypeError(f"{name} must not mix {kind}s with other values; column {label!r} does")
            starts = cells.map(lambda cell: cell.start_time if isinstance(cell, pd.Period) else cell)
            return kind, days(starts if kind == "date" else pd.to_timedelta(cells))
    return "number", cells.to_numpy(float if cells.dtype.kind in "biuf" else object)


@dataclass(frozen=True)
class Inputs:
    """What a network or a model knows of its inputs.

    Dates count days since 1970-01-01 UTC, and durations count days. Such inputs take those numbers too.
    """

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    fitted_names: bool = False
    """Whether the names are those of training data. Other names only refuse themselves in another order."""

    @classmethod
    def of_numbers(cls, names: tuple[str, ...]) -> Self:
        return cls(names, tuple("number" for _ in names))

    def fitted_to(self, data: Data) -> Inputs:
        """These inputs, with the training data's names and kinds."""
        kinds = tuple(data.times.get(index, "number") for index in range(len(self.names)))
        return Inputs(data.labels or self.names, kinds, data.labels is not None)

    def rows(self, X: Any, name: str = "X", on_device: bool = False) -> Array:
        """X as finite numbers (K, n). With one input, K flat values will do."""
        plain = type(X) is np.ndarray and X.dtype.kind == "f"
        array = check.finite_array(name, X if plain else self.checked(read(name, X), name), on_device)
        if array.ndim == 2 and array.shape[1] == len(self.names):
            return array
        if array.ndim == 1 and (len(self.names) == 1 or array.size == 0):
            return array.reshape(array.size, len(self.names))
        raise ValueError(f"{name} must have shape (n_samples, {len(self.names)}); got {array.shape}")

    def row(self, x: Any, name: str = "x") -> Array:
        """One sample as finite numbers (n,). With one input, a single value will do."""
        array = check.finite_array(name, self.checked(read(name, x, one_row=True), name))
        return check.shaped_array(name, np.atleast_1d(array), (len(self.names),))

    def checked(self, data: Data, name: str = "X") -> Any:
        """The data's values, once its columns are known to be these inputs."""
        self.check_labels(data, name)
        for index, kind in data.times.items():
            if index < len(self.kinds) and kind != self.kinds[index]:
                raise TypeError(
                    f"{name} must hold {self.kinds[index]}s for input {self.names[index]!r}; got {kind}s. "
                    "Convert them to the numbers that it was built for"
                )
        return data.values

    def check_labels(self, data: Data, name: str = "X") -> None:
        """Refuse labelled columns that are not these inputs, in order."""
        if data.labels is None or data.labels == self.names:
            return
        if self.fitted_names or set(data.labels) == set(self.names):
            raise ValueError(
                f"{name} must have the columns {list(self.names)!s:.300}, in that order; "
                f"got {list(data.labels)!s:.300}"
            )
