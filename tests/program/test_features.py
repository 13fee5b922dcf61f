import cirq
import mpmath
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from sympy import Abs, Eq, Max, Min, Piecewise, exp, gamma, log, sin, sqrt

import cqnn
from cqnn.program.features import evaluator, input_symbol

x, y = sympy.symbols("x y")
POINTS = [-170.5, -30.25, -3.0, -2.5, -0.3, 0.4, 1.0, 1.7, 25.5, 171.5]
ONE_ARGUMENT = """
    exp log sqrt sin cos tan cot sec csc sinc asin acos atan acot asec acsc sinh cosh tanh coth sech csch
    asinh acosh atanh acoth asech acsch erf erfc erfi erfinv gamma loggamma factorial digamma harmonic
    LambertW Si Ci Ei fresnels fresnelc airyai airybi zeta
"""
TWO_ARGUMENTS = "atan2 besselj bessely besseli besselk binomial beta zeta rf ff"


def network(angle):
    return cqnn.QNN.from_cirq(cirq.Circuit(cirq.ry(angle)(cirq.q(0))), cirq.X(cirq.q(0)), inputs=[x, y])


def reference(function, point):
    """mpmath's value, or NaN if that is not a real float."""
    try:
        with mpmath.workdps(40):
            value = complex(function(mpmath.mpf(point)))
    except (ValueError, ZeroDivisionError):
        return np.nan
    return value.real if np.isfinite(value) and abs(value.imag) < 1e-25 * (1 + abs(value)) else np.nan


@pytest.mark.parametrize(
    ("name", "place"),
    [(name, None) for name in ONE_ARGUMENT.split()]
    + [(name, place) for name in TWO_ARGUMENTS.split() for place in (0, 1)],
)
def test_functions_agree_with_mpmath_or_have_no_value(name, place):
    def called(library, argument):
        function = getattr(library, name, None) or getattr(library, name.lower())
        return function(*{None: [argument], 0: [argument, 2], 1: [2, argument]}[place])

    feature, compared = called(sympy, input_symbol(0)), 0
    for point in POINTS:
        value = evaluator(feature)(np.array([[point]]))[0]
        if np.isfinite(value):
            assert value == pytest.approx(reference(lambda t: called(mpmath, t), point), rel=1e-9, abs=1e-13)
            compared += 1
    assert compared >= 2


@pytest.mark.parametrize(
    ("angle", "point", "value", "slope"),
    [
        (sympy.factorial(x), -0.3, 1.298055332647558, -1.5836580798332287),
        (sqrt(Max(x, 0)), -1.5, 0, 0),
        (sqrt(Max(x, 0)), 4, 2, 0.25),
        (sympy.acos(Min(x, 1)), 3, 0, 0),
        (sqrt(x + Abs(x)), -1, 0, 0),
        (sqrt(x * sympy.Heaviside(x)), -1, 0, 0),
        (sqrt(sympy.floor(x)), 0.5, 0, 0),
        (sqrt(x * y), 2, 0, 0),
        (sqrt(Piecewise((x, x > 0), (0, True))), -1, 0, 0),
        (Piecewise((0, x <= 0), (1, log(x) > 1), (sqrt(x), True)), -1, 0, 0),
        (Piecewise((1, Eq(x, 0)), ((exp(x) - 1) / x, True)), 0, 1, 0.5),
        (sympy.sinc(x), 0, 1, 0),
        (sympy.LambertW(x), 0, 0, 1),
        (x * sqrt(Abs(x)), 0, 0, 0),
        (sympy.re(sympy.sign(x + sympy.I)), 0.75, 0.6, 0.512),
        (Abs(sqrt(x)), -4, 2, -0.25),
        (log(1 + exp(x)), 800, 800, 1),
        (1 / (1 + exp(-x)), -800, 0, 0),
        (1 / (1 + exp(-x)), -1e9, 0, 0),
        (gamma(x) / gamma(x + 1), 171, 1 / 171, -1 / 171**2),
        (sympy.atan2(-x, -1 - y) / 2, 0, np.pi / 2, 0.5),
    ],
    ids=str,
)
def test_values_and_slopes_where_the_plain_formula_fails(angle, point, value, slope, tmp_path):
    cqnn.save(network(angle), tmp_path / "model.json", params=[])
    for net in (network(angle), cqnn.load(tmp_path / "model.json").net):
        assert_allclose(net.predict([], [[point, 0]]), np.sin(value), atol=1e-12)
        assert_allclose(net.input_gradient([], [[point, 0]])[0, 0], np.cos(value) * slope, atol=1e-12)


@pytest.mark.parametrize(
    "angle",
    [
        sympy.factorial(2 * x),
        sympy.Ci(x),
        sympy.loggamma(x),
        sympy.jn(y + 0.5, x),
        sympy.Heaviside(sqrt(x)),
        sympy.Heaviside(sympy.LambertW(x)),
        Piecewise((1, log(x) > 0), (2, True)),
        sin(exp(exp(exp(-1000 * x)))),
    ],
    ids=str,
)
def test_a_value_that_is_not_real_is_refused(angle):
    with pytest.raises(ValueError, match=r"real and finite.*row 0"):
        network(angle).predict([], np.tile([-0.5, 0], (100_000, 1)))


def test_a_slope_that_does_not_exist_is_not_finite():
    for angle in (sqrt(x), sqrt(Max(x, 0)), sqrt(x**2 + y**2)):
        assert not np.isfinite(network(angle).input_gradient([], [[0, 0]])[0, 0])
