"""Independent answers from Cirq, and random circuits to ask about."""

from dataclasses import dataclass
from functools import partial

import cirq
import numpy as np
import sympy

import cqnn
from cqnn.engines.shift import ForwardEngine

PAULIS = {"X": cirq.X, "Y": cirq.Y, "Z": cirq.Z}
E2 = (np.eye(4) + 1j * np.kron(cirq.unitary(cirq.X), cirq.unitary(cirq.Y))) / np.sqrt(2)


def expectation(circuit, observable, qubits):
    """⟨observable⟩ after a resolved circuit, in double precision."""
    state = cirq.Simulator(dtype=np.complex128).simulate(circuit, qubit_order=qubits).final_state_vector
    order = {qubit: index for index, qubit in enumerate(qubits)}
    return cirq.PauliSum.wrap(observable).expectation_from_state_vector(state, order).real


def paper_output(params, x, n_layers, n_qubits, entangle="all", encoding="x", readout="z_sum"):
    """The paper's F for one sample, built from its equations without cqnn."""
    qubits, split = cirq.LineQubit.range(n_qubits), n_layers * n_qubits * (len(x) + 2)
    circuit = cirq.Circuit()
    for layer, rows in enumerate(np.reshape(params[:split], (n_layers, n_qubits, -1))):
        for qubit, (*omega, beta, alpha) in zip(qubits, rows, strict=True):
            data, trained = 2 * (np.dot(omega, x) + beta), 2 * alpha
            first, second = (trained, data) if encoding == "x" else (data, trained)
            circuit += [cirq.ry(first)(qubit), cirq.rx(second)(qubit)]
        if entangle == "all" or (entangle == "last" and layer == n_layers - 1):
            circuit += [cirq.MatrixGate(E2)(*qubits[q : q + 2]) for q in range(n_qubits - 1)]
    axis, reach = readout.split("_")
    if axis == "general":
        weights = np.reshape(params[split:], (n_qubits, 4))
        factors = [
            u[0] + u[1] * cirq.X(q) + u[2] * cirq.Y(q) + u[3] * cirq.Z(q)
            for q, u in zip(qubits, weights.tolist(), strict=True)
        ]
    else:
        factors = [cirq.PauliSum.wrap(PAULIS[axis.upper()](qubit)) for qubit in qubits]
    observable = factors[0]
    for factor in factors[1:]:
        observable = observable + factor if reach == "sum" else observable * factor
    return expectation(circuit, observable, qubits)


@dataclass
class Case:
    """A user's own circuit, which Cirq can simulate without cqnn."""

    circuit: cirq.Circuit
    observable: cirq.PauliSum
    inputs: list
    params: list

    def network(self, **options):
        return cqnn.QNN.from_cirq(self.circuit, self.observable, self.inputs, self.params, **options)

    def outputs(self, params, X):
        qubits = sorted(self.circuit.all_qubits())
        resolvers = (dict(zip(self.params + self.inputs, [*params, *x], strict=True)) for x in X)
        circuits = (cirq.resolve_parameters(self.circuit, resolver) for resolver in resolvers)
        return np.array([expectation(circuit, self.observable, qubits) for circuit in circuits])


