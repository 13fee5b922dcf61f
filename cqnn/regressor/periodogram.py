"""Finding plane waves in values at scattered points."""

from collections.abc import Iterator
from itertools import combinations
from math import comb

import numpy as np
from scipy import fft

from ..validation import Array

_MOST_CYCLES = 2**15
_CELLS = {2: 128, 3: 32, 4: 16}  # along each axis of a joint scan of this many inputs
_JOINT_SCANS = {2: 15, 3: 10, 4: 1}


class Periodogram:
    """Scans each input up to its sampling limit, and the likeliest few together on coarser grids."""

    def __init__(self, X: Array) -> None:
        self.X = X
        self.span = np.ptp(X, axis=0)
        self.limit = np.array([_sampling_limit(column) for column in X.T])
        """The highest angular frequency that each input can show."""
        self.useful = np.flatnonzero(self.limit * self.span > 2 * np.pi)

    def peaks(self, values: Array, relevance: Array, count: int) -> Array:
        """Up to `count` angular frequencies (count, n) that stand out in `values`, the likeliest first."""
        ranked = self.useful[np.argsort(-relevance[self.useful], kind="stable")].tolist()
        origin = np.zeros(self.X.shape[1])
        found = [peak for inputs in _subsets(ranked) for peak in self._scan(values, origin, inputs, count)]
        found.sort(key=lambda peak: -peak[0])
        return np.reshape([frequency for _, frequency in found[:count]], (-1, len(origin)))

    def refined(self, values: Array, frequency: Array, relevance: Array) -> Array:
        """The frequency after a scan along each likely input in turn, where that finds a clear gain."""
        for index in self.useful[np.argsort(-relevance[self.useful], kind="stable")][:12]:
            now = abs(values @ np.exp(-1j * (self.X @ frequency))) ** 2 / (values @ values)
            base = np.where(np.arange(len(frequency)) == index, 0, frequency)
            score, moved = self._scan(values, base, (index,), 1)[0]
            frequency = moved if score > now else frequency
        return frequency

    def _scan(self, values: Array, base: Array, inputs: tuple[int, ...], count: int) -> list[tuple[float, Array]]:
        """The highest peaks as these inputs' frequencies vary, each with its log odds against noise."""
        cells, axes, sizes = [], [], []
        for index in inputs:
            cycles = self.limit[index] * self.span[index] / (2 * np.pi)
            # Four frequencies to a peak's width and four cells to a period, or half of that in joint scans.
            fine = 4 if len(inputs) == 1 else 2
            size = min(fft.next_fast_len(int(fine * 4 * cycles) + 1, True), _CELLS.get(len(inputs), np.inf))
            period = fine * self.span[index]
            cells.append(np.rint(self.X[:, index] * (size / period)).astype(int))
            axes.append(fft.fftfreq(size, period / size) * 2 * np.pi)
            sizes.append(size)
        flat = np.ravel_multi_index(cells, sizes, mode="wrap")
        if base.any():
            grid = np.zeros(np.prod(sizes), np.complex64)
            np.add.at(grid, flat, (values * np.exp(-1j * (self.X @ base))).astype(np.complex64))
            transform = fft.fftn(grid.reshape(sizes))
        else:
            transform = fft.rfftn(np.bincount(flat, values, np.prod(sizes)).astype(np.float32).reshape(sizes))
        power = np.abs(transform)
        for axis, index in enumerate(inputs):
            beyond = np.abs(axes[axis][: power.shape[axis]]) > self.limit[index]
            power.swapaxes(0, axis)[beyond] = 0
        if len(inputs) == 1:
            power[(power < np.roll(power, 1)) | (power < np.roll(power, -1))] = 0
            tops = np.argsort(-power)[:count] if count > 1 else [power.argmax()]
        else:
            tops = [power.argmax()]
        peaks = []
        for top in tops:
            frequency = base.copy()
            frequency[list(inputs)] = [a[i] for a, i in zip(axes, np.unravel_index(top, power.shape), strict=True)]
            # The further out a peak is, the more places there were for noise to make one.
            places = np.log1p(np.abs(frequency * self.span)[list(inputs)] / np.pi).sum() + len(inputs)
            peaks.append((float(power.flat[top]) ** 2 / (values @ values) - places, frequency))
        return peaks


def _sampling_limit(column: Array) -> float:
    """Nyquist's frequency for the smaller gaps, which is exact on an even grid with holes."""
    gaps = np.diff(np.unique(column))
    if not len(gaps) or gaps.sum() < 1e-9:
        return 0.0
    cycles = min(gaps.sum() / (2 * np.quantile(gaps, 0.25)), 2 * len(gaps), _MOST_CYCLES)
    return float(2 * np.pi * cycles / gaps.sum())


def _subsets(ranked: list[int]) -> Iterator[tuple[int, ...]]:
    yield from ((index,) for index in ranked[:32])
    for size, scans in _JOINT_SCANS.items():
        leaders = max(count for count in range(16) if comb(count, size) <= scans)
        yield from combinations(ranked[:leaders], size)
