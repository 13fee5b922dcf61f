"""States and Fisher matrices from PennyLane's default.qubit under jax.jit, with each way of batching.

Its own `qml.gradients.quantum_fisher` cannot be traced by JAX 0.10, so the matrix comes from the Jacobian.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax import Array

from .common import E2

jax.config.update("jax_enable_x64", True)

# layers, qubits -> (theta, X -> the results for each row)
Route = Callable[[int, int], Callable[..., Any]]


def _qnode(layers: int, qubits: int) -> Any:
    """For one row x, or by parameter broadcasting for many."""

    @qml.qnode(qml.device("default.qubit", wires=qubits), interface="jax", diff_method="backprop")
    def state(theta: Array, x: Array) -> Any:
        for layer in range(layers):
            for q in range(qubits):
                qml.RY(2 * theta[layer, q, -1], q)
                qml.RX(2 * (x @ theta[layer, q, :-2] + theta[layer, q, -2]), q)
            for q in range(qubits - 1):
                qml.QubitUnitary(E2, [q, q + 1])
        return qml.state()

    return state


def _by_jacobian(state: Any, theta: Array, x: Array) -> Array:
    psi, slopes = state(theta, x), jax.jacfwd(state)(theta, x)
    slopes = slopes.reshape(*psi.shape, theta.size)
    berry = jnp.einsum("...sp,...s->...p", slopes.conj(), psi)
    overlaps = jnp.einsum("...sp,...sq->...pq", slopes.conj(), slopes)
    return 4 * (overlaps - berry[..., None] * berry[..., None, :].conj()).real


def _route(function: Callable[..., Array], batching: str) -> Route:
    def build(layers: int, qubits: int) -> Callable[..., Any]:
        one = partial(function, _qnode(layers, qubits))
        batched = {
            "broadcast": one,
            "vmap": jax.vmap(one, (None, 0)),
            "map": lambda theta, X: jax.lax.map(partial(one, theta), X),
        }
        compiled = jax.jit(batched[batching])
        return lambda theta, X: np.asarray(compiled(theta, X))

    return build


_BATCHINGS = ("broadcast", "vmap", "map")
STATES = {name: _route(lambda state, theta, x: state(theta, x), name) for name in _BATCHINGS}
FISHER = {f"jacfwd, {name}": _route(_by_jacobian, name) for name in _BATCHINGS}
