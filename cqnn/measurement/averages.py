"""Means of shots or noisy runs, with standard errors that hold when an outcome is rare.

The scatter of samples is a fair guide only if many of them contribute to it. Near the end of a term's range,
or under weak noise, it rests on a few rare outcomes, or is zero because none came. The variance then gets up
to three more such outcomes, as many as could be missed once in twenty tries, and fewer as more are seen.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from . import BitProduct, Tally

_MISSED = 3
_ENOUGH = 16  # with this many contributing samples, the scatter stands as it is
_ROUNDING = 1e-4  # differences under this share of a readout's range may be single precision's


class Averages:
    """The readouts' sampled parts, for several rows. Each is a sum of independent means."""

    def __init__(self, n_rows: int, n_readouts: int) -> None:
        # All but the first are in terms of what one sample adds to its mean.
        self._mean, self._variance, self._fourth_powers, self._swing, self._reach = np.zeros(
            (5, n_rows, n_readouts)
        )

    def add_shots(self, row: int, products: Sequence[BitProduct], levels: Array, tally: Tally) -> None:
        """Add one circuit's shots, whose bits are worth `levels` (n, 2)."""
        worths = tally.worths(levels)
        self._add(row, products, levels, lambda k: worths[list(products[k].bits)].prod(axis=0), tally.counts)

    def add_runs(self, row: int, products: Sequence[BitProduct], levels: Array, runs: Array) -> None:
        """Add noisy runs (T, products), each with the mean of every product's bits."""
        self._add(row, products, levels, lambda k: runs[:, k], np.ones(len(runs), int))

    def _add(
        self,
        row: int,
        products: Sequence[BitProduct],
        levels: Array,
        samples_of: Callable[[int], Array],
        counts: NDArray[np.integer],
    ) -> None:
        """Terms are added sample by sample, so the variance includes their correlations."""
        n_samples, pairs = float(counts.sum()), levels.tolist()
        shares = counts / n_samples
        terms = defaultdict(list)
        for index, product in enumerate(products):
            terms[product.readout].append(index)
        for readout, indices in terms.items():
            totals, mean, low, high, swing = np.zeros(len(counts)), 0.0, 0.0, 0.0, 0.0
            for index in indices:
                samples = products[index].coefficient * samples_of(index)
                own_mean, own = float(shares @ samples), _Range.of(products[index], pairs, samples)
                totals += samples
                mean, low, high = mean + own_mean, low + own.low, high + own.high
                swing = max(swing, 2 * abs(own_mean - own.centre))
            at, squares = (row, readout), ((totals - mean) / n_samples) ** 2
            self._mean[at] += mean
            self._variance[at] += counts @ squares * n_samples / (n_samples - 1) if n_samples > 1 else np.inf
            with np.errstate(over="ignore"):
                self._fourth_powers[at] += counts @ squares**2
            self._swing[at] = max(self._swing[at], swing / n_samples)
            self._reach[at] = max(self._reach[at], max(high - mean, mean - low) / n_samples)

    def moments(self) -> Array:
        """The means and their variances, (N, 2, m)."""
        variance = self._variance.copy()
        at = np.isfinite(variance) & (self._reach > 0)
        seen, reach = variance[at], self._reach[at]
        # The outcomes that matter are as large as those behind the scatter, or as a term that changes sides.
        typical = np.divide(self._fourth_powers[at], seen, out=np.zeros_like(seen), where=seen > 0)
        n_seen = seen / np.maximum(typical, np.maximum(self._swing[at], _ROUNDING * reach) ** 2)
        # A missed outcome is like those seen, along with one at the far end of the readout's range.
        missed = (seen + reach**2) / (n_seen + 1)
        variance[at] += _MISSED * np.maximum(1 - n_seen / _ENOUGH, 0) * missed
        return np.stack([self._mean, variance], axis=1)


class _Range(NamedTuple):
    """A term's least value, its mean over random bits, and its greatest value."""

    low: float
    centre: float
    high: float

    @classmethod
    def of(cls, product: BitProduct, levels: Sequence[Sequence[float]], samples: Array) -> Self:
        low = centre = high = spread = product.coefficient
        for bit in product.bits:
            zero, one = levels[bit]
            ends = low * zero, low * one, high * zero, high * one
            low, centre, high = min(ends), centre * (zero + one) / 2, max(ends)
            spread *= math.sqrt((zero * zero + one * one) / 2)
        # Both ends of a long trainable product lie far beyond its samples. Such tails largely cancel, so the
        # range shrinks until its nearer end is twice the largest sample, or twice the spread of random bits.
        if (nearer := min(-low, high)) > 2 * abs(spread):
            shrink = min(2 * max(abs(spread), np.abs(samples).max()) / nearer, 1)
            low, high = shrink * low, shrink * high
        return cls(low, centre, high)
