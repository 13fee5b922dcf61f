"""States and probabilities, against Cirq."""

import os
import signal
import threading
from dataclasses import replace
from functools import cache

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose, assert_array_equal

import cqnn
from cqnn._support import kernels
from cqnn.engines.plan import tiles
from tests.gate_cases import UNITARY
from tests.oracles import CirqEngine, random_case
from tests.state_oracles import cirq_states, with_curved_angles

ENGINES = [cqnn.NativeEngine(kernel) for kernel in kernels.available()]


@pytest.fixture(params=ENGINES, ids=kernels.available())
def engine(request):
    return request.param


@pytest.fixture(params=["narrow", "wide"])
def layout(request, monkeypatch):
    if request.param == "wide":
        monkeypatch.setattr("cqnn.engines.native.MAX_NARROW_BITS", 5)
        monkeypatch.setattr(tiles, "TILE_BITS", 3)


def sample(net, n_rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(-4, 4, net.n_params), rng.uniform(-2, 2, (n_rows, net.n_inputs))


def marginal(probabilities, qubits, n_qubits):
    table = probabilities.reshape(-1, *[2] * n_qubits)
    return np.einsum(table, [n_qubits, *range(n_qubits)], [n_qubits, *qubits]).reshape(len(table), -1)


@cache
def _simulated(n_qubits):
    net = random_case(n_qubits, n_qubits, n_gates=16).network()
    params, X = sample(net, 2, n_qubits)
    return net.program, params, X, cirq_states(net, params, X)


def random_circuit(n_qubits):
    """A network that has yet to be planned, with data and Cirq's states."""
    program, *rest = _simulated(n_qubits)
    return cqnn.QNN.from_program(replace(program)), *rest


@pytest.mark.parametrize("n_qubits", [1, 2, 5, 7])
def test_states_match_cirq_with_their_phase(n_qubits, engine, layout):
    net, params, X, expected = random_circuit(n_qubits)
    assert_allclose(net.state(params, X, engine), expected, atol=1e-12)


@pytest.mark.parametrize("kind", UNITARY, ids=lambda kind: kind.__name__)
@pytest.mark.parametrize("symbolic", [False, True])
def test_every_gate_keeps_its_phase(kind, symbolic):
    rng, (w, x) = np.random.default_rng(1), sympy.symbols("w x")
    gate = UNITARY[kind](lambda: rng.normal() * (w + x * rng.normal() if symbolic else 1), rng)
    operation = (
        gate if isinstance(gate, cirq.Operation) else gate.on(*cirq.LineQubit.range(gate.num_qubits()))
    )
    first = [cirq.H(qubit) ** rng.random() for qubit in {cirq.q(0), *operation.qubits}]
    net = cqnn.QNN.from_cirq(cirq.Circuit(first, operation), inputs=[x], params=[w])
    params, X = sample(net, 2)
    assert_allclose(net.state(params, X), cirq_states(net, params, X), atol=1e-11)


@pytest.mark.parametrize("seed", range(20))
def test_clifford_circuits_keep_their_phase(seed):
    rng = np.random.default_rng(seed)
    domain = {cirq.H: 1, cirq.S: 1, cirq.Y: 1, cirq.CX: 2, cirq.ISWAP: 2, cirq.SWAP: 2}
    domain |= {rotation(rng.integers(-9, 9) * np.pi / 2): 1 for rotation in (cirq.rx, cirq.ry, cirq.rz)}
    net = cqnn.QNN.from_cirq(cirq.testing.random_circuit(2 + seed % 4, 12, 0.9, domain, seed))
    assert_allclose(net.state([], [[]]), cirq_states(net, [], [[]]), atol=1e-13)


@pytest.mark.parametrize("entangler", ["e2", "cz_ring", "cnot_ring", "xy"])
@pytest.mark.parametrize("n_rows", [1, 9])
def test_layered_networks(entangler, n_rows):
    net = cqnn.QNN(2, 9, entangler=entangler, readout="general_sum", frequencies="unit")
    params, X = sample(net, n_rows)
    assert_allclose(net.state(params, X)[-1:], cirq_states(net, params, X[-1:]), atol=1e-12)


class Careless(cirq.testing.SingleQubitGate):
    """Z**turns, which names a part with another phase."""

    def __init__(self, turns):
        self.turns = turns

    def _is_parameterized_(self):
        return cirq.is_parameterized(self.turns)

    def _parameter_names_(self):
        return cirq.parameter_names(self.turns)

    def _resolve_parameters_(self, resolver, recursive):
        return Careless(resolver.value_of(self.turns, recursive))

    def _unitary_(self):
        return NotImplemented if self._is_parameterized_() else cirq.unitary(cirq.Z**self.turns)

    def _decompose_(self, qubits):
        return cirq.rz(np.pi * self.turns)(*qubits)


def test_a_gate_whose_parts_have_another_phase():
    circuit = cirq.Circuit(cirq.H(cirq.q(0)), Careless(sympy.Symbol("x"))(cirq.q(0)))
    states = cqnn.QNN.from_cirq(circuit, inputs=["x"]).state([], [0.5, 1])
    assert_allclose(states, np.sqrt(0.5) * np.array([[1, 1j], [1, -1]]), atol=1e-15)


def test_angles_and_phases_that_are_not_linear_in_the_parameters():
    net = with_curved_angles()
    params, X = sample(net, 2)
    assert_allclose(net.state(params, X), cirq_states(net, params, X), atol=1e-12)


def test_a_wide_state_is_the_same_for_any_threads():
    net = cqnn.QNN(2, 16)
    params, X = sample(net, 1)
    state = net.state(params, X, cqnn.NativeEngine(threads=1))
    assert_allclose(state, cirq_states(net, params, X), atol=1e-12)
    assert_array_equal(net.state(params, X, cqnn.NativeEngine(threads=2)), state)


def test_the_sign_is_right_at_half_and_whole_turns():
    net = cqnn.QNN.from_cirq(cirq.Circuit(cirq.rx(sympy.Symbol("x"))(cirq.q(0))), inputs=["x"])
    turns = np.pi * np.array([*range(-8, 9), 1e6 + 1, 1e7 + 2, 1e9 + 3])
    x = np.concatenate([turns, np.nextafter(turns, np.inf), np.nextafter(turns, -np.inf), turns + 1e-9])
    assert_allclose(net.state([], x[:, None]), np.stack([np.cos(x / 2), -1j * np.sin(x / 2)], 1), atol=1e-14)


def test_bound_parameters_keep_their_share_of_the_phase():
    net = random_case(3).network()
    params, X = sample(net, 2)
    fixed = np.arange(net.n_params) < 3
    assert_allclose(net.bind(fixed, params).state(params[3:], X), net.state(params, X), atol=1e-12)


def test_parameter_sets_and_empty_batches():
    net = cqnn.QNN(2, 3)
    sets, X = net.random_params(0, size=3), sample(net, 5)[1]
    assert_array_equal(net.state(sets, X), [net.state(params, X) for params in sets])
    assert_array_equal(net.probabilities(sets, X), [net.probabilities(params, X) for params in sets])
    assert net.state(sets, X[:0]).shape == net.probabilities(sets, X[:0]).shape == (3, 0, 8)


@pytest.mark.parametrize("qubits", [None, [2], [5, 0], [6, 1, 3, 2], [3, 1, 0, 2, 4, 6, 5]])
def test_probabilities_match_cirq(qubits, engine, layout):
    net, params, X, states = random_circuit(7)
    expected = marginal(np.abs(states) ** 2, qubits or range(7), 7)
    assert_allclose(net.probabilities(params, X, qubits, engine), expected, atol=1e-12)
    assert_allclose(net.with_probabilities(qubits).predict(params, X, engine), expected, atol=1e-12)


def test_probabilities_under_noise():
    net = cqnn.QNN(2, 3, readout="general_product", absolute=True).with_noise(cirq.amplitude_damp(0.1))
    params, X = sample(net, 1)
    state = cirq.final_density_matrix(net.circuit(params, X[0]), dtype=np.complex128)
    expected = np.diag(state).real[None]
    assert_allclose(net.probabilities(params, X), expected, atol=1e-12)
    chosen = [net.qubits[2], net.qubits[0]]
    assert_allclose(net.probabilities(params, X, chosen), marginal(expected, [2, 0], 3), atol=1e-12)


def test_a_few_qubits_of_a_wide_network():
    a, b = cirq.q(30), cirq.q(31)
    net = cqnn.QNN(2, 60, readout=[cirq.Z(a), cirq.Z(b), cirq.Z(a) * cirq.Z(b)])
    params, X = sample(net, 2)
    signs = [[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]
    expected = (1 + net.predict(params, X) @ np.transpose(signs)) / 4
    assert_allclose(net.probabilities(params, X, [a, b]), expected, atol=1e-12)


@pytest.mark.parametrize("name", ["qsim", "device"])
def test_probabilities_from_shots(name):
    pytest.importorskip("qsimcirq" if name == "qsim" else "qiskit_aer")
    net = cqnn.QNN(2, 3)
    params, X = sample(net, 2)
    if name == "qsim":
        engine, expected = cqnn.QsimEngine(shots=4000, seed=0), net.probabilities(params, X, [2, 0])
    else:
        engine = cqnn.IBMEngine("fake_manila", shots=4000, mitigation="none", copies=1, seed=0)
        expected = net.with_probabilities([2, 0]).with_noise("fake_manila").predict(params, X)
    found = net.probabilities(params, X, [2, 0], engine)
    assert_allclose(found.sum(axis=1), 1)
    assert (np.abs(found - expected) < 5 * np.sqrt(expected / 4000)).all()


def test_qsim_keeps_the_phase_of_wide_gates_and_large_angles():
    pytest.importorskip("qsimcirq")
    qubits, x = cirq.LineQubit.range(7), sympy.Symbol("x")
    matrix = np.exp(0.3j) * cirq.unitary(cirq.Circuit(cirq.H.on_each(qubits)))
    phasor = cirq.PauliStringPhasor(cirq.DensePauliString("XYZ")(*qubits[4:1:-1]), exponent_neg=x)
    circuit = cirq.Circuit(cirq.rx(x)(qubits[1]), cirq.MatrixGate(matrix)(*qubits), phasor)
    net, X = cqnn.QNN.from_cirq(circuit, inputs=[x]), [[0.5], [7.0]]
    assert_allclose(net.state([], X, "qsim"), cirq_states(net, [], X), atol=1e-4)
    assert net.state([], np.empty((0, 1)), "qsim").shape == (0, 128)


def test_a_phase_with_symbols_can_be_drawn_and_taken_back(tmp_path):
    net = cqnn.QNN.from_qasm("input float x; input float w; qubit q; gphase(w * x); h q;", inputs=["x"])
    assert "exp(I*w*x)" in str(net.circuit())
    cqnn.save(cqnn.QNN.from_cirq(net.circuit(), inputs=["x"], params=["w"]), tmp_path / "model.json", [2])
    expected = np.full(2, np.exp(0.6j) / np.sqrt(2))
    assert_allclose(cqnn.load(tmp_path / "model.json").state([0.3])[0], expected)
    assert_allclose(cirq.resolve_parameters(net.circuit([2]), {"x": 0.3}).unitary()[0], expected)


def test_probabilities_can_be_fitted_and_saved(tmp_path):
    net = cqnn.QNN(1, 7).with_probabilities()
    teacher, X = sample(net, 12)
    result = cqnn.fit(net, X, net.predict(teacher, X), init=teacher + 0.05, optimizer="lm")
    assert result.loss < 1e-16
    cqnn.save(net, tmp_path / "model.json", teacher)
    assert_array_equal(cqnn.load(tmp_path / "model.json").predict(X), net.predict(teacher, X))


@pytest.mark.parametrize("qubits", [None, [4, 1, 2]])
def test_derivatives_of_probabilities(qubits, engine, layout):
    net, params, X, _ = random_circuit(7)
    outcomes = net.with_probabilities(qubits)

    def slopes(function, at):
        return np.stack([function(at + h) - function(at - h) for h in 1e-6 * np.eye(at.shape[-1])], -1) / 2e-6

    jacobian, in_inputs = outcomes.jacobian(params, X, engine), outcomes.input_gradient(params, X, engine)
    assert_allclose(jacobian, slopes(lambda p: net.probabilities(p, X, qubits), params), atol=1e-7)
    assert_allclose(in_inputs, slopes(lambda x: net.probabilities(params, x, qubits), X), atol=1e-7)
    weights = np.random.default_rng(0).normal(size=jacobian.shape[:2])
    d_params, d_inputs = outcomes.vjp(params, X, weights, engine)
    assert_allclose(d_params, np.einsum("km,kmp->p", weights, jacobian), atol=1e-11)
    assert_allclose(d_inputs, np.einsum("km,kmn->kn", weights, in_inputs), atol=1e-11)
    residuals = outcomes.predict(params, X) - weights
    loss, gradient = outcomes.loss_and_grad(params, X, weights, engine)
    assert_allclose(loss, np.mean(residuals**2))
    assert_allclose(gradient, np.einsum("km,kmp->p", 2 * residuals / residuals.size, jacobian), atol=1e-11)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda net, *data: net.with_noise(cirq.bit_flip(0.1)).state(*data),
            "a state needs .* without noise",
        ),
        (lambda net, *data: net.state(*data, CirqEngine()), "a state needs the native engine"),
        (lambda net, *data: net.probabilities(*data, [0, 0]), "distinct"),
        (lambda net, *data: net.probabilities(*data, []), "one or more"),
        (lambda net, *data: net.probabilities(*data, [2]), "from 0 to 1; got 2"),
        (lambda net, *data: net.probabilities(*data, [cirq.q("a")]), "must be in net.qubits"),
        (lambda *_: cqnn.QNN(1, 40).state(np.zeros(120), [0]), "at most 29 qubits; got 40"),
        (lambda *_: cqnn.QNN(1, 40).probabilities(np.zeros(120), [0]), "at most 16 qubits .* got 40"),
        (lambda *_: cqnn.QNN(1, 20).with_probabilities(), "at most 16 qubits .* got 20"),
        (lambda *_: cqnn.QNN(1, 26).state(np.zeros(78), np.zeros(10**5)), "the result needs .* of memory"),
    ],
)
def test_refusals(call, message):
    net = cqnn.QNN(1, 2)
    with pytest.raises(ValueError, match=message):
        call(net, *sample(net, 1))


@pytest.mark.parametrize(
    ("measure", "n_qubits"), [(cqnn.QNN.probabilities, 22), (cqnn.metrics.quantum_fisher, 14)]
)
def test_ctrl_c_stops_a_long_call(measure, n_qubits):
    net = cqnn.QNN(6, n_qubits)
    params, X = sample(net, 500)
    qubits = [range(8)] * (n_qubits > 14)
    measure(net, params, X[:0], *qubits)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        measure(net, params, X, *qubits)
    signal.signal(signal.SIGINT, previous)
