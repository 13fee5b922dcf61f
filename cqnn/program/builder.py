"""Making a slot table: from sympy expressions, and from other tables."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._support.collector import collector_paused
from .._support.lazy import sympy
from .._support.validation import Array
from .features import evaluator, input_symbol
from .formulas import DomainError, argument_of, indices_of, param_symbol, shape_of, shown
from .slots import ONE, UNIT, Key, SlotTable, Terms, formula_index, scaled, summed


class SlotBuilder:
    """Reads expressions as terms, far quicker than `sympy.expand`, and lists the formulas that those need."""

    def __init__(self, n_inputs: int) -> None:
        self.n_inputs = n_inputs
        self._nonlinear: list[sympy.Expr] = []
        self._factors: list[sympy.Expr] = []
        self._mixed: list[sympy.Expr] = []
        self._keys: dict[sympy.Expr, Key] = {}

    def extend(self, table: SlotTable) -> Self:
        """Begin with a table's formulas, so that its terms mean the same here."""
        for formula in table.nonlinear + table.factors + table.mixed:
            self._append(formula)
        return self

    def key(self, symbol: sympy.Symbol) -> Key:
        """The term that is this parameter or input."""
        kind, index = argument_of(symbol)
        return (index, ONE) if kind == "param" else (ONE, index)

    def terms(self, expression: Any) -> Terms:
        """The expression's terms. They are linear in the inputs wherever multiplying out makes them so."""
        if isinstance(expression, sympy.Symbol):
            return {self.key(expression): 1.0}
        if isinstance(expression, sympy.Add):
            return summed(term for part in expression.args for term in self.terms(part).items())
        if isinstance(expression, sympy.Mul) and not expression.is_number:
            return self._product(expression.args)
        if not isinstance(expression, sympy.Basic) or expression.is_number:
            return {(ONE, ONE): _real(expression)}
        return self._whole(expression)

    def times(self, left: Terms, right: Terms) -> Terms:
        return summed(self._products(left, right))

    def factor(self, index: int) -> sympy.Expr:
        if index < ONE:
            return self._factors[formula_index(index)]
        return sympy.S.One if index == ONE else param_symbol(index)

    def feature(self, index: int) -> sympy.Expr:
        if index < ONE:
            return self._mixed[formula_index(index)]
        if index >= self.n_inputs:
            return self._nonlinear[index - self.n_inputs]
        return sympy.S.One if index == ONE else input_symbol(index)

    def listed(self, formula: sympy.Expr) -> Terms:
        """The one term that is a formula of `param_symbol`s and `input_symbol`s."""
        if formula.is_number:
            return {(ONE, ONE): _real(formula)}
        if formula.is_Symbol:
            return {SlotBuilder.key(self, formula): 1.0}
        if formula not in self._keys:
            evaluator(shape_of(formula)[0])  # refuses it now, while its gate is known
            self._append(formula)
        return {self._keys[formula]: 1.0}

    def adopted(self, table: SlotTable, params: Sequence[int | float]) -> list[Terms]:
        """A table's slots, with each parameter given another index (an int) or a value (a float)."""

        def moved(formula: sympy.Expr) -> Terms:
            own = {param_symbol(p): _as_sympy(params[p]) for p in indices_of(formula, "param")}
            if all(new.is_Symbol for new in own.values()):
                return self.listed(formula.xreplace(own))
            with suppress(ValueError, TypeError, ArithmeticError):  # sympy has many ways to refuse
                if all(map(math.isfinite, (terms := self.terms(formula.xreplace(own))).values())):
                    return terms
            given = " and ".join(f"{shown(p)} = {float(new)}" for p, new in own.items() if new.is_Float)
            raise DomainError(f"values must keep {shown(formula)} real and finite; got {given}")

        factors: list[Terms] = [{(p, ONE): 1.0} if isinstance(p, int) else {(ONE, ONE): p} for p in params]
        features: list[Terms] = [{(ONE, index): 1.0} for index in range(table.n_inputs)]
        features += map(self.listed, table.nonlinear)
        for known, formulas in (factors, table.factors), (features, table.mixed):
            known += [*reversed([*map(moved, formulas)]), UNIT]
        return [
            summed(
                (key, c * share)
                for (p, f), c in terms.items()
                for key, share in self._products(factors[p], features[f])
            )
            for terms in table.terms
        ]

    def table(self, slots: Sequence[Terms], prune: bool = True) -> SlotTable:
        """The table of these slots. Pruning drops unused formulas of parameters, and renumbers the rest."""
        factors, mixed = self._factors, self._mixed
        if prune and (factors or mixed):
            slots = [{key: c for key, c in terms.items() if c} for terms in slots]
            ps, fs = (_renumbered(key[side] for terms in slots for key in terms) for side in (0, 1))
            slots = [{(ps.get(p, p), fs.get(f, f)): c for (p, f), c in terms.items()} for terms in slots]
            factors, mixed = [*map(self.factor, ps)], [*map(self.feature, fs)]
        return SlotTable.from_terms(slots, self.n_inputs, self._nonlinear, factors, mixed)

    def _product(self, parts: Sequence[sympy.Expr]) -> Terms:
        """Parts of one kind stay together: (π − x0)(π − x1), multiplied out, would lose digits."""
        scale, kinds = 1.0, defaultdict(list)
        for part in parts:
            if part.is_number:
                scale *= _real(part)
            else:
                terms: Terms = self.terms(part)
                kinds[_kind(terms)].append((part, terms))
        product, *others = (
            self._whole(sympy.Mul(*(part for part, _ in own))) if own[1:] else own[0][1]
            for own in kinds.values()
        )
        return reduce(self.times, others, scaled(product, scale))

    def _products(self, left: Terms, right: Terms) -> Iterator[tuple[Key, float]]:
        for (p, f), a in left.items():
            for (q, g), b in right.items():
                if ONE not in (p, q):
                    factor = self.listed(self.factor(p) * self.factor(q))
                    yield from self._products(self.times(factor, {(ONE, f): a}), {(ONE, g): b})
                elif ONE not in (f, g):
                    feature = self.listed(self.feature(f) * self.feature(g))
                    yield from self._products({(p if q == ONE else q, ONE): a * b}, feature)
                else:
                    yield (p if q == ONE else q, f if g == ONE else g), a * b

    def _whole(self, expression: sympy.Expr) -> Terms:
        if expression.has(sympy.core.function.AppliedUndef, sympy.Derivative, sympy.Integral):
            raise ValueError(f"its angle must be made of functions that have values; got {expression}")
        keys = {symbol: self.key(symbol) for symbol in expression.free_symbols}
        renaming = {s: self.feature(f) if p == ONE else self.factor(p) for s, (p, f) in keys.items()}
        has_params = any(p != ONE for p, _ in keys.values())
        return self.listed(_renamed(expression, renaming) if has_params else expression.xreplace(renaming))

    def _append(self, formula: sympy.Expr) -> None:
        if not indices_of(formula, "param"):
            key, formulas = (ONE, self.n_inputs + len(self._nonlinear)), self._nonlinear
        elif indices_of(formula, "input"):
            key, formulas = (ONE, formula_index(len(self._mixed))), self._mixed
        else:
            key, formulas = (formula_index(len(self._factors)), ONE), self._factors
        self._keys[formula] = key
        formulas.append(formula)


