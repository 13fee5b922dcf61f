"""From a job's shots to estimates, undoing readout errors and extrapolating to zero gate noise."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...measurement import Tally
from ...validation import Array
from .circuits import Template, register_name

Shots = Sequence[Mapping[str, Any]]
"""For each of a job's circuits, a `BitArray` per register."""

# The weights of one noise level alone, and of the straight line through levels 1 and 3 at level 0.
_EXTRAPOLATION = {1: (1.0,), 2: (1.5, -0.5)}


def estimates(template: Template, slots: Array, shots: Shots) -> Array:
    """Each row's measured part of the readouts, and its variance, as (N, 2, m)."""
    moments = np.empty((len(slots), 2, template.n_readouts))
    n_levels, copies = len(template.amplified), len(list(shots[0]))
    for copy in range(copies):
        bits = [data[register_name(copy)].to_bool_array(order="little").view(np.uint8) for data in shots]
        flips = (
            _flip_rates(*bits[n_levels:]) if template.calibrations else np.zeros((1, bits[0].shape[-1], 2))
        )
        runs = [level.reshape(-1, len(template.settings), *level.shape[1:]) for level in bits[:n_levels]]
        for run, row in enumerate(range(copy, len(slots), copies)):
            moments[row] = _estimate(template, slots[row], [level[run] for level in runs], flips)
    return moments


def _flip_rates(zeros: NDArray[np.uint8], ones: NDArray[np.uint8]) -> Array:
    """How often each qubit misreads 0 and 1, (n, 2); then the same with each rate one standard error up."""
    rates = np.stack([zeros[0].mean(axis=0), 1 - ones[0].mean(axis=0)], axis=-1)
    errors = np.sqrt(rates * (1 - rates) / zeros.shape[1])
    nudges = np.diag(errors.ravel())[errors.ravel() > 0].reshape(-1, *rates.shape)
    return np.concatenate([rates[None], rates + nudges])


def _estimate(template: Template, row: Array, bits: Sequence[NDArray[np.uint8]], flips: Array) -> Array:
    """One row, from its bits (settings, shots, n) at each noise level."""
    means, variance = np.zeros((len(flips), template.n_readouts)), np.zeros(template.n_readouts)
    for index, setting in enumerate(template.settings):
        columns = np.searchsorted(template.measured, setting.qubits)
        levels = _corrected(setting.levels(row), flips[:, columns])
        for weight, level in zip(_EXTRAPOLATION[len(bits)], bits, strict=True):
            tally = Tally(level[index][:, columns], np.ones(level.shape[1], int))
            moments = np.array([tally.moments(setting.products, v, template.n_readouts) for v in levels])
            means += weight * moments[:, 0]
            variance += weight**2 * moments[0, 1]
    # One calibration serves all settings and noise levels, so its error goes through their sum.
    return np.array([means[0], variance + ((means[1:] - means[0]) ** 2).sum(axis=0)])


def _corrected(levels: Array, flips: Array) -> Array:
    """Values for the bits as read, whose expectations are the `levels` (n, 2) of the true bits."""
    # A qubit that reads at random gets a huge standard error instead of a division by zero.
    contrast = np.maximum(1 - flips.sum(axis=-1, keepdims=True), 1e-6)
    corrected: Array = levels + (levels - levels[:, ::-1]) * flips / contrast
    return corrected
