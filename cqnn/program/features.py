"""Values and slopes of expressions of the inputs: by NumPy, and by sympy in the rows where NumPy may err."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._support.lazy import sympy
from .._support.validation import Array

_DIGITS, _STEPS_IN_ONE = 80, 10**30
_MAX_EXACT_ARGUMENT = 10_000  # beyond it, sympy's functions might never finish

_RELIABLE = """
    Mod Heaviside SingularityFunction erf erfc erf2 erfi erfinv erfcinv gamma polygamma beta
    lowergamma uppergamma
    Si Ei fresnels fresnelc airyai airybi airyaiprime airybiprime legendre chebyshevt chebyshevu laguerre
"""


@cache
def _domains() -> dict[type, Any]:
    """Where NumPy and SciPy compute what sympy means.

    Other elementary functions are right everywhere, and other special functions are left to sympy.
    """
    return {
        **{getattr(sympy, name): lambda *_: True for name in _RELIABLE.split()},
        **dict.fromkeys([sympy.besselj, sympy.bessely, sympy.besseli, sympy.besselk], lambda n, _: n > -10),
        **dict.fromkeys([sympy.jn, sympy.yn], lambda n, x: (n >= 0) & (n % 1 == 0) & (x >= 0)),
        **dict.fromkeys([sympy.factorial, sympy.loggamma, sympy.Ci], lambda x: x >= 0),
        sympy.binomial: lambda n, k: abs(n) + abs(k) < 100,
        sympy.factorial2: lambda n: n % 1 == 0,
        sympy.LambertW: lambda x, branch=0: (x > -1 / np.e) & ((branch == 0) | ((branch == -1) & (x < 0))),
        sympy.zeta: lambda _, shift=1: shift > 0,
        sympy.harmonic: lambda n, *_: n >= 0,
        sympy.acot: lambda x: x != 0,  # NumPy's zero has a sign
        sympy.atan2: lambda y, x: (y != 0) | (x >= 0),
    }


def input_symbol(index: int) -> sympy.Symbol:
    """The symbol for an input in a feature. Users' own names never reach generated code."""
    return sympy.Symbol(f"x{index}", real=True)


def input_index(symbol: sympy.Symbol) -> int:
    """The inverse of `input_symbol`."""
    return int(symbol.name.removeprefix("x"))


def inputs_of(feature: sympy.Basic) -> list[int]:
    """The indices of the inputs that it depends on."""
    return sorted(map(input_index, feature.free_symbols))


@lru_cache(maxsize=4096)
def evaluator(feature: sympy.Expr, slope_in: int | None = None) -> Callable[[Array], Array]:
    """A function of X for a feature, or for its slope in one input.

    A slope that does not exist is not finite. Nor is a value that is not real, and the rows after such a
    value are not to be used.
    """
    try:
        formula = feature if slope_in is None else derivative(feature, input_symbol(slope_in))
        with np.errstate(all="ignore"):
            _computed(formula, np.ones((2, max(inputs_of(feature), default=0) + 1)))
    except Exception as error:  # sympy and the code that it writes fail in many ways
        what = "a non-linear term" if slope_in is None else f"the derivative of {feature}"
        raise ValueError(
            f"{what} must be made of functions that NumPy can compute ({error!s:.120})"
        ) from None
    if slope_in is None:
        return partial(_values, feature)
    return partial(_slopes, feature, slope_in, formula, feature.atoms(sympy.Eq, sympy.Ne))


@np.errstate(all="ignore")
def _values(feature: sympy.Expr, X: Array) -> Array:
    values, doubtful = _estimates(feature, X)
    for row in np.flatnonzero(doubtful):
        with suppress(Exception):  # sympy has many ways to say that there is no value
            values[row] = _real(_exact(feature, _point(feature, X[row])))
        if not np.isfinite(values[row]):
            break
    return values


@np.errstate(all="ignore")
def _slopes(
    feature: sympy.Expr, index: int, formula: sympy.Expr, equations: set[sympy.Rel], X: Array
) -> Array:
    """The formula may read 0·∞ where there is a slope, and knows nothing of a case for a single point."""
    slopes, doubtful = _estimates(formula, X)
    for equation in equations:
        doubtful |= _computed(equation.lhs, X) == _computed(equation.rhs, X)
    if not doubtful.any():
        return slopes
    rows = np.flatnonzero(doubtful & ~np.isinf(slopes))
    X, step = X[rows], np.zeros((len(rows), X.shape[1]))
    step[:, index] = 1e-4 * np.where(X[:, index], np.abs(X[:, index]), 1)
    (below, _), (here, unsure), (above, _) = (_estimates(feature, X + side * step) for side in (-1, 0, 1))
    flat = (below == here) & (here == above)
    slopes[rows[flat]] = 0
    for row, point in zip(rows[unsure | ~flat], X[unsure | ~flat], strict=True):
        with suppress(Exception):
            slopes[row] = _exact_slope(feature, index, frozenset(_point(feature, point).items()))
    return slopes


def _estimates(expression: sympy.Expr, X: Array) -> tuple[Array, NDArray[np.bool_]]:
    """NumPy's values, NaN where they are not to be used, and the rows in which sympy may know better."""
    computed, risk = _computed(expression, X), _risk(expression, X)
    values = np.where((computed.imag == 0) & ~np.isnan(risk), computed.real, np.nan).astype(float, copy=False)
    return values, ~np.isfinite(values + risk)


