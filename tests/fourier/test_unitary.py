import itertools

import cirq
import numpy as np
import pytest
import sympy

from cqnn import QNN, fourier
from tests.fourier.cases import scaled_model
from tests.oracles import random_case

ONE, X, Y, Z = cirq.PAULI_BASIS.values()
OMEGA, BETA, ALPHA = PARAMS = [0.7, 0.2, 0.4]


def test_one_layer_has_the_matrices_of_equation_11():
    terms = fourier.unitary_expansion(QNN(1, 1), PARAMS)
    plus, minus = np.cos(ALPHA) + np.sin(ALPHA), np.cos(ALPHA) - np.sin(ALPHA)
    np.testing.assert_allclose(terms.frequencies, [[OMEGA], [-OMEGA]])
    np.testing.assert_allclose(
        terms.matrices[0], np.array([[minus, -plus], [-minus, plus]]) / 2 * np.exp(1j * BETA)
    )
    np.testing.assert_allclose(
        terms.matrices[1], np.array([[plus, minus], [plus, minus]]) / 2 * np.exp(-1j * BETA)
    )


@pytest.mark.parametrize("encoding", ["x", "y"])
def test_the_series_and_its_layers_give_cirqs_unitary(encoding):
    net, x = QNN(2, 3, 2, encoding=encoding), [0.3, -1.2]
    params = net.random_params(seed=0)
    terms, unitary = fourier.unitary_expansion(net, params), net.circuit(params, x).unitary()
    assert repr(terms) == "<UnitaryExpansion: 64 matrices of 8 × 8>"
    np.testing.assert_allclose(terms(x), unitary, atol=1e-12)
    first, second = (fourier.unitary_expansion(net, params, layer=layer)(x) for layer in range(2))
    np.testing.assert_allclose(
        first, QNN(1, 3, 2, encoding=encoding).circuit(params[:12], x).unitary(), atol=1e-12
    )
    np.testing.assert_allclose(second @ first, unitary, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_any_circuit_in_a_models_units(seed):
    model, x = scaled_model(random_case(seed, n_gates=4, nonlinear=False).network()), [31.0, 44.0]
    expected = model.net.circuit(model.params, model.scaled_inputs([x])[0]).unitary()
    np.testing.assert_allclose(fourier.unitary_expansion(model)(x), expected, atol=1e-10)


def test_each_layer_keeps_its_own_phase():
    (x, w), (a, b) = sympy.symbols("x w"), cirq.LineQubit.range(2)
    layers = [[cirq.X(a) ** (w * x), cirq.CZ(a, b) ** w], [cirq.Z(b) ** x, cirq.H(b) ** w]]
    net = QNN.from_cirq(cirq.Circuit(map(cirq.Circuit, layers)), inputs=[x], params=[w])
    for index, layer in enumerate(layers):
        expected = cirq.resolve_parameters(cirq.Circuit(layer), {x: 0.3, w: 0.7}).unitary([a, b])
        np.testing.assert_allclose(
            fourier.unitary_expansion(net, [0.7], layer=index)(0.3), expected, atol=1e-12
        )


def test_the_superoperators_of_equations_36_to_38():
    zero, plus, minus = (fourier.superoperator(QNN(1, 1), PARAMS, layer=0, pattern=a) for a in (0, 2, -2))
    raised = np.exp(2j * BETA) / 2 * (np.cos(2 * ALPHA) * Z - np.sin(2 * ALPHA) * X - 1j * Y)
    pairs = [
        (zero(X), np.sin(2 * ALPHA) * Z + np.cos(2 * ALPHA) * X),
        (zero(ONE), ONE),
        (zero(Y), 0),
        (plus(X), 0),
    ]
    for got, expected in [*pairs, (plus(Z), raised), (plus(Y), 1j * raised), (minus(Z), raised.conj().T)]:
        np.testing.assert_allclose(got, expected, atol=1e-15)
    np.testing.assert_allclose(np.tensordot(plus.matrix[:, 3], [ONE, X, Y, Z], 1), raised, atol=1e-15)


def test_the_recursion_gives_every_coefficient():
    net = QNN(2, 2)
    params = net.random_params(seed=0)
    for first, second in itertools.product(itertools.product((-2, 0, 2), repeat=2), repeat=2):
        inner = fourier.superoperator(net, params, layer=1, pattern=second)(net.observable().matrix())
        operator = fourier.superoperator(net, params, layer=0, pattern=first)(inner)
        assert operator[0, 0] == pytest.approx(
            fourier.harmonic(net, params, [first, second]).coefficient, abs=1e-14
        )


def test_refusals():
    with pytest.raises(fourier.TooLargeError, match="4,294,967,296 matrices on 4 qubits"):
        fourier.unitary_expansion(QNN(8, 4), np.ones(96))
    with pytest.raises(ValueError, match="layer must be below 1"):
        fourier.superoperator(QNN(1, 1), PARAMS, layer=1, pattern=0)
    with pytest.raises(ValueError, match=r"operator must have shape \(2, 2\)"):
        fourier.superoperator(QNN(1, 1), PARAMS, layer=0, pattern=0)(np.eye(4))
