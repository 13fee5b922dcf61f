"""Growing a sum of waves from a line, one qubit at a time, each started where the residuals suggest."""

from collections.abc import Iterator
from dataclasses import replace
from math import lgamma, log

import numpy as np
from scipy.linalg import lapack

from .._support.validation import Array
from ..engines import resolve
from .evidence import CLEAN, Candidate, Trainer
from .functions import Waves
from .periodogram import WIDE, Breadth, FrequencyScan
from .prior import Family, Prior, cholesky
from .samples import Dataset

_MOST_WAVES, _MOST_UNKNOWNS = 32, 320
_PATIENCE = 2  # waves without new evidence
_TRIAL_STEPS, _STEPS = 5, 30
_GUESSES, _CURVED_GUESSES = 24, 4

# Variances, for inputs and targets of variance 1. Far taller waves would cancel on the data but not off it.
_OFFSET_VARIANCE, _AMPLITUDE_CEILING, _SLOW_VARIANCE = 25.0, 2.0, 0.1

# Prior log odds against each wave, and against a line along very few inputs. They pay for looking at many.
_WAVE_COST, _SPARSE_LINE_COST = 0.5, 5.0


def grown(trainer: Trainer, rng: np.random.Generator) -> Candidate:
    """The likeliest sum of a line and a few waves, for one output of mean 0 and variance 1."""
    return Grower(trainer, rng, WIDE).grown(line(trainer))


def line(trainer: Trainer) -> Candidate:
    """The likeliest straight line."""
    inputs = np.arange(count := trainer.samples.X.shape[1])
    variance = np.append(_OFFSET_VARIANCE, np.full(count, 1 / count))
    prior = Prior(np.zeros(1 + count), variance, (Family(1 + inputs, inputs),))
    priors = prior, replace(prior, samples_per_group=2)
    noise = trainer.likelihood.known_noise or 0.5
    plain, sparse = trainer.train_all([Candidate(Waves(), prior.mean, own, noise) for own in priors], _STEPS)
    return sparse if sparse.evidence > plain.evidence + _SPARSE_LINE_COST else plain


