"""Fourier spectra in one and two inputs."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from .._support import validation as check
from .._support.validation import Array
from ..fourier import Peaks, SampledSpectrum, Spectrum
from .canvas import BLUE, GREY, RED, axes, plain

_DECADES = 6  # of amplitude, on a colour bar


def spectrum(
    terms: Spectrum | SampledSpectrum | Peaks,
    *,
    inputs: Sequence[int] | None = None,
    max_terms: int = 2000,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Amplitude against frequency: stems for one input, and dots in the plane for two.

    Parameters
    ----------
    terms
        From `fourier.spectrum`, `fourier.sample_spectrum` or `fourier.peaks`.
    inputs
        The indices of one or two inputs to project on. Needed where there are more than two.
    max_terms
        Only this many of the largest are drawn.
    log
        Whether amplitudes go on a logarithmic scale.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import cqnn
    >>> net = cqnn.QNN(n_layers=2, n_qubits=2)
    >>> params = net.random_params(seed=0)
    >>> ax = cqnn.plots.spectrum(cqnn.fourier.spectrum(net, params), log=True)
    """
    if not isinstance(terms, Spectrum | SampledSpectrum | Peaks):
        raise TypeError(
            f"terms must come from fourier.spectrum, sample_spectrum or peaks; got {type(terms).__name__}"
        )
    check.integer("max_terms", max_terms)
    check.flag("log", log)
    if isinstance(terms, SampledSpectrum):
        return _transform(terms, log, axes(ax))
    columns = _columns(inputs, len(terms.input_names))
    ax, shown = axes(ax), np.argsort(-terms.amplitudes)[:max_terms][::-1]
    frequencies, amplitudes = terms.frequencies[shown][:, columns], terms.amplitudes[shown]
    label = "amplitude" if isinstance(terms, Peaks) else "$|c|$"
    names = [rf"frequency $\Omega$ along {plain(terms.input_names[column])}" for column in columns]
    if len(columns) == 1:
        ax.vlines(frequencies[:, 0], 0, amplitudes, color=BLUE, linewidth=0.9)
        ax.plot(frequencies[:, 0], amplitudes, ".", color=BLUE)
        _amplitude_axis(ax, log and len(shown) > 0)
        ax.set(xlabel=names[0], ylabel=label)
    else:
        _dots(frequencies, amplitudes, label, log, ax)
        ax.set(xlabel=names[0], ylabel=names[1])
    if len(shown) < len(terms):
        ax.set_title(f"largest {len(shown):,} of {len(terms):,} terms", loc="right", color=GREY, size="small")
    return ax


def _columns(inputs: Sequence[int] | None, n_inputs: int) -> list[int]:
    columns = [check.integer("inputs", i, 0) for i in np.ravel(range(n_inputs) if inputs is None else inputs)]
    if len(set(columns)) != len(columns) or len(columns) not in (1, 2) or max(columns) >= n_inputs:
        raise ValueError(f"inputs must be one or two different indices below {n_inputs}; got {inputs}")
    return columns


def _transform(sampled: SampledSpectrum, log: bool, ax: Axes) -> Axes:
    ax.plot(sampled.grid, sampled.magnitude, color=BLUE, linewidth=0.9)
    ax.plot(sampled.frequencies, sampled.amplitudes, ".", color=RED, markersize=4)
    _amplitude_axis(ax, log and sampled.n_peaks > 0)
    if ax.get_yscale() == "log":
        ax.axhline(sampled.floor, color=GREY, linestyle=":", linewidth=0.9)
        ax.set_ylim(bottom=sampled.floor / 10)
    ax.set(xlabel=r"frequency $\Omega$", ylabel="$|c|$")
    return ax


def _amplitude_axis(ax: Axes, log: bool) -> None:
    if log:
        ax.set_yscale("log")
    else:
        ax.set_ylim(bottom=0, auto=None)


def _dots(frequencies: Array, amplitudes: Array, label: str, log: bool, ax: Axes) -> None:
    top = amplitudes.max() if len(amplitudes) else 1.0
    norm = LogNorm(top / 10**_DECADES, top, clip=True) if log else None
    x, y = frequencies.T
    dots = ax.scatter(
        x, y, s=4 + 90 * amplitudes / top, c=amplitudes, norm=norm, cmap="viridis_r", linewidths=0
    )
    ax.figure.colorbar(dots, ax=ax, label=label)
