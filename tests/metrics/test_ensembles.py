"""Expressibility and entangling capability, against Sim et al., closed forms and Cirq."""

import pickle
from itertools import pairwise

import cirq
import numpy as np
import pytest
import sympy
from scipy.stats import entropy

from cqnn import QNN
from cqnn.fourier import TooLargeError
from cqnn.metrics import entangling_capability, expressibility

QUBITS, PARAMS = cirq.LineQubit.range(4), sympy.symbols("p:8")
a, b = PARAMS[:2]
A, B = QUBITS[:2]


def network(*gates):
    circuit = cirq.Circuit(gates)
    return QNN.from_cirq(circuit, params=sorted(cirq.parameter_symbols(circuit), key=str))


RX = [cirq.rx(angle)(qubit) for angle, qubit in zip(PARAMS, QUBITS, strict=False)]
CIRCUIT_1 = network(RX, [cirq.rz(angle)(qubit) for angle, qubit in zip(PARAMS[4:], QUBITS, strict=True)])
CIRCUIT_9 = network(cirq.H.on_each(QUBITS), [cirq.CZ(*pair) for pair in pairwise(QUBITS)], RX)


@pytest.mark.parametrize(("net", "divergence", "entanglement"), [(CIRCUIT_1, 0.30, 0), (CIRCUIT_9, 0.68, 1)])
def test_the_published_circuits(net, divergence, entanglement):
    figure = expressibility(net, n_pairs=50_000)
    assert figure.stderr < 0.01
    assert figure == pytest.approx(divergence, abs=0.04)  # theirs have the error of 5,000 pairs, 0.02
    assert entangling_capability(net) == pytest.approx(entanglement, abs=1e-14)


def test_unconnected_qubits_are_as_expressive_apart_as_together(monkeypatch):
    net = QNN(2, 7, entangle="none")
    apart = expressibility(net, 0.3, n_pairs=300)
    monkeypatch.setattr("cqnn.metrics.ensembles.independent_parts", lambda program: [program])
    assert apart == pytest.approx(expressibility(net, 0.3, n_pairs=300), rel=1e-12)


def test_a_circle_of_states():
    edges = np.linspace(0, 1, 76)  # F = cos²(δ/2) has the arcsine law, and Haar's is uniform
    figure = expressibility(network(cirq.X(A) ** a), n_pairs=100_000)
    assert abs(figure - entropy(np.diff(np.arcsin(np.sqrt(edges))), np.diff(edges))) < 4 * figure.stderr


@pytest.mark.parametrize("n_qubits", [1, 4, 12])
def test_a_state_that_never_moves_is_in_the_last_bin(n_qubits):
    idle = network(cirq.rz(a).on_each(cirq.LineQubit.range(n_qubits)))
    assert expressibility(idle, n_pairs=10) == pytest.approx((2**n_qubits - 1) * np.log(75), rel=1e-12)


def test_a_deep_network_is_close_to_haar():
    net = QNN(12, 4)
    assert 0 < expressibility(net, 0.3) < 75 / (2 * 5000)
    figure = entangling_capability(net, 0.3)
    assert abs(figure - (2**4 - 2) / (2**4 + 1)) < 4 * figure.stderr + 1e-3


def test_a_controlled_rotation_is_drawn_over_its_whole_period():
    figure = entangling_capability(network(cirq.ry(a)(A), cirq.rx(b).controlled()(A, B)))
    assert abs(figure - 1 / 4) < 4 * figure.stderr  # the mean of sin²(a)·sin²(b/2)


def test_entanglement_matches_cirq_and_ignores_the_readout():
    net = QNN(2, 3, readout="general_sum", absolute=True)
    net = net.bind(~net.groups["readout"], net.random_params(seed=0))
    state = net.circuit(np.zeros(12), 0.4).final_state_vector(dtype=np.complex128)
    purities = [np.sum(abs(cirq.density_matrix_from_state_vector(state, [qubit])) ** 2) for qubit in range(3)]
    assert entangling_capability(net, 0.4, n_draws=2) == pytest.approx(2 - 2 * np.mean(purities), abs=1e-12)


@pytest.mark.parametrize(
    ("measure", "count"), [(expressibility, "n_pairs"), (entangling_capability, "n_draws")]
)
def test_standard_errors_match_repeats(measure, count):
    repeats = [measure(QNN(1, 3), 0.2, seed, **{count: 1000}) for seed in range(150)]
    assert np.std(repeats) == pytest.approx(np.mean([figure.stderr for figure in repeats]), rel=0.25)
    assert measure(QNN(1, 3), 0.2, **{count: 1000}) == repeats[0]
    assert pickle.loads(pickle.dumps(repeats[0])).stderr == repeats[0].stderr


@pytest.mark.parametrize("measure", [expressibility, entangling_capability])
def test_refusals(measure):
    with pytest.raises(ValueError, match="without noise"):
        measure(CIRCUIT_1.with_noise(cirq.bit_flip(0.1)))
    with pytest.raises(ValueError, match="derivatives"):
        measure(QNN(1, 2).derivatives([(1,)]), 0.1)
    with pytest.raises(ValueError, match="x must be given"):
        measure(QNN(1, 2))


def test_too_many_amplitudes_are_refused():
    with pytest.raises(TooLargeError, match="30 qubits"):
        expressibility(QNN(1, 30), 0.1)
