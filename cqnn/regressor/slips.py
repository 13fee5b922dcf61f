"""Telling slips of the pen from long tails, level shifts and peaks.

A long tail thins out by degrees. Slips lie beyond a gap in it, and nothing else in the data bears them out.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation
from sklearn.neighbors import NearestNeighbors

from .._support.validation import Array
from .samples import Dataset, Units

_NEIGHBOURS, _MOST_ROWS = 8, 20_000
_TAIL, _SURPRISE = 15, 8.0  # a tail's own gaps are this many times the mean of the next 15 once in 600
_GROSS = 4.0  # times the spread of a row's neighbours
_STRAY_VALUES, _STRAY_RATIO = 4, 10.0  # more far values of an input than these are a cluster

Mask = NDArray[np.bool_]


def trusted(samples: Dataset, unexplained: Callable[[Dataset], float]) -> Dataset:
    """The samples less their slips. `unexplained` is the share of a target's variance that a fit leaves."""
    samples = samples.where(~_strays(samples))
    X, slips = Units.standard(samples.X, samples.weight).of(samples.X), np.zeros(len(samples.X), bool)
    for y in samples.y.T:
        odd = _odd(X, y)
        # Odd rows that a fit can tell from the rest are a pattern, such as a peak in each December.
        if odd.any() and unexplained(replace(samples, X=X, y=odd[:, None].astype(float))) > 0.5:
            slips |= odd
    return samples.where(~slips)


def trusted_in_classes(samples: Dataset) -> Dataset:
    """The samples less those with a slip in an input. What half of a class has marks it, and is no slip."""
    strays = _strays(samples)
    marked = strays @ samples.y >= samples.y.sum(axis=0) / 2
    return samples.where(~strays | (samples.y @ marked > 0))


def _strays(samples: Dataset) -> Mask:
    return np.asarray(np.any([_stray(column) for column in samples.X.T], axis=0))


def _stray(column: Array) -> Mask:
    """The inputs that would set their column's scale alone, such as a code for a missing value."""
    distance: Array = np.abs(column - np.quantile(column, 0.5, method="lower"))
    far: Mask = distance >= _gap(np.unique(distance), _STRAY_VALUES, _STRAY_RATIO)
    return far & bool(far.mean() < 0.25)


def _odd(X: Array, y: Array) -> Mask:
    """The targets that stand far from those of the nearest rows."""
    odd, signal = np.zeros(len(y), bool), median_abs_deviation(y)
    if len(y) <= _NEIGHBOURS or not signal:
        return odd
    rows = np.argsort(-np.abs(y - np.median(y)), kind="stable")[:_MOST_ROWS]
    stride = 1 + len(y) // _MOST_ROWS
    distances, found = NearestNeighbors().fit(X[::stride]).kneighbors(X[rows], _NEIGHBOURS + 1)
    neighbours = stride * found[:, 1:]
    low, middle, high = np.quantile(y[neighbours], [0.25, 0.5, 0.75], axis=1)
    # A remote row may differ more, and an error that is small beside the signal does no harm.
    remoteness = np.maximum(distances[:, -1] / (2 * np.median(distances[:, -1]) or np.inf), 1)
    errors = np.abs(y[rows] - middle)
    scores = errors / remoteness / (high - low + max(np.median(high - low), signal / 10))
    odd[rows] = (scores >= max(_gap(scores, len(rows), 2), _GROSS)) & (errors >= _gap(errors, len(rows), 2))
    alike = np.abs(y[neighbours] - y[rows, None]) < errors[:, None] / 4
    odd[rows] &= ~np.any(alike & ~odd[neighbours], axis=1)
    return odd


def _gap(sizes: Array, most: int, ratio: float) -> float:
    """The least of at most `most` sizes that are `ratio` times all others, if the tail cannot explain that.

    In a power-law tail, k·log(k-th largest / next) has the same exponential distribution for every k.
    """
    ordered = np.sort(sizes[sizes > 0])[::-1]
    gaps = -np.diff(np.log(ordered))
    spacings = gaps * np.arange(1, len(gaps) + 1)
    for last in np.flatnonzero(gaps[: min(most, len(gaps) // 4)] > np.log(ratio))[::-1]:
        if spacings[last] > _SURPRISE * spacings[last + 1 : last + 1 + _TAIL].mean():
            return float(ordered[last])
    return np.inf
