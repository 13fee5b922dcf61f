"""Growing a sum of waves one qubit at a time, each started where the residuals suggest."""

from collections.abc import Iterator
from dataclasses import replace
from math import lgamma, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.validation import Array
from .evidence import CLEAN, Candidate, Trainer
from .functions import Waves
from .periodogram import FrequencyScan
from .prior import Family, Prior
from .proposals import most_promising, slow_frequencies

_MOST_WAVES = 32
_RIVAL_WAVES = 10  # beyond this, only the better of the constant's and the line's sums grows
_MOST_UNKNOWNS = 320
_PATIENCE = 3  # waves without new evidence
_TRIAL_STEPS, _STEPS = 5, 30

# Variances, for inputs and targets of variance 1. Far taller waves would cancel on the data but not off it.
_OFFSET_VARIANCE, _AMPLITUDE_CEILING, _SLOW_VARIANCE = 25.0, 2.0, 0.1
_LINE_HEIGHT = 3.0  # times the furthest target, where the wave is then straight to 2%

# Prior log odds against a first curved wave, each wave, and an odd line. They pay for looking at many.
_FIRST_WAVE_COST, _WAVE_COST, _ODD_LINE_COST = 3.0, 1.0, 5.0


class Grower:
    """Finds the best sum of waves for one output."""

    def __init__(self, trainer: Trainer, rng: np.random.Generator) -> None:
        self.trainer, self.rng = trainer, rng
        self.scan = FrequencyScan(trainer.samples.X)
        self.n_inputs = trainer.samples.X.shape[1]

    def best(self) -> Candidate:
        """The likeliest sum on the way up from a constant, or from a straight line."""
        constant = Candidate(Waves(), np.zeros(1), Prior(np.zeros(1), np.full(1, _OFFSET_VARIANCE)), 1.0)
        bases = self.trainer.train(constant, _STEPS), self._best_line()
        chains = [self._grown([base], _RIVAL_WAVES) for base in bases]
        leader = max(chains, key=lambda sums: max(map(self.score, sums)))
        return max(self._grown(leader, _MOST_WAVES), key=self.score)

    def score(self, candidate: Candidate) -> float:
        """The log odds of a sum: its evidence, with that of its mirror images, and its prior odds."""
        known = candidate.determined[self._free_waves(candidate.prior)]
        # Waves that the data pin down can be swapped, or negated, to give as many equal solutions.
        pinned = float(known[:, :-2].max(axis=1) @ known[:, -2:].mean(axis=1))
        count = len(candidate.vector) // (self.n_inputs + 2)
        cost = _WAVE_COST * count + _FIRST_WAVE_COST * (len(known) > 0)
        return float(candidate.evidence + lgamma(pinned + 1) + pinned * log(2) - cost)

    def tones(self, candidate: Candidate) -> Array:
        """A sum's angular frequencies (N, n), the strongest first."""
        waves = candidate.vector[self._free_waves(candidate.prior)]
        return 2 * waves[np.argsort(-np.hypot(*waves[:, -2:].T), kind="stable"), :-2]

    def _best_line(self) -> Candidate:
        """A line, unless the data clearly ask for a straighter one or for one along very few inputs."""
        height = _LINE_HEIGHT * np.abs(self.trainer.samples.y).max(initial=1)
        starts = self._line(height), self._line(20 * height), self._line(height, samples_per_group=2)
        plain, *others = self.trainer.train_all(starts, _STEPS)
        other = max(others, key=lambda line: line.evidence)
        return other if other.evidence > plain.evidence + _ODD_LINE_COST else plain

    def _line(self, height: float, **options: Any) -> Candidate:
        """One tall, slow wave, whose amplitude is all but fixed."""
        inputs = np.arange(self.n_inputs)
        vector = np.append(np.zeros(1 + self.n_inputs), [-height, 0])
        slopes = np.full(self.n_inputs, 1 / (4 * height**2 * self.n_inputs))
        variance = np.concatenate([[_OFFSET_VARIANCE], slopes, [0.01, 0.01]])
        prior = Prior(vector, variance, (Family(1 + inputs, inputs),), **options)
        return Candidate(Waves(), vector, prior, noise=0.5)

    def _free_waves(self, prior: Prior) -> NDArray[np.intp]:
        """The places (N, n + 2) of the waves other than a line, which alone has a prior mean."""
        places = np.arange(1, len(prior.mean)).reshape(-1, self.n_inputs + 2)
        return places[int(prior.mean.any()) :]

    def _grown(self, sums: list[Candidate], most: int) -> list[Candidate]:
        """Extend a chain of sums, to at most this many waves."""
        trainer, width = self.trainer, self.n_inputs + 2
        for _ in range(len(sums[-1].vector) // width, min(most, max(2, _MOST_UNKNOWNS // width))):
            if sums[-1].noise <= CLEAN or len(sums) - np.argmax([*map(self.score, sums)]) > _PATIENCE:
                break
            trials = trainer.train_all([*self._extensions(sums[-1])], _TRIAL_STEPS)
            sums.append(trainer.train(max(trials, key=lambda trial: trial.evidence), _STEPS))
        return sums

    def _extensions(self, last: Candidate) -> Iterator[Candidate]:
        """`last` with one more wave: the best slow one, and the best from the periodogram."""
        samples, waves = self.trainer.samples, self._free_waves(last.prior)
        outputs, jacobian = last.function.jacobian(last.vector, samples.X)
        residuals = (samples.y - outputs)[:, 0]
        even = np.full(self.n_inputs, _SLOW_VARIANCE / self.n_inputs)
        spread = last.prior.variance[waves[0, :-2]] if len(waves) else even
        slow = slow_frequencies(samples.X, samples.weight * residuals, spread, self.rng)
        fast = self.scan.peaks(samples.weight * residuals, spread) / 2
        for omega in (slow, fast):
            if len(omega):
                wave = most_promising(omega, last, jacobian[:, 0], residuals, samples)
                yield self._with_wave(last, wave, spread)

    def _with_wave(self, last: Candidate, wave: Array, spread: Array) -> Candidate:
        """`last` with this wave (ω, uy, uz), under a prior widened to let it in."""
        amplitude = max(wave[-2:] @ wave[-2:], last.noise)
        mean = np.pad(last.prior.mean, (0, len(wave)))
        variance = np.concatenate([last.prior.variance, spread, [amplitude, amplitude]])
        waves = self._free_waves(Prior(mean, variance))
        variance[waves[:, :-2]] = np.maximum(spread, wave[:-2] ** 2 / len(waves))
        which, inputs = np.mgrid[: len(waves), : len(wave)]
        families = (
            *last.prior.families[: int(mean.any())],
            Family(waves[:, :-2].ravel(), inputs[:, :-2].ravel()),
            Family(waves[:, -2:].ravel(), which[:, -2:].ravel(), _AMPLITUDE_CEILING),
        )
        prior = replace(last.prior, mean=mean, variance=variance, families=families)
        return Candidate(Waves(), np.append(last.vector, wave), prior, last.noise, damping=1.0)
