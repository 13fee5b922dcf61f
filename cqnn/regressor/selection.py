"""Choosing one network for some outputs by the evidence: its kind, its size and its start."""

from dataclasses import replace
from operator import itemgetter

import numpy as np

from .._support.validation import Array
from ..network import QNN
from .design import Design
from .evidence import CLEAN, Candidate, Trainer
from .samples import Dataset, Units
from .starts import Starter
from .waves import Grower

_FIRST_LAP, _LAST_LAP = 12, 100  # steps
_LAYERED_COST = 2.0  # prior log odds against a layered network, beside a constant


def select(design: Design, trainer: Trainer, rng: np.random.Generator) -> Candidate:
    """The likeliest candidate that the design allows, for targets of mean 0 and variance 1."""
    samples = trainer.samples
    if design.allows_waves:
        grower = Grower(trainer, rng)
        waves = grower.best()
        if waves.noise <= CLEAN:
            return waves
        scored, tones = [(grower.score(waves), waves)], grower.tones(waves)
    else:
        scored, tones = [], _tones(trainer, rng)
    previous = -np.inf
    for net in design.networks(samples.X.shape[1]):
        winner = _race(net, design.restarts or _restarts(net, samples, design), tones, trainer, rng)
        scored.append((winner.evidence - _LAYERED_COST, winner))
        if winner.noise <= CLEAN or winner.evidence < previous:
            break
        previous = winner.evidence
    return max(scored, key=itemgetter(0))[1]


def _tones(trainer: Trainer, rng: np.random.Generator) -> Array:
    """The frequencies (N, n) of every output, for inputs in any units."""
    units = Units.standard(trainer.samples.X, trainer.samples.weight)
    X = units.of(trainer.samples.X)
    outputs = (replace(trainer.samples, X=X, y=column[:, None]) for column in trainer.samples.y.T)
    growers = (Grower(replace(trainer, samples=samples), rng) for samples in outputs)
    return np.vstack([grower.tones(grower.best()) for grower in growers]) / units.scale


def _restarts(net: QNN, samples: Dataset, design: Design) -> int:
    """More where they are cheap, and where there is no sum of waves to fall back on."""
    affordable = int(1e8 / (samples.y.size * max(net.n_params, 1) ** 2))
    return int(np.clip(affordable, 4, 8 if design.allows_waves else 24))


def _race(net: QNN, restarts: int, tones: Array, trainer: Trainer, rng: np.random.Generator) -> Candidate:
    """Train several starts, and drop the worse half each time that their steps double."""
    runners, until = Starter(net, trainer.samples, rng).starts(restarts, tones), _FIRST_LAP
    while len(runners) > 1:
        runners = sorted(trainer.train_all(runners, until), key=lambda r: -r.evidence)
        runners, until = runners[: (len(runners) + 1) // 2], 2 * until
    return trainer.train(runners[0], max(until, _LAST_LAP))