def _risk(expression: sympy.Basic, X: Array) -> Any:
    """For each row: NaN if some part has no reliable value, else ∞ if some part overflows, else 0."""
    if isinstance(expression, sympy.Piecewise):
        risk: Any = np.nan
        for case, condition in reversed(expression.args):
            risk = _risk(condition, X) + np.where(_computed(condition, X), _risk(case, X), risk)
        return risk
    if _is_polynomial(expression) or hasattr(expression, "limits"):  # the parts of a sum have its index too
        return 0.0
    risk = sum(_risk(part, X) for part in expression.args)
    if not isinstance(expression, sympy.Add | sympy.Mul):  # these two hide no NaN or ∞
        for part in expression.args:
            if not _is_polynomial(part):
                sizes = np.abs(_computed(part, X))
                risk = risk + np.where(np.isfinite(sizes), 0, sizes)
    if domain := _domains().get(type(expression)):
        return np.where(domain(*(_computed(part, X).real for part in expression.args)), risk, np.nan)
    elementary = type(expression).__module__.startswith("sympy.functions.elementary")
    return np.nan if isinstance(expression, sympy.Function) and not elementary else risk


@lru_cache(maxsize=4096)
def _is_polynomial(expression: sympy.Basic) -> bool:
    if isinstance(expression, sympy.Pow):
        return bool(expression.exp.is_Integer and expression.exp > 0) and _is_polynomial(expression.base)
    simple = isinstance(expression, sympy.Add | sympy.Mul | sympy.Atom)
    return simple and all(map(_is_polynomial, expression.args))


def _computed(expression: sympy.Basic, X: Array) -> NDArray[Any]:
    inputs, function = _lambdified(expression)
    column = np.asarray(function(*(X[:, index] for index in inputs)))
    return column if column.shape == (len(X),) else np.broadcast_to(column, len(X))


@lru_cache(maxsize=16384)
def _lambdified(expression: sympy.Basic) -> tuple[list[int], Callable[..., Any]]:
    # sympy prints a float with 15 digits unless it is told of more, and NumPy's integers have 64 bits.
    floats = [n for n in expression.atoms(sympy.Float, sympy.Integer) if n.is_Float or abs(n) >= 2**63]
    exact, inputs = expression.xreplace({n: sympy.Float(n, 17) for n in floats}), inputs_of(expression)
    return inputs, sympy.lambdify([*map(input_symbol, inputs)], exact, ["scipy", "numpy"])


def derivative(expression: sympy.Expr, symbol: sympy.Symbol) -> sympy.Expr:
    """The derivative away from jumps, as autodiff frameworks define it."""
    smooth = expression.replace(sympy.Mod, lambda a, b: a - b * sympy.floor(a / b))
    smooth = smooth.replace(sympy.frac, lambda a: a - sympy.floor(a))
    smooth = smooth.replace(sympy.sign, lambda a: sympy.sign(a) if a.is_real else a / sympy.Abs(a))
    steps = {step: sympy.Dummy(real=True) for step in smooth.atoms(sympy.floor, sympy.ceiling, sympy.sign)}
    slope = smooth.xreplace(steps).diff(symbol).xreplace({dummy: step for step, dummy in steps.items()})
    return slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)


def _point(feature: sympy.Expr, row: Array) -> dict[sympy.Symbol, sympy.Expr]:
    return {symbol: sympy.Float(row[input_index(symbol)], _DIGITS) for symbol in feature.free_symbols}


def _exact(expression: sympy.Basic, point: dict[sympy.Symbol, sympy.Expr]) -> Any:
    """Its value to many digits, from the inside out."""
    if isinstance(expression, sympy.Piecewise):
        return next(_exact(case, point) for case, condition in expression.args if _exact(condition, point))
    if isinstance(expression, sympy.Float):
        return sympy.Float(expression, _DIGITS)
    if not expression.args:
        return point.get(expression, expression)
    parts = [_exact(part, point) for part in expression.args]
    arguments = parts[1:] if isinstance(expression, sympy.Pow) else parts
    huge = any(isinstance(part, sympy.Expr) and abs(part) > _MAX_EXACT_ARGUMENT for part in arguments)
    any_size = sympy.Add, sympy.Mul, sympy.log, sympy.Abs, sympy.Max, sympy.Min, sympy.Rel
    never_exact = sympy.jn, sympy.yn, sympy.lowergamma, sympy.uppergamma  # at x < 0, sympy errs or hangs
    if isinstance(expression, never_exact) or (huge and not isinstance(expression, any_size)):
        raise ArithmeticError("sympy cannot be asked for this value")
    value = expression.func(*parts)
    return value.evalf(_DIGITS) if isinstance(value, sympy.Expr) else value


@lru_cache(maxsize=4096)
def _exact_slope(feature: sympy.Expr, index: int, coordinates: frozenset[tuple[Any, Any]]) -> float:
    """The slope on both sides, if they agree."""
    point, symbol = dict(coordinates), input_symbol(index)
    step, here = (abs(point[symbol]) or sympy.S.One) / _STEPS_IN_ONE, _exact(feature, point)
    left, right = (
        complex((_exact(feature, point | {symbol: point[symbol] + move}) - here) / move)
        for move in (-step, step)
    )
    if not abs(left - right) <= 1e-9 * (1 + abs(right)):
        raise ArithmeticError("the slopes on the two sides differ")
    return (left + right).real / 2


def _real(value: sympy.Expr) -> float:
    number = complex(value)
    if not abs(number.imag) <= 1e-40 * (1 + abs(number.real)):
        raise ArithmeticError("the value is not real")
    return number.real
