"""PennyLane default.qubit: backprop under jax.jit, the batch by parameter broadcasting.

plain  one QNode for the whole circuit
scan   one QNode per layer (StatePrep in, state out) under lax.scan, to cut compile time
split  A0 only: one-qubit QNode, vmapped over the qubits
"""

import jax.numpy as jnp
import pennylane as qml
from jax import Array, lax
from pennylane.measurements import MeasurementProcess

from .common import E2, LossGrad, z_sum_diagonal
from .jax_common import jit_loss_grad, split_qubits


def build(
    layers: int, qubits: int, inputs: int, entangled: bool, variant: str = "", dtype: str = "float64"
) -> LossGrad:
    variant = variant or ("plain" if entangled else "split")
    wires = range(1 if variant == "split" else qubits)
    qnode = qml.qnode(qml.device("default.qubit", wires=wires), interface="jax", diff_method="backprop")

    def layer(ry: Array, rx: Array) -> None:
        for q in wires:
            qml.RY(ry[q], q)
            qml.RX(rx[q], q)
        for q in wires[:-1] if entangled else ():
            qml.QubitUnitary(E2, [q, q + 1])

    @qnode
    def probabilities(ry: Array, rx: Array) -> MeasurementProcess:
        for index in range(layers):
            layer(ry[index], rx[index])
        return qml.probs(wires)

    @qnode
    def step(psi: Array, angles: tuple[Array, Array]) -> MeasurementProcess:
        qml.StatePrep(psi, wires, validate_norm=False)
        layer(*angles)
        return qml.state()

    def plain(ry: Array, rx: Array) -> Array:
        return probabilities(ry, rx) @ z_sum_diagonal(len(wires))

    def scan(ry: Array, rx: Array) -> Array:
        start = jnp.zeros((rx.shape[-1], 2**qubits), complex).at[:, 0].set(1)
        psi, _ = lax.scan(lambda psi, angles: (step(psi, angles), None), start, (ry, rx))
        return (psi.real**2 + psi.imag**2) @ z_sum_diagonal(qubits)

    return jit_loss_grad({"plain": plain, "scan": scan, "split": split_qubits(plain)}[variant], dtype)
