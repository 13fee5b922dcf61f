"""The paper's networks swept sideways in JAX, as real vectors of Pauli coefficients.

The E2 chain is a staircase, so a mixed state of L + 1 qubits is enough: at step t, position p holds
qubit t − p.
"""

from functools import cache, partial
from itertools import groupby

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .jax_gates import E2, PAULIS, cos_sin, phases


def transfer(*kraus):
    """The Pauli transfer matrix of a channel on one or two qubits."""
    basis = PAULIS if len(kraus[0]) == 2 else np.array([np.kron(a, b) for a in PAULIS for b in PAULIS])
    return sum(np.einsum("iab,bc,jcd,ad->ij", basis, k, basis, k.conj()).real for k in kraus) / len(kraus[0])


def plane(a, b):
    """M with M[0] + M[1] cos + M[2] sin the transfer matrix of the rotation from axis a to axis b."""
    m = np.zeros((3, 4, 4))
    m[1, a, a] = m[1, b, b] = m[2, b, a] = 1
    m[2, a, b], m[0] = -1, np.eye(4) - m[1]
    return m


RX, RY, E2_PAULI = plane(2, 3), plane(3, 1), transfer(E2).round()


def ry_transfer(alpha):
    return RY[0] + jnp.cos(2 * alpha)[..., None, None] * RY[1] + jnp.sin(2 * alpha)[..., None, None] * RY[2]


def sparse_stage(out, source, entry, sign, sizes):
    """u[out] += sign * R[entry] * v[source], by gathers both ways, with R = m[0] + m[1] cos + m[2] sin.

    m[3:] is the slope of m[:3] in alpha. `angles` [5, K] is (cos, sin, alpha, alpha cos, alpha sin), where
    only alpha counts as a variable in the last three, so that a stage's derivatives are one matrix product.
    """

    def gatherer(rows, columns, size):
        index, seen = np.zeros((3, np.bincount(rows).max(), size), np.int32), np.zeros(size, int)
        for row, term in zip(rows, zip(columns, entry, sign, strict=False), strict=False):
            index[:, seen[row], row] = term
            seen[row] += 1

        def apply(m, angles, v):
            w = (take(m[:3].T, index[1]) * index[2, ..., None])[..., None]  # [term, row, 3, 1]
            return sum(
                (u[:, 0] + u[:, 1] * angles[0] + u[:, 2] * angles[1]) * take(v, c)
                for u, c in zip(w, index[0], strict=False)
            )

        return apply

    def take(a, rows):
        return a.at[rows].get(mode="promise_in_bounds")

    forward, backward = gatherer(out, source, sizes[0]), gatherer(source, out, sizes[1])
    collect = (np.arange(16)[:, None] == entry) * sign.astype(float)

    def save(m, angles, v):
        return forward(m, angles, v), (m, angles[:2], v)

    def pull(saved, du):
        m, trig, v = saved
        return None, m[1:] @ collect @ (take(du, out) * take(v, source)), backward(m, trig, du)

    stage = jax.custom_vjp(forward)
    stage.defvjp(save, pull)
    return stage


@cache
def sparse_step(wanted, gates, noisy):
    """The stages that give the `wanted` Pauli coefficients, and those that they need from the step before."""
    pattern = np.abs(RX).sum(0) @ np.abs(RY).sum(0) @ (np.eye(4) + noisy * np.eye(4, k=-3)) > 0
    stages = []
    for layer in reversed(range(len(gates))):
        unit, terms = 4 ** (len(gates) - layer - 1), []
        for row, index in enumerate(wanted):
            left, right = index // unit % 4, index // unit // 4 % 4
            line = (E2_PAULI if gates[layer] else np.eye(16))[4 * left + right]
            old_left, old_right = divmod(int(np.abs(line).argmax()), 4)
            for b in np.flatnonzero(pattern[old_right]) if layer else [0]:
                source = index + (old_left - left + 4 * (b - right)) * unit
                terms.append((row, source, 4 * old_right + b, line.sum()))
        out, source, entry, sign = np.array(terms, np.int32).T
        needed, source = np.unique(source, return_inverse=True)
        stages.insert(0, sparse_stage(out, source, entry, sign, (len(wanted), len(needed))))
        wanted = tuple(needed.tolist())
    return stages, wanted


