"""The paper's gates and readouts in JAX, in a basis where the encoding is a diagonal phase.

All else is then a real matrix on a block of qubits. A state is a pair (real, imaginary) of arrays [2**Q, K].
For the x encoding the basis sends X, Y, Z to Z, −Y, X, and for y to Y, Z, X. Hadamard gates after the last
layer make Z diagonal again.
"""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
E2 = (np.eye(4) + 1j * np.kron(PAULIS[1], PAULIS[2])).real / np.sqrt(2)
HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
I_Y, Z = (1j * PAULIS[2]).real, PAULIS[3].real


def phases(theta, x):
    return theta[..., :-2] @ x.T + theta[..., -2:-1]  # w.x + beta, [L, Q, K]


@jax.custom_jvp
def cos_sin(t):
    """Stacked cosine and sine. On a CPU, XLA vectorises polynomials, where its own are scalar calls."""
    if jax.default_backend() != "cpu":
        return jnp.stack([jnp.cos(t), jnp.sin(t)])
    turns, degree = jnp.round(t / np.pi), 20 if t.dtype == np.float64 else 10
    r = (t - turns * 3.1415926534682512) - turns * 1.2154201013012384e-10
    sign, inverse = 1 - 2 * (turns - 2 * jnp.floor(turns / 2)), 1 / np.cumprod([1.0, *range(1, 22)])
    cos, sin = (reduce(lambda total, c: c - total * r * r, inverse[degree + odd :: -2]) for odd in (0, 1))
    return jnp.stack([sign * cos, sign * r * sin])


@cos_sin.defjvp
def _(primals, tangents):
    value = cos_sin(*primals)
    return value, jnp.stack([-value[1], value[0]]) * tangents[0]


def real_rotations(angles):
    """exp(i·angle·Y), [..., 2, 2]."""
    return jnp.cos(angles)[..., None, None] * np.eye(2) + jnp.sin(angles)[..., None, None] * I_Y


def shared_parts(alpha, width, encoding="x"):
    """The state that meets the first encoding, and the blocks [L, ., .] that follow each, by first qubit."""
    qubits = alpha.shape[1]
    gates = real_rotations(alpha if encoding == "x" else -alpha)
    idle, last = jnp.broadcast_to(np.eye(2), gates.shape), jnp.broadcast_to(HADAMARD, gates[:1].shape)
    after = jnp.concatenate([(gates if encoding == "x" else idle)[1:], last])
    e2 = (np.eye(4) + (-np.kron(Z, I_Y) if encoding == "x" else np.kron(I_Y, Z))) / np.sqrt(2)

    def product(factors, low, high, skipped):
        return reduce(
            jax.vmap(jnp.kron), [(idle if q == skipped else factors)[:, q] for q in range(low, high)]
        )

    blocks = {}
    for low in range(0, qubits - 1, width - 1):  # each block shares a qubit with the next
        high = min(low + width, qubits)
        chain = np.eye(2 ** (high - low))
        for q in range(high - low - 1):
            chain = (e2 @ chain.reshape(2**q, 4, -1)).reshape(chain.shape)
        blocks[low] = product(after, low, high, high - 1 if high < qubits else None) @ chain
        if encoding == "y":
            blocks[low] @= product(gates, low, high, low or None)
    start = (gates if encoding == "x" else idle)[0] @ HADAMARD[:, 0]
    return reduce(jnp.kron, start)[:, None], blocks


def apply_block(matrix, before, v):
    """Multiply the axis that follows `before` rows. A batched product avoids XLA's slow transposes."""
    u = v.reshape(before, len(matrix), -1)
    return (matrix @ u[0] if before == 1 else jnp.broadcast_to(matrix, (before, *matrix.shape)) @ u).reshape(
        v.shape
    )


def apply_blocks(blocks, part, apply=apply_block):
    return reduce(lambda v, low: apply(blocks[low], 2**low, v), blocks, part)


def turn(phase, state):
    return phase[0] * state[0] - phase[1] * state[1], phase[0] * state[1] + phase[1] * state[0]


def diagonal(cos, sin):
    """The product of several qubits' exp(−i·t·Z): [..., q, K] twice -> [..., 2**q, K] twice."""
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


def expectation(state, weights=None, *, width, encoding, readout, apply=apply_block):
    """Any of the named readouts, [K]. One more layer of gates makes each qubit's factor diagonal."""
    qubits, (axis, reach) = len(state[0]).bit_length() - 1, readout.split("_")
    if axis == "z":
        return {"sum": np.sum, "product": np.prod}[reach](x_signs(qubits), 0) @ dot(state, state)
    u0, ux, uy, uz = (
        weights.T if axis == "general" else np.outer([a == axis for a in "0xyz"], np.ones(qubits))
    )
    azimuth = jnp.arctan2(uy, ux) if encoding == "x" else jnp.arctan2(-ux, uy)
    tilts = real_rotations(jnp.arctan2(jnp.hypot(ux, uy), uz) / 2)
    blocks = {low: reduce(jnp.kron, tilts[low : low + width]) for low in range(0, qubits, width)}
    state = turn(diagonal(jnp.cos(azimuth / 2)[:, None], -jnp.sin(azimuth / 2)[:, None]), state)
    state = [apply_blocks(blocks, part, apply) for part in state]
    values = u0[:, None] + jnp.sqrt(ux**2 + uy**2 + uz**2)[:, None] * np.array([1, -1])
    combine = {"sum": jnp.add, "product": jnp.multiply}[reach]
    return reduce(lambda a, b: combine(a[:, None], b).ravel(), values) @ dot(state, state)
