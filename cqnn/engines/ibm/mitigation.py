"""From a job's shots to estimates, undoing readout errors and extrapolating to zero gate noise."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ..._support.validation import Array
from ...measurement import BitProduct, Tally
from ...measurement.averages import Averages
from .circuits import Transpiled, register_name

Shots = Sequence[Mapping[str, Any]]
"""For each of a job's circuits, a `BitArray` per register."""

# The weights of one noise level alone, and of the straight line through levels 1 and 3 at level 0.
_EXTRAPOLATION = {1: (1.0,), 2: (1.5, -0.5)}


def estimates(transpiled: Transpiled, slots: Array, shots: Shots) -> Array:
    """Each row's measured part of the readouts, and its variance, as (N, 2, m)."""
    averages = Averages(len(slots), transpiled.n_readouts)
    n_levels, copies = len(transpiled.amplified), len(list(shots[0]))
    for copy in range(copies):
        bits = [data[register_name(copy)].to_bool_array(order="little").view(np.uint8) for data in shots]
        calibration = _Calibration.of(*bits[n_levels:]) if transpiled.calibrations else None
        runs = [level.reshape(-1, len(transpiled.settings), *level.shape[1:]) for level in bits[:n_levels]]
        for run, row in enumerate(range(copy, len(slots), copies)):
            _add_row(averages, row, transpiled, slots[row], [level[run] for level in runs], calibration)
    return averages.moments()


class _Calibration(NamedTuple):
    """How often each qubit misread 0 and 1, (n, 2), in so many shots of each."""

    flips: NDArray[np.integer]
    shots: int

    @classmethod
    def of(cls, zeros: NDArray[np.uint8], ones: NDArray[np.uint8]) -> Self:
        flips = np.stack([zeros[0] == 1, ones[0] == 0], axis=-1)
        return cls(flips.sum(axis=0), len(flips))

    def add_error(self, averages: Averages, row: int, slopes: Array) -> None:
        """Add each rate's own error, of mean zero, given the readouts' slopes in the rates (n, 2, m)."""
        for flips, slope in zip(self.flips.ravel().tolist(), np.concatenate(slopes), strict=True):
            products = [BitProduct(readout, value, (0,)) for readout, value in enumerate(slope) if value]
            tally = Tally(np.array([[0], [1]]), np.array([self.shots - flips, flips]))
            averages.add_shots(row, products, np.array([[0, 1]]) - flips / self.shots, tally)


def _add_row(
    averages: Averages,
    row: int,
    transpiled: Transpiled,
    slots: Array,
    bits: Sequence[NDArray[np.uint8]],
    calibration: _Calibration | None,
) -> None:
    """One row, from its bits (settings, shots, n) at each noise level."""
    slopes = np.zeros((len(transpiled.measured), 2, transpiled.n_readouts))
    for index, setting in enumerate(transpiled.settings):
        columns = np.searchsorted(transpiled.measured, setting.qubits)[setting.outcomes]
        terms, levels = setting.weighted(slots), setting.levels(slots)
        if calibration:
            rates = calibration.flips[columns] / calibration.shots
            nudged = [_corrected(levels, rates + nudge) for nudge in np.eye(2) / calibration.shots]
            levels = _corrected(levels, rates)
            changes = (np.stack(nudged, axis=1) - levels[:, None]) * calibration.shots
        for weight, level in zip(_EXTRAPOLATION[len(bits)], bits, strict=True):
            tally = Tally(level[index][:, columns], np.ones(level.shape[1], int))
            products = [term._replace(coefficient=weight * term.coefficient) for term in terms]
            averages.add_shots(row, products, levels, tally)
            if calibration:
                np.add.at(
                    slopes, columns, changes @ _gradient(products, levels, tally, transpiled.n_readouts)
                )
    if calibration:
        # One calibration serves all settings and noise levels, so its error goes through their sum.
        calibration.add_error(averages, row, slopes)


def _gradient(products: Sequence[BitProduct], levels: Array, tally: Tally, n_readouts: int) -> Array:
    """The slopes (n, 2, m) of the readouts' means in the levels, for a tally of single shots."""
    gradient, worths = np.zeros((*levels.shape, n_readouts)), tally.worths(levels)
    for readout, coefficient, bits in products:
        own = worths[list(bits)]
        others = np.ones_like(own)
        others[1:] = own[:-1].cumprod(axis=0)
        others[:-1] *= own[:0:-1].cumprod(axis=0)[::-1]
        when_one = (others * tally.bits.T[list(bits)]).mean(axis=1)
        gradient[list(bits), :, readout] += coefficient * np.column_stack(
            [others.mean(axis=1) - when_one, when_one]
        )
    return gradient


def _corrected(levels: Array, flips: Array) -> Array:
    """Values for the bits as read, whose expectations are the `levels` (n, 2) of the true bits."""
    # A qubit that reads at random gets a huge standard error instead of a division by zero.
    contrast = np.maximum(1 - flips.sum(axis=-1, keepdims=True), 1e-6)
    corrected: Array = levels + (levels - levels[:, ::-1]) * flips / contrast
    return corrected