def sweep(theta, x, sparse, remat, noise=None):
    """The sum of <Z>, before any noise that follows the last layer."""
    (layers, qubits, _), samples = theta.shape, len(x)
    before = np.array(
        [np.outer([1, 0, 0, 1], [1, 0, 0, 0])] + [np.eye(4) if noise is None else noise] * (layers - 1)
    )

    def skew(a):
        return jnp.stack(
            [
                jnp.pad(a[layer], [(layer, layers - layer)] + [(0, 0)] * (a.ndim - 2))
                for layer in range(layers)
            ],
            1,
        )

    ry = ry_transfer(skew(theta[..., -1])) @ before  # [step, L, 4, 4]
    trig = cos_sin(2 * phases(skew(theta), x)).transpose(1, 2, 0, 3)  # [step, L, 2, K]
    gates = [tuple(1 <= t - layer < qubits for layer in range(layers)) for t in range(qubits + layers)]
    wrap = partial(jax.checkpoint, prevent_cse=False) if remat else lambda f: f
    if not sparse:
        swapped = E2_PAULI.reshape(4, 4, 4, 4).transpose(1, 0, 3, 2).reshape(16, 16)
        e2 = np.where(np.array(gates)[..., None, None], swapped, np.eye(16))
        split = jnp.einsum("tlicb,mcd,tlde->tlmieb", e2.reshape(-1, layers, 16, 4, 4), RX, ry)

        def dense(v, xs):  # each stage is three shared matrices, weighted by 1, cos and sin
            for layer, (m, (cos, sin)) in enumerate(zip(*xs, strict=False)):
                m = m.reshape(3, 16, 16) if layer else m[:, :, 0]
                u = jnp.einsum("mij,ajbk->maibk", m, v.reshape(4**layer, m.shape[-1], -1, samples))
                v = u[0] + cos * u[1] + sin * u[2]
            v = v.reshape(-1, 4, samples)
            return v[:, 0], v[0, 3]

        return lax.scan(wrap(dense), jnp.zeros((4**layers, samples)).at[0].set(1), (split, trig))[1][
            layers:
        ].sum(0)

    steps, carried = [], ()
    for on in reversed(
        gates
    ):  # keep only the coefficients that reach some Z; index 3 is the finished qubit's Z
        stages, carried = sparse_step((*(4 * index for index in carried), 3), on, noise is not None)
        steps.insert(0, stages)

    def step(stages, v, xs):
        for stage, (m, angles) in zip(stages, xs, strict=False):
            v = stage(m, angles, v)
        return v[:-1], v[-1]

    alpha = skew(theta[..., -1])[..., None, None]
    shared = jnp.concatenate([RX @ ry[:, :, None], RX @ (2 * RY[2] @ ry)[:, :, None]], 2).reshape(
        -1, layers, 6, 16
    )
    shared = lax.stop_gradient(shared)
    angles = jnp.concatenate([trig, alpha * jnp.ones(samples), alpha * lax.stop_gradient(trig)], 2)
    v, start, zs = jnp.broadcast_to(1.0 * (np.array(carried) == 0)[:, None], (len(carried), samples)), 0, []
    for stages, group in groupby(steps):
        count, run = len(list(group)), wrap(partial(step, stages))
        piece = [[a[start : start + count, layer] for a in (shared, angles)] for layer in range(layers)]
        if count == 1:
            v, z = run(v, jax.tree.map(lambda a: a[0], piece))
        else:
            v, z = lax.scan(run, v, piece)
        start, zs = start + count, [*zs, z.reshape(count, samples)]
    return jnp.concatenate(zs)[layers:].sum(0)