def random_case(seed, n_qubits=3, n_gates=12, nonlinear=True):
    """Every kind of gate and angle that `from_cirq` takes, with shared parameters."""
    rng = np.random.default_rng(seed)
    qubits = cirq.LineQubit.range(n_qubits)
    inputs, params = list(sympy.symbols("x:2")), list(sympy.symbols("p:5"))
    features = [1, 1, *inputs] + [sympy.sin(inputs[0]), inputs[0] * inputs[1]] * nonlinear

    def pick(choices):
        return choices[rng.integers(len(choices))]

    def angle():
        return sum(rng.normal() * pick([1, *params]) * pick(features) for _ in range(rng.integers(1, 4)))

    def letters(size):
        return "".join(pick("XYZ") for _ in range(size))

    def phasor(paulis, exponent):
        return cirq.PauliStringPhasorGate(cirq.DensePauliString(paulis), exponent_neg=exponent)

    def gate():
        size = rng.integers(1, min(n_qubits, 3) + 1)
        matrix = cirq.testing.random_unitary(2**size, random_state=int(rng.integers(2**31)))
        powers = [cirq.X, cirq.Y, cirq.Z, cirq.XX, cirq.YY, cirq.ZZ, cirq.CZ, cirq.CX]
        named = [cirq.H, cirq.S, cirq.T, cirq.X, cirq.CZ, cirq.CX, cirq.SWAP, cirq.CCX, cirq.ISWAP]
        # Cirq simplifies a phasor's angle, slowly. So it has one term, and only the chosen gate is made.
        makers = [
            *(partial(pick([cirq.rx, cirq.ry, cirq.rz]), angle()) for _ in range(3)),
            partial(pow, pick(powers), angle()),
            partial(phasor, letters(size), sympy.Add.make_args(angle())[0]),
            partial(lambda gate: gate, pick(named)),
            partial(cirq.MatrixGate, matrix),
        ]
        return pick(makers)()

    circuit = cirq.Circuit(cirq.ry(angle())(qubit) for qubit in qubits)
    for chosen in (gate() for _ in range(n_gates)):
        if chosen.num_qubits() <= n_qubits:
            circuit += chosen.on(*(qubits[q] for q in rng.permutation(n_qubits)[: chosen.num_qubits()]))
    strings = [
        cirq.PauliString({q: pick("IXYZ") for q in qubits}, coefficient=rng.normal()) for _ in range(3)
    ]
    return Case(circuit, cirq.PauliSum.from_pauli_strings(strings), inputs, params)


def waves(library, params, X):
    """The outputs of `WAVES`, in PyTorch's or JAX's own functions."""
    return library.cos(params[0] * X[..., 0] + params[1]) * library.cos(
        params[2] * library.sin(X[..., 1]) + X[..., 0]
    )


def _waves():
    (a, b, c, x, y), (first, second) = sympy.symbols("a b c x y"), cirq.LineQubit.range(2)
    circuit = cirq.Circuit(
        cirq.rx(a * x + b)(first), cirq.ry(c * sympy.sin(y) + x)(second), cirq.CX(first, second)
    )
    return cqnn.QNN.from_cirq(circuit, cirq.Z(second), [x, y], [a, b, c])


WAVES = _waves()


class CirqEngine(ForwardEngine):
    """Cirq's simulator as an engine, so that its derivatives come from parameter shift."""

    def expectations(self, program, slots):
        values = np.array(
            [
                [
                    expectation(program.circuit(row), program.pauli_sum(readout, row), program.qubits)
                    for readout in program.readouts
                ]
                for row in slots.tolist()
            ]
        )
        return cqnn.Estimate(values, np.zeros_like(values))


class DenseEngine(ForwardEngine):
    """Plain matrix products over a batch of slot values, so that parameter shift is quick."""

    def expectations(self, program, slots):
        shape = (len(slots),) + (2,) * program.n_qubits
        matrices = {letter: cirq.unitary(getattr(cirq, letter)) for letter in "IXYZ"}

        def applied(matrix, qubits, state):
            tensor = matrix.reshape((2,) * 2 * len(qubits))
            return cirq.targeted_left_multiply(tensor, state, [qubit + 1 for qubit in qubits])

        def column(slot):
            return slots[:, slot].reshape(-1, *[1] * program.n_qubits)

        state = np.zeros(shape, complex)
        state.reshape(len(slots), -1)[:, 0] = 1
        for gate in program.gates:
            if hasattr(gate, "matrix"):
                state = applied(gate.matrix, gate.qubits, state)
            else:
                turned = applied(cirq.kron(*map(matrices.get, gate.paulis)), gate.qubits, state)
                state = np.cos(column(gate.slot) / 2) * state - 1j * np.sin(column(gate.slot) / 2) * turned
        values = np.zeros((len(slots), len(program.readouts)))
        for index, readout in enumerate(program.readouts):
            for coefficient, factors, _ in readout:
                ket = state
                for factor in factors:
                    parts = (
                        {factor.letter: 1}
                        if hasattr(factor, "letter")
                        else dict(zip("IXYZ", map(column, factor.slots), strict=True))
                    )
                    ket = sum(
                        u * applied(matrices[letter], [factor.qubit], ket) for letter, u in parts.items()
                    )
                values[:, index] += coefficient * (state.conj() * ket).real.reshape(len(slots), -1).sum(1)
        return cqnn.Estimate(values, 0 * values)
