"""OpenQASM 3's expressions, whose values are numbers, sympy expressions of the inputs, qubits and lists."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from typing import Any

import sympy
from openqasm3 import ast

from ....program import check_size
from ..qiskit.instructions import FEEDBACK
from ..qiskit.steps import Refusal, plain

Scope = Mapping[str, Any]

MEASURED = object()
"""The value of a bit."""
CONSTANTS = {"pi": math.pi, "π": math.pi, "tau": math.tau, "τ": math.tau, "euler": math.e, "ℇ": math.e}

_MAX_PARTS = 2000
_UNARY: dict[str, Callable[[Any], Any]] = {"-": operator.neg, "!": operator.not_}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge, "&&": lambda a, b: a and b, "||": lambda a, b: a or b},
}
_FUNCTION_NAMES = "sin cos tan asin acos atan exp log sqrt floor ceiling sign"  # with Qiskit's own spellings
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(sympy, name) for name in _FUNCTION_NAMES.split()}
_FUNCTIONS |= {"arcsin": sympy.asin, "arccos": sympy.acos, "arctan": sympy.atan}
_FUNCTIONS |= {"mod": sympy.Mod, "abs": sympy.Abs}


def value_of(node: Any, scope: Scope, whole: bool = False) -> Any:
    """The node's value. Where it must be `whole`, integers divide as the standard says, rounding down."""
    match node:
        case ast.IntegerLiteral() | ast.FloatLiteral() | ast.BooleanLiteral():
            return node.value
        case ast.Identifier():
            if node.name not in scope:
                raise Refusal(f"{node.name!r} is not declared")
            if scope[node.name] is MEASURED:
                raise Refusal(FEEDBACK)
            return scope[node.name]
        case ast.UnaryExpression() if node.op.name in _UNARY:
            return _UNARY[node.op.name](value_of(node.expression, scope, whole))
        case ast.BinaryExpression():
            return combined(
                node.op.name, value_of(node.lhs, scope, whole), value_of(node.rhs, scope, whole), whole
            )
        case ast.FunctionCall() if node.name.name in _FUNCTIONS:
            return plain(_FUNCTIONS[node.name.name](*(value_of(a, scope) for a in node.arguments)))
        case ast.Cast():
            return typed(node.type, node.argument, scope)
        case ast.IndexExpression():
            return _indexed(value_of(node.collection, scope), node.index, scope)
        case ast.IndexedIdentifier():
            value = value_of(node.name, scope)
            for index in node.indices:
                value = _indexed(value, index, scope)
            return value
        case ast.Concatenation():
            joined = [*value_of(node.lhs, scope), *value_of(node.rhs, scope)]
            check_size(len(joined))
            return joined
        case ast.DiscreteSet() | ast.ArrayLiteral():
            return [value_of(part, scope, whole) for part in node.values]
        case ast.RangeDefinition():
            return _range(node, scope)
        case _:
            raise Refusal(f"{_name(node)} is not supported here. Write out its value")


def _name(node: Any) -> str:
    return repr(node.name.name) if isinstance(node, ast.FunctionCall) else f"a {type(node).__name__}"


def combined(symbol: str, left: Any, right: Any, whole: bool = False) -> Any:
    integers = isinstance(left, int) and isinstance(right, int)
    # A loop can square a number or double a formula in each round.
    if (integers and min(abs(left), abs(right)) >> 64) or (_is_long(right) and _is_long(left)):
        raise Refusal(f"it joins two integers of over 64 bits, or two formulas of over {_MAX_PARTS:,} parts")
    if symbol == "**":  # as floats, so that a tower of powers overflows at once
        result = left ** (right if isinstance(left, sympy.Basic) else 1.0 * right)
        return int(result) if integers and right >= 0 else result
    if symbol == "/" and integers:
        if left % right and not whole:
            raise Refusal(
                f"{left}/{right} is {left // right} by the standard, but {left / right:.3g} to some tools. "
                f"Write {left}.0/{right}, or {left // right}"
            )
        return left // right
    if symbol not in _BINARY:
        remedy = ". A power is written **" if symbol == "^" else ""
        raise Refusal(f"the operator {symbol} is not supported{remedy}")
    return plain(_BINARY[symbol](left, right))


def _is_long(value: Any) -> bool:
    return (
        isinstance(value, sympy.Basic)
        and [*islice(sympy.preorder_traversal(value), _MAX_PARTS + 1)][_MAX_PARTS:] != []
    )


def typed(kind: Any, node: Any, scope: Scope) -> Any:
    """The node's value as a classical type. Its width is not applied."""
    whole = isinstance(kind, ast.IntType | ast.UintType)
    value = value_of(node, scope, whole)
    return bool(value) if isinstance(kind, ast.BoolType) else converted(value, whole)


def converted(value: Any, whole: bool) -> Any:
    """The value as an int if it must be `whole`, and else never as one."""
    return int(value) if whole else float(value) if type(value) is int else value


def integer(node: Any, scope: Scope) -> int:
    if not isinstance(value := value_of(node, scope, whole=True), int):
        raise Refusal(f"a size or an index must be a whole number; got {value}")
    return value


def _range(node: ast.RangeDefinition, scope: Scope, size: int | None = None) -> range:
    """Both ends are included. In an index they may be left out, or count from the end."""
    step = 1 if node.step is None else integer(node.step, scope)
    ends = (0, -1) if step > 0 else (-1, 0)
    start, end = (
        own if part is None and size else integer(part, scope)
        for part, own in zip((node.start, node.end), ends, strict=True)
    )
    if size:
        start, end = start + size * (start < 0), end + size * (end < 0)
    check_size((end - start) // step)
    return range(start, end + (1 if step > 0 else -1), step)


def _indexed(values: Any, index: Any, scope: Scope) -> Any:
    first, *rest = [index] if isinstance(index, ast.DiscreteSet) else index
    if not isinstance(values, Sequence):
        raise Refusal("only a register or an array has an index")

    def at(place: int) -> Any:
        if not -len(values) <= place < len(values):
            raise Refusal(f"an index must be under {len(values)}; got {place}")
        return _indexed(values[place], rest, scope) if rest else values[place]

    if isinstance(first, ast.RangeDefinition):
        return [*map(at, _range(first, scope, len(values)))]
    if isinstance(first, ast.DiscreteSet):
        return [at(integer(part, scope)) for part in first.values]
    return at(integer(first, scope))
