"""Formulas of parameters as the kernel's tape: each node is a further feature, a function of slots."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, reduce
from typing import Any

from ..._support.lazy import sympy
from ..._support.memo import weakly_cached
from ...program.formulas import argument_of, shape_of
from ...program.slots import ONE, SlotTable, Terms, formula_index, summed
from .parts import Call, Function
from .values import Value

_HALF_POWERS = range(-128, 129)  # twice the exponents that are multiplied out


@cache
def _functions() -> dict[type, Function]:
    return {getattr(sympy, f.name.lower()): f for f in Function if f > Function.SQRT or f is Function.ATAN2}


@cache
def _in_other_terms() -> dict[type, Any]:
    return {
        sympy.tan: lambda a: sympy.sin(a) / sympy.cos(a),
        sympy.cot: lambda a: sympy.cos(a) / sympy.sin(a),
        sympy.sec: lambda a: 1 / sympy.cos(a),
        sympy.csc: lambda a: 1 / sympy.sin(a),
        sympy.sech: lambda a: 1 / sympy.cosh(a),
        sympy.csch: lambda a: 1 / sympy.sinh(a),
        sympy.coth: lambda a: 1 / sympy.tanh(a),
        sympy.frac: lambda a: a - sympy.floor(a),
        sympy.Abs: lambda a: a * sympy.sign(a),
        sympy.Min: lambda *parts: -sympy.Max(*(-part for part in parts)),
        sympy.Mod: lambda a, b: a - b * sympy.floor(a / b),
        sympy.ceiling: lambda a: -sympy.floor(-a, evaluate=False),
        sympy.Piecewise: lambda *cases: reduce(_either, cases[::-1], sympy.nan),
        sympy.Heaviside: lambda a, middle: (
            middle + sympy.sign(a) / 2 + (1 - 2 * middle) * sympy.sign(a) ** 2 / 2
        ),
    }


class Tape:
    """Rewrites a table's terms without its formulas of parameters. Nodes count on from `n_features + 1`."""

    def __init__(self, table: SlotTable) -> None:
        self._table = table
        self.calls: list[Call] = []
        self._known: dict[tuple[Any, ...], Terms] = {}
        self._formulas: dict[sympy.Expr, Terms] = {}

    def rewritten(self, terms: Terms) -> Terms:
        table = self._table

        def term(factor: int, feature: int) -> Terms:
            left = self._formula(table.factors[formula_index(factor)]) if factor < ONE else {(factor, ONE): 1}
            if feature >= ONE:
                return self._product(left, {(ONE, feature): 1})
            return self._product(left, self._formula(table.mixed[formula_index(feature)]))

        return _sum(_scaled(term(*key), coefficient) for key, coefficient in terms.items())

    def _formula(self, formula: sympy.Expr) -> Terms:
        if formula not in self._formulas:
            shape, leaves = shape_of(formula)
            arguments = [
                {(ONE, ONE): own}
                if kind == "constant"
                else {(own, ONE) if kind == "param" else (ONE, own): 1}
                for kind, own in map(argument_of, leaves)
            ]
            self._formulas[formula] = self._terms(_in_kernel_terms(shape), arguments)
        return self._formulas[formula]

    def _terms(self, part: Any, arguments: Sequence[Terms]) -> Terms:
        if isinstance(part, sympy.Symbol):
            return arguments[argument_of(part)[1]]
        if part.is_number:
            return {(ONE, ONE): float(part)}
        if part.is_Pow and part.exp.is_Number and (halves := 2 * float(part.exp)) in _HALF_POWERS:
            return self._power(self._terms(part.base, arguments), int(halves))
        inner = [self._terms(argument, arguments) for argument in part.args]
        if part.is_Add:
            return _sum(inner)
        if part.is_Mul:
            return reduce(self._product, inner)
        if isinstance(part, sympy.Max):
            return reduce(lambda left, right: self._node(Function.MAX, left, right), inner)
        return self._node(Function.POWER if part.is_Pow else _functions()[part.func], *inner)

    def _power(self, base: Terms, halves: int) -> Terms:
        if halves < 0:
            return self._node(Function.RECIPROCAL, self._power(base, -halves))
        if halves < 2:
            return self._node(Function.SQRT, base) if halves else {(ONE, ONE): 1}
        if halves % 4:
            return self._product(self._power(base, halves - 2), base)
        root = self._power(base, halves // 2)
        return self._product(root, root)

    def _product(self, left: Terms, right: Terms) -> Terms:
        """A node, unless multiplying out by one term gives no two parameters and no two features."""
        pairs = [(a, b) for a in left for b in right] if 1 in (len(left), len(right)) else []
        if pairs and all(ONE in (p, q) and ONE in (f, g) for (p, f), (q, g) in pairs):
            return {(max(a[0], b[0]), max(a[1], b[1])): left[a] * right[b] for a, b in pairs}
        return self._node(Function.PRODUCT, left, right)

    def _node(self, function: Function, *arguments: Terms) -> Terms:
        key = function, *(frozenset(terms.items()) for terms in arguments)
        if key not in self._known:
            self._known[key] = {(ONE, self._table.n_features + 1 + len(self.calls)): 1}
            self.calls.append((function, [*map(Value, arguments)]))
        return self._known[key]


@weakly_cached
def fits_the_tape(table: SlotTable) -> bool:
    """Whether the kernel has every function in the table's formulas of parameters."""
    return all(_in_kernel_terms(shape_of(f)[0]) is not None for f in table.factors + table.mixed)


@lru_cache(maxsize=4096)
def _in_kernel_terms(part: Any) -> Any:
    """The same in the kernel's own functions, or None."""
    if not isinstance(part, sympy.Expr) or part.is_Symbol or part.is_number:
        return part if part.is_Symbol or (part.is_number and part.is_real) else None
    if rewrite := _in_other_terms().get(part.func):
        return _in_kernel_terms(rewrite(*part.args))
    inner = [*map(_in_kernel_terms, part.args)]
    known = part.func in _functions() or isinstance(part, sympy.Add | sympy.Mul | sympy.Pow | sympy.Max)
    return part.func(*inner, evaluate=False) if known and None not in inner else None


def _either(otherwise: sympy.Expr, case: Any) -> Any:
    value, condition = case
    return (
        value if condition is sympy.true else (met := _indicator(condition)) * value + (1 - met) * otherwise
    )


def _indicator(condition: Any) -> Any:
    """1 where it holds, and 0 elsewhere. It is NaN for what the kernel cannot test."""
    match condition:
        case sympy.Lt() | sympy.Gt():
            return sympy.Max(sympy.sign(condition.gts - condition.lts), 0)
        case sympy.Le() | sympy.Ge():
            return 1 - _indicator(condition.negated)
        case sympy.Or():
            return 1 - sympy.Mul(*(1 - _indicator(part) for part in condition.args))
        case sympy.And():
            return sympy.Mul(*map(_indicator, condition.args))
        case _:
            return sympy.nan


def _scaled(terms: Terms, factor: float) -> Terms:
    return {key: factor * coefficient for key, coefficient in terms.items()}


def _sum(parts: Iterable[Terms]) -> Terms:
    return summed(term for terms in parts for term in terms.items())
