"""The slope, the Laplacian and the loss's Hessian of the paper's networks, in the basis of `jax_gates`."""

from functools import reduce
from operator import itemgetter

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_gates import (
    I_Y,
    apply_blocks,
    cos_sin,
    diagonal,
    dot,
    layer_phase,
    phases,
    shared_parts,
    turn,
    x_signs,
)


def z_sum(qubits):
    return x_signs(qubits).sum(0)


def simulate(theta, x, order, width):
    """F's slope or Laplacian. The states are psi, i d(psi)/dx for each input, and -Laplacian(psi)."""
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
    states = [(start, 0.0)] + [(0.0, 0.0)] * (inputs + order - 1)
    for index in range(layers):
        states = layer(states, jax.tree.map(itemgetter(index), xs))
    psi = states[0]
    if order == 2:
        return 2 * z_sum(qubits) @ (sum(dot(u, u) for u in states[1:-1]) - dot(psi, states[-1]))
    return z_sum(qubits) @ (2 * (psi[0] * states[1][1] - psi[1] * states[1][0]))


def tangent_hessian(theta, x, y):
    """For gates a <= b, d2F/da db = 2 Re <M T_b - V_b | T_a>.

    T_a is the final state with gate a's generator put in; V_b is the same for M psi, taken back to gate b.
    Each part of a state is [gates, 2**Q, K] here.
    """
    (layers, qubits, _), (samples, inputs) = theta.shape, x.shape
    start, blocks = shared_parts(theta[..., -1], qubits)
    cos, sin = diagonal(*cos_sin(phases(theta, x)))
    size, z, xs = 2**qubits, z_sum(qubits)[:, None], x_signs(qubits)[..., None]
    ys = np.concatenate([np.kron(np.kron(np.eye(2**q), I_Y), np.eye(size >> q + 1)) for q in range(qubits)])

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
