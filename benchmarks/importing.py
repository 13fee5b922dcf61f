"""Imported circuits beside the same ones written in Cirq, and what each kind of readout costs."""

import gc
from collections.abc import Iterator
from functools import partial
from itertools import product

import cirq
import numpy as np
import sympy
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector

from cqnn import QNN

from .timing import milliseconds, seconds, table

ROWS = 400


def in_qiskit(n_layers: int, n_qubits: int) -> QuantumCircuit:
    circuit, x = QuantumCircuit(n_qubits), ParameterVector("x", 2)
    weights = np.reshape(ParameterVector("w", 4 * n_layers * n_qubits), (n_layers, n_qubits, 4))
    for layer in weights:
        for qubit, (scale, shift, turn, _) in enumerate(layer):
            circuit.rx(scale * x[qubit % 2] + shift, qubit)
            circuit.ry(turn, qubit)
        for qubit in range(n_qubits - 1):
            circuit.cx(qubit, qubit + 1)
        for qubit in range(n_qubits):
            circuit.crz(layer[qubit, 3], qubit, (qubit + 1) % n_qubits)
    return circuit


def in_cirq(n_layers: int, n_qubits: int) -> QNN:
    qubits, x = cirq.LineQubit.range(n_qubits), sympy.symbols("x:2")
    weights = np.reshape(sympy.symbols(f"w:{4 * n_layers * n_qubits}"), (n_layers, n_qubits, 4))
    gates = []
    for layer in weights:
        for q, (scale, shift, turn, _) in enumerate(layer):
            gates += [cirq.rx(scale * x[q % 2] + shift)(qubits[q]), cirq.ry(turn)(qubits[q])]
        gates += map(cirq.CX, qubits, qubits[1:])
        gates += [
            cirq.rz(layer[q, 3])(qubits[(q + 1) % n_qubits]).controlled_by(qubits[q]) for q in range(n_qubits)
        ]
    return QNN.from_cirq(cirq.Circuit(gates), "z_sum", x, weights)


def gradients(nets: dict[str, QNN], rows: int = ROWS) -> list[float]:
    rng, calls = np.random.default_rng(0), {}
    for name, net in nets.items():
        X, y = rng.uniform(size=(rows, net.n_inputs)), rng.uniform(size=(rows, *net.output_shape))
        calls[name] = partial(net.loss_and_grad, net.random_params(seed=0), X, y)
        calls[name]()
    return [*milliseconds(calls, rounds=5).values()]


def imports() -> Iterator[list[object]]:
    for size in [(4, 4), (8, 8), (20, 10)]:
        circuit = in_qiskit(*size)
        builders = {
            "cirq": partial(in_cirq, *size),
            "qiskit": partial(QNN.from_qiskit, circuit, inputs="x"),
            "qasm": partial(QNN.from_qasm, qasm3.dumps(circuit), inputs=["_x_0_", "_x_1_"]),
        }
        nets, building = {name: build() for name, build in builders.items()}, []
        for build in builders.values():
            sympy.core.cache.clear_cache()
            gc.collect()
            building.append(1e3 * seconds(build))
        yield [size[1], len(circuit.data), *building, *gradients(nets)]


def readouts() -> Iterator[list[object]]:
    for n_layers, n_qubits, rows in [(8, 8, ROWS), (16, 16, 8), (3, 60, ROWS)]:
        qubits, rng = cirq.LineQubit.range(n_qubits), np.random.default_rng(0)
        triples = [*product(zip(qubits, qubits[1:], qubits[2:], strict=False), product("IXYZ", repeat=3))]
        chosen = (triples[index] for index in rng.permutation(len(triples))[:300])
        strings = [cirq.DensePauliString(letters).on(*own) for own, letters in chosen]
        kinds = {
            "sum": "z_sum",
            "projector": cirq.ProjectorString({qubit: qubit.x % 2 for qubit in qubits}),
            "constant": sum(string * rng.normal() for string in strings),
            "trainable": sum(s.with_coefficient(sympy.Symbol(f"h{i}")) for i, s in enumerate(strings)),
        }
        nets = {name: QNN(n_layers, n_qubits, readout=readout) for name, readout in kinds.items()}
        yield [f"A1({n_layers},{n_qubits})", rows, *gradients(nets, rows)]


if __name__ == "__main__":
    ways = ["Cirq", "Qiskit", "QASM 3"]
    header = ["Qubits", "Gates", *(f"{task}: {way}" for task in ("Building", "Gradient") for way in ways)]
    table(f"Imported circuits, {ROWS} rows (ms)", header, imports())
    header = [
        "Network",
        "Rows",
        "z_sum",
        "Projector on all qubits",
        "300 constant weights",
        "300 trainable weights",
    ]
    table("Gradients by readout (ms)", header, readouts())
