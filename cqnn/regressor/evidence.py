"""Levenberg–Marquardt under a prior, which adapts to the data along with the noise after every step."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._support.validation import Array
from ..engines import Engine
from ..training.batching import batches
from ..training.cores import Cores
from ..training.levenberg import adjusted_damping
from .misfit import Misfit
from .posterior import Tall, Wide
from .prior import Prior
from .samples import Samples
from .surfaces import Surface

CLEAN = 1e-8
"""The share of the targets' variance left unexplained, below which no larger network is tried."""

LEAST_NOISE = 1e-20
_SETTLING_STEPS = 2  # before the prior first adapts: at a start, nothing seems to matter
_PATIENCE = 10  # steps without new evidence
_ATTEMPTS = 12  # at one step, with ever more damping

Result = TypeVar("Result")
Steps = Generator[tuple[Callable[..., Sequence[Any]], Array], Any, Result]
"""One start's training. It yields a method of `Misfit` and a vector, and is sent the answer."""


@dataclass(frozen=True)
class Candidate:
    """A surface part of the way through training, on targets of variance 1."""

    surface: Surface
    vector: Array
    prior: Prior
    noise: float
    """The noise's variance."""
    damping: float = 0.0
    n_iter: int = 0
    evidence: float = -np.inf
    """The log probability of the data under this surface and prior, up to a constant."""
    determined: Array = field(default_factory=lambda: np.zeros(0))
    """How far the data fix each unknown, from 0 to 1."""


@dataclass(frozen=True)
class Trainer:
    """Trains candidates on one set of samples, none of them for more than `max_iter` steps in all."""

    samples: Samples
    engine: Engine
    cores: Cores
    max_iter: int

    @cached_property
    def _misfit(self) -> Misfit:
        return Misfit(self.samples, self.engine, self.cores)

    def train(self, start: Candidate, until: int, tol: float = 0.1) -> Candidate:
        """The state with the most evidence up to step `until`, or until a step gains less than `tol`.

        The evidence peaks before the loss bottoms out when a network starts to fit the noise.
        """
        return self._together([start], until, tol)[0]

    def train_all(self, starts: Sequence[Candidate], until: int, tol: float = 0.1) -> list[Candidate]:
        """The same for starts with one surface and size, which share their passes over the samples."""
        size = self._misfit.batch_size(len(starts[0].vector))
        return [best for batch in batches(starts, size) for best in self._together(batch, until, tol)]

    def explained(self, state: Candidate) -> Array:
        """The factor W of the state's posterior covariance."""
        (local,) = self._misfit.linearised(state.surface, state.vector[None])
        return local.explained(state.prior.variance / state.noise)

    def _together(self, starts: Sequence[Candidate], until: int, tol: float) -> list[Candidate]:
        runs, results = [self._steps(start, until, tol) for start in starts], list(starts)
        answers: dict[int, Any] = dict.fromkeys(range(len(runs)))
        asked = {}
        while True:
            for index, answer in answers.items():
                try:
                    asked[index] = runs[index].send(answer)
                except StopIteration as end:
                    results[index] = end.value
            if not asked:
                return results
            # Trial steps go first, so that all the starts come to need their next Jacobian at once.
            trying = [index for index, (method, _) in asked.items() if method is Misfit.values]
            served = trying or list(asked)
            methods, vectors = zip(*map(asked.pop, served), strict=True)
            replies = methods[0](self._misfit, starts[0].surface, np.array(vectors))
            answers = dict(zip(served, replies, strict=True))

    def _steps(self, start: Candidate, until: int, tol: float) -> Steps[Candidate]:
        state = best = start
        local = None
        while state.n_iter < min(until, self.max_iter, best.n_iter + _PATIENCE):
            before = state.evidence
            local = local or (yield Misfit.linearised, state.vector)
            state, gain = yield from self._stepped(state, local)
            if gain:
                local = yield Misfit.linearised, state.vector
            state = self._reweighed(state, local)
            best = state if state.evidence > best.evidence or best.n_iter <= _SETTLING_STEPS else best
            if state.n_iter > _SETTLING_STEPS + 1 and max(gain, abs(state.evidence - before)) < tol:
                break
        return best

    def _stepped(self, state: Candidate, local: Tall | Wide) -> Steps[tuple[Candidate, float]]:
        """One step downhill, with its gain in log probability, which is zero if there is no such step."""
        stiffness, away = state.noise / state.prior.variance, state.vector - state.prior.mean
        pull, damping = stiffness * away, state.damping
        cost = local.misfit + pull @ away
        for _ in range(_ATTEMPTS):
            step = local.step(stiffness + damping, pull)
            expected = step @ (damping * step - local.gradient - pull)
            if not expected > 1e-4 * state.noise:
                damping /= 10
                break
            misfit = yield Misfit.values, state.vector + step
            gain = cost - misfit - stiffness @ (away + step) ** 2
            damping = float(adjusted_damping(np.asarray(damping), gain, expected))
            if gain > 0:
                moved = replace(state, vector=state.vector + step, damping=damping, n_iter=state.n_iter + 1)
                return moved, gain / (2 * state.noise)
            damping = max(damping, float(expected / (step @ step)) / 10)  # enough to shorten the step at once
        return replace(state, damping=damping, n_iter=state.n_iter + 1), 0.0

    def _reweighed(self, state: Candidate, local: Tall | Wide) -> Candidate:
        """Score the state, then update its noise and its prior."""
        prior, noise, count = state.prior, state.noise, self.samples.count
        determined, logdet = local.determined(prior.variance / noise)
        adapted, plausibility = prior.adapted(state.vector, determined, count)
        # Scored at the best common scale of noise and prior, so that a lagging noise costs little.
        cost = local.misfit + noise * np.sum((state.vector - prior.mean) ** 2 / prior.variance)
        evidence = plausibility - (count * np.log(max(cost / count, LEAST_NOISE)) + logdet) / 2
        if state.n_iter > _SETTLING_STEPS:
            prior, noise = adapted, max(local.misfit / max(count - determined.sum(), 0.5), LEAST_NOISE)
        return replace(state, prior=prior, noise=noise, evidence=evidence, determined=determined)