class Grower:
    """Adds waves to a line for as long as the evidence rises."""

    def __init__(self, trainer: Trainer, rng: np.random.Generator, breadth: Breadth) -> None:
        self.trainer, self.rng = trainer, rng
        self.scan = FrequencyScan(trainer.samples.X, breadth)
        self.n_inputs = trainer.samples.X.shape[1]

    def grown(self, base: Candidate) -> Candidate:
        trainer, sums = self.trainer, [base]
        for _ in range(min(_MOST_WAVES, max(2, _MOST_UNKNOWNS // (self.n_inputs + 2)))):
            if sums[-1].noise <= CLEAN or len(sums) - np.argmax([*map(self._score, sums)]) > _PATIENCE:
                break
            trials = trainer.train_all([*self._extensions(sums[-1])], _TRIAL_STEPS)
            sums.append(trainer.train(max(trials, key=lambda trial: trial.evidence), _STEPS))
        return max(sums, key=self._score)

    def _score(self, candidate: Candidate) -> float:
        """The log odds of a sum: its evidence, with that of its mirror images, and its prior odds."""
        known = self._waves(candidate.determined)
        # Waves that the data pin down can be swapped, or negated, to give as many equal solutions.
        pinned = float(known[:, :-2].max(axis=1) @ known[:, -2:].mean(axis=1))
        return float(candidate.evidence + lgamma(pinned + 1) + pinned * log(2) - _WAVE_COST * len(known))

    def _waves(self, vector: Array) -> Array:
        return Waves.split(vector, self.n_inputs)[1]

    def _extensions(self, last: Candidate) -> Iterator[Candidate]:
        """`last` with one more wave: the best slow one, and the best from the periodogram."""
        samples, variances = self.trainer.samples, self._waves(last.prior.variance)
        (outputs,), (jacobian,) = last.function.jacobians(last.vector[None], samples.X, resolve("native"))
        outputs, working = outputs + samples.offset, self.trainer.likelihood.working
        residuals, weight = working(outputs[:, 0], samples.y[:, 0], samples.weight)
        samples = replace(samples, weight=weight)
        even = np.full(self.n_inputs, _SLOW_VARIANCE / self.n_inputs)
        spread = variances[0, :-2] if len(variances) else even
        slow = _slow_frequencies(samples.X, samples.weight * residuals, spread, self.rng)
        fast = self.scan.peaks(samples.weight * residuals, spread) / 2
        for omega in (slow, fast):
            if len(omega):
                wave = _best_wave(omega, last, jacobian[:, 0], residuals, samples)
                yield self._with_wave(last, wave, spread)

    def _with_wave(self, last: Candidate, wave: Array, spread: Array) -> Candidate:
        """`last` with this wave (ω, uy, uz), under a prior widened to let it in."""
        amplitude = max(wave[-2:] @ wave[-2:], last.noise)
        variance = np.concatenate([last.prior.variance, spread, [amplitude, amplitude]])
        places = self._waves(np.arange(len(variance), dtype=float)).astype(np.intp)
        variance[places[:, :-2]] = np.maximum(spread, wave[:-2] ** 2 / len(places))
        which, inputs = np.mgrid[: len(places), : len(wave)]
        families = (
            last.prior.families[0],
            Family(places[:, :-2].ravel(), inputs[:, :-2].ravel()),
            Family(places[:, -2:].ravel(), which[:, -2:].ravel(), _AMPLITUDE_CEILING),
        )
        prior = replace(last.prior, mean=np.zeros_like(variance), variance=variance, families=families)
        return Candidate(Waves(), np.append(last.vector, wave), prior, last.noise, damping=1.0)


def _slow_frequencies(X: Array, residuals: Array, spread: Array, rng: np.random.Generator) -> Array:
    """Values of ω (N, n) for waves of up to a few cycles. `spread` (n,) says how much each input matters."""
    omega: Array = rng.normal(size=(_GUESSES, X.shape[1])) * np.sqrt(spread)
    omega[0] = residuals @ X * spread
    curved = omega[1 : 1 + _CURVED_GUESSES]
    for _ in range(3):  # power iteration, towards the directions in which the residuals curve most
        curved[:] = (residuals * (curved @ X.T)) @ X * spread
        curved /= np.abs(curved).max(axis=1, keepdims=True) + 1e-300
    turns = np.std(X @ omega.T, axis=0)
    omega *= (np.geomspace(0.15, 1.5, _GUESSES) / np.where(turns > 1e-100, turns, np.inf))[:, None]
    return omega


def _best_wave(omega: Array, last: Candidate, jacobian: Array, residuals: Array, samples: Dataset) -> Array:
    """The wave (ω, uy, uz) that would explain most while `last`, with Jacobian (K, D), adjusts to it."""
    root = np.sqrt(samples.weight)
    angles = 2 * omega @ samples.X.T
    columns = np.stack([-np.sin(angles), np.cos(angles)], axis=1) * root
    match = (columns @ (root * residuals))[..., None]
    alone = novel = columns @ columns.mT + (0.1 + 1e-9 * samples.count) * np.eye(2)
    if jacobian.shape[1] <= len(root):
        old = jacobian * root[:, None]
        overlap = columns.reshape(-1, len(root)) @ old
        taken = lapack.dpotrs(cholesky(old.T @ old, last.noise / last.prior.variance), overlap.T, True)[0].T
        novel = alone - overlap.reshape(len(omega), 2, -1) @ taken.reshape(len(omega), 2, -1).mT
    best = np.argmax(match.mT @ np.linalg.solve(novel, match))
    return np.append(omega[best], np.linalg.solve(alone[best], match[best]))
