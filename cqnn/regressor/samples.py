"""Training data in a standard form: distinct sorted rows, in standard units."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array

_FEW_INPUTS = 16
NO_ROW = -1


@dataclass(frozen=True)
class Dataset:
    """X (K, n), y (K, m), and each row's weight (K,), which is 1 for a typical observation."""

    X: Array
    y: Array
    weight: Array
    label: NDArray[np.intp]
    """Each row's number among the distinct rows."""
    observations: Array
    """How many each row stands for."""
    offset: Array
    """(K, m), or (K, 1) for all outputs: what is added to a function's outputs before they meet y."""

    @classmethod
    def distinct(
        cls, X: Array, y: Array, weight: Array, recurring: float = 0.5
    ) -> tuple[Self, NDArray[np.intp]]:
        """The merged rows, the same in any order or with weights for repeats, and each given row's label.

        Inputs take few values if they have at most `recurring` distinct ones for each distinct row.
        """
        order = np.lexsort([*y.T, *X.T])
        order = order[weight[order] > 0]
        new_inputs, new_targets = _changes(X[order]), _changes(y[order])
        firsts, labels = np.flatnonzero(new_inputs | new_targets), np.full(len(X), NO_ROW)
        labels[order] = np.cumsum(new_inputs | new_targets) - 1
        X, y, weight = X[order[firsts]], y[order[firsts]], np.add.reduceat(weight[order], firsts)
        # A median that neither a few heavy rows nor a crowd of negligible ones can carry off.
        typical = np.quantile(weight, 0.5, weights=np.sqrt(weight), method="inverted_cdf")
        # Where inputs take few values, equal rows are separate observations. Elsewhere they are copies.
        separate = new_inputs.sum() <= max(recurring * len(X), _FEW_INPUTS)
        weight = weight / (min(typical, 1) if separate else typical)
        observations = weight if separate else np.minimum(weight, 1)
        return cls(X, y, weight, np.arange(len(X)), observations, np.zeros((len(X), 1))), labels

    @cached_property
    def count(self) -> float:
        """The number of observed values."""
        return float(self.observations.sum() * self.y.shape[1])

    def where(self, rows: NDArray[Any]) -> Self:
        """These rows, given as a mask or as indices."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def output(self, index: int) -> Self:
        """The samples with one column of y."""
        return replace(
            self, y=self.y[:, [index]], offset=np.broadcast_to(self.offset, self.y.shape)[:, [index]]
        )

    def mean(self, values: Array) -> float:
        """That of values (K, m), by the rows' weights."""
        return float(np.average(values.mean(axis=1), weights=self.weight))

    def shuffled(self, most: int, rng: np.random.Generator) -> Self:
        """At most so many rows, in a random order."""
        return self.where(rng.choice(len(self.X), min(most, len(self.X)), replace=False))

    def folds(self, count: int) -> Array:
        """The share (count, K) of each row that each fold holds out. Observations are dealt out in turn."""
        rounds, rest = np.divmod(copies := np.maximum(np.floor(self.observations), 1), count)
        turns = (np.arange(count)[:, None] - rest.cumsum() + rest) % count
        return np.asarray((rounds + (turns < rest)) / copies)

    def without(self, held: Array) -> Self:
        """The rows less these shares (K,), unless that leaves none."""
        rest = replace(self, weight=self.weight * (1 - held), observations=self.observations * (1 - held))
        return rest.where(held < 1) if np.any(held < 1) else self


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
