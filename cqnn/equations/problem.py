"""Differential equations and their conditions on a box, in the form that the solver reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from .._support.validation import Array
from ..program.features import evaluator, input_symbol, inputs_of

Function = Callable[[Array], Array]
"""From points (K, n) to the unknowns there (K, m)."""


class Box(NamedTuple):
    """The two ends (n,) of each input's range."""

    low: Array
    high: Array

    @property
    def centre(self) -> Array:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> Array:
        return (self.high - self.low) / 2

    def unit(self, X: Array) -> Array:
        """Points of the box, as points of [−1, 1]ⁿ."""
        return (X - self.centre) / self.radius

    def points(self, unit: Array) -> Array:
        """The inverse of `unit`."""
        return np.clip(self.centre + self.radius * unit, self.low, self.high)


class Term(NamedTuple):
    """One derivative of one unknown. Its `place` has a number, or an expression, for each input."""

    unknown: int
    orders: tuple[int, ...]
    place: tuple[sympy.Expr, ...]

    def derivative(self, axis: int, order: int) -> "Term":
        return self._replace(orders=tuple(own + order * (k == axis) for k, own in enumerate(self.orders)))

    def points(self, X: Array) -> Array:
        """Where the unknown is read when its relation is asked to hold at X."""
        return np.column_stack([evaluator(coordinate)(X) for coordinate in self.place])


@dataclass(frozen=True, eq=False)
class Relation:
    """An equation or a condition: formula = 0. The formula's symbols are the inputs, then the terms."""

    text: str
    formula: sympy.Expr
    terms: tuple[Term, ...]

    @property
    def n_inputs(self) -> int:
        return len(self.terms[0].place)

    @cached_property
    def free(self) -> list[int]:
        """The inputs along which it must hold: none for a point, and all for an equation."""
        parts = sympy.Tuple(self.formula, *(term.place for term in self.terms))
        return [index for index in inputs_of(parts) if index < self.n_inputs]

    @cached_property
    def coefficients(self) -> list[sympy.Expr]:
        """The formula's derivative in each term."""
        return [self.formula.diff(input_symbol(self.n_inputs + j)) for j in range(len(self.terms))]

    @cached_property
    def is_linear(self) -> bool:
        steps = self.formula.atoms(sympy.Piecewise, sympy.Heaviside, sympy.sign)  # whose slope hides them
        return max(inputs_of(sympy.Tuple(*self.coefficients, *steps)), default=0) < self.n_inputs

    def residuals(self, X: Array, values: Array) -> Array:
        """The formula (K,) at points X, where the terms have these values (K, T)."""
        return evaluator(self.formula)(np.hstack([X, values]))

    def slopes(self, X: Array, values: Array) -> Array:
        """Its derivatives in the terms (K, T), or 0 where there is none, as for √u at 0."""
        if not np.isfinite(self.residuals(X, values)).all():  # sympy would be asked about each row
            return np.zeros_like(values)
        columns = np.hstack([X, values])
        slopes = [evaluator(self.formula, index)(columns) for index in range(X.shape[1], columns.shape[1])]
        return np.nan_to_num(np.column_stack(slopes), posinf=0, neginf=0)


@dataclass(frozen=True)
class Problem:
    inputs: tuple[sympy.Symbol, ...]
    unknowns: tuple[sympy.Expr, ...]
    box: Box
    equations: tuple[Relation, ...]
    conditions: tuple[Relation, ...]

    @property
    def relations(self) -> tuple[Relation, ...]:
        return self.equations + self.conditions

    @property
    def axes(self) -> list[int]:
        return list(range(len(self.inputs)))

    @property
    def is_linear(self) -> bool:
        return all(relation.is_linear for relation in self.relations)

    @property
    def values(self) -> tuple[Term, ...]:
        """The unknowns themselves, as terms."""
        everywhere = tuple(map(input_symbol, range(len(self.inputs))))
        return tuple(Term(index, (0,) * len(everywhere), everywhere) for index in range(len(self.unknowns)))
