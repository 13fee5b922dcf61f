"""Angles that are linear in the inputs, but not in the parameters."""

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from sympy import Abs, Mod, cos, exp, floor, log, sin

import cqnn
from cqnn import fourier

a, b, c, x = sympy.symbols("a b c x")
PARAMS = np.array([0.7312, 0.4147, 0.9371])
Q = cirq.q(0)


def network(*angles):
    gates = ((cirq.ry, cirq.rx)[index % 2](angle)(Q) for index, angle in enumerate(angles))
    return cqnn.QNN.from_cirq(cirq.Circuit(gates), cirq.Z(Q) + cirq.X(Q), [x], [a, b, c])


UNRELATED = [
    (a * (x - b), c, exp(a) * x),
    (exp(a) * x, b, exp(a) * x, c * b, 2 * exp(a) * x),
    (a * b * x, c, a * x, c**2, b * x + Mod(c, 2) ** 3),
    (x, a * b, -x, -a * b, x / c),
    (log(a) * x + b, sin(b), x + sin(b)),
]
RELATED = [
    (sin(a) ** 2 * x, b, cos(a) ** 2 * x, c, x),
    (Abs(a) * x, b, a * x),
    ((a + b) ** 2 * x, c, (a - b) ** 2 * x, c, 4 * a * b * x),
    (floor(a) * x + x, b, x),
]


@pytest.mark.parametrize("angles", UNRELATED + RELATED, ids=str)
def test_the_spectrum_gives_back_the_outputs(angles):
    net, rows = network(*angles), np.linspace(-9, 9, 21)
    terms = fourier.spectrum(net, PARAMS)
    series = np.exp(1j * rows[:, None] * terms.frequencies[:, 0]) @ terms.coefficients
    assert_allclose(series, net.predict(PARAMS, rows), atol=1e-12)


@pytest.mark.parametrize("angles", UNRELATED, ids=str)
def test_counts_are_those_of_the_network_at_generic_values(angles):
    net = network(*angles)
    assert fourier.count(net) == len(fourier.spectrum(net.bind(np.ones(3, bool), PARAMS), []).frequencies)


@pytest.mark.parametrize("angles", RELATED, ids=str)
def test_factors_with_a_hidden_relation_are_not_counted(angles):
    with pytest.raises(ValueError, match="change independently"):
        fourier.count(network(*angles))


@pytest.mark.parametrize(
    ("angles", "directions"), [((x, a * b), 1), ((x + a * b, c), 2), ((exp(a) * x,), 0), ((x + a, a**2), 1)]
)
def test_tunability_counts_parameters_and_not_their_formulas(angles, directions):
    assert fourier.tunability(network(*angles)).directions == directions


def test_coefficients_for_sets_with_different_frequencies():
    sets = [[0, 0.3, 0], [np.log(2), 0.3, 0]]
    found = fourier.coefficients(network(exp(a) * x), sets, [[1], [2]])
    assert_allclose(found, np.eye(2) * (1 - 1j) / 2, atol=1e-14)


def test_an_angle_that_is_not_linear_in_the_inputs_is_refused_by_name():
    with pytest.raises(ValueError, match=r"tanh\(b\*x\) has no finite Fourier series"):
        fourier.spectrum(network(sympy.tanh(b * x)), PARAMS)
