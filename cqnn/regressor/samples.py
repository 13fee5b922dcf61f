"""Training data in a standard form: distinct sorted rows, in standard units."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..validation import Array

_FAR = 20  # a value is astray when it lies this many times the bulk's width from the median
_FEW_INPUTS = 16


@dataclass(frozen=True)
class Samples:
    """X (K, n), y (K, m), and how many observations each row is worth (K,)."""

    X: Array
    y: Array
    weight: Array

    @classmethod
    def distinct(cls, X: Array, y: Array, weight: Array) -> Self:
        """Merge repeated rows, so that neither their order nor weights in place of repeats matter."""
        table = np.hstack([X, y])[weight > 0]
        table, index = np.unique(table, axis=0, return_inverse=True)
        weight = np.bincount(index.ravel(), weight[weight > 0]).astype(float)
        X, y = (np.ascontiguousarray(part) for part in np.hsplit(table, [X.shape[1]]))
        # Weights say what matters more, not how much data there is, and a copied row is no new evidence...
        relative = weight / weight.max()
        worth = relative * relative.sum() / (relative @ relative)
        # ...unless inputs take so few values that equal rows are separate observations.
        few = 1 + np.any(X[1:] != X[:-1], axis=1).sum() <= max(len(X) / 2, _FEW_INPUTS)
        return cls(X, y, weight if few and weight.sum() > worth.sum() else worth)

    @cached_property
    def weighted(self) -> bool:
        return bool(np.any(self.weight != 1))

    @cached_property
    def count(self) -> float:
        """The number of observed values."""
        return float(self.weight.sum() * self.y.shape[1])

    def where(self, rows: NDArray[Any]) -> Self:
        return replace(self, X=self.X[rows], y=self.y[rows], weight=self.weight[rows])

    def at_most(self, size: int, rng: np.random.Generator) -> Self:
        """A random subset, if there are more rows than `size`."""
        return self if len(self.X) <= size else self.where(rng.choice(len(self.X), size, replace=False))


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


def astray(X: Array) -> NDArray[np.bool_]:
    """The rows with an input so far from the rest that it would set that input's scale alone."""
    rows = np.zeros(len(X), bool)
    for column in X.T:
        low, middle, high = np.quantile(column, [0.1, 0.5, 0.9])
        if low < middle < high:
            rows |= np.abs(column - middle) > _FAR * (high - low)
    return rows
