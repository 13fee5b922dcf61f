"""From users' sympy to a `Problem`."""

from collections.abc import Iterable, Mapping
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from .._support.validation import finite_array
from ..program.features import evaluator, input_symbol
from .problem import Box, Function, Problem, Relation, Term

_MOST_INPUTS = 10
_DERIVATIVES = (AppliedUndef, sympy.Derivative, sympy.Subs)


class _Written(NamedTuple):
    """An equation or a condition, with its text for messages."""

    text: str
    left: sympy.Expr
    right: sympy.Expr

    @property
    def expression(self) -> sympy.Expr:
        return self.left - self.right


class _Reading(NamedTuple):
    """An unknown's derivative as it was written: an order and a value for each of its arguments."""

    function: Any
    orders: tuple[int, ...]
    arguments: tuple[sympy.Expr, ...]


def read(equations: Any, conditions: Any, domain: Any) -> Problem:
    """Check and translate the arguments of `solve`."""
    inputs, box = _domain(domain)
    laws, limits = _expressions("equations", equations), _expressions("conditions", conditions)
    unknowns = _unknowns(laws, inputs)
    return Problem(
        inputs,
        unknowns,
        box,
        tuple(_relation(written, inputs, unknowns, box) for written in laws),
        tuple(_relation(written, inputs, unknowns, box) for written in limits),
    )


def read_guess(guess: Any, problem: Problem) -> Function:
    """A function from one expression of the inputs for each unknown."""
    given = list(guess) if isinstance(guess, list | tuple) else [guess]
    if len(given) != len(problem.unknowns):
        raise ValueError(f"guess must have one expression for each of {list(problem.unknowns)}; got {guess}")
    names, columns = {symbol: input_symbol(index) for index, symbol in enumerate(problem.inputs)}, []
    for item in given:
        expression = sympy.Float(item) if isinstance(item, Real) else item
        if not isinstance(expression, sympy.Expr) or not expression.free_symbols <= names.keys():
            raise TypeError(f"guess must be numbers or sympy expressions of {list(names)}; got {item!r}")
        columns.append(evaluator(expression.xreplace(names)))
    return lambda X: finite_array("guess", np.column_stack([column(X) for column in columns]))


def _relation(
    written: _Written, inputs: tuple[sympy.Symbol, ...], unknowns: tuple[sympy.Expr, ...], box: Box
) -> Relation:
    text, expression = written.text, written.expression
    if strays := expression.free_symbols - set(inputs):
        stray = min(strays, key=str)
        twin = str(stray) in map(str, inputs)
        remedy = "the domain's has other assumptions" if twin else "give it a value with .subs"
        raise ValueError(f"{text} has the symbol {stray}, which is not in the domain; {remedy}")
    if expression.has(sympy.Integral):
        raise ValueError(f"{text} has an integral; make that a further unknown, with its own equation")
    if expression.has(sympy.I):
        raise ValueError(f"{text} is complex; write its real and imaginary parts as a system")
    names = {symbol: input_symbol(index) for index, symbol in enumerate(inputs)}
    symbols: dict[Term, sympy.Symbol] = {}
    replacements = dict(names)
    for found in _derivatives(expression):
        term = _term(text, _reading(found), inputs, unknowns, names)
        _check_inside(text, term, inputs, box)
        replacements[found] = symbols.setdefault(term, input_symbol(len(inputs) + len(symbols)))
    if not symbols:
        raise ValueError(f"{text} must have an unknown function in it")
    formula = expression.xreplace(replacements)
    try:
        evaluator(formula)
    except ValueError as error:
        raise ValueError(f"{text} cannot be computed: {error}") from None
    return Relation(text, formula, tuple(symbols))


def _domain(domain: Any) -> tuple[tuple[sympy.Symbol, ...], Box]:
    if not isinstance(domain, Mapping) or not domain or not all(isinstance(s, sympy.Symbol) for s in domain):
        raise TypeError(f"domain must map sympy symbols to ranges, as in {{x: (0, 1)}}; got {domain!r}")
    if len(domain) > _MOST_INPUTS:
        raise ValueError(f"domain may have {_MOST_INPUTS} inputs; got {len(domain)}")
    ranges = []
    for symbol, ends in domain.items():
        try:
            low, high = map(float, ends)
        except (TypeError, ValueError):
            raise TypeError(f"the range of {symbol} must be two numbers; got {ends!r}") from None
        if not 0 < high - low < np.inf:
            raise ValueError(f"the range of {symbol} must be finite, with the lower end first; got {ends!r}")
        ranges.append((low, high))
    return tuple(domain), Box(*np.array(ranges).T)


