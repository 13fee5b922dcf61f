"""The fidelity kernel and the quantum Fisher information, against Cirq, PennyLane and closed forms."""

from dataclasses import replace

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.engines.plan import tiles
from cqnn.metrics import kernel, kernel_vjp, quantum_fisher
from tests.oracles import random_case
from tests.state_oracles import cirq_states, with_curved_angles

NETWORKS = {
    "random": lambda: random_case(0, n_qubits=4).network(),
    "curved": with_curved_angles,
    "layered": lambda: cqnn.QNN(2, 3, readout="general_sum"),
    "unentangled": lambda: cqnn.QNN(2, 7, entangle="none"),
    "pairs": lambda: cqnn.QNN(2, 8, entangler=lambda qubits: map(cirq.CZ, qubits[:4], qubits[4:])),
}


def sample(net, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return net.random_params(rng), rng.uniform(-1, 1, (n_rows, net.n_inputs))


def slopes(function, params, step=2e-4):
    """In each parameter, on the first axis. The error is of order step**4."""

    def at(size):
        return function(params + size * step * np.eye(len(params)))

    return (8 * (at(1) - at(-1)) - at(2) + at(-2)) / (12 * step)


def fisher_of(states, derivatives):
    berry = np.einsum("pks,ks->kp", derivatives.conj(), states)
    overlaps = np.einsum("pks,qks->kpq", derivatives.conj(), derivatives)
    return 4 * (overlaps - berry[:, :, None] * berry[:, None].conj()).real


@pytest.mark.parametrize("name", NETWORKS)
def test_the_kernel_matches_cirq(name):
    net = NETWORKS[name]()
    params, X = sample(net, 3)
    states = cirq_states(net, params, X)
    expected = np.abs(states.conj() @ states.T) ** 2
    assert_allclose(kernel(net, params, X), expected, atol=1e-12)
    assert_allclose(kernel(net, params, X[:1], Z=X[1:]), expected[:1, 1:], atol=1e-12)


def test_a_kernel_of_many_blocks_is_symmetric_with_ones_on_its_diagonal():
    net = cqnn.QNN(2, 3)
    params, X = sample(net, 300)
    matrix, states = kernel(net, params, X), net.state(params, X)
    assert_allclose(matrix, np.abs(states.conj() @ states.T) ** 2, atol=1e-13)
    assert_allclose(kernel(net, params, X, X[:170]), matrix[:, :170], atol=1e-13)
    assert_array_equal(matrix, matrix.T)
    assert_array_equal(np.diag(matrix), 1)


def test_unentangled_qubits_may_be_many():
    x, w = sympy.symbols("x:60"), sympy.Symbol("w")
    circuit = cirq.Circuit(cirq.ry(w * own)(cirq.q(index)) for index, own in enumerate(x))
    net = cqnn.QNN.from_cirq(circuit, inputs=x, params=[w])
    X = sample(net, 4)[1]
    assert_allclose(kernel(net, [0.3], X), np.prod(np.cos(0.15 * (X[:, None] - X)) ** 2, axis=2))
    assert_allclose(quantum_fisher(net, [0.3], X)[:, 0, 0], np.sum(X**2, axis=1))


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("n_others", [None, 3])
def test_the_kernels_gradient(name, n_others):
    net = NETWORKS[name]()
    (params, X), Z = sample(net, 5), n_others and sample(net, n_others, seed=1)[1]
    weights = np.random.default_rng(0).normal(size=(5, n_others or 5))
    expected = slopes(lambda sets: np.sum(kernel(net, sets, X, Z) * weights, axis=(1, 2)), params)
    assert_allclose(kernel_vjp(net, params, X, weights, Z), expected, atol=1e-8)


@pytest.mark.parametrize("name", NETWORKS)
def test_the_fisher_information_matches_differences_of_states(name):
    net = NETWORKS[name]()
    params, X = sample(net, 9)
    expected = fisher_of(net.state(params, X), slopes(lambda sets: net.state(sets, X), params))
    assert_allclose(quantum_fisher(net, params, X), expected, atol=1e-8)


@pytest.mark.parametrize("name", kernels.available())
@pytest.mark.parametrize("wide", [False, True])
def test_every_kernel_and_layout_at_zero_and_half_turns(name, wide, monkeypatch):
    if wide:
        monkeypatch.setattr("cqnn.engines.native.MAX_NARROW_BITS", 5)
        monkeypatch.setattr(tiles, "TILE_BITS", 3)
    net = cqnn.QNN.from_program(replace(cqnn.QNN(2, 6, frequencies="unit").program))
    params, X = sample(net, 3)
    params[:6] = np.pi / 2 * np.array([0, 0, 1, 1, 2, -1])
    # Each parameter is half of one angle, so a further π/2 gives the state's derivative exactly.
    expected = fisher_of(net.state(params, X), net.state(params + np.pi / 2 * np.eye(len(params)), X))
    assert_allclose(quantum_fisher(net, params, X, cqnn.NativeEngine(name)), expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_all_match_pennylane(seed):
    qml, rng = pytest.importorskip("pennylane"), np.random.default_rng(seed)
    gates = [
        (qml.RX, cirq.rx),
        (qml.RY, cirq.ry),
        (qml.PhaseShift, lambda angle: cirq.Z ** (angle / sympy.pi)),
        (qml.CRY, lambda angle: cirq.ControlledGate(cirq.ry(angle))),
        (qml.IsingXX, lambda angle: cirq.ms(angle / 2)),
    ]
    drawn = [
        (*gates[k % 5], rng.permutation(3).tolist(), *rng.normal(size=2).tolist())
        for k in rng.permutation(10)
    ]

    @qml.qnode(qml.device("default.qubit", wires=3))
    def peer(weights, x):
        for weight, (gate, _, wires, scale, slope) in zip(weights, drawn, strict=True):
            gate(scale * weight + slope * x, wires[: gate.num_wires])
            qml.Hadamard(wires[2])
        return qml.state()

    circuit, weights, x = cirq.Circuit(), sympy.symbols("w:10"), sympy.Symbol("x")
    for weight, (own, gate, wires, scale, slope) in zip(weights, drawn, strict=True):
        circuit += gate(scale * weight + slope * x).on(*map(cirq.q, wires[: own.num_wires]))
        circuit += cirq.H(cirq.q(wires[2]))
    net = cqnn.QNN.from_cirq(circuit, inputs=[x], params=weights)
    params, X = sample(net, 2)
    states = np.array([peer(params, x) for x in X[:, 0]])
    assert_allclose(net.state(params, X), states, atol=1e-12)
    assert_allclose(net.probabilities(params, X), np.abs(states) ** 2, atol=1e-12)
    assert_allclose(kernel(net, params, X), np.abs(states.conj() @ states.T) ** 2, atol=1e-12)
    expected = qml.gradients.quantum_fisher(peer)(qml.numpy.array(params), float(X[0, 0]))
    assert_allclose(quantum_fisher(net, params, X)[0], expected, atol=1e-12)


def test_parameter_sets_models_and_empty_batches():
    net = cqnn.QNN(2, 2)
    sets, X = net.random_params(0, size=2), sample(net, 3)[1]
    model = cqnn.Model(net, sets[1], input_offset=5, input_scale=2)
    for measure in (kernel, quantum_fisher):
        assert_allclose(measure(model, X=5 + 2 * X), measure(net, sets, X)[1], atol=1e-13)
        assert measure(net, sets, X[:0]).shape[:2] == (2, 0)
    weights = np.arange(18).reshape(2, 3, 3)
    assert_allclose(
        kernel_vjp(net, sets, X, weights)[1], kernel_vjp(model, None, 5 + 2 * X, weights[1]), atol=1e-12
    )
    assert_allclose(model.state(5 + 2 * X), net.state(sets[1], X), atol=1e-13)
    assert_allclose(model.probabilities(5 + 2 * X, [1]), net.probabilities(sets[1], X, [1]), atol=1e-13)


@pytest.mark.parametrize("measure", [kernel, quantum_fisher])
def test_refusals(measure):
    net, params = cqnn.QNN(1, 2), np.zeros(6)
    with pytest.raises(ValueError, match="needs a network without noise"):
        measure(net.with_noise(cirq.bit_flip(0.1)), params, [0.1])
    with pytest.raises(ValueError, match="got a network of derivatives"):
        measure(net.derivatives([1]), params, [0.1])
    with pytest.raises(ValueError, match="X must be given"):
        measure(net, params)
    with pytest.raises(MemoryError):
        measure(cqnn.QNN(1, 50), np.zeros(150), [0.1])
