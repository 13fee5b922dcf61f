"""Damaged and unusual circuits give their own library's answer or a ValueError. CQNN_FUZZ scales the runs."""

import os
import re
from contextlib import suppress

import cirq
import numpy as np
import pytest
import sympy
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit import circuit as qc
from qiskit.circuit import library
from qiskit.quantum_info import Statevector, random_unitary

import cqnn
from tests.gate_cases import UNITARY
from tests.qiskit_cases import state

pytestmark = pytest.mark.filterwarnings("ignore")

SLOW_IN_CIRQ = cirq.CircuitOperation, cirq.TaggedOperation
SPECIAL_ANGLES = [0, np.pi, -np.pi, np.pi / 2, 2 * np.pi, 3 * np.pi, 4 * np.pi, 1e-9, 100.5]


def seeds(count):
    return pytest.mark.parametrize("seed", range(count * int(os.environ.get("CQNN_FUZZ", 1))))


def picker(seed):
    rng = np.random.default_rng(seed)
    return rng, lambda choices: choices[rng.integers(len(choices))]


def assert_state(net, values, expected):
    params, row = ([values[name] for name in names] for names in (net.param_names, net.input_names))
    assert_allclose(net.state(params, [row])[0], expected, atol=1e-7)


TEXTS = [
    """OPENQASM 2.0; include "qelib1.inc"; qreg q[2]; qreg r[1]; creg c[2];
    gate g(a, b) u, v { u3(a, -b / 2, pi) u; cu1(a * sin(b)) u, v; }
    h q; g(0.3, 2^2) q[1], r[0]; ccx r[0], q[0], q[1]; barrier q; rz(-1.5e-1) r;""",
    """OPENQASM 3.0; include "stdgates.inc"; input float[64] a; qubit[3] q; bit[3] c;
    gate g(b) u, v { U(b, -b / 2, pi) u; gphase(b); cp(b * 2) u, v; }
    h q; ctrl @ g(a + 0.3) q[1], q[2], q[0]; inv @ pow(2) @ sx q[1]; negctrl(2) @ x q[0], q[1], q[2];""",
    """OPENQASM 3; input array[float[64], 2] w; const int n = 3; qubit[n] q; let s = q[0:1] ++ q[{2}];
    def f(float a, qubit[2] p) { ry(a ** 2) p; cx p[0], p[1]; } float t = 0.5; uint[8] k = 1; bool z = true;
    for int i in [0:n - 2] { t += w[i]; if (i % 2 == 0 && z) f(arccos(t / 4), s[0:1]); else rx(t) q[-k]; }""",
]
TOKEN = re.compile(r'"[^"]*"|\d[\d.]*(?:e-?\d+)?|\w+|\*\*|\+\+|[+=]=|&&|\S')
STRANGERS = '0 -1 1e308 1e999 99999999999 2im true 10ns $1 π ! ~ << \0 é "01" reset measure return break'


@seeds(6)
def test_damaged_qasm(seed):
    rng, pick = picker(seed)
    for text in TEXTS * 8:
        tokens = TOKEN.findall(text)
        for _ in range(rng.integers(1, 3)):
            place = rng.integers(len(tokens))
            alike = [token for token in tokens if token[:1].isalnum() == tokens[place][:1].isalnum()]
            tokens[place] = pick(["", pick(alike), pick(alike), pick(STRANGERS.split()), tokens[place] * 2])
        check_qasm(" ".join(tokens))


def check_qasm(text):
    try:
        net = cqnn.QNN.from_qasm(text)
        found = net.probabilities(np.full(net.n_params, 0.4), [[]])[0]
    except ValueError:
        return
    assert_allclose(found.sum(), 1)
    with suppress(qasm2.QASM2Error, qasm3.QASM3Error):
        circuit = (qasm2 if "OPENQASM 2" in text else qasm3).loads(text)
        expected = Statevector(circuit.assign_parameters([0.4] * circuit.num_parameters))
        assert_allclose(found, expected.reverse_qargs().probabilities(), atol=1e-9, err_msg=text)


