"""Each kind of network, beside a reference that was written without cqnn."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import cirq
import numpy as np
import pytest
import sympy
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

import cqnn
from tests.matrix.reference import Reference, slopes, x
from tests.oracles import E2

NOISY, DERIVATIVE, WIDE, NO_SERIES = "noisy", "derivative", "wide", "no series"
A, B, C = cirq.LineQubit.range(3)
w, b, c = sympy.symbols("w b c")
DAMPING, WIDTH = cirq.amplitude_damp(0.1), 40
X = np.array([[0.4], [-0.9]])


@dataclass(frozen=True)
class Kind:
    net: cqnn.QNN
    reference: Reference
    params: np.ndarray
    """They make every frequency a whole number."""
    traits: frozenset = frozenset()

    def points(self, params=None, rows=X):
        params = np.asarray(self.params if params is None else params)[..., None, :]
        shape = (*params.shape[:-2], len(rows))
        parts = (np.broadcast_to(part, (*shape, part.shape[-1])) for part in (params, rows))
        return np.concatenate([*parts], axis=-1)

    def outputs(self, params=None, rows=X):
        return self.shaped(self.reference.outputs(self.points(params, rows)))

    def shaped(self, columns):
        return columns.reshape(columns.shape[:-1] + self.net.output_shape)

    @cached_property
    def y(self):
        return self.outputs(self.params + 0.2)

    @cached_property
    def slopes(self):
        """(K, m, P + 1)"""
        return slopes(self.reference.outputs)(self.points())

    @cached_property
    def hessian(self):
        """That of the loss on the first row."""

        def loss(params):
            errors = (self.outputs(params, X[:1]) - self.y[:1]) ** 2
            return errors.reshape(*params.shape[:-1], -1).mean(axis=-1)

        return slopes(slopes(loss))(self.params)

    def changed(self, net, reference, *traits):
        return Kind(net, reference, self.params, self.traits | {*traits})


def _gates(first=w * x + b):
    return cirq.Circuit(
        cirq.Moment(cirq.ry(first)(A), cirq.rx(x)(B)),
        cirq.Moment(cirq.S(B)),
        cirq.CZ(A, B),
        cirq.Moment(cirq.rx(c)(A), cirq.H(B)),
    )


READOUT = cirq.Z(A) + 0.5 * cirq.X(A) * cirq.Y(B)
OWN = Reference(_gates(), (w, b, c), ([(1, READOUT)],))
PARAMS = np.array([3, 0.3, 0.8])


def from_cirq():
    return Kind(cqnn.QNN.from_cirq(_gates(), READOUT, [x], [w, b, c]), OWN, PARAMS)


def from_qiskit():
    circuit, (x, *params) = QuantumCircuit(2), [*map(Parameter, "xwbc")]
    circuit.ry(params[0] * x + params[1], 0)
    circuit.rx(x, 1)
    circuit.s(1)
    circuit.cz(0, 1)
    circuit.rx(params[2], 0)
    circuit.h(1)
    return Kind(
        cqnn.QNN.from_qiskit(circuit, SparsePauliOp(["IZ", "YX"], [1, 0.5]), [x], params), OWN, PARAMS
    )


def from_qasm():
    text = """OPENQASM 3; include "stdgates.inc"; input float x; input float w; input float b; input float c;
        qubit[2] q; ry(w * x + b) q[0]; rx(x) q[1]; s q[1]; ctrl @ z q[0], q[1]; rx(c) q[0]; h q[1];"""
    return Kind(cqnn.QNN.from_qasm(text, {"IZ": 1, "YX": 0.5}, ["x"]), OWN, PARAMS)


def from_pennylane():
    qml = pytest.importorskip("pennylane")

    @qml.qnode(qml.device("default.qubit"))
    def circuit(weights, x):
        qml.RY(weights[0] * x[0] + weights[1], 0)
        qml.RX(x[0], 1)
        qml.S(1)
        qml.CZ([0, 1])
        qml.RX(weights[2], 0)
        qml.H(1)
        return qml.expval(qml.Z(0) + 0.5 * qml.X(0) @ qml.Y(1))

    return Kind(cqnn.QNN.from_pennylane(circuit, 3, 1), OWN, PARAMS)


def from_larger():
    net = cqnn.QNN.from_cirq(_gates(w * x + sympy.Symbol("s") * b), READOUT, [x], [w, "s", b, c])
    return Kind(net.bind([False, True, False, False], 1), OWN, PARAMS)


def layered():
    omega, beta, alpha = (sympy.symbols(f"{name}:2") for name in ("w", "b", "c"))
    circuit = cirq.Circuit(
        cirq.Moment(cirq.ry(2 * alpha[i])(qubit) for i, qubit in enumerate((A, B))),
        cirq.Moment(cirq.rx(2 * (omega[i] * x + beta[i]))(qubit) for i, qubit in enumerate((A, B))),
        cirq.MatrixGate(E2)(A, B),
    )
    symbols = tuple(np.ravel([omega, beta, alpha], order="F"))
    reference = Reference(circuit, symbols, ([(1, cirq.Z(A) + cirq.Z(B))],))
    return Kind(cqnn.QNN(1, 2), reference, np.array([1.5, 0.3, 0.4, 0.5, -0.2, 0.6]))


def with_formulas():
    circuit = _gates(w * sympy.tanh(x - b))
    net = cqnn.QNN.from_cirq(circuit, READOUT - 0.3, [x], [w, b, c], absolute=True)
    reference = Reference(circuit, (w, b, c), ([(1, READOUT - 0.3)],), absolute=True)
    return Kind(net, reference, np.array([1.2, -0.3, 0.8]), frozenset({NO_SERIES}))


def with_trained_readouts():
    u, projector = sympy.Symbol("u"), cirq.ProjectorString({A: 1})
    readouts = [u * cqnn.Observable(projector) + cirq.X(B), READOUT]
    terms = [(u, (1 - cirq.Z(A)) / 2), (1, cirq.PauliSum.wrap(cirq.X(B)))], [(1, READOUT)]
    net = cqnn.QNN.from_cirq(_gates(), readouts, [x], [w, b, c, u])
    return Kind(net, Reference(_gates(), (w, b, c, u), terms), np.append(PARAMS, 0.7))


def wide():
    """Each qubit sees only its neighbours, so a chain of three has an end, a middle and an end."""

    def chain(qubits):
        links = map(cirq.CZ, qubits, qubits[1:])
        return cirq.Circuit(
            cirq.ry(w * x + b).on_each(qubits), links, cirq.Moment(cirq.rx(c).on_each(qubits))
        )

    qubits = cirq.LineQubit.range(WIDTH)
    net = cqnn.QNN.from_cirq(chain(qubits), sum(map(cirq.Y, qubits)) / WIDTH, [x], [w, b, c])
    readout = (cirq.Y(A) + (WIDTH - 2) * cirq.Y(B) + cirq.Y(C)) / WIDTH
    reference = Reference(chain([A, B, C]), (w, b, c), ([(1, readout)],))
    return Kind(net, reference, np.array([1, 0.3, 0.8]), frozenset({WIDE}))


def bound(kind):
    """Its last parameter is fixed."""
    fixed = np.arange(len(kind.params)) == len(kind.params) - 1
    reference = kind.reference.bound(kind.params[-1])
    return Kind(kind.net.bind(fixed, kind.params), reference, kind.params[~fixed], kind.traits)


def noisy(kind):
    return kind.changed(kind.net.with_noise(DAMPING), kind.reference.with_noise(DAMPING), NOISY)


def derivative(kind):
    return kind.changed(kind.net.derivatives([0, 1]), replace(kind.reference, with_slope=True), DERIVATIVE)


def loaded(kind):
    with tempfile.TemporaryDirectory() as folder:
        cqnn.save(kind.net, path := Path(folder, "model.json"), kind.params)
        return kind.changed(cqnn.load(path).net, kind.reference)


def twin(kind):
    """The device's errors commute with one-qubit gates, so it does not matter how those are transpiled."""
    aer = pytest.importorskip("qiskit_aer")
    model = aer.noise.NoiseModel(["rz", "sx", "cz"])
    model.add_all_qubit_quantum_error(aer.noise.depolarizing_error(0.16, 2), "cz")
    model.add_all_qubit_readout_error([[0.925, 0.075], [0.075, 0.925]])
    errors = [cirq.depolarize(0.15, 2)(A, B), cirq.depolarize(0.1125).on_each(A, B)]
    reference = replace(kind.reference, circuit=kind.reference.circuit + cirq.Circuit(errors))
    return kind.changed(kind.net.with_noise(aer.AerSimulator(noise_model=model)), reference, NOISY)


KINDS = {
    "layered": layered,
    "cirq": from_cirq,
    "qiskit": from_qiskit,
    "qasm": from_qasm,
    "pennylane": from_pennylane,
    "formulas": with_formulas,
    "readouts": with_trained_readouts,
    "wide": wide,
    "bound": from_larger,
    "noisy": lambda: noisy(from_cirq()),
    "twin": lambda: twin(from_cirq()),
    "derivative": lambda: derivative(bound(from_cirq())),
    "loaded": lambda: loaded(from_qiskit()),
    "loaded noisy derivative": lambda: loaded(noisy(derivative(bound(from_cirq())))),
    "bound loaded twin": lambda: bound(loaded(twin(with_trained_readouts()))),
}


@cache
def built(name):
    return KINDS[name]()
