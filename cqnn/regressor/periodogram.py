"""Finding plane waves in values at scattered points, by Fourier transforms of the values in bins."""

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from .._support.periodogram import periodogram
from .._support.validation import Array

_PEAKS = 6
_MOST_CYCLES = 2**15
_MOST_BINS = {1: 16 * _MOST_CYCLES, 2: 128, 3: 32, 4: 16}  # along each axis


class Breadth(NamedTuple):
    """How much a scan covers."""

    leaders: dict[int, int]
    """How many inputs are scanned alone, in pairs, in threes and in fours."""
    shared_cells: int
    """For all the grids of one dimension, which makes them finer where they are few."""


WIDE, NARROW = Breadth({1: 32, 2: 12, 3: 6, 4: 4}, 2**18), Breadth({1: 12, 2: 4, 3: 3}, 2**14)


class _Peak(NamedTuple):
    odds: float
    """The log odds that it is no accident of the noise."""
    frequency: Array


class FrequencyScan:
    """Scans each input up to its sampling limit, and the leading ones together on coarser grids."""

    def __init__(self, X: Array, breadth: Breadth) -> None:
        self.X, self.span, (self.leaders, self.shared_cells) = X, np.ptp(X, axis=0), breadth
        self.cycles = np.array([visible_cycles(column) for column in X.T])

    def peaks(self, values: Array, relevance: Array) -> Array:
        """A few angular frequencies (N, n) that stand out in `values`. `relevance` (n,) ranks the inputs."""
        ranked = [int(index) for index in np.argsort(-relevance, kind="stable") if self.cycles[index] > 1]
        origin = np.zeros(len(relevance))
        if not ranked or not values.any():
            return np.zeros((0, len(origin)))
        values = values / np.linalg.norm(values)
        subsets = (own for size, most in self.leaders.items() for own in combinations(ranked[:most], size))
        found = [peak for inputs in subsets for peak in self._scan(values, origin, inputs)]
        frequencies = np.array([p.frequency for p in sorted(found, key=lambda peak: -peak.odds)[:_PEAKS]])
        for index in ranked[: self.leaders[2]] if len(ranked) > 1 else ():
            frequencies[0] = self._refined(values, frequencies[0], index)
        return frequencies

    def _refined(self, values: Array, frequency: Array, index: int) -> Array:
        """The frequency with one input's part scanned anew, where that finds a clear gain."""
        base = np.where(np.arange(len(frequency)) == index, 0, frequency)
        peak = next(self._scan(values, base, (index,)))
        return peak.frequency if peak.odds > abs(values @ _phasors(self.X @ frequency)) ** 2 else frequency

    def _most_bins(self, dimension: int) -> int:
        grids = comb(np.count_nonzero(self.cycles > 1), dimension)
        share = round((self.shared_cells / grids) ** (1 / dimension))
        return max(_MOST_BINS[dimension], int(fft.next_fast_len(share, True)))

    def _scan(self, values: Array, base: Array, inputs: tuple[int, ...]) -> Iterator[_Peak]:
        """The highest peaks as these inputs' frequencies vary, and the others stay at `base`."""
        columns, alone = list(inputs), len(inputs) == 1
        padding = 4 if alone else 2  # frequencies to the width of a peak
        wanted = [fft.next_fast_len(int(4 * padding * cycles) + 1, True) for cycles in self.cycles[columns]]
        sizes, periods = np.minimum(wanted, self._most_bins(len(inputs))), padding * self.span[columns]
        terms = values * _phasors(self.X @ base) if base.any() else values.astype(np.float32)
        height = periodogram(self.X[:, columns], terms, periods / sizes, sizes)
        axes = [fft.fftfreq(size, padding / size) for size in sizes]  # in cycles over the span
        for axis, limit in enumerate(self.cycles[columns]):
            height.swapaxes(0, axis)[np.abs(axes[axis][: height.shape[axis]]) > limit] = 0
        for _ in range(_PEAKS if alone else 1):
            top = np.unravel_index(height.argmax(), height.shape)
            cycles = np.array([axis[place] for axis, place in zip(axes, top, strict=True)])
            frequency = base.copy()
            frequency[columns] = 2 * np.pi * cycles / self.span[columns]
            # The further out a peak is, the more places there were for noise to make one.
            yield _Peak(float(height[top]) ** 2 - np.sum(1 + np.log1p(2 * np.abs(cycles))), frequency)
            height[max(0, top[0] - padding + 1) : top[0] + padding] = 0


def _phasors(angles: Array) -> NDArray[np.complex64]:
    """exp(−i·angles) in single precision, which is enough to find a peak."""
    single = angles.astype(np.float32)
    return np.asarray(np.cos(single) - 1j * np.sin(single), np.complex64)


def visible_cycles(column: Array) -> float:
    """Nyquist's limit over the column's span, from its smaller gaps: exact on an even grid with holes."""
    gaps = np.diff(np.unique(column))
    if gaps.sum() < 1e-9:
        return 0.0
    return float(min(gaps.sum() / (2 * np.quantile(gaps, 0.25)), 2 * len(gaps), _MOST_CYCLES))
