"""The paper's numerical method (Fig. 1): sample the output on a line, transform it, and count the peaks."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._support import validation as check
from .._support.lazy import scipy
from .._support.memory import TooLargeError
from .._support.validation import Array
from ..engines import EngineLike
from ..model import Model, ModelLike, as_model
from .limits import brief, check_series
from .listing import spectrum

MAX_SAMPLES = 2**22
_MIN_SAMPLES = 1024
_GUARD = 0.25  # of the band, added above it: nothing but noise can be there
_NOISE_SIGMAS = 5
_DIRECTIONS_TRIED = 64


@dataclass(frozen=True, eq=False, repr=False)
class SampledSpectrum:
    """The transform of the output at origin + t · direction. Frequencies are two-sided, per unit of t.

    Attributes
    ----------
    frequencies, amplitudes
        The peaks. An amplitude is |c|; several readouts add in quadrature.
    grid, magnitude
        The whole transform.
    floor
        The height below which a peak cannot be told from leakage or noise.
    resolution
        The least distance at which a weak peak shows beside a strong one.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> sampled = fourier.sample_spectrum(net, params)
    >>> print(sampled.n_peaks, sampled.amplitudes.round(3))
    2 [0.5 0.5]
    """

    frequencies: Array
    amplitudes: Array
    grid: Array
    magnitude: Array
    floor: float
    resolution: float
    direction: Array
    n_samples: int

    @property
    def n_peaks(self) -> int:
        """The number of peaks."""
        return len(self.frequencies)

    def __repr__(self) -> str:
        return (
            f"<SampledSpectrum: {self.n_peaks} peaks above {self.floor:.1e}, "
            f"from {self.n_samples:,} samples, resolution {self.resolution:.1e}>"
        )


def count_peaks(source: ModelLike, params: ArrayLike | None = None, **options: Any) -> int:
    """The number of peaks in `sample_spectrum`, which takes the same options.

    Returns
    -------
    int

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> fourier.count_peaks(net, params)
    2
    """
    return sample_spectrum(source, params, **options).n_peaks


def sample_spectrum(
    source: ModelLike,
    params: ArrayLike | None = None,
    *,
    engine: EngineLike = "native",
    floor: float = 1e-10,
    max_samples: int = MAX_SAMPLES,
) -> SampledSpectrum:
    """Sample the output on an engine, finely enough not to alias and long enough to part the closest lines.

    `floor` is the weakest peak wanted, relative to the strongest: a higher one needs fewer samples. An
    engine's noise raises it. Raises `TooLargeError` if more than `max_samples` are needed.

    Returns
    -------
    SampledSpectrum
        The peaks' `frequencies` and `amplitudes`, each (n_peaks,), with the whole transform.

    Examples
    --------
    >>> from cqnn import QNN, fourier
    >>> net, params = QNN(1, 1), [1.5, 0.0, 0.0]  # F(x) = cos(3x)
    >>> fourier.sample_spectrum(net, params).frequencies.round(3)
    array([-3.,  3.])
    """
    model = as_model(source, params)
    program = model.net.program
    check_series(program)
    check.integer("max_samples", max_samples, _MIN_SAMPLES)
    if not 1e-11 <= check.number("floor", floor) < 1:
        raise ValueError(f"floor must be at least 1e-11 and below 1; got {floor}")
    slopes = model.angles()[1][program.slots.has_inputs]
    lines, strengths = _lines(model, slopes, max_samples)
    direction, gap, band = _best_direction(lines, slopes, model.input_scale)

    # A Kaiser window's side lobes fall as exp(−β), and its main lobe ends at 2·hypot(β, π) / duration.
    beta = 5 - math.log(floor)
    step = math.pi / ((band + gap) * (1 + _GUARD))
    n_samples = max(
        _MIN_SAMPLES, math.ceil(2.2 * math.hypot(beta, math.pi) / (max(gap, 1e-30 * band) * step))
    )
    if n_samples > max_samples:
        raise TooLargeError(
            f"the closest of {len(lines):,} lines are {gap:.1e} apart, so parting them takes "
            f"{brief(n_samples)} samples, past max_samples={max_samples:,}; use fourier.count or "
            "fourier.spectrum"
        )
    times = (np.arange(n_samples) - n_samples // 2) * step
    values, stderr = model.estimate(model.input_offset + times[:, None] * direction, engine)
    window = scipy.signal.windows.kaiser(n_samples, beta)
    size = 2 * scipy.fft.next_fast_len(n_samples)
    transform = scipy.fft.rfft(values.reshape(n_samples, -1).T * window, size)
    one_sided = np.linalg.norm(transform, axis=0) / window.sum()
    magnitude = np.concatenate([one_sided[:0:-1], one_sided])
    grid = np.arange(-size // 2, size // 2 + 1) * (2 * math.pi / (size * step))

    noise = math.sqrt(np.mean(magnitude[grid > band + gap] ** 2))
    # Shot noise averages away, but an engine's rounding need not.
    noise *= _NOISE_SIGMAS if stderr.any() else window.sum() / np.linalg.norm(window)
    height = max(floor * magnitude.max(), noise, np.finfo(float).tiny)
    resolution = 2 * math.hypot(beta, math.pi) / (n_samples * step)
    if hidden := int((strengths < height).sum()):
        warnings.warn(
            f"{hidden} lines are below the floor of {height:.1e}, and are not counted", stacklevel=2
        )
    peaks = _peaks(grid, magnitude, height, resolution)
    return SampledSpectrum(*peaks, grid, magnitude, height, resolution, direction, n_samples)


def _lines(model: Model, slopes: Array, max_samples: int) -> tuple[Array, Array]:
    """Where there may be lines, and the strengths of those that are known. They only set the window."""
    try:
        exact = spectrum(model)
    except TooLargeError:
        lines = np.zeros((1, slopes.shape[1]))
        for slope in slopes:
            lines = np.concatenate([lines - slope, lines, lines + slope])
            lines = lines[np.unique(np.round(lines * model.input_scale, 11), axis=0, return_index=True)[1]]
            if 50 * len(lines) > max_samples:
                raise TooLargeError(
                    f"{len(slopes)} encoding gates can make {brief(3 ** len(slopes))} lines, too many to "
                    f"part with max_samples={max_samples:,}; use fourier.count or fourier.peaks"
                ) from None
        return lines, np.zeros(0)
    return exact.frequencies, exact.amplitudes


def _best_direction(lines: Array, slopes: Array, scale: Array) -> tuple[Array, float, float]:
    """A direction that spreads the lines well, and their least gap and highest possible place along it."""

    def spread(direction: Array) -> tuple[Array, float, float]:
        band = float(np.abs(slopes @ direction).sum()) or 1.0
        return direction, float(np.diff(np.sort(lines @ direction)).min(initial=band)), band

    if len(scale) <= 1:
        return spread(np.ones(len(scale)))
    n_tries = min(_DIRECTIONS_TRIED, 1 + MAX_SAMPLES // (1 + len(lines)))
    directions = np.random.default_rng(0).normal(size=(n_tries, len(scale))) * scale
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return max(map(spread, directions), key=lambda found: found[1] / found[2])


def _peaks(grid: Array, magnitude: Array, height: float, resolution: float) -> tuple[Array, Array]:
    """Each peak's place and height. Near its top, a lobe's logarithm is a parabola."""
    spacing = grid[1] - grid[0]
    tops = scipy.signal.find_peaks(
        magnitude, height, distance=resolution / spacing / 2, prominence=height / 2
    )[0]
    before, top, after = np.log(magnitude[[tops - 1, tops, tops + 1]])
    shift = (before - after) / (2 * (before - 2 * top + after))
    return grid[tops] + shift * spacing, np.exp(top - (before - after) * shift / 4)
