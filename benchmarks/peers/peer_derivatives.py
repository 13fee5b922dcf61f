"""The paper's networks in JAX, with their slope, their Laplacian and the Hessian of their loss.

They are in the Hadamard basis, where Rx is a diagonal phase and all else is a real matrix on a block of
qubits. A state is a pair (real, imaginary) of arrays [2**Q, K].
"""

from functools import reduce
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_tools import E2, PAULIS, cos_sin, phases

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


def z_sum(qubits):
    return x_signs(qubits).sum(0)


def shared_parts(alpha, width):
    """The state that meets the first Rx, and each block's matrices [L, ., .] that follow the layers' Rx."""
    qubits = alpha.shape[1]
    ry = jnp.cos(alpha)[..., None, None] * np.eye(2) + jnp.sin(alpha)[..., None, None] * (1j * PAULIS[2]).real
    after = jnp.concatenate([ry[1:], jnp.broadcast_to(HADAMARD, ry[:1].shape)])
    e2 = np.kron(HADAMARD, HADAMARD) @ E2 @ np.kron(HADAMARD, HADAMARD)
    blocks = {}
    for low in range(0, qubits - 1, width - 1):
        size = min(width, qubits - low)
        chain = reduce(
            lambda m, q: (e2 @ m.reshape(2**q, 4, -1)).reshape(m.shape), range(size - 1), np.eye(2**size)
        )
        factors = [after[:, low + q] for q in range(size)]
        if low + size < qubits:  # the next block still needs this qubit
            factors[-1] = jnp.broadcast_to(np.eye(2), factors[0].shape)
        blocks[low] = reduce(jax.vmap(jnp.kron), factors) @ chain
    return reduce(jnp.kron, ry[0] @ HADAMARD[:, 0])[:, None], blocks


def apply_block(matrix, before, v):
    """Multiply the axis that follows `before` rows. A batched product avoids XLA's slow transposes."""
    u = v.reshape(before, len(matrix), -1)
    return (matrix @ u[0] if before == 1 else jnp.broadcast_to(matrix, (before, *matrix.shape)) @ u).reshape(
        v.shape
    )


def apply_blocks(blocks, part):
    return reduce(lambda v, low: apply_block(blocks[low], 2**low, v), blocks, part)


def turn(phase, state):
    return phase[0] * state[0] - phase[1] * state[1], phase[0] * state[1] + phase[1] * state[0]


def diagonal(cos, sin):
    """The product of the Rx phases of several qubits: [..., q, K] twice -> [..., 2**q, K] twice."""
    half = cos.shape[-2] // 2
    if not half:
        return cos * np.ones((2, 1)), sin * np.array([[-1.0], [1.0]])
    high, low = (
        diagonal(cos[..., :half, :], sin[..., :half, :]),
        diagonal(cos[..., half:, :], sin[..., half:, :]),
    )
    product = turn([p[..., None, :] for p in high], [p[..., None, :, :] for p in low])
    return [p.reshape(*cos.shape[:-2], -1, cos.shape[-1]) for p in product]


def x_signs(qubits):
    return 1 - 2.0 * ((np.arange(2**qubits) >> np.arange(qubits)[::-1, None]) & 1)  # [Q, 2**Q]


@jax.custom_jvp
def layer_phase(angles, trig):
    """`diagonal`, with its derivative in the angles [Q, K] as one matrix product."""
    return diagonal(*trig)


@layer_phase.defjvp
def _(primals, tangents):
    (cos, sin), change = layer_phase(*primals), x_signs(len(primals[0])).T @ tangents[0]
    return [cos, sin], [sin * change, -cos * change]


def dot(a, b):
    return a[0] * b[0] + a[1] * b[1]


