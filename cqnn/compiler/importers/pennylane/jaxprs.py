"""Formulas from the program that JAX records, since `jax.numpy` takes no arrays of objects."""

from collections.abc import Callable, Sequence
from string import ascii_letters
from typing import Any

import jax
import numpy as np
import sympy
from jax.extend.core import Literal

from .formulas import FUNCTIONS, Formulas, applied

_ELEMENTWISE: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "max": sympy.Max,
    "min": sympy.Min,
    "and": sympy.And,
    "or": sympy.Or,
    "not": sympy.Not,
    "clamp": lambda low, a, high: FUNCTIONS["clip"](a, low, high),
    "select_n": lambda condition, b, a: FUNCTIONS["where"](condition, a, b),
    "rem": lambda a, b: sympy.sign(a) * sympy.Mod(abs(a), abs(b)),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {"reduce_sum": np.sum, "reduce_prod": np.prod}
_MOVES = "broadcast_in_dim concatenate copy dynamic_slice gather pad reshape rev scatter slice split squeeze"
_MOVES += " stack tile transpose unstack"


def evaluated(function: Callable[..., Sequence[Any]], *arguments: Formulas) -> list[Any]:
    """The function's results for arrays of formulas."""
    with jax.enable_x64():
        program = jax.make_jaxpr(function)(*(np.zeros(argument.shape) for argument in arguments))
        return _run(program, arguments)


def _run(program: Any, arguments: Sequence[Any]) -> list[Any]:
    values = dict(
        zip([*program.jaxpr.constvars, *program.jaxpr.invars], [*program.consts, *arguments], strict=True)
    )

    def read(variable: Any) -> Any:
        value = variable.val if isinstance(variable, Literal) else values[variable]
        return value if isinstance(value, Formulas) else Formulas.of(np.asarray(value))

    for equation in program.eqns:
        results = _results(equation, [*map(read, equation.invars)])
        values.update(zip(equation.outvars, results if isinstance(results, list) else [results], strict=True))
    return [*map(read, program.jaxpr.outvars)]


def _results(equation: Any, operands: list[Any]) -> Any:
    name, options = equation.primitive.name, equation.params
    if name in ("jit", "custom_jvp_call"):
        return _run(options.get("jaxpr") or options["call_jaxpr"], operands)
    if not any(isinstance(operand, Formulas) for operand in operands):
        return equation.primitive.bind(*operands, **options)
    if name in _ELEMENTWISE:
        return applied(_ELEMENTWISE[name], *operands)
    if name in _REDUCTIONS:
        return _REDUCTIONS[name](operands[0], axis=options["axes"])
    if name in _MOVES.split():
        return _moved(equation, operands)
    if name == "cumsum" and not options["reverse"]:
        return np.cumsum(operands[0], options["axis"])
    if name == "integer_pow":
        return operands[0] ** options["y"]
    if name == "dot_general":
        return _contracted(*operands, *options["dimension_numbers"])
    if name == "convert_element_type" and np.issubdtype(options["new_dtype"], np.inexact):
        return applied(lambda a: a if isinstance(a, sympy.Expr) else FUNCTIONS["where"](a, 1, 0), *operands)
    raise TypeError(f"JAX's {name} has no formula")


def _moved(equation: Any, operands: list[Any]) -> Any:
    """An operation that only moves entries about is run on their numbers."""
    entries: list[Any] = []
    numbered = []
    for operand in operands:
        if operand.dtype.kind in "iu":  # indices
            numbered.append(operand)
        else:
            numbered.append(np.arange(len(entries), len(entries) + operand.size, 1.0).reshape(operand.shape))
            entries += [*np.asarray(operand).flat]
    table, places = np.array(entries, object), equation.primitive.bind(*numbered, **equation.params)
    return [table[np.asarray(each, int)] for each in jax.tree.leaves(places)]


def _contracted(left: Any, right: Any, summed: Any, batched: Any) -> Any:
    letters = [[*ascii_letters[: left.ndim]], [*ascii_letters[left.ndim : left.ndim + right.ndim]]]
    for a, b in [*zip(*summed, strict=True), *zip(*batched, strict=True)]:
        letters[1][b] = letters[0][a]
    free = [letter for letter in letters[0] + letters[1] if (letter in letters[0]) != (letter in letters[1])]
    result = [*(letters[0][a] for a in batched[0]), *free]
    subscripts = "{},{}->{}".format(*map("".join, [*letters, result]))
    return np.einsum(subscripts, np.asarray(left, object), np.asarray(right, object))
