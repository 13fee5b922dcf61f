"""Each entangler and each choice of frequencies, against circuits built here."""

from dataclasses import dataclass
from itertools import product

import cirq
import numpy as np
import pytest
import scipy.linalg
import sympy
from qiskit import qasm2, qasm3
from qiskit.quantum_info import SparsePauliOp, Statevector

import cqnn
from cqnn import fourier
from cqnn._support import kernels
from tests.oracles import E2, expectation

LAYERS, QUBITS = 2, cirq.LineQubit.range(3)
A, B, C = QUBITS
XY = np.kron(cirq.unitary(cirq.X), cirq.unitary(cirq.Y))
X = np.array([[0.3], [-1.1], [2.4]])


def own_entangler(angle):
    return [cirq.ISWAP(A, C) ** 0.5, cirq.ZZ(A, B) ** angle, cirq.H(B)]


def xy_chain(first, second):
    return [
        cirq.MatrixGate(scipy.linalg.expm(1j * g * XY))(*pair)
        for g, pair in ((first, (A, B)), (second, (B, C)))
    ]


# The argument, its parameters in one layer, and its operations for their values.
ENTANGLERS = {
    "e2": ("e2", 0, lambda: [cirq.MatrixGate(E2)(A, B), cirq.MatrixGate(E2)(B, C)]),
    "cz_ring": ("cz_ring", 0, lambda: [cirq.CZ(A, B), cirq.CZ(B, C), cirq.CZ(C, A)]),
    "cnot_ring": ("cnot_ring", 0, lambda: [cirq.CNOT(A, B), cirq.CNOT(B, C), cirq.CNOT(C, A)]),
    "xy": ("xy", 2, xy_chain),
    "function": (lambda qubits: own_entangler(sympy.Symbol("t")), 1, own_entangler),
}
GIVEN = np.array([[0.5, 1.0, 0.75], [0.25, 0.5, 1.5]])
# The argument, and every ω if they are fixed.
FREQUENCIES = {
    "trainable": ("trainable", None),
    "unit": ("unit", np.full((2, 3), 0.5)),
    "ternary": ("ternary", np.array([[1, 3, 9], [27, 81, 243]]) / 2),
    "array": (GIVEN, GIVEN),
}


@dataclass
class Variation:
    entangler: str
    frequencies: str

    def __post_init__(self):
        entangler, self.per_layer, self.couple = ENTANGLERS[self.entangler]
        frequencies, self.omega = FREQUENCIES[self.frequencies]
        self.net = cqnn.QNN(LAYERS, len(QUBITS), entangler=entangler, frequencies=frequencies)
        self.n_rotations = LAYERS * len(QUBITS) * (3 if self.omega is None else 2)
        self.params = self.net.random_params(seed=0)
        self.expected = self.outputs(self.params, X)

    def outputs(self, params, rows):
        table = params[: self.n_rotations].reshape(LAYERS, len(QUBITS), -1)
        table = table if self.omega is None else np.dstack([self.omega, table])
        couplings = params[self.n_rotations :].reshape(LAYERS, self.per_layer)

        def operations(x):
            for layer, coupling in zip(table, couplings, strict=True):
                for qubit, (omega, beta, alpha) in zip(QUBITS, layer, strict=True):
                    yield cirq.ry(2 * alpha)(qubit), cirq.rx(2 * (omega * x + beta))(qubit)
                yield self.couple(*coupling)

        readout = sum(map(cirq.Z, QUBITS))
        return np.array([expectation(cirq.Circuit(operations(x)), readout, QUBITS) for (x,) in rows])


@pytest.fixture(scope="module", params=[*product(ENTANGLERS, FREQUENCIES)], ids="-".join)
def case(request):
    return Variation(*request.param)


def test_parameters(case):
    assert case.net.n_params == case.n_rotations + LAYERS * case.per_layer
    assert case.net.groups["entangler"].tolist() == [k >= case.n_rotations for k in range(case.net.n_params)]


def test_native_kernels(case):
    direction = np.random.default_rng(1).normal(size=case.net.n_params)
    above, below = (case.outputs(case.params + step * direction, X) for step in (1e-6, -1e-6))
    for engine in map(cqnn.NativeEngine, kernels.available()):
        np.testing.assert_allclose(case.net.predict(case.params, X, engine), case.expected, atol=1e-11)
        slope = case.net.jacobian(case.params, X, engine) @ direction
        np.testing.assert_allclose(slope, (above - below) / 2e-6, atol=1e-6)


def test_fourier(case):
    series = fourier.spectrum(case.net, case.params)
    np.testing.assert_allclose(series(X), case.expected, atol=1e-10)
    assert fourier.count(case.net) == len(series.coefficients)
    if case.omega is not None:  # Every frequency is a multiple of 1/2, so a Fourier transform lists them all.
        samples = case.net.predict(case.params, np.arange(2048) * 4 * np.pi / 2048)
        assert fourier.count(case.net) == (abs(np.fft.fft(samples)) / 2048 > 1e-11).sum()


def test_export(case):
    readout = SparsePauliOp(["ZII", "IZI", "IIZ"])
    bound = qasm2.loads(cqnn.to_qasm(case.net, case.params, X[0]))
    template = qasm3.loads(cqnn.to_qasm(case.net, case.params, version=3))
    inputs = cqnn.qasm_inputs(case.net, case.params, X)
    circuits = bound, template.assign_parameters({name: values[1] for name, values in inputs.items()})
    outputs = [Statevector(circuit).expectation_value(readout) for circuit in circuits]
    np.testing.assert_allclose(outputs, case.expected[:2], atol=1e-10)


def test_saved_file(case, tmp_path):
    cqnn.save(case.net, tmp_path / "model.json", params=case.params)
    model = cqnn.load(tmp_path / "model.json")
    assert model.predict(X).tobytes() == case.net.predict(case.params, X).tobytes()
    assert cqnn.to_qasm(model, x=X[0]) == cqnn.to_qasm(case.net, case.params, X[0])
    assert fourier.count(model) == fourier.count(case.net)
