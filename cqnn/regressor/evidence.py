"""Levenberg–Marquardt under a Gaussian prior, whose widths and the noise follow MacKay's evidence rule."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..training.cores import Cores
from ..training.levenberg import adjusted_damping
from ..validation import Array
from .posterior import Tall, Wide, linearised
from .samples import Samples
from .surfaces import Surface

FIXED = -1
"""In place of a group, for an unknown whose prior does not adapt."""

LEAST_NOISE = 1e-20
_LEAST_VARIANCE = 1e-16
K = dict(nu=1.0, nuw=2.0, warm=2, damp=0.1)


@dataclass(frozen=True)
class Prior:
    """Independent Gaussians. Unknowns in a group share a variance, which the data choose.

    The groups of a family have variances from one inverse gamma distribution, whose scale the data choose too.
    So an input or a wave can stand out from the others, but only as far as the evidence pays for.
    """

    mean: Array
    variance: Array
    group: NDArray[np.intp]
    family: NDArray[np.intp]
    """Each group's family."""

    def adapted(self, vector: Array, determined: Array, n_samples: float) -> tuple[Self, float]:
        """The prior after one round of the evidence rule, and the log probability of this one's variances."""
        member = self.group != FIXED
        group, size = self.group[member], len(self.family)
        energy = np.bincount(group, (vector - self.mean)[member] ** 2, size)
        known = np.bincount(group, determined[member], size)
        variance = np.ones(size)
        variance[group] = self.variance[member]
        peers = np.bincount(self.family)[self.family]
        firmness = K["nu"] + K["nuw"] * peers / n_samples
        typical = peers / np.bincount(self.family, 1 / variance)[self.family]
        ratio = typical / variance
        # The family's scale moves first, by the rule for one shared variance, and its groups follow.
        shift = np.bincount(self.family, energy / variance) / (np.bincount(self.family, known) + 1e-12)
        typical = typical * np.clip(shift, 0.25, 4)[self.family]
        updated = self.variance.copy()
        updated[member] = np.maximum((energy + firmness * typical) / (known + firmness), _LEAST_VARIANCE)[group]
        return replace(self, variance=updated), float(firmness @ (np.log(ratio) + 1 - ratio)) / 2


@dataclass(frozen=True)
class Candidate:
    """A surface part of the way through training."""

    surface: Surface
    vector: Array
    prior: Prior
    noise: float
    """The noise's variance."""
    evidence: float = -np.inf
    """The log probability of the data under this surface and prior, up to a constant."""
    n_iter: int = 0
    damping: float = np.inf
    determined: Array | None = None


def train(start: Candidate, samples: Samples, cores: Cores, until: int, tol: float) -> Candidate:
    """Go on until a step gains less than `tol` in log probability, or `n_iter` reaches `until`."""
    if start.n_iter >= until:
        return start
    state = replace(start, damping=min(start.damping, K["damp"] * samples.count))
    local = linearised(state.surface, state.vector, samples, cores)
    while state.n_iter < until:
        before = state.evidence
        state, gain = _stepped(state, local, samples)
        if gain > 0:
            local = linearised(state.surface, state.vector, samples, cores)
        state = _reweighed(state, local, samples)
        if state.n_iter > K["warm"] + 1 and max(gain, abs(state.evidence - before)) < tol:
            break
    return state


def _stepped(state: Candidate, local: Tall | Wide, samples: Samples) -> tuple[Candidate, float]:
    """One step downhill, with its gain in log probability. The gain is zero if there is no such step."""
    stiffness, away = state.noise / state.prior.variance, state.vector - state.prior.mean
    pull, damping = stiffness * away, state.damping
    cost = local.misfit + pull @ away
    for _ in range(12):
        step = local.step(stiffness + damping, pull)
        expected = step @ (damping * step - local.gradient - pull)
        if expected < 1e-4 * state.noise:
            damping /= 10
            break
        errors = state.surface.predict(state.vector + step, samples.X) - samples.y
        gain = cost - samples.weight @ np.vecdot(errors, errors) - stiffness @ (away + step) ** 2
        damping = float(adjusted_damping(damping, gain, expected))
        if gain > 0:
            moved = replace(state, vector=state.vector + step, damping=damping, n_iter=state.n_iter + 1)
            return moved, gain / (2 * state.noise)
        damping = max(damping, expected / (step @ step) / 10)
    return replace(state, damping=damping, n_iter=state.n_iter + 1), 0.0


def _reweighed(state: Candidate, local: Tall | Wide, samples: Samples) -> Candidate:
    """Score the state, then update its noise and its prior."""
    prior, count = state.prior, samples.count
    determined, logdet = local.determined(prior.variance / state.noise)
    adapted, plausibility = prior.adapted(state.vector, determined, count)
    # Scored at the best common scale of noise and prior, so that a lagging noise does not count against it.
    cost = local.misfit + state.noise * np.sum((state.vector - prior.mean) ** 2 / prior.variance)
    evidence = plausibility - (count * np.log(max(cost / count, LEAST_NOISE)) + logdet) / 2
    if state.n_iter <= K["warm"]:
        return replace(state, evidence=evidence, determined=determined)
    noise = max(local.misfit / max(count - determined.sum(), 0.5), LEAST_NOISE)
    return replace(state, prior=adapted, noise=noise, evidence=evidence, determined=determined)
