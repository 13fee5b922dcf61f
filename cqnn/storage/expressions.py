"""Formulas as trees of listed operations. No text from a file ever reaches sympy."""

import cmath
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import cycle
from sys import float_info
from typing import Any

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import Boolean

from .._support.validation import require
from ..program.features import evaluator, input_symbol
from ..program.formulas import argument_of, param_symbol, shape_of

MAX_DEPTH = 64
MAX_EXACT_BITS = 100_000
MAX_CONSTANT_ARGUMENT = 1000

_FUNCTIONS = """
    Add Mul Pow exp log sin cos tan cot sec csc sinc asin acos atan acot asec acsc atan2
    sinh cosh tanh coth sech csch asinh acosh atanh acoth asech acsch
    Abs sign floor ceiling frac Mod Min Max Heaviside re im arg conjugate
    erf erfc erfi erfinv gamma loggamma factorial LambertW
    besselj bessely besseli besselk Si Ci Ei airyai airybi
    Piecewise Equality Unequality LessThan StrictLessThan GreaterThan StrictGreaterThan And Or Not Xor ITE
"""
_OPERATIONS: dict[str, Callable[..., Any]] = {name: getattr(sympy, name) for name in _FUNCTIONS.split()}
_OPERATIONS["ExprCondPair"] = lambda value, condition, evaluate: ExprCondPair(value, condition)
_OPERATIONS["Not"] = lambda condition, evaluate: sympy.Not(condition, evaluate=evaluate)
_ARGUMENT_KINDS: dict[str, list[type]] = {
    **{name: [Boolean] for name in ("And", "Or", "Not", "Xor", "ITE")},
    "Piecewise": [ExprCondPair],
    "ExprCondPair": [sympy.Expr, Boolean],
}
_CONSTANTS = {
    type(constant).__name__: constant
    for constant in (
        *(sympy.pi, sympy.E, sympy.I, sympy.EulerGamma, sympy.GoldenRatio, sympy.Catalan),
        *(sympy.oo, -sympy.oo, sympy.nan, sympy.true, sympy.false),
    )
}


def to_tree(expression: sympy.Basic, index_of: Callable[[sympy.Symbol], int]) -> Any:
    """A float, or a list that starts with an operation's name."""
    name = type(expression).__name__
    if isinstance(expression, sympy.Symbol):
        return ["Input", index_of(expression)]
    if isinstance(expression, sympy.Rational):
        return ["Rational", int(expression.p), int(expression.q)]
    if isinstance(expression, sympy.Float):
        return float(expression)
    if name in _CONSTANTS:
        return [name]
    if name not in _OPERATIONS or not type(expression).__module__.startswith("sympy."):
        raise ValueError(f"a stored angle must be made of common functions; got {name} in {expression}")
    return [name, *(to_tree(argument, index_of) for argument in expression.args)]


def to_trees(formulas: Iterable[sympy.Expr], n_inputs: int) -> list[Any]:
    """A slot table's formulas, with the parameters numbered on from the inputs."""

    def index_of(symbol: sympy.Symbol) -> int:
        kind, index = argument_of(symbol)
        return int(index if kind == "input" else n_inputs + index)

    return [to_tree(formula, index_of) for formula in formulas]


def from_trees(trees: Sequence[Any], n_inputs: int, n_params: int) -> tuple[sympy.Expr, ...]:
    """The formulas exactly as they were saved, so that they round as they did."""
    symbols = [*map(input_symbol, range(n_inputs)), *map(param_symbol, range(n_params))]
    formulas = tuple(with_symbols(tree, symbols) for tree in trees)
    for formula in formulas:
        evaluator(shape_of(formula)[0])
    return formulas


def with_symbols(tree: Any, symbols: Sequence[sympy.Symbol]) -> sympy.Expr:
    """The expression whose inputs are these symbols."""
    expression = _built(tree, symbols, MAX_DEPTH)
    require(isinstance(expression, sympy.Expr), "a feature must be a number, not a condition")
    _exact_bits(expression)
    return expression


def _built(tree: Any, symbols: Sequence[sympy.Symbol], depth: int) -> sympy.Basic:
    require(depth, f"an expression may be nested {MAX_DEPTH} deep")
    match tree:
        case float() | int() if abs(tree) <= float_info.max:
            return sympy.Float(float(tree))
        case ["Input", int(index)] if index in range(len(symbols)):
            return symbols[index]
        case ["Rational", int(numerator), int(denominator)] if (
            denominator > 0 and abs(numerator) <= float_info.max
        ):
            return sympy.Rational(int(numerator), int(denominator))
        case [str(name)] if name in _CONSTANTS:
            return _CONSTANTS[name]
        case [str(name), *branches] if name in _OPERATIONS and branches:
            arguments = [_built(branch, symbols, depth - 1) for branch in branches]
            kinds = _ARGUMENT_KINDS.get(name, [sympy.Expr])
            with suppress(Exception):  # sympy has many ways to refuse
                if all(map(isinstance, arguments, cycle(kinds))) and _has_value(name, arguments):
                    return _OPERATIONS[name](*arguments, evaluate=False)
            raise ValueError(f"{name} cannot take the arguments {branches!r:.80}")
    raise ValueError(f"an expression must be a number or a listed operation; got {tree!r:.80}")


def _has_value(name: str, arguments: list[sympy.Basic]) -> bool:
    """Whether an operation on constants is finite. On huge ones, sympy's functions might never finish."""
    if not all(argument.is_number for argument in arguments):
        return True
    values = [*map(complex, arguments)]
    if name not in ("Add", "Mul", "Pow", "log") and max(map(abs, values)) > MAX_CONSTANT_ARGUMENT:
        return False
    return cmath.isfinite(complex(_OPERATIONS[name](*map(sympy.sympify, values), evaluate=True)))


def _exact_bits(expression: sympy.Basic) -> int:
    """Bound the whole numbers that sympy might work out, since 9**9**9 would never finish."""
    parts = [_exact_bits(argument) for argument in expression.args]
    if isinstance(expression, sympy.Rational):
        bits = int(max(abs(expression.p), expression.q)).bit_length()
    elif isinstance(expression, sympy.Pow | sympy.gamma | sympy.loggamma | sympy.factorial) or (
        isinstance(expression, sympy.exp) and expression.has(sympy.log)
    ):
        bits = (parts[0] + 1) << parts[-1]
    else:
        bits = sum(parts) if isinstance(expression, sympy.Mul) else max(parts, default=0)
    require(bits <= MAX_EXACT_BITS, "an exponent is too large to work out exactly; write it as a float")
    return bits