def _expressions(name: str, given: Any) -> list[_Written]:
    if isinstance(given, Mapping):  # as dsolve takes its conditions
        given = [sympy.Eq(*pair) for pair in given.items()]
    elif isinstance(given, sympy.Eq) and isinstance(given.lhs, sympy.MatrixBase):
        given = given.lhs - given.rhs
    elif isinstance(given, str) or not isinstance(given, Iterable | sympy.MatrixBase):
        given = [] if given is None else [given]
    found = []
    for index, item in enumerate(given):
        if isinstance(item, bool | sympy.logic.boolalg.BooleanAtom) or (
            isinstance(item, sympy.Expr) and item.is_number and not item.has(*_DERIVATIVES)
        ):
            raise ValueError(
                f"{name}[{index}] is just {item}. Write Eq(a, b) and not a == b, and write a derivative at a "
                "point as u(x).diff(x).subs(x, 0), since u(0).diff(x) is 0"
            )
        if not isinstance(item, sympy.Eq | sympy.Expr):
            raise TypeError(f"{name} must be sympy equations, or expressions that should be 0; got {item!r}")
        left, right = item.args if isinstance(item, sympy.Eq) else (item, sympy.S.Zero)
        text = f"{_shortened(left)} = {_shortened(right)}"
        found.append(_Written(text, left.doit(integrals=False), right.doit(integrals=False)))
    return found


def _shortened(expression: sympy.Expr) -> str:
    text: str = sympy.sstr(expression, full_prec=False)
    return text if len(text) <= 100 else text[:97] + "..."


def _derivatives(expression: sympy.Basic) -> list[sympy.Expr]:
    """The unknowns and their derivatives in an expression, in an order that does not depend on hashes."""
    if isinstance(expression, _DERIVATIVES):
        return [expression]
    return list(sympy.ordered({found for part in expression.args for found in _derivatives(part)}))


def _reading(written: sympy.Expr) -> _Reading:
    if isinstance(written, AppliedUndef):
        return _Reading(written.func, (0,) * len(written.args), written.args)
    if not isinstance(written, _DERIVATIVES):
        raise ValueError(f"sympy cannot differentiate {written}; try real=True for its symbols and functions")
    function, orders, arguments = _reading(written.expr)
    if isinstance(written, sympy.Subs):
        values = dict(zip(written.variables, written.point, strict=True))
        return _Reading(function, orders, tuple(argument.xreplace(values) for argument in arguments))
    more = (written.variables.count(argument) for argument in arguments)
    return _Reading(function, tuple(map(sum, zip(orders, more, strict=True))), arguments)


def _unknowns(equations: list[_Written], inputs: tuple[sympy.Symbol, ...]) -> tuple[sympy.Expr, ...]:
    """In the equations' order if each differentiates its own unknown on the left, and otherwise by name."""
    readings = [_reading(found) for equation in equations for found in _derivatives(equation.expression)]
    functions = sorted({reading.function for reading in readings}, key=str)
    if len(functions) != len(equations) or not equations:
        raise ValueError(
            f"there must be one equation for each unknown function; got {len(equations)} for {functions}"
        )
    lefts = [{r.function for r in map(_reading, _derivatives(e.left)) if any(r.orders)} for e in equations]
    subjects = [function for left in lefts for function in left]
    if all(lefts) and sorted(subjects, key=str) == functions:
        functions = subjects
    unknowns = []
    for function in functions:
        uses = [reading.arguments for reading in readings if reading.function == function]
        whole = [use for use in uses if len(use) == len(inputs) and set(use) == set(inputs)]
        if not whole:
            raise ValueError(
                f"each unknown must be a function of the domain's symbols, {list(inputs)}, with the same "
                f"assumptions; got {function(*uses[0])}"
            )
        unknowns.append(function(*whole[0]))
    return tuple(unknowns)


def _term(
    text: str,
    reading: _Reading,
    inputs: tuple[sympy.Symbol, ...],
    unknowns: tuple[sympy.Expr, ...],
    names: dict[sympy.Symbol, sympy.Symbol],
) -> Term:
    """The reading, with its arguments in the domain's order."""
    function, orders, arguments = reading
    index = next((index for index, unknown in enumerate(unknowns) if unknown.func == function), None)
    if index is None or len(arguments) != len(inputs) or any(a.has(AppliedUndef) for a in arguments):
        raise ValueError(f"{text} has {function(*arguments)}, where the unknowns are {list(unknowns)}")
    positions = [unknowns[index].args.index(symbol) for symbol in inputs]
    place = (arguments[p].xreplace(names) for p in positions)
    return Term(
        index,
        tuple(orders[p] for p in positions),
        tuple(sympy.Float(float(value)) if value.is_number else value for value in place),
    )


def _check_inside(text: str, term: Term, inputs: tuple[sympy.Symbol, ...], box: Box) -> None:
    corners = np.array(list(product(*zip(*box, strict=True))))
    slack = 1e-9 * box.radius + 4 * np.spacing(np.abs(box).max(axis=0))
    points = term.points(corners)
    outside = np.argwhere(~((box.low - slack <= points) & (points <= box.high + slack)))
    if len(outside):
        row, axis = outside[0]
        raise ValueError(
            f"{text} needs {inputs[axis]} = {points[row, axis]:.10g}, which is outside its range, "
            f"({box.low[axis]:.10g}, {box.high[axis]:.10g})"
        )
