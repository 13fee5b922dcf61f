"""One QNode on three devices, and an imported network beside the same one written in Cirq.

Numbers of qubits may be given as arguments.
"""

import sys
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import cirq
import jax
import numpy as np
import pennylane as qml
import sympy
import torch

import cqnn

from .timing import milliseconds, seconds, table

LAYERS, ROWS = 4, 400


def templates(weights: Any, x: Any) -> Any:
    wires = range(weights.shape[1])
    for layer in range(LAYERS):
        qml.AngleEmbedding(x, wires)
        qml.StronglyEntanglingLayers(weights[layer : layer + 1], wires)
    return qml.expval(qml.Z(0))


def gates(weights: Any, x: Any) -> Any:
    wires = range(weights.shape[1])
    for layer in range(LAYERS):
        for wire in wires:
            qml.RX(weights[layer, wire, 0] * x[..., wire] + weights[layer, wire, 1], wire)
            qml.RY(weights[layer, wire, 2], wire)
        for wire in wires:
            qml.CNOT([wire, (wire + 1) % len(wires)])
    return qml.expval(qml.sum(*map(qml.Z, wires)))


def gates_in_cirq(n_qubits: int) -> cqnn.QNN:
    qubits, w, x = (
        cirq.LineQubit.range(n_qubits),
        sympy.symarray("w", (LAYERS, n_qubits, 3)),
        sympy.symarray("x", n_qubits),
    )
    circuit = cirq.Circuit()
    for layer in w:
        for qubit, (scale, shift, turn), value in zip(qubits, layer, x, strict=True):
            circuit.append([cirq.rx(scale * value + shift)(qubit), cirq.ry(turn)(qubit)])
        circuit.append(map(cirq.CNOT, qubits, qubits[1:] + qubits[:1]))
    return cqnn.QNN.from_cirq(circuit, "z_sum", x, w)


def data(n_qubits: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [rng.uniform(-1, 1, shape) for shape in [(LAYERS, n_qubits, 3), (ROWS, n_qubits), ROWS]]


def loss_on(device: str, circuit: Callable[..., Any], n_qubits: int) -> Callable[..., Any]:
    node = qml.QNode(circuit, qml.device(device, wires=n_qubits))
    return lambda weights, X, y: ((node(weights, X) - y) ** 2).mean()


def compared(steps: dict[str, Callable[[], Any]], rounds: int) -> list[float]:
    """Each one's milliseconds, once all are seen to give one gradient."""
    first, *others = (step() for step in steps.values())
    np.testing.assert_allclose(others, [first] * len(others), atol=1e-8)  # lightning rounds to float32
    return [*milliseconds(steps, rounds).values()]


def jax_row(circuit: Callable[..., Any], n_qubits: int) -> list[Any]:
    arguments = [*map(jax.numpy.asarray, data(n_qubits))]
    steps, first_calls = {}, []
    for device in "default.qubit", "cqnn":
        gradient = jax.jit(jax.grad(loss_on(device, circuit, n_qubits)))
        steps[device] = lambda gradient=gradient: gradient(*arguments).block_until_ready()
        first_calls.append(seconds(steps[device]))
    return [circuit.__name__, n_qubits, *_with_ratio(*compared(steps, rounds=7)), *_with_ratio(*first_calls)]


def torch_row(circuit: Callable[..., Any], n_qubits: int) -> list[Any]:
    weights, X, y = map(torch.tensor, data(n_qubits))

    def step(loss: Callable[..., Any]) -> Any:
        return torch.autograd.grad(loss(weights.requires_grad_(), X, y), weights)[0].numpy()

    devices = "default.qubit", "lightning.qubit", "cqnn"
    times = compared({d: partial(step, loss_on(d, circuit, n_qubits)) for d in devices}, rounds=1)
    return [circuit.__name__, n_qubits, *_with_ratio(*times)]


def import_row(n_qubits: int) -> list[Any]:
    weights, X, y = data(n_qubits)
    node = qml.QNode(gates, qml.device("default.qubit", wires=n_qubits))
    nets = {
        "Cirq": gates_in_cirq(n_qubits),
        "PennyLane": cqnn.QNN.from_pennylane(node, weights.shape, n_qubits),
    }
    steps = {name: lambda net=net: net.loss_and_grad(weights.ravel(), X, y)[1] for name, net in nets.items()}
    written, imported = compared(steps, rounds=15)
    return [n_qubits, written, imported, f"{imported / written:.2f}"]


def _with_ratio(*times: float) -> list[Any]:
    """The times, of which ours is the last, and how much shorter it is than the best of the others."""
    return [*times, f"{min(times[:-1]) / times[-1]:.1f}×"]


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    sizes = [*map(int, sys.argv[1:])] or [4, 7, 10]
    cases = [*product([templates, gates], sizes)]
    header = [
        "default.qubit, ms",
        "cqnn, ms",
        "Gain",
        "default.qubit, first call, s",
        "cqnn, first call, s",
        "Gain",
    ]
    table("A gradient under jax.jit", ["QNode", "Qubits", *header], (jax_row(*case) for case in cases))
    header = ["default.qubit, ms", "lightning.qubit, ms", "cqnn, ms", "Gain"]
    table("A gradient in eager PyTorch", ["QNode", "Qubits", *header], (torch_row(*case) for case in cases))
    table("loss_and_grad", ["Qubits", "from_cirq, ms", "from_pennylane, ms", "Ratio"], map(import_row, sizes))