@seeds(12)
def test_nested_qiskit_gates(seed):
    """The expected circuit is made with numbers, since binding does not reach every modified gate."""
    standard = [
        g
        for g in library.get_standard_gate_name_mapping().values()
        if isinstance(g, qc.Gate) and g.num_qubits
    ]
    values = {"x": 0.7, "θ[1]": -2.1, "E": 5.3, "a b": 0.2}

    def built(symbols):
        rng, pick = picker(seed)

        def angle():
            return pick([float(pick(SPECIAL_ANGLES)), pick(symbols), pick(symbols) * pick(symbols) - 1])

        def gate(depth):
            if not depth:
                kind = pick(standard)
                return pick([kind.base_class(*(angle() for _ in kind.params))] * 5 + [matrix()])
            inner, annotated = gate(depth - 1), pick([True, False])
            controlled = lambda: inner.control(1, ctrl_state=pick([0, 1]), annotated=annotated)  # noqa: E731
            changes = [lambda: inner.inverse(annotated), lambda: inner.power(pick([-2, 0, 2]), True)]
            return pick([*changes, lambda: wrapped(inner), *[controlled] * (inner.num_qubits < 4)])()

        def matrix():
            return library.UnitaryGate(random_unitary(pick([2, 4]), seed))

        def wrapped(inner):
            body = QuantumCircuit(inner.num_qubits, name="own", global_phase=angle())
            body.append(inner, rng.permutation(inner.num_qubits).tolist())
            return body.to_gate() if isinstance(inner, qc.Gate) else inner

        circuit = QuantumCircuit(qc.QuantumRegister(1), qc.AncillaRegister(3), global_phase=angle())
        for qubit in range(4):
            circuit.u(*rng.normal(size=3), qubit)
        for operation in map(gate, rng.integers(4, size=3)):
            circuit.append(operation, rng.permutation(4)[: operation.num_qubits].tolist())
        return circuit

    net = cqnn.QNN.from_qiskit(built([*map(qc.Parameter, values)]))
    assert_state(net, values, state(built([*values.values()]), [], []).reverse_qargs().data)


@seeds(12)
def test_nested_cirq_operations(seed, tmp_path):
    (rng, pick), values, qubits = picker(seed), {"x": 0.7, "w": -1.3}, cirq.LineQubit.range(7)

    def angle():
        return pick([float(pick(SPECIAL_ANGLES)) / np.pi, rng.normal() * sympy.Symbol(pick([*values]))])

    operation = pick([make for kind, make in UNITARY.items() if kind not in SLOW_IN_CIRQ])(angle, rng)
    places = [qubits[index] for index in rng.permutation(7)]
    own = [places.pop() for _ in range(cirq.num_qubits(operation))]
    operation = operation.on(*own) if isinstance(operation, cirq.Gate) else operation.with_qubits(*own)
    for change in rng.integers(4, size=2):
        if change == 0:
            operation = operation.controlled_by(places.pop(), control_values=[pick([0, 1])])
        elif change == 1:
            operation = cirq.inverse(operation, operation)
        elif change == 2:
            operation = cirq.CircuitOperation(cirq.FrozenCircuit(operation), 2).with_tags("note")
    circuit = cirq.Circuit(
        (cirq.PhasedXZGate.from_zyz_angles(*rng.normal(size=3))(q) for q in qubits), operation
    )
    net = cqnn.QNN.from_cirq(circuit, inputs=["x"], params=["w"])
    if not cirq.has_unitary(numeric := cirq.resolve_parameters(circuit, values)):
        pytest.skip("Cirq cannot run it")
    expected = numeric.final_state_vector(dtype=np.complex128)
    assert_state(net, values, expected)
    cqnn.save(net, tmp_path / "model.json", [values["w"]])
    assert_state(cqnn.load(tmp_path / "model.json").net, values, expected)


@seeds(12)
def test_nested_pennylane_operations(seed):
    qml = pytest.importorskip("pennylane")
    from tests.pennylane import catalog

    @qml.qnode(qml.device("default.qubit", wires=[*catalog.WIRES, "c0", "c1"]))
    def circuit(weights, x, measure=catalog.readout):
        rng, pick = picker(seed)
        angles = weights * x[0] * rng.integers(2, size=12) + rng.choice(SPECIAL_ANGLES, 12)
        # Past 2π, PennyLane takes one branch of a fractional power for its matrix and another for its parts.
        gates = pick([own for name, own in (catalog.GATES | catalog.TEMPLATES).items() if name != "pow"])
        for index in range(2):
            qml.RY(1 + index, f"c{index}")
            gates = pick([gates, qml.adjoint(gates), qml.ctrl(gates, f"c{index}", [pick([0, 1])])])
        catalog.scramble(0)
        gates(angles)
        return measure()

    weights = np.random.default_rng(seed).normal(size=12)
    try:
        expected = circuit(weights, [0.7], qml.state)
    except Exception as error:
        pytest.skip(f"PennyLane cannot run it: {error}")
    assert_allclose(cqnn.QNN.from_pennylane(circuit, 12, 1).state(weights, [0.7])[0], expected, atol=1e-9)
