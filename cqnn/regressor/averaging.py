"""One sum of waves as the mean of many fits: of several kinds, and each to four fifths of the rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import nnls

from .._support.validation import Array
from .evidence import Candidate, Trainer
from .functions import Waves
from .periodogram import visible_cycles
from .prior import Family, Prior
from .samples import Dataset

_HARMONICS, _JOINT_WAVES, _BANDS = 32, 48, 3  # waves along one input and across all, and bands of the latter
_PERIOD = 1.5  # of the first harmonic, in spans, so that the two ends of an input need not meet
_CEILING = 0.3  # of a group's variance. Taller waves would cancel on the data but not off it.
_EVEN_ROWS = 5  # the kinds are drawn towards equal shares, as if by this many rows
_FAILED = 4.0  # times the least mean squared error of any fold's fit
_AGREED, _SLIGHT = 0.03, 0.003  # of that error, and of the targets' variance


class Bank:
    """Many small waves at fixed frequencies, for the detail that a few trained waves leave out."""

    def __init__(self, X: Array, relevance: Array, rng: np.random.Generator) -> None:
        n, alone = X.shape[1], X.shape[1] == 1
        shares = (_HARMONICS + alone * _JOINT_WAVES) * relevance / relevance.sum()
        visible = [min(visible_cycles(column), len(np.unique(column)) / 2 - 1) for column in X.T]
        counts = np.maximum(np.minimum(shares, _PERIOD * np.array(visible)), 0).astype(int)
        inputs, order = np.repeat(np.arange(n), counts), np.concatenate([1 + np.arange(c) for c in counts])
        harmonics = np.eye(n)[inputs] * (np.pi * order / _PERIOD / np.ptp(X, axis=0)[inputs])[:, None]
        turns = np.geomspace(0.5, 3, 0 if alone else _JOINT_WAVES)  # the angles' standard deviations
        joint = rng.normal(size=(len(turns), n)) * relevance
        joint *= (turns / (2 * np.std(X @ joint.T, axis=0) + 1e-100))[:, None]
        self.omega, self.heights = np.vstack([harmonics, joint]), np.tile(1 / np.append(order, 4 * turns), 2)
        bands = n + np.arange(len(turns)) * _BANDS // _JOINT_WAVES
        groups = np.append(np.log2(order).astype(int) if alone else inputs, bands)
        self.groups = np.tile(np.unique_inverse(groups).inverse_indices, 2)

    def fitted(self, trainer: Trainer, like: Candidate) -> Candidate:
        """A line, whose prior starts as that of `like`, and the amplitudes. Each group shares a variance."""
        X, first = trainer.samples.X, trainer.samples.X.shape[1] + 1
        angles = 2 * X @ self.omega.T
        features = np.hstack([X, np.hstack([-np.sin(angles), np.cos(angles)]) * self.heights])
        variance = np.append(like.prior.variance[:first], np.full(len(self.groups), 0.05))
        families = like.prior.families[0], Family(np.arange(first, len(variance)), self.groups, _CEILING)
        start = Candidate(Waves(), 0 * variance, Prior(0 * variance, variance, families), like.noise)
        vector = replace(trainer, samples=replace(trainer.samples, X=features)).train(start, 20).vector
        amplitudes = (vector[first:] * self.heights).reshape(2, -1).T
        return replace(like, vector=np.append(vector[:first], np.hstack([self.omega, amplitudes])))


def stacked(kinds: list[list[Candidate]], held: Array, samples: Dataset) -> list[Candidate]:
    """Each fold's fits in one, in the shares that best predict the rows that the folds held out."""
    outputs = np.array([[fit.predict(samples.X)[:, 0] for fit in fits] for fits in kinds])
    errors = (np.sum(held * outputs, axis=1) - samples.y.T) * np.sqrt(samples.weight / samples.weight.sum())
    errors /= np.linalg.norm(errors, axis=1).min() + 1e-100
    # Least squares on the simplex: the last row holds the sum up, and any sum gives the same proportions.
    rows = np.vstack([errors.T, np.sqrt(_EVEN_ROWS / samples.count) * np.eye(len(kinds)), [1] * len(kinds)])
    shares = nnls(rows, np.append(np.zeros(len(rows) - 1), 1))[0]
    return [mean(fits, shares, samples.X.shape[1]) for fits in zip(*kinds, strict=True)]


def averaged(whole: Candidate, fits: list[Candidate], samples: Dataset) -> Candidate:
    """The mean of those fits that did not fail, or `whole`, which saw all rows, if it says the same alone."""
    X, fits = samples.X, [whole, *fits]
    misfits = np.array([samples.mean((fit.predict(X) - samples.y) ** 2) for fit in fits])
    together = mean(fits, misfits <= _FAILED * misfits[1:].min(), X.shape[1])
    difference = samples.mean((together.predict(X) - whole.predict(X)) ** 2)
    return whole if difference <= min(_AGREED * misfits[1:].min(), _SLIGHT) else together


def mean(fits: Sequence[Candidate], weights: Array, n_inputs: int) -> Candidate:
    """The weighted mean of sums of waves, in which waves of the same frequency are one."""
    lines, parts = zip(*(Waves.split(fit.vector, n_inputs) for fit in fits), strict=True)
    waves, factors = np.vstack(parts), np.repeat(weights / weights.sum(), [*map(len, parts)])
    omega, which = np.unique(waves[:, :-2], axis=0, return_inverse=True)
    amplitudes = [np.bincount(which.ravel(), factors * column) for column in waves[:, -2:].T]
    vector = np.append(np.average(lines, axis=0, weights=weights), np.column_stack([omega, *amplitudes]))
    return replace(fits[0], vector=vector)
