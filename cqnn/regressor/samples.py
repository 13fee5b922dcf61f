"""Training data in a standard form: distinct sorted rows, in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array

_FAR = 20  # a value is far when it lies this many times the bulk's width from the median
_FEW_INPUTS = 16
NO_ROW = -1


@dataclass(frozen=True)
class Dataset:
    """X (K, n), y (K, m), and each row's weight (K,), which is 1 for a typical observation."""

    X: Array
    y: Array
    weight: Array
    label: NDArray[np.intp]
    """Each row's number among the distinct rows, or NO_ROW."""
    most_repeats: float = 1.0
    """How many observations a heavy row can stand for."""

    @classmethod
    def distinct(cls, X: Array, y: Array, weight: Array) -> tuple[Self, NDArray[np.intp]]:
        """The merged rows, the same in any order or with weights for repeats, and each given row's label."""
        order = np.lexsort([*y.T, *X.T])
        order = order[weight[order] > 0]
        new_inputs, new_targets = _changes(X[order]), _changes(y[order])
        firsts, labels = np.flatnonzero(new_inputs | new_targets), np.full(len(X), NO_ROW)
        labels[order] = np.cumsum(new_inputs | new_targets) - 1
        X, y, weight = X[order[firsts]], y[order[firsts]], np.add.reduceat(weight[order], firsts)
        # A median that neither a few heavy rows nor a crowd of negligible ones can carry off.
        typical = np.quantile(weight, 0.5, weights=np.sqrt(weight), method="inverted_cdf")
        # Where inputs take few values, equal rows are separate observations. Elsewhere they are copies.
        if new_inputs.sum() <= max(len(X) / 2, _FEW_INPUTS):
            return cls(X, y, weight / min(typical, 1), np.arange(len(X)), most_repeats=np.inf), labels
        return cls(X, y, weight / typical, np.arange(len(X))), labels

    @cached_property
    def count(self) -> float:
        """The number of observed values."""
        return float(np.minimum(self.weight, self.most_repeats).sum() * self.y.shape[1])

    def where(self, rows: NDArray[Any]) -> Self:
        """These rows, given as a mask or as indices."""
        return replace(self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows], label=self.label[rows])

    def plus(self, more: Self) -> Self:
        """These rows, then those."""
        X, y = np.vstack([self.X, more.X]), np.vstack([self.y, more.y])
        weight, label = np.append(self.weight, more.weight), np.append(self.label, more.label)
        return replace(self, X=X, y=y, weight=weight, label=label)

    def at_most(self, size: int, rng: np.random.Generator) -> Self:
        """A random subset, if there are more rows than `size`."""
        return self if len(self.X) <= size else self.where(rng.choice(len(self.X), size, replace=False))


def _changes(rows: Array) -> NDArray[np.bool_]:
    return np.append(True, np.any(rows[1:] != rows[:-1], axis=1))


class Units(NamedTuple):
    """Each column's offset and scale."""

    offset: Array
    scale: Array

    @classmethod
    def standard(cls, columns: Array, weight: Array) -> Self:
        """Means and standard deviations. A column that varies only by rounding is left nearly zero."""
        return cls(*np.array([_moments(column, weight) for column in columns.T]).T.copy())

    def of(self, columns: Array) -> Array:
        return (columns - self.offset) / self.scale


def _moments(column: Array, weight: Array) -> tuple[float, float]:
    low, high = column.min(), column.max()
    size = max(-low, high)
    if high - low <= 1e-15 * size:
        return high, size or 1.0
    scaled = (column - low) / (high - low)  # squares of the raw values could overflow
    mean = np.average(scaled, weights=weight)
    return low + (high - low) * mean, (high - low) * np.sqrt(np.average((scaled - mean) ** 2, weights=weight))


def far_rows(X: Array) -> NDArray[np.bool_]:
    """The rows with an input so far from the rest that it would set that input's scale alone."""
    rows = np.zeros(len(X), bool)
    for column in X.T:
        low, middle, high = np.quantile(column, [0.1, 0.5, 0.9])
        if low < middle < high:
            rows |= np.abs(column - middle) > _FAR * (high - low)
    return rows
