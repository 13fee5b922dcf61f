"""Derivatives of networks whose angles and weights are formulas of parameters, against mpmath."""

import cirq
import mpmath
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose

import cqnn
from cqnn.program.taylor import along_tangents
from tests.angle_cases import PARAMS, X, a, b, c, x, y
from tests.oracles import CirqEngine

ORDERS = [(0, 0), (1, 0), (1, 1), (0, 3), (2, 2), (4, 0)]
ANGLES = ["a*(x - b)*y", "tanh(a*x + y)", "acos(a*x*y)", "x**a*Abs(y - 2*b)", "exp(-(x - a)**2/b**2) + y"]
ANGLES += ["Mod(7*a*x, b)*Max(a*y, x)", "besselj(1, a*x)*y", "exp(a)*sin(x) + y/b"]


def network(angle):
    """With its output as a function of (a, b, c, x, y)."""
    q, other, weight = cirq.LineQubit.range(2), sympy.exp(c) * y, sympy.sqrt(b + c)
    circuit = cirq.Circuit(cirq.ry(angle)(q[0]), cirq.CNOT(*q), cirq.rx(other)(q[1]))
    net = cqnn.QNN.from_cirq(
        circuit, cqnn.Observable.from_terms([([(q[1], "Z")], weight)]), [x, y], [a, b, c]
    )
    return net, sympy.lambdify([a, b, c, x, y], weight * sympy.cos(angle) * sympy.cos(other), "mpmath")


def derivative(function, orders):
    with mpmath.workdps(25):
        return float(mpmath.diff(function, [*PARAMS, *X[0]], [*map(int, orders)]))


@pytest.mark.parametrize("angle", ANGLES)
def test_derivatives_in_the_inputs_with_their_gradients(angle):
    net, output = network(sympy.sympify(angle))
    steps, derived = np.eye(6, 5, -1), net.derivatives(ORDERS)
    exact = [[derivative(output, np.array([0, 0, 0, *orders]) + step) for step in steps] for orders in ORDERS]
    found = [call(PARAMS, X[:1])[0] for call in (derived.predict, derived.jacobian, derived.input_gradient)]
    assert_allclose(np.column_stack(found), exact, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("engine", ["native", CirqEngine()], ids=["native", "shift"])
@pytest.mark.parametrize("angle", ANGLES[:3])
def test_derivatives_along_tangents(angle, engine):
    net, output = network(sympy.sympify(angle))
    once = along_tangents(net.program, params=True, inputs=True)
    twice = cqnn.QNN.from_program(along_tangents(once, params=True, inputs=False))
    u, v = np.random.default_rng(0).normal(size=(2, 5))
    point, v[3:] = np.append(PARAMS, X[0]), 0
    with mpmath.workdps(25):
        exact = mpmath.diff(lambda s, t: output(*(point + u * s + v * t)), (0, 0), (1, 1))
    found = twice.predict([*PARAMS, *u[:3], *v[:3]], [[*X[0], *u[3:]]], engine)
    assert_allclose(found, float(exact), rtol=1e-10)


def test_a_trained_power_has_derivatives_at_zero():
    net, _ = network(x**a)
    assert_allclose(net.derivatives([(1, 0), (2, 0)]).predict([2.5, 1, 0], [[0, 0]]), 0, atol=1e-15)