@collector_paused()
def bound(table: SlotTable, mask: NDArray[np.bool_], values: Array) -> SlotTable:
    """Fix the masked parameters at `values` (one each) and renumber the others."""
    numbers = np.zeros(len(mask))
    numbers[mask] = values
    columns = mask.tolist(), numbers.tolist(), (np.cumsum(~mask) - 1).tolist()
    params = [number if is_fixed else index for is_fixed, number, index in zip(*columns, strict=True)]
    builder = SlotBuilder(table.n_inputs)
    return builder.table(builder.adopted(table, params))


def _renamed(expression: sympy.Basic, renaming: dict[sympy.Symbol, sympy.Expr]) -> sympy.Basic:
    """`xreplace`, without sympy's slow search for simpler forms of functions that real symbols give none."""
    if type(expression) in (sympy.tanh, sympy.sin, sympy.cos, sympy.exp, sympy.atan, sympy.erf):
        return expression.func(_renamed(expression.args[0], renaming), evaluate=False)
    if isinstance(expression, sympy.Add | sympy.Mul | sympy.Pow):
        return expression.func(*(_renamed(part, renaming) for part in expression.args))
    return expression.xreplace(renaming)


def _kind(terms: Terms) -> tuple[bool, bool]:
    """Whether they have parameters, and whether they have inputs."""
    has_params = has_inputs = False
    for factor, feature in terms:
        has_params |= factor != ONE or feature < ONE
        has_inputs |= feature != ONE
    return has_params, has_inputs


def _renumbered(indices: Iterable[int]) -> dict[int, int]:
    """New indices, without gaps, for those that stand for formulas."""
    used = sorted({index for index in indices if index < ONE}, reverse=True)
    return {index: formula_index(number) for number, index in enumerate(used)}


def _as_sympy(param: int | float) -> sympy.Expr:
    return param_symbol(param) if isinstance(param, int) else sympy.Float(param)


def _real(constant: Any) -> float:
    try:
        return float(constant)
    except TypeError:
        raise ValueError(f"its angle must be real; got {constant}") from None
