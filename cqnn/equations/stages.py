"""Waves with trained weights, and what fresh points say of them."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from .._support.validation import Array
from .collocation import Collocation, Sampled, spread
from .problem import Problem, Relation
from .waves import Waves

_FEW_POINTS, _FRESH_POINTS = 100, 500
_ROUNDING = 1e-14  # of a residual


def rms(columns: Array) -> Array:
    size: Array = np.hypot.reduce(columns, initial=0) / np.sqrt(len(columns))  # squares could overflow
    return size


def norms(residuals: list[Array]) -> Array:
    """Each one's length, or ∞ where it is not a number."""
    return np.nan_to_num([np.linalg.norm(part) for part in residuals], nan=np.inf, posinf=np.inf)


def relative_error(values: Array, right: Array, scales: Array) -> float:
    """The worst unknown's error, beside its variation, so that a large constant hides nothing."""
    return float((rms(values - right) / np.maximum(rms(right - right.mean(axis=0)), 1e-3 * scales)).max())


@dataclass(frozen=True)
class Approximation:
    """The unknowns, as waves with weights."""

    problem: Problem
    waves: Waves
    params: Array

    def __call__(self, X: Array) -> Array:
        return self.waves.at(X, self.problem.values).values(self.params)

    def scales(self, share: float, rng: np.random.Generator) -> Array:
        """Each unknown's size (m,), or that `share` of the size at which it would matter, if that is more.

        So an unknown that is truly zero is not magnified until its rounding errors seem large.
        """
        own = rms(self(self.waves.points(self.problem.axes, rng)))
        matters = np.min([self._balance(relation, own, rng) for relation in self.problem.relations], axis=0)
        scales = np.maximum(own, share * np.nan_to_num(matters, posinf=0))
        return np.where(scales > 0, scales, scales.max() or 1)

    def _balance(self, relation: Relation, sizes: Array, rng: np.random.Generator) -> Array:
        """The size (m,) at which each unknown would balance the rest of a relation, or ∞ if there is none."""
        box = self.problem.box
        sampled = Sampled(relation, self.waves, spread(box, _FEW_POINTS, relation.free, rng))
        if not np.isfinite(residuals := sampled.residuals(self.params)).all():
            return np.full(len(sizes), np.inf)
        slopes = sampled.slopes(self.params)
        parts = slopes * sampled.values(self.params)
        whose = np.eye(len(sizes))[[term.unknown for term in relation.terms]]
        pull = rms(slopes) / [np.prod(box.radius**term.orders) for term in relation.terms] @ whose
        source = rms(residuals - parts.sum(axis=1))
        rest = (1 - np.eye(len(sizes))) @ (pull * sizes) + source * (source > 1e-9 * rms(parts).sum())
        return np.where((rest > 0) & (pull > 0), rest / pull, np.inf)


class Stage:
    """An approximation, judged on fresh points and against the stage before.

    `triangle` is R of the last step's QR decomposition, or None if the weights were not trained.
    """

    def __init__(
        self,
        solution: Approximation,
        last: "Stage | None",
        rng: np.random.Generator,
        triangle: Array | None = None,
        is_settled: bool = True,
    ) -> None:
        problem, waves = solution.problem, solution.waves
        self.solution, self.is_settled = solution, is_settled
        self.scales = solution.scales(np.clip(last.error, 1e-4, 1) if last else 1, rng)
        points = [waves.points(relation.free, rng, _FRESH_POINTS) for relation in problem.relations]
        fresh = Collocation(problem, waves, solution.params, self.scales, points)
        residuals = fresh.parts(solution.params)
        self.residuals = norms(residuals)
        """One for each relation."""
        self.residual = float(np.hypot.reduce(self.residuals))
        self.roughness = self._roughness(fresh, residuals)
        self.sensitivity: float = np.inf
        self.error: float = np.inf
        self.least: float = last.least if last else np.inf
        """The least residual of any trained stage so far."""
        self.fall = 0.0
        """The residual over the least before it."""
        if triangle is not None and self.residual < np.inf:
            self.sensitivity = self._sensitivity(triangle, rng)
            if last and last.sensitivity < np.inf:
                self.fall = max(self.residual, _ROUNDING) / max(last.least, _ROUNDING)
                self.error = self._error(last, rng)
            self.least = min(self.least, self.residual)

    @property
    def has_stalled(self) -> bool:
        return self.fall > 0.8 or not self.is_settled or self.residual == np.inf

    @property
    def is_converging(self) -> bool:
        return self.residual < 1e-6 or (self.residual < 3e-2 and 0 < self.fall < 0.7)

    def _sensitivity(self, triangle: Array, rng: np.random.Generator) -> float:
        """About the most that the solution can change for a unit of residual: vast, if it is not unique."""
        problem, waves = self.solution.problem, self.solution.waves
        rows = waves.rows(spread(problem.box, _FEW_POINTS, problem.axes, rng), problem.values)
        moves = solve_triangular(triangle, rows.T, trans="T", check_finite=False)
        return float(np.linalg.norm(moves) / np.sqrt(_FEW_POINTS))

    def _error(self, last: "Stage", rng: np.random.Generator) -> float:
        """What is still to come, if changes go on falling as the residual did."""
        if self.sensitivity > max(1e4, 10 * last.sensitivity):  # a second solution may be coming into view
            return 1.0
        X = self.solution.waves.points(self.solution.problem.axes, rng, _FRESH_POINTS)
        change = relative_error(last.solution(X), self.solution(X), self.scales)
        to_come = change * np.clip(self.fall / max(1 - self.fall, 0.1), 0.1, 10)
        # A residual that more waves would cut is rough, and does less harm, unless the problem is sensitive.
        harm = 1 if self.has_stalled else np.clip(self.sensitivity / 1000, 0.01, 1)
        bound = harm * self.sensitivity * max(self.residual, _ROUNDING)
        return float(max(to_come, bound))

    def _roughness(self, fresh: Collocation, residuals: list[Array]) -> Array:
        """How fast the residuals vary along each input (n,), beside the fastest wave."""
        waves, params = self.solution.waves, self.solution.params
        changes: Array = np.full(len(waves.harmonics), 1e-200)
        if len(changes) == 1 or self.residual == np.inf:
            return changes
        for sampled, weights, before in zip(fresh.samples, fresh.weights, residuals, strict=True):
            for axis in sampled.relation.free:
                X, some = sampled.X[:_FRESH_POINTS].copy(), slice(_FRESH_POINTS)
                shift = 0.3 * waves.box.radius / (waves.harmonics * waves.spacing)
                X[:, axis] += np.where(waves.box.centre > X, shift, -shift)[:, axis]
                after = weights[some] * Sampled(sampled.relation, waves, X).residuals(params)
                changes[axis] += np.nansum((after - before[some]) ** 2) * len(before) / len(X)
        return np.sqrt(changes)
