"""Numbers that carry their standard errors."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Self

import numpy as np

from .._support.validation import Array

_JACKKNIFE_BLOCKS = 50


class Sampled(float):
    """A float that was estimated from random draws, with its standard error as `stderr`.

    Examples
    --------
    >>> import cqnn
    >>> figure = cqnn.metrics.Sampled(0.2934, 0.0171)
    >>> figure, float(figure), figure.stderr
    (0.293 ± 0.017, 0.2934, 0.0171)
    """

    stderr: float

    def __new__(cls, value: float, stderr: float) -> Self:
        figure = super().__new__(cls, value)
        figure.stderr = float(stderr)
        return figure

    def __getnewargs__(self) -> Any:
        return float(self), self.stderr

    def __repr__(self) -> str:
        digits = np.log10(max(abs(self) / self.stderr, 1)) + 2 if self.stderr > 0 else 6
        return f"{self:.{min(round(digits), 6)}g} ± {self.stderr:.2g}"


def mean_of(values: Array) -> Sampled:
    """The mean of independent draws."""
    return Sampled(values.mean(), values.std(ddof=1) / np.sqrt(len(values)))


def jackknife(without: Callable[[slice], float], n_draws: int) -> Sampled:
    """Any statistic of independent draws, from a function that computes it without a block of them."""
    edges = np.linspace(0, n_draws, min(n_draws, _JACKKNIFE_BLOCKS) + 1).astype(int)
    values = [without(slice(*ends)) for ends in pairwise(edges)]
    return Sampled(without(slice(0, 0)), np.std(values) * np.sqrt(len(values) - 1))
