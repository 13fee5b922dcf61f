"""Fitting a network of given layers, or any circuit, from starts that are read off its table of angles."""

from dataclasses import replace

import numpy as np

from .._support.validation import Array
from ..model import Model
from ..network import QNN
from ..program.slots import ONE
from . import waves
from .design import Design
from .evidence import CLEAN, Candidate, Trainer
from .functions import Scaled, Waves
from .prior import Family, Prior
from .samples import Dataset, Units

_FIRST_LAP = 12  # steps
_SLOW_TURN = 0.25  # radians over the data, for a gate at a smooth start
_ROOM = 2.0  # the first output scale, so that the targets fit inside a readout's range
_OFFSET_VARIANCE, _SCALE_VARIANCE, _ANGLE_VARIANCE = 4.0, 1.0, 1.0
_FIRST_NOISE = 0.1


def chosen(design: Design, trainer: Trainer, rng: np.random.Generator) -> Candidate:
    """The likeliest of the design's networks, which are tried for as long as their evidence rises."""
    samples, tones = trainer.samples, _tones(trainer, rng)
    noise = trainer.likelihood.known_noise or _FIRST_NOISE
    winners: list[Candidate] = []
    for net in design.networks(samples.X.shape[1]):
        affordable = int(np.clip(1e8 / (samples.y.size * max(net.n_params, 1) ** 2), 4, 24))
        runners = _Starter(net, samples, noise, rng).starts(design.restarts or affordable, tones)
        until = _FIRST_LAP
        while len(runners) > 1:  # the worse half is dropped each time that the steps double
            runners = sorted(trainer.train_all(runners, until), key=lambda runner: -runner.evidence)
            runners, until = runners[: (len(runners) + 1) // 2], 2 * until
        winners.append(trainer.train(runners[0], trainer.max_iter, tol=0.01))
        if winners[-1].noise <= CLEAN or winners[-1].evidence < max(w.evidence for w in winners):
            break
    return max(winners, key=lambda winner: winner.evidence)


def resumed(model: Model, targets: Units) -> Candidate:
    """A start at a model, for targets in these units. The evidence decides how far it moves."""
    offset, scale = targets.of(np.ravel(model.output_offset)), np.ravel(model.output_scale) / targets.scale
    vector, params = np.concatenate([model.params, offset, scale]), np.arange(model.net.n_params)
    variance = np.concatenate([np.full(len(params), _FIRST_NOISE), 1 + offset**2, 1 + scale**2])
    family = Family(params, np.unique_inverse(model.net.groups["omega"]).inverse_indices)
    return Candidate(Scaled(model.net), vector, Prior(vector, variance, (family,)), _FIRST_NOISE)


def _tones(trainer: Trainer, rng: np.random.Generator) -> Array:
    """The angular frequencies (N, n) of each output, the strongest first, for inputs in any units."""
    samples, tones = trainer.samples, []
    units = Units.standard(samples.X, samples.weight)
    for index in range(samples.y.shape[1]):
        own = replace(trainer, samples=replace(samples.output(index), X=units.of(samples.X)))
        found = Waves.split(waves.grown(own, rng).vector, samples.X.shape[1])[1]
        tones.append(2 * found[np.argsort(-np.hypot(*found[:, -2:].T), kind="stable"), :-2] / units.scale)
    return np.vstack(tones)


class _Starter:
    """Draws starts for one network. A frequency is a parameter that multiplies a feature without any."""

    def __init__(self, net: QNN, samples: Dataset, noise: float, rng: np.random.Generator) -> None:
        self.net, self.samples, self.noise, self.rng = net, samples, noise, rng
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
        prior = Prior(mean, variance, (self.frequencies, self.angles))
        return Candidate(Scaled(net), vector, prior, self.noise, damping=0.1 * self.samples.count)
