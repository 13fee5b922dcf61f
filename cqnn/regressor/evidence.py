"""Levenberg–Marquardt under a prior, which adapts to the data along with the noise after every step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from .._support.validation import Array, on_host
from ..engines import Engine
from ..training.batching import batches
from ..training.gauss_newton import Quadratic, held_entries, quadratic
from ..training.levenberg import GaussianPrior, LevenbergMarquardt, check_size
from ..training.optimizer import select_rows
from .functions import Scaled, Waves
from .likelihood import Likelihood
from .prior import Prior, determination
from .samples import Dataset

CLEAN = 1e-8
"""The share of the targets' variance left unexplained, below which no larger network is tried."""

_SETTLING_STEPS = 2  # before the prior first adapts: at a start, nothing seems to matter
_PATIENCE = 10  # steps without new evidence
_TOL = 0.1  # in log probability; a step that gains less is the last
_LEAST_GAIN = 5e-5  # in log probability; a step that promises less is damped too much
_ATTEMPTS = 12  # at one step, with ever more damping


@dataclass(frozen=True)
class Candidate:
    """A function part of the way through training, on targets of variance 1."""

    function: Scaled | Waves
    vector: Array
    prior: Prior
    noise: float
    """The noise's variance."""
    damping: float = 0.0
    n_iter: int = 0
    evidence: float = -np.inf
    """The log probability of the data under this function and prior, up to a constant."""
    determined: Array = field(default_factory=lambda: np.zeros(0))
    """How far the data fix each unknown, from 0 to 1."""

    def predict(self, X: Array) -> Array:
        return self.function.predict(self.vector, X)


@dataclass(frozen=True)
class Trainer:
    """Trains candidates on one set of samples, none of them for more than `max_iter` steps in all."""

    samples: Dataset
    likelihood: Likelihood
    engine: Engine
    max_iter: int
    on_step: Callable[[], object]

    @cached_property
    def _resident(self) -> list[Array]:
        samples = self.samples
        return [*map(self.engine.resident, (samples.X, samples.y, samples.weight[:, None], samples.offset))]

    def train(self, start: Candidate, until: int, tol: float = _TOL) -> Candidate:
        """The state with the most evidence up to step `until`, or until a step gains less than `tol`.

        The evidence peaks before the loss bottoms out when a network starts to fit the noise.
        """
        return self._together([start], until, tol)[0]

    def train_all(self, starts: Sequence[Candidate], until: int) -> list[Candidate]:
        """The same for starts with one function and size, which share their passes over the samples."""
        budget = self.engine.batch_entries
        size = max(1, budget // held_entries(len(starts[0].vector), self.samples.y.size, budget))
        return [best for batch in batches(starts, size) for best in self._together(batch, until)]

    def _quadratic(self, function: Scaled | Waves, vectors: Array) -> Quadratic:
        """The model of the loss, on the host. The samples stay with the engine."""
        check_size(vectors.shape[1], self.samples.y.size)
        (X, y, weight, offset), vectors = self._resident, self.engine.resident(vectors)

        def linearised(part: slice) -> tuple[Array, Array, Array]:
            outputs, jacobian = function.jacobians(vectors, X[part], self.engine)
            return self.likelihood.linearised(outputs + offset[part], jacobian, y[part], weight[part])

        shape = len(y), y.shape[1], vectors.shape[1]
        return Quadratic._make(map(on_host, quadratic(linearised, shape, self.engine.batch_entries)))

    def _together(self, starts: Sequence[Candidate], until: int, tol: float = _TOL) -> list[Candidate]:
        until, states, best = min(until, self.max_iter), list(starts), list(starts)
        if not (active := [index for index, start in enumerate(starts) if start.n_iter < until]):
            return best
        vectors = np.array([starts[index].vector for index in active])
        damping, attempts = np.array([starts[index].damping for index in active]), [0] * len(starts)
        misfit = partial(self._quadratic, starts[0].function)
        solver = LevenbergMarquardt(misfit, vectors, damping=damping, backoff=0.1)
        while True:
            priors = [(states[i].prior.mean, states[i].noise / states[i].prior.variance) for i in active]
            solver.prior, damping, going = GaussianPrior(*np.array(priors).swapaxes(0, 1)), solver.damping, []
            trial = solver.attempt()
            self.on_step()
            for row, index in enumerate(active):
                last, attempts[index] = states[index], attempts[index] + 1
                if not trial.expected[row] > _LEAST_GAIN * last.noise:
                    solver.damping[row] = damping[row] / 10
                elif not trial.gain[row] > 0 and attempts[index] < _ATTEMPTS:
                    going.append(row)
                    continue
                state = states[index] = self._reweighed(last, solver, row)
                if state.evidence > best[index].evidence or best[index].n_iter <= _SETTLING_STEPS:
                    best[index] = state
                attempts[index] = 0
                change = max(abs(state.evidence - last.evidence), trial.gain[row] / last.noise)
                settled = state.n_iter > _SETTLING_STEPS + 1 and change < tol
                if not settled and state.n_iter < min(until, best[index].n_iter + _PATIENCE):
                    going.append(row)
            if not going:
                return best
            if len(going) < len(active):
                active = [active[row] for row in going]
                solver.keep(np.array(going))

    def _reweighed(self, last: Candidate, solver: LevenbergMarquardt, row: int) -> Candidate:
        """The state after a step, in this row of the solver: scored, with its noise and its prior updated."""
        prior, noise, count = last.prior, last.noise, self.samples.count
        vector, local, n_iter = solver.params[row], select_rows(solver.model, row), last.n_iter + 1
        determined, logdet = determination(local, prior.variance / noise)
        adapted, plausibility = prior.adapted(vector, determined, count)
        # Scored at the best common scale of noise and prior, so that a lagging noise costs little.
        cost = local.loss + noise * np.sum((vector - prior.mean) ** 2 / prior.variance) / 2
        evidence = plausibility + self.likelihood.log_probability(cost, count) - logdet / 2
        if n_iter > _SETTLING_STEPS:
            prior, noise = adapted, self.likelihood.noise(local.loss, count - determined.sum())
        damping = solver.damping[row]
        return Candidate(last.function, vector, prior, noise, damping, n_iter, evidence, determined)
