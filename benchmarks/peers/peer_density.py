"""The paper's networks with exact noise in JAX, as density matrices.

They are in the Hadamard basis, where Rx is one diagonal phase and the other gates are real. With `fold`, the
Hermitian matrix is stored as one real one, Re + Im.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_gates import E2, PAULIS, apply_block, cos_sin, phases
from .peer_sweep import ry_transfer

P, GAMMA = 0.01, 0.02


DEPOLARISE = PAULIS * np.sqrt([1 - P, P / 3, P / 3, P / 3])[:, None, None]


DAMP = np.array([[[1, 0], [0, np.sqrt(1 - GAMMA)]], [[0, np.sqrt(GAMMA)], [0, 0]]])


KRAUS = [a @ d for a in DAMP for d in DEPOLARISE]


def superoperator(*kraus):
    """Of a channel on a density matrix whose axes are (row, column) for one qubit, then for the next."""
    total = sum(np.einsum("...ab,...cd->...acbd", k, k.conj()) for k in kraus)
    if total.shape[-1] == 2:
        return total.reshape(*total.shape[:-4], 4, 4)
    return total.reshape([2] * 8).transpose(0, 2, 1, 3, 4, 6, 5, 7).reshape(16, 16)


def blocks_after_rx(e2, after, width):
    """For each block's first qubit, [L, ., .]: its E2 gates, then `after` on the qubits that it finishes."""
    qubits, blocks = after.shape[1], {}
    for low in range(0, qubits - 1, width - 1):
        size = min(width, qubits - low)
        chain = reduce(
            lambda m, q: (e2 @ m.reshape(4**q, 16, -1)).reshape(m.shape), range(size - 1), np.eye(4**size)
        )
        factors = [after[:, low + q] for q in range(size)]
        if low + size < qubits:
            factors[-1] = jnp.broadcast_to(np.eye(4), factors[0].shape)
        blocks[low] = reduce(jax.vmap(jnp.kron), factors) @ chain
    return blocks


def z_sum_row(identity, z, qubits):
    return sum(reduce(np.kron, [z if p == q else identity for p in range(qubits)]) for q in range(qubits))


def density(theta, x, width, fold):
    (_layers, qubits, _), samples = theta.shape, len(x)
    h = superoperator(np.array([[1, 1], [1, -1]]) / np.sqrt(2))
    to_pauli = PAULIS.reshape(4, 4).conj()
    ry = (to_pauli.conj().T @ ry_transfer(theta[..., -1]) @ to_pauli).real / 2
    after = h @ jnp.concatenate([ry[1:], jnp.broadcast_to(h, ry[:1].shape)]) @ superoperator(*KRAUS).real @ h
    blocks = blocks_after_rx(np.kron(h, h) @ superoperator(E2) @ np.kron(h, h), after, width)
    off = np.array([0.0, -1, 1, 0])  # an entry's phase is the sum over qubits of this times the Rx angle
    signs = off[np.indices([4] * qubits).reshape(qubits, -1).T]

    def diagonal(cos, sin):  # [q, K] twice -> [4**q, K] twice
        if len(cos) == 1:
            return jnp.where(off[:, None], cos, 1), off[:, None] * sin
        half = len(cos) // 2
        (a, b), (c, d) = diagonal(cos[:half], sin[:half]), diagonal(cos[half:], sin[half:])

        def outer(u, v):
            return (u[:, None] * v).reshape(-1, samples)

        return outer(a, c) - outer(b, d), outer(a, d) + outer(b, c)

    @jax.custom_jvp
    def layer_phase(angles, trig):
        return diagonal(*trig)

    @layer_phase.defjvp
    def _(primals, tangents):  # one matrix product
        (cos, sin), change = diagonal(*primals[1]), signs @ tangents[0]
        return (cos, sin), (-sin * change, cos * change)

    swapped = np.arange(4**qubits).reshape([2] * 2 * qubits).transpose(np.arange(2 * qubits) ^ 1).ravel()

    def rows(v):
        return v.at[swapped].get(mode="promise_in_bounds")

    transpose = jax.custom_vjp(rows)
    transpose.defvjp(lambda v: (rows(v), None), lambda _, dv: (rows(dv),))
    re = reduce(jnp.kron, (h @ ry[0])[..., 0])[:, None] * jnp.ones(samples)

    def one_layer(rho, xs):
        (cos, sin), matrices = layer_phase(*xs[:2]), xs[2]
        if fold:
            rho = [cos * rho[0] + sin * transpose(rho[0])]
        else:
            rho = [cos * rho[0] - sin * rho[1], cos * rho[1] + sin * rho[0]]
        return [
            reduce(lambda v, low: apply_block(matrices[low], 4**low, v), matrices, part) for part in rho
        ], None

    angles = 2 * phases(theta, x)
    xs = angles, cos_sin(lax.stop_gradient(angles)).swapaxes(0, 1), blocks
    re = lax.scan(one_layer, [re] if fold else [re, 0 * re], xs, unroll=qubits == 2)[0][0]
    return z_sum_row(np.array([1.0, 0, 0, 1]), np.array([1.0, 0, 0, -1]), qubits) @ re
