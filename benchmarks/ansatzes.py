"""Hand-written circuits through `from_cirq`: the paper's beside the built-in one, others beside PennyLane."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, pairwise
from typing import Any

import cirq
import jax
import numpy as np
import pennylane as qml
import sympy

import cqnn

from .gradients import network
from .peers.common import E2, WORKLOADS, Array, Workload
from .timing import milliseconds, table

# An ansatz's layer, as (gate, wires, angle), from the inputs and a source of fresh parameters.
Layer = Callable[[Sequence[Any], Callable[[], Any]], Iterator[tuple[str, tuple[int, ...], Any]]]

CIRQ_GATES: dict[str, Callable[[Any], cirq.Gate]] = {
    "RX": cirq.rx,
    "RY": cirq.ry,
    "RZ": cirq.rz,
    "IsingZZ": lambda angle: cirq.ZZ ** (angle / sympy.pi),
    "Hadamard": lambda _: cirq.H,
    "CZ": lambda _: cirq.CZ,
    "CNOT": lambda _: cirq.CNOT,
}


def rotations_and_ring(names: list[str], entangler: str) -> Layer:
    def layer(x: Sequence[Any], fresh: Callable[[], Any]) -> Iterator[tuple[str, tuple[int, ...], Any]]:
        yield from (("RX", (q,), value) for q, value in enumerate(x))
        yield from ((name, (q,), fresh()) for q in range(len(x)) for name in names)
        yield from ((entangler, pair, None) for pair in pairwise([*range(len(x)), 0]))

    return layer


def zz_feature_map(x: Sequence[Any], fresh: Callable[[], Any]) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    for q, value in enumerate(x):
        yield from [("Hadamard", (q,), None), ("RZ", (q,), 2 * value)]
    yield from (("IsingZZ", (a, b), 2 * (np.pi - x[a]) * (np.pi - x[b])) for a, b in pairwise(range(len(x))))
    yield from (("RY", (q,), fresh()) for q in range(len(x)))
    yield from (("CNOT", pair, None) for pair in pairwise(range(len(x))))


ANSATZES: dict[str, Layer] = {
    "Ry, Rz, CZ ring": rotations_and_ring(["RY", "RZ"], "CZ"),
    "Rz, Ry, Rz, CNOT ring": rotations_and_ring(["RZ", "RY", "RZ"], "CNOT"),
    "ZZ feature map": zz_feature_map,
}


def in_cirq(layer: Layer, n_layers: int, n_qubits: int) -> cqnn.QNN:
    inputs, params = sympy.symbols(f"x:{n_qubits}"), []

    def fresh() -> sympy.Symbol:
        params.append(sympy.Symbol(f"p{len(params)}"))
        return params[-1]

    gates = [gate for _ in range(n_layers) for gate in layer(inputs, fresh)]
    circuit = cirq.Circuit(
        CIRQ_GATES[name](angle).on(*map(cirq.LineQubit, wires)) for name, wires, angle in gates
    )
    return cqnn.QNN.from_cirq(circuit, "z_sum", inputs, params)


def in_pennylane(layer: Layer, n_layers: int, n_qubits: int) -> Callable[[Array, Array, Array], Any]:
    @qml.qnode(qml.device("default.qubit", wires=n_qubits), interface="jax", diff_method="backprop")
    def outputs(params: jax.Array, X: jax.Array) -> Any:
        index = count()
        for _ in range(n_layers):
            for name, wires, angle in layer(list(X.T), lambda: params[next(index)]):
                getattr(qml, name)(*([] if angle is None else [angle]), wires=wires)
        return qml.probs()

    diagonal = n_qubits - 2.0 * np.bitwise_count(np.arange(2**n_qubits))
    compiled = jax.jit(
        jax.value_and_grad(lambda params, X, y: ((outputs(params, X) @ diagonal - y) ** 2).mean())
    )
    return lambda *arguments: jax.block_until_ready(compiled(*arguments))


def against_pennylane() -> Iterator[list[object]]:
    for name, layer in ANSATZES.items():
        for n_layers, n_qubits, n_samples in [(4, 4, 400), (3, 9, 200)]:
            net, peer = in_cirq(layer, n_layers, n_qubits), in_pennylane(layer, n_layers, n_qubits)
            _, X, y = Workload(n_layers, n_qubits, n_qubits, True, n_samples).data()
            steps = {
                key: partial(call, net.random_params(0), X, y)
                for key, call in [("cqnn", net.loss_and_grad), ("peer", peer)]
            }
            np.testing.assert_allclose(steps["peer"]()[1], steps["cqnn"]()[1], atol=1e-10)
            ours, theirs = milliseconds(steps).values()
            yield [f"{name}: L={n_layers}, Q={n_qubits}, K={n_samples}", ours, theirs, theirs / ours]


def by_hand(workload: Workload) -> cqnn.QNN:
    """The paper's network, written qubit by qubit with E2 as a matrix."""
    qubits, inputs = cirq.LineQubit.range(workload.qubits), sympy.symbols(f"x:{workload.inputs}")
    theta = sympy.symarray("t", (workload.layers, workload.qubits, workload.inputs + 2))
    circuit = cirq.Circuit()
    for layer in theta:
        for qubit, (*omega, beta, alpha) in zip(qubits, layer, strict=True):
            circuit += [cirq.ry(2 * alpha)(qubit), cirq.rx(2 * (np.dot(omega, inputs) + beta))(qubit)]
        circuit += [cirq.MatrixGate(E2)(*pair) for pair in pairwise(qubits) if workload.entangled]
    return cqnn.QNN.from_cirq(circuit, sum(map(cirq.Z, qubits)), inputs, theta)


def against_built_in() -> Iterator[list[object]]:
    for name, workload in WORKLOADS.items():
        net, *arguments = network(workload)
        steps = {
            "built in": partial(net.loss_and_grad, *arguments),
            "by hand": partial(by_hand(workload).loss_and_grad, *arguments),
        }
        np.testing.assert_allclose(steps["by hand"]()[1], steps["built in"]()[1], atol=1e-12)
        built_in, written = milliseconds(steps).values()
        yield [name, built_in, written, written / built_in]


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    table(
        "The paper's circuit by hand",
        ["Workload", "Built in (ms)", "`from_cirq` (ms)", "Ratio"],
        against_built_in(),
    )
    table(
        "Other ansätze",
        ["Circuit", "cqnn (ms)", "PennyLane under jit (ms)", "Times faster"],
        against_pennylane(),
    )
