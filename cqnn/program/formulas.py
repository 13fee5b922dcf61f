"""Many expressions of parameters and inputs at once. Those of one shape share their compiled form."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from .._support.lazy import sympy
from .._support.memory import blocks
from .._support.validation import Array
from .features import evaluator, input_symbol

Kind = Literal["param", "input", "constant"]
Argument = tuple[Kind, Any]
"""A parameter's or an input's index, or a constant's value."""

NOTHING = np.empty((1, 0))
"""One set of no parameters, or one row of no inputs."""
_POINTS_AT_ONCE = 8192


class DomainError(ValueError):
    """A formula has no real value at these parameters and inputs, or no slope in a parameter."""


def param_symbol(index: int) -> sympy.Symbol:
    """The symbol for a parameter in a formula."""
    return sympy.Symbol(f"p{index}", real=True)


def argument_of(leaf: sympy.Symbol | sympy.Float) -> Argument:
    if isinstance(leaf, sympy.Float):
        return "constant", float(leaf)
    return "param" if leaf.name[0] == "p" else "input", int(leaf.name[1:])


def indices_of(formula: sympy.Basic, kind: Kind) -> list[int]:
    """The parameters, or the inputs, that it depends on."""
    return sorted(index for own, index in map(argument_of, formula.free_symbols) if own == kind)


def named(formula: sympy.Expr, params: Sequence[Any], inputs: Sequence[Any]) -> sympy.Expr:
    """The formula in terms of these parameters and inputs, each a symbol or a number."""
    arguments = {symbol: argument_of(symbol) for symbol in formula.free_symbols}
    given = {"param": params, "input": inputs}
    return formula.xreplace({s: sympy.sympify(given[k][i], strict=True) for s, (k, i) in arguments.items()})


def shown(formula: sympy.Expr) -> sympy.Expr:
    """The formula for a message, with each parameter's place in `params`."""
    return formula.xreplace(
        {param_symbol(p): sympy.Symbol(f"params[{p}]") for p in indices_of(formula, "param")}
    )


@lru_cache(maxsize=65536)
def shape_of(formula: sympy.Expr) -> tuple[sympy.Expr, tuple[sympy.Expr, ...]]:
    """The formula with x0, x1, … for its symbols and the floats in its sums and products, and those."""
    places: dict[sympy.Expr, int] = {}
    symbols = formula.free_symbols

    def outline(part: sympy.Basic, in_arithmetic: bool) -> Any:
        if part in symbols or (in_arithmetic and isinstance(part, sympy.Float)):
            return places.setdefault(part, len(places))
        if not part.args:
            return (part,)
        return part.func, *(outline(inner, part.is_Add or part.is_Mul) for inner in part.args)

    return _from_outline(outline(formula, False)), tuple(places)


@lru_cache(maxsize=4096)
def _from_outline(outline: Any) -> sympy.Expr:
    if isinstance(outline, int):
        return input_symbol(outline)
    head, *parts = outline
    return head(*map(_from_outline, parts)) if parts else head


class _Group(NamedTuple):
    """The formulas of one shape: their numbers, and for each of its arguments, what each has there."""

    shape: sympy.Expr
    members: list[int]
    formulas: list[sympy.Expr]
    kinds: tuple[Kind, ...]
    arguments: list[Any]

    def parts(self, n_points: int) -> list[_Group]:
        """The members, so few at a time that their numbers stay in cache."""
        size = max(1, _POINTS_AT_ONCE // max(n_points, 1))
        if size >= len(self.members):
            return [self]
        return [
            _Group(self.shape, self.members[r], self.formulas[r], self.kinds, [a[r] for a in self.arguments])
            for r in blocks(len(self.members), size)
        ]

    def evaluated(self, params: Array, X: Array, slope_in: int | None = None) -> Array:
        """Values or slopes (members, R or 1, K)."""
        if len(self.members) == 1 and "param" not in self.kinds:  # it can read X where it lies
            index = None if slope_in is None else int(self.arguments[slope_in][0])
            return evaluator(self.formulas[0], index)(X)[None, None]
        n_sets = len(params) if "param" in self.kinds else 1
        points = np.empty((len(self.kinds), len(self.members), n_sets, len(X)))
        for column, kind, own in zip(points, self.kinds, self.arguments, strict=True):
            if kind == "constant":
                column[:] = own[:, None, None]
            else:
                column[:] = params.T[own, :, None] if kind == "param" else X.T[own, None]
        rows = points.reshape(len(points), len(self.members) * n_sets * len(X)).T
        return evaluator(self.shape, slope_in)(rows).reshape(points.shape[1:])


class Formulas:
    """Evaluates formulas for params (R, P) and X (K, n). A value that is not real is a DomainError."""

    def __init__(self, formulas: Sequence[sympy.Expr]) -> None:
        self._count = len(formulas)
        found = defaultdict(list)
        for number, formula in enumerate(formulas):
            shape, leaves = shape_of(formula)
            arguments = [*map(argument_of, leaves)]
            found[shape, tuple(kind for kind, _ in arguments)].append((number, *(a for _, a in arguments)))
        self._groups = []
        for (shape, kinds), rows in found.items():
            members, *columns = zip(*rows, strict=True)
            self._groups.append(
                _Group(shape, [*members], [formulas[m] for m in members], kinds, [*map(np.array, columns)])
            )

    def values(self, params: Array, X: Array, first: Array = NOTHING) -> Array:
        """The columns `first` ([R,] K, any) and then the formulas', as (R, K, any + formulas)."""
        n_first = first.shape[-1]
        values = np.empty((len(params), len(X), n_first + self._count))
        values[..., :n_first] = first
        for group in self._parts(params, X):
            own = group.evaluated(params, X)
            self._check(group, own, params, X, "real and finite")
            for number, column in zip(group.members, own, strict=True):
                values[..., n_first + number] = column
        return values

    def chain(self, params: Array, X: Array, d_formulas: Array, kind: Kind, d_arguments: Array) -> None:
        """Add what derivatives in the formulas (R, K, ..., formulas) give those in one kind of argument.

        A slope that does not exist is a DomainError for a parameter, and for an input it is not finite.
        """
        for number, index, slopes in self._slopes(params, X, kind):
            slopes = slopes.reshape(slopes.shape + (1,) * (d_formulas.ndim - 3))
            d_arguments[..., index] += d_formulas[..., number] * slopes

    def _slopes(self, params: Array, X: Array, kind: Kind) -> Iterator[tuple[int, int, Array]]:
        for group in self._parts(params, X):
            for place, own in enumerate(group.kinds):
                if own == kind:
                    slopes = group.evaluated(params, X, place)
                    if kind == "param":
                        self._check(group, slopes, params, X, "differentiable")
                    yield from zip(group.members, group.arguments[place].tolist(), slopes, strict=True)

    def _parts(self, params: Array, X: Array) -> Iterator[_Group]:
        return (part for group in self._groups for part in group.parts(len(params) * len(X)))

    def _check(self, group: _Group, values: Array, params: Array, X: Array, rule: str) -> None:
        if (finite := np.isfinite(values)).all():
            return
        member, set_, row = np.unravel_index(finite.argmin(), finite.shape)
        formula = group.formulas[member]
        got = [f"params[{p}] = {params[set_, p]}" for p in indices_of(formula, "param")]
        subjects = ["params"] if got else []
        if "input" in group.kinds or not got:
            got.append(f"{X[row]} in row {row}")
            subjects.append("X")
        raise DomainError(
            f"{' and '.join(subjects)} must keep {shown(formula)} {rule}; got {' and '.join(got)}"
        )
