"""Hundreds of random waves that stand in for a Gaussian kernel, for borders that bend along many inputs.

They are fitted by least squares, which serves all classes with one matrix, and which finds a thin gap between
two of them from fewer rows than the cross-entropy does.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import cho_solve

from .._support.validation import Array
from . import classes
from .calibration import best_mix
from .evidence import Candidate
from .likelihood import LOGIT_SCALE
from .prior import cholesky
from .samples import Dataset

_FEWEST_WAVES, _MOST_WAVES = 192, 512
_TURNS = (0.4, 0.8, 1.6, 3.2, 6.4)  # the angles' standard deviations
_RIDGES = np.geomspace(1e-3, 30, 10)


@dataclass(frozen=True)
class Kernel:
    """The waves' ω (N, n), the penalty on their amplitudes, and the output for each unit of probability."""

    omega: Array
    ridge: float
    slope: float

    @classmethod
    def chosen(cls, samples: Dataset, relevance: Array, rng: np.random.Generator) -> Self:
        """The one that best foretells each row from the rest, with inputs alike or by their `relevance`."""
        count = np.clip(len(samples.X) // 2, _FEWEST_WAVES, _MOST_WAVES)
        draws = rng.normal(size=(count, len(relevance)))
        trials = []
        for omega in (draws, draws * relevance):
            omega = omega / (2 * np.sqrt(np.var(samples.X @ omega.T, axis=0).mean()) + 1e-100)
            trials += [(*_left_out(turn * omega, samples), turn * omega) for turn in _TURNS]
        _, ridge, outputs, omega = min(trials, key=lambda trial: trial[0])
        base = LOGIT_SCALE * classes.base_rates(samples)
        mix = best_mix(base + LOGIT_SCALE * outputs[None], base, samples.y, samples.weight)
        return cls(omega, ridge, mix.shares[0])

    def fitted(self, samples: Dataset, like: Candidate) -> list[Candidate]:
        """A sum of waves for each class that has a function."""
        rows, y, centre = _centred(self.omega, samples)
        amplitudes = self.slope * cho_solve((cholesky(rows.T @ rows, self.ridge), True), rows.T @ y)
        levels = classes.base_rates(samples) - samples.offset[0] - centre @ amplitudes
        if y.shape[1] == 2:
            amplitudes, levels = np.diff(amplitudes), np.diff(levels)
        flat, heights = np.zeros(samples.X.shape[1]), amplitudes.T / np.sqrt(len(self.omega))
        waves = (np.column_stack([self.omega, *own.reshape(2, -1)]).ravel() for own in heights)
        return [
            replace(like, vector=np.hstack([level, flat, own]))
            for level, own in zip(levels, waves, strict=True)
        ]


def _centred(omega: Array, samples: Dataset) -> tuple[Array, Array, Array]:
    """The weighted features (K, 2N) and targets (K, m), each less its mean, and the features' mean."""
    angles, root = 2 * samples.X @ omega.T, np.sqrt(samples.weight)[:, None]
    features = np.hstack([-np.sin(angles), np.cos(angles)]) / np.sqrt(len(omega))
    centre, rates = (np.average(own, axis=0, weights=samples.weight) for own in (features, samples.y))
    return root * (features - centre), root * (samples.y - rates), centre


def _left_out(omega: Array, samples: Dataset) -> tuple[float, float, Array]:
    """The least squared error with each observation left out in turn, its ridge, and the outputs (K, m)."""
    rows, y, _ = _centred(omega, samples)
    if len(rows) <= rows.shape[1]:
        power, vectors = np.linalg.eigh(rows @ rows.T)
        turned = vectors * np.sqrt(power.clip(0))
    else:
        power, vectors = np.linalg.eigh(rows.T @ rows)
        turned = rows @ vectors
    inverses, match = 1 / (power + _RIDGES[:, None]), turned.T @ y
    leverage = inverses @ (turned**2).T + samples.weight / samples.weight.sum()
    leverage /= np.maximum(samples.observations, 1)
    errors = (y - turned @ (inverses[..., None] * match)) / np.maximum(1 - leverage, 1e-9)[..., None]
    best = np.argmin(squares := np.sum(errors**2, axis=(1, 2)))
    return squares[best], _RIDGES[best], (y - errors[best]) / np.sqrt(samples.weight)[:, None]
