"""A problem as least squares: its relations at chosen points, each scaled to be of size 1."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy.stats import qmc

from .._support.validation import Array
from .problem import Box, Problem, Relation, Term

_CONDITION_WEIGHT = 10.0
_CROWDING = 0.9 * np.pi / 2


class Derivatives(Protocol):
    """Some terms of a trial function, at fixed points."""

    def values(self, params: Array) -> Array:
        """The terms (K, T)."""

    def add_rows(self, params: Array, slopes: Array, rows: Array) -> None:
        """Add the Jacobian of Σ slopes·terms to `rows` (K, P)."""


class TrialFunction(Protocol):
    def at(self, X: Array, terms: Sequence[Term]) -> Derivatives: ...


def spread(box: Box, count: int, free: list[int], rng: np.random.Generator) -> Array:
    """Points that fill the box along the `free` inputs, and crowd near the faces, where fits stray."""
    unit = np.zeros((count if free else 1, len(box.low)))
    if free:
        unit[:, free] = 2 * qmc.Halton(len(free), rng=rng).random(count) - 1
    return box.points(np.sin(_CROWDING * unit) / np.sin(_CROWDING))


class Sampled:
    """One relation at points X."""

    def __init__(self, relation: Relation, function: TrialFunction, X: Array) -> None:
        self.relation, self.X = relation, X
        places: dict[tuple[object, ...], list[int]] = {}
        for index, term in enumerate(relation.terms):
            places.setdefault(term.place, []).append(index)
        self.parts = [
            (own, function.at(relation.terms[own[0]].points(X), [relation.terms[j] for j in own]))
            for own in places.values()
        ]

    def values(self, params: Array) -> Array:
        values = np.empty((len(self.X), len(self.relation.terms)))
        for own, part in self.parts:
            values[:, own] = part.values(params)
        return values

    def residuals(self, params: Array) -> Array:
        return self.relation.residuals(self.X, self.values(params))

    def slopes(self, params: Array) -> Array:
        return self.relation.slopes(self.X, self.values(params))

    def add_rows(self, params: Array, weights: Array, rows: Array) -> None:
        slopes = weights[:, None] * self.slopes(params)
        for own, part in self.parts:
            part.add_rows(params, slopes[:, own], rows)


class Collocation:
    """The relations, each at its own points.

    A residual's unit is what it would be if each unknown changed by its scale over half the box.
    """

    def __init__(
        self, problem: Problem, function: TrialFunction, params: Array, scales: Array, points: list[Array]
    ) -> None:
        self.samples: list[Sampled] = []
        self.weights: list[Array] = []
        for relation, X in zip(problem.relations, points, strict=True):
            sampled = Sampled(relation, function, X)
            units = [scales[t.unknown] / np.prod(problem.box.radius**t.orders) for t in relation.terms]
            size = np.abs(sampled.slopes(params)) @ units
            size += 1e-3 * np.median(size) or size.mean() or 1
            self.samples.append(sampled)
            self.weights.append(1 / size / np.sqrt(len(size)))
        self.stress = [1.0] * len(problem.equations) + [_CONDITION_WEIGHT] * len(problem.conditions)

    def parts(self, params: Array) -> list[Array]:
        """Each relation's residuals, scaled so that their norm is a root mean square."""
        return [w * sampled.residuals(params) for sampled, w in zip(self.samples, self.weights, strict=True)]

    def residuals(self, params: Array) -> Array:
        return np.concatenate([s * part for s, part in zip(self.stress, self.parts(params), strict=True)])

    def jacobian(self, params: Array) -> Array:
        rows, start = np.zeros((sum(map(len, self.weights)), len(params))), 0
        for sampled, weights, stress in zip(self.samples, self.weights, self.stress, strict=True):
            sampled.add_rows(params, stress * weights, rows[start : start + len(weights)])
            start += len(weights)
        return rows
