"""The periodogram of values at scattered points."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lazy import scipy
from .validation import Array


def periodogram(points: Array, values: NDArray[Any], widths: Array, shape: Any) -> Array:
    """|Σ values·exp(−iΩ·points)|, with the points (K, n) rounded to a periodic grid of cells `widths` wide.

    Ω is 2π·fftfreq(size, width) along each axis. Real values leave out the last axis's negative half.
    """
    grid, cells = np.zeros(shape, values.dtype), np.rint(points / widths).astype(int)
    np.add.at(grid.ravel(), np.ravel_multi_index(tuple(cells.T), shape, mode="wrap"), values)
    heights: Array = np.abs(scipy.fft.fftn(grid) if np.iscomplexobj(grid) else scipy.fft.rfftn(grid))
    return heights
