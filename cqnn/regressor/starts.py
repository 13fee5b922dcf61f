"""Starts and priors for any network, read off its table of angles."""

import numpy as np

from .._support.validation import Array
from ..network import QNN
from ..program.slots import ONE
from .evidence import Candidate
from .functions import Scaled
from .prior import Family, Prior
from .samples import Dataset

_SLOW_TURN = 0.25  # radians over the data, for a gate at a smooth start
_ROOM = 2.0  # the first output scale, so that the targets fit inside a readout's range
_OFFSET_VARIANCE, _SCALE_VARIANCE, _ANGLE_VARIANCE = 4.0, 1.0, 1.0
_FIRST_NOISE = 0.1


class Starter:
    """Draws starts for one network. A frequency is a parameter that multiplies a feature without any."""

    def __init__(self, net: QNN, samples: Dataset, rng: np.random.Generator) -> None:
        self.net, self.samples, self.rng = net, samples, rng
        table = net.program.slots
        terms = np.flatnonzero((table.param > ONE) & (table.feature > ONE))
        omega, first = np.unique(table.param[terms], return_index=True)
        self.feature, self.coefficient = table.feature[terms[first]], table.coefficient[terms[first]]
        self.gate = np.unique_inverse(table.slot[terms[first]]).inverse_indices
        power = np.mean(table.features(samples.X) ** 2, axis=0)
        turn = np.sqrt(np.where(power > 1e-20, power, 1)[self.feature] * np.bincount(self.gate)[self.gate])
        self.slow = _SLOW_TURN / (np.abs(self.coefficient) * turn)
        self.frequencies = Family(omega.astype(np.intp), np.unique_inverse(self.feature).inverse_indices)
        others = np.setdiff1d(np.arange(net.n_params), omega)
        self.angles = Family(others, np.zeros_like(others), _ANGLE_VARIANCE)

    def starts(self, count: int, tones: Array) -> list[Candidate]:
        """Starts with gates tuned to `tones` (N, n), the strongest first, in turn with smooth ones."""
        tunable = len(tones) and len(self.gate)
        return [
            self._start(self._tuned(tones) if tunable and index % 2 == 0 else 0.0) for index in range(count)
        ]

    def _tuned(self, tones: Array) -> Array:
        """Frequencies that deal some of the strongest tones out to some of the gates."""
        n_gates = self.gate.max() + 1
        used = self.rng.integers(min(len(tones), n_gates)) + 1
        places = self.rng.permutation(n_gates)
        dealt = np.where(places < self.rng.integers(used, n_gates + 1), places % used, len(tones))
        padded = np.pad(tones, ((0, 1), (0, len(self.net.program.slots.nonlinear))))
        frequencies: Array = padded[dealt[self.gate], self.feature] / self.coefficient
        return frequencies

    def _start(self, tuned: Array | float) -> Candidate:
        net, (omega, group, _), n_outputs = self.net, self.frequencies, self.samples.y.shape[1]
        params = net.random_params(self.rng)
        params[omega] = tuned + self.slow * self.rng.normal(size=len(omega))
        level = net.predict(params, self.samples.X).reshape(-1, n_outputs).mean(axis=0)
        vector = np.concatenate([params, -_ROOM * level, np.full(n_outputs, _ROOM)])
        # Frequencies are drawn towards zero. No angle is special, so the rest are drawn towards their start.
        mean = vector.copy()
        mean[omega] = 0
        variance = np.repeat(
            [_ANGLE_VARIANCE, _OFFSET_VARIANCE, _SCALE_VARIANCE], [len(params), n_outputs, n_outputs]
        )
        variance[omega] = (np.bincount(group, tuned**2 + 2 * self.slow**2) / np.bincount(group))[group]
        families = tuple(family for family in (self.frequencies, self.angles) if len(family.unknowns))
        prior = Prior(mean, variance, families)
        return Candidate(Scaled(net), vector, prior, _FIRST_NOISE, damping=0.1 * self.samples.count)