def simulate(theta, x, order, width):
    """F, its slope or its Laplacian. The states are psi, i d(psi)/dx for each input, and -Laplacian(psi)."""
    (layers, qubits, _), inputs = theta.shape, x.shape[1]
    start, blocks = shared_parts(theta[..., -1], width)
    rates = jnp.einsum("lqi,qs->lis", theta[..., :-2], x_signs(qubits))[..., None]

    def layer(states, xs):
        angles, trig, rate, matrices = xs
        phase = layer_phase(angles, trig)

        def lift(psi, *rest):
            slopes = [u + g * psi for u, g in zip(rest, rate, strict=False)]
            second = [
                u + sum(g * (old + new) for g, old, new in zip(rate, rest, slopes, strict=False))
                for u in rest[inputs:]
            ]
            return [psi, *slopes, *second]

        states = zip(*(lift(*parts) for parts in zip(*states, strict=False)), strict=False)
        return [tuple(apply_blocks(matrices, p) for p in turn(phase, state)) for state in states]

    angles = phases(theta, x)
    xs = angles, cos_sin(lax.stop_gradient(angles)).swapaxes(0, 1), rates, blocks
    states = [(start, 0.0)] + [(0.0, 0.0)] * (0, inputs, inputs + 1)[order]
    for index in range(layers):
        states = layer(states, jax.tree.map(itemgetter(index), xs))
    psi = states[0]
    if order == 2:
        return 2 * z_sum(qubits) @ (sum(dot(u, u) for u in states[1:-1]) - dot(psi, states[-1]))
    return z_sum(qubits) @ (2 * (psi[0] * states[1][1] - psi[1] * states[1][0]) if order else dot(psi, psi))


def tangent_hessian(theta, x, y):
    """For gates a <= b, d2F/da db = 2 Re <M T_b - V_b | T_a>.

    T_a is the final state with gate a's generator put in; V_b is the same for M psi, taken back to gate b.
    Each part of a state is [gates, 2**Q, K] here.
    """
    (layers, qubits, _), (samples, inputs) = theta.shape, x.shape
    start, blocks = shared_parts(theta[..., -1], qubits)
    cos, sin = diagonal(*cos_sin(phases(theta, x)))
    size, z, xs = 2**qubits, z_sum(qubits)[:, None], x_signs(qubits)[..., None]
    ys = np.concatenate(
        [np.kron(np.kron(np.eye(2**q), (1j * PAULIS[2]).real), np.eye(size >> q + 1)) for q in range(qubits)]
    )

    def times(matrix, state):
        return [jnp.broadcast_to(matrix, (len(p), size, size)) @ p for p in state]

    def forward(state, depth):
        return times(blocks[0][depth], turn((cos[depth], sin[depth]), state))

    def generated(state):  # the Ry generators, then the Rx ones
        by_y = [(ys @ p[0]).reshape(qubits, size, samples) for p in state]
        return jnp.concatenate([by_y[0], xs * state[1]]), jnp.concatenate([by_y[1], -xs * state[0]])

    def final(states):  # [K, 2 * 2**Q, gates]
        ends = [reduce(forward, range(depth, layers), generated(states[depth])) for depth in range(layers)]
        return jnp.concatenate([jnp.concatenate(parts) for parts in zip(*ends, strict=False)], 1).T

    psi = [(start * jnp.ones((1, 1, samples)), jnp.zeros((1, size, samples)))]
    for depth in range(layers):
        psi.append(forward(psi[depth], depth))
    back = [[z * p for p in psi[-1]]]
    for depth in reversed(range(layers)):
        back.insert(0, turn((cos[depth], -sin[depth]), times(blocks[0][depth].T, back[0])))
    t, v, z2 = final(psi), final(back), np.tile(z, (2, 1))
    end = jnp.concatenate(psi[-1], 1)[0]
    residual, slopes = z2[:, 0] @ end**2 - y, 2 * jnp.einsum("sk,ksa->ka", z2 * end, t)
    gates = jnp.einsum("ksa,ksb->kab", t, z2 * t - v)
    gates = 2 * residual[:, None, None] * gates + slopes[:, :, None] * slopes[:, None]
    features = jnp.concatenate([x, jnp.ones((samples, 1))], 1)
    moments = jnp.einsum("kij,kab->ijab", features[:, :, None] * features[:, None], gates) * (2 / samples)
    depth, q, p = np.indices(theta.shape).reshape(3, -1, 1)
    gate, feature = (2 * depth + (p <= inputs)) * qubits + q, np.minimum(p, inputs)
    return (moments[feature, feature.T, np.minimum(gate, gate.T), np.maximum(gate, gate.T)],)
