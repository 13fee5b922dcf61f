"""Starts and priors for any network, read off its table of angles."""

import numpy as np

from ..network import QNN
from ..slots import ONE
from ..validation import Array
from .evidence import FIXED, K, Candidate, Prior
from .samples import Samples
from .surfaces import Scaled

K.update(ang=1.0, room=2.0, sv=4.0, s0=0.5, n0=0.1)


def starts(net: QNN, samples: Samples, tones: Array, count: int, rng: np.random.Generator) -> list[Candidate]:
    """Starts of two kinds in turn: with small frequencies, and with gates tuned to `tones` (N, n)."""
    table, surface = net.program.slots, Scaled(net)
    terms = np.flatnonzero((table.param != ONE) & (table.feature != ONE))
    omega, first = np.unique(table.param[terms], return_index=True)
    slot, feature, coefficient = (column[terms[first]] for column in (table.slot, table.feature, table.coefficient))
    inputs, group = np.unique(feature, return_inverse=True)
    # The size of each frequency that turns its gate by about a radian over the data.
    power = np.mean(table.features(samples.X) ** 2, axis=0)
    slow = 1 / (np.abs(coefficient) * np.sqrt(np.where(power > 1e-20, power, 1)[feature] * np.bincount(slot)[slot]))
    groups = np.full(net.n_params + 2 * samples.y.shape[1], FIXED)
    groups[omega] = group
    padded = np.pad(tones, ((0, 1), (0, len(table.nonlinear))))

    def start(tuned: bool) -> Candidate:
        params = net.random_params(rng)
        params[omega] = K["s0"] * slow * rng.normal(size=len(omega))
        if tuned:
            params[omega] = params[omega] / 5 + padded[_assigned(slot, len(tones), rng), feature] / coefficient
        outputs = net.predict(params, samples.X).reshape(samples.y.shape)
        scale = np.full(samples.y.shape[1], K["room"])
        vector = np.concatenate([params, -scale * outputs.mean(axis=0), scale])
        mean, variance = vector.copy(), np.full(len(vector), K["ang"])
        mean[omega], variance[net.n_params :] = 0, K["sv"]
        variance[omega] = (np.bincount(group, np.maximum(params[omega], K["s0"] * slow) ** 2 if not tuned else params[omega] ** 2 + slow**2) / np.bincount(group))[group]
        return Candidate(surface, vector, Prior(mean, variance, groups, np.zeros(len(inputs), int)), K["n0"])

    return [start(tuned=len(tones) > 0 and index % 2 == 1) for index in range(count)]


def _assigned(slot: Array, n_tones: int, rng: np.random.Generator) -> Array:
    """A tone for each frequency, shared within a gate. Some of the strongest go round the gates at random."""
    gates, gate = np.unique(slot, return_inverse=True)
    used = rng.integers(1, max(min(n_tones, len(gates)), 1) + 1)
    places = rng.permutation(len(gates))
    tuned = places < rng.integers(used, max(len(gates), used) + 1)
    return np.where(tuned, places % used, n_tones)[gate]
