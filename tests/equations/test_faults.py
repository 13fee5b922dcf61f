"""Problems that `solve` must refuse, or must not call solved."""

import pytest
import sympy
from sklearn.exceptions import ConvergenceWarning
from sympy import Eq, cos, exp, pi, sin

import cqnn

x, t, k = sympy.symbols("x t k")
u, v = sympy.symbols("u v", cls=sympy.Function)
LINE, SQUARE = {x: (0, 1)}, {x: (0, 1), t: (0, 1)}
SLOPE, BEND = u(x).diff(x), u(x).diff(x, 2)
GROWTH, HEAT = SLOPE - u(x), u(x, t).diff(t) - u(x, t).diff(x, 2)


@pytest.mark.parametrize(
    ("equations", "conditions", "domain", "message"),
    [
        (GROWTH, [], LINE, "conditions are missing: .* order 1 in x.* got 0"),
        (BEND + u(x), [u(0) - 1], LINE, "order 2 in x.* got 1"),
        ([SLOPE - v(x), v(x).diff(x) + u(x)], [u(0) - 1], LINE, "order 2 in x.* got 1"),
        (HEAT, [u(0, t), u(1, t) - 1], SQUARE, "order 1 in t.* got 0"),
        (HEAT, [u(x, 0) - sin(2 * pi * x), u(0, t) - u(1, t)], SQUARE, "periodic one needs its derivatives"),
        (GROWTH, [Eq(u(0), 1), Eq(u(0), 2)], LINE, r"contradict each other: u\(0\) = 1 and u\(0\) = 2"),
        (BEND, [u(0) - 1, u(1), u(0) - u(1)], LINE, "contradict each other"),
        (HEAT, [u(x, 0), u(0, t), u(0, t) - t, u(1, t)], SQUARE, "contradict each other"),
        (GROWTH, [u(2) - 1], LINE, "needs x = 2, which is outside"),
        (SLOPE - u(x - 1), [u(0) - 1], LINE, "needs x = -1, which is outside"),
        (GROWTH, [u(0) == 1], LINE, r"conditions\[0\] is just False"),
        (BEND, [u(0) - 1, u(0).diff(x)], LINE, r"conditions\[1\] is just 0"),
        (SLOPE - k * u(x), [u(0) - 1], LINE, "symbol k, which is not in the domain"),
        (SLOPE - v(x), [u(0) - 1], LINE, "one equation for each unknown"),
        (GROWTH, [v(0) - 1], LINE, r"has v\(0\), where the unknowns are"),
        (GROWTH, [u(0) - 1], SQUARE, "function of the domain's symbols"),
        (SLOPE - sympy.I * u(x), [u(0) - 1], LINE, "real and imaginary parts"),
        (GROWTH, [sympy.Integral(u(x), (x, 0, 1)) - 1], LINE, "has an integral"),
        (SLOPE - sympy.sqrt(x - 0.5), [u(0)], LINE, "not real and finite"),
        (BEND - 1 / u(x), [u(0), u(1)], LINE, "pass a guess="),
        (GROWTH, [u(0) - 1], {x: (1, 0)}, "lower end first"),
        (GROWTH, [u(0) - 1], {x: (0, sympy.oo)}, "must be finite"),
    ],
)
def test_a_plain_fault_is_refused(equations, conditions, domain, message):
    with pytest.raises(ValueError, match=message):
        cqnn.solve(equations, conditions, domain)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"equations": "u' = u"}, TypeError, "must be sympy equations"),
        ({"domain": [(0, 1)]}, TypeError, "must map sympy symbols"),
        ({"net": "large"}, TypeError, "net must be a cqnn.QNN"),
        ({"net": cqnn.QNN(1, 1, 2)}, ValueError, "an input for each"),
        ({"net": cqnn.QNN(1, 1, readout=["z_sum", "x_sum"])}, ValueError, "one readout"),
        ({"guess": [1, 2]}, ValueError, "one expression for each"),
        ({"guess": k}, TypeError, "guess must be"),
        ({"tol": 0}, ValueError, "tol must be positive"),
    ],
)
def test_bad_arguments_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        cqnn.solve(**{"equations": GROWTH, "conditions": [u(0) - 1], "domain": LINE} | options)


@pytest.mark.parametrize(
    ("equations", "conditions", "domain", "message"),
    [
        (BEND + u(x), [u(0) - 1, 2 * u(0) - 2], LINE, "condition is missing"),
        (BEND - cos(pi * x), [SLOPE.subs(x, 0), SLOPE.subs(x, 1)], LINE, "condition is missing"),
        (BEND + pi**2 * (u(x) - 1), [u(0) - 1, u(1) - 1], LINE, "condition is missing"),
        (u(x, t).diff(t) - (1 + t) * u(x, t).diff(x, 2), [u(x, 0) - sin(x)], SQUARE, "condition is missing"),
        (BEND + pi**2 * u(x), [u(0), u(1)], LINE, "trivial solution"),
        (BEND + 20 * sin(u(x)), [u(0), u(1)], LINE, "trivial solution.*guess="),
        (GROWTH, [u(0) - 1, u(1) - 5], LINE, "2 conditions .* may contradict"),
        (GROWTH, [u(0) - 1, u(1) - 2.72], LINE, "2 conditions .* may contradict"),
        (HEAT, [u(x, 0) - 1, u(0, t), u(1, t)], SQUARE, "contradict each other at an edge"),
        (BEND + 4 * exp(u(x)), [u(0), u(1)], LINE, "may be no smooth solution"),
        (SLOPE - u(x) ** 2, [u(0) - 2], LINE, "beyond 0.5, where it may blow up"),
    ],
)
def test_what_is_not_solved_says_so(equations, conditions, domain, message):
    with pytest.warns(ConvergenceWarning, match=f"Not converged.*{message}") as caught:
        solution = cqnn.solve(equations, conditions, domain, effort=0.2 if "blow" in message else 0.03)
    assert not solution.converged
    assert [str(warning.message) for warning in caught] == [solution.message]
