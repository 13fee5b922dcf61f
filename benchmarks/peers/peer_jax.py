"""Hand-written JAX, in the layouts that are fastest.

real          batch-last real arithmetic, scan over layers, autodiff
gemmN         a basis in which the encoding is a diagonal phase, and the other gates merge into real
              blocks on N qubits, applied by matrix products; batch-last, autodiff
bloch-adjoint A0 only: one Bloch vector per qubit, with a hand-written reverse pass

A suffix /N takes the batch in chunks of N samples. Only gemm has the y encoding and the other readouts.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .common import PAULI_X, PAULI_Y, LossGrad, z_product_diagonal, z_sum_diagonal
from .jax_common import Model, jit_loss_grad

Vector = tuple[Array, Array, Array]

HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


def _real(ry: Array, rx: Array, unroll: bool) -> Array:
    _, qubits, k = rx.shape
    sign = jnp.array([-1.0, 1.0])[:, None, None]

    def layer(psi: Array, trig: tuple[Array, ...]) -> tuple[Array, None]:
        cy, sy, cx, sx = trig
        for q in range(qubits):
            v = psi.reshape(2, 2**q, 2, -1, k)  # axis 0 is (real, imaginary)
            v = cy[q] * v + sy[q] * sign * v[:, :, ::-1]
            psi = cx[q] * v - sx[q] * sign[..., None, None] * v[::-1, :, ::-1]
        for q in range(qubits - 1):
            v = psi.reshape(2, 2**q, 2, 2, -1, k)
            psi = (v - sign * v[:, :, ::-1, ::-1]) * 0.5**0.5
        return psi.reshape(2, -1, k), None

    trig = jnp.cos(ry / 2), jnp.sin(ry / 2), jnp.cos(rx / 2), jnp.sin(rx / 2)
    psi, _ = lax.scan(layer, jnp.zeros((2, 2**qubits, k)).at[0, 0].set(1), trig, unroll=unroll)
    return z_sum_diagonal(qubits) @ (psi[0] ** 2 + psi[1] ** 2)


def _outer(factors: Array) -> Array:  # [m, 2, K] -> [2**m, K]
    if len(factors) == 1:
        return factors[0]
    half = len(factors) // 2
    return (_outer(factors[:half])[:, None] * _outer(factors[half:])).reshape(-1, factors.shape[-1])


def _applied(matrix: Array, lo: int, psi: Array) -> Array:
    return jnp.einsum("ij,ajb->aib", matrix, psi.reshape(2**lo, len(matrix), -1)).reshape(psi.shape)


def _gemm(
    trained: Array, encoded: Array, *weights: Array, width: int, encoding: str, readout: str, unroll: bool
) -> Array:
    _, qubits, k = encoded.shape
    blocks = [(lo, min(lo + width, qubits)) for lo in range(0, qubits - 1, width - 1)]
    # For "x" the basis sends X, Y, Z to Z, −Y, X; for "y", to Y, Z, X. Both start in |+…+⟩.
    turn, z = np.array([[0.0, 1], [-1, 0]]), np.diag([1.0, -1])  # iY, Z
    e2 = (np.eye(4) + (-np.kron(z, turn) if encoding == "x" else np.kron(turn, z))) / np.sqrt(2)
    half = (trained / 2 if encoding == "x" else -trained / 2)[..., None, None]
    gates = jnp.cos(half) * np.eye(2) + jnp.sin(half) * turn
    last = jnp.broadcast_to(HADAMARD, (1, qubits, 2, 2))

    def block(before: Array | None, after: Array, lo: int, hi: int) -> Array:
        """E2 chain on qubits lo..hi-1, between the one-qubit gates of those that it starts and finishes."""
        chain = np.eye(2 ** (hi - lo))
        for q in range(hi - lo - 1):
            chain = np.kron(np.kron(np.eye(2**q), e2), np.eye(2 ** (hi - lo - q - 2))) @ chain
        matrix = (
            reduce(jnp.kron, [*after[lo : hi - 1], after[hi - 1] if hi == qubits else jnp.eye(2)]) @ chain
        )
        if before is None:
            return matrix
        return matrix @ reduce(jnp.kron, [jnp.eye(2) if lo else before[0], *before[lo + 1 : hi]])

    def layer(psi: Array, xs: tuple[Array, Array, list[Array]]) -> tuple[Array, None]:
        high, low, matrices = xs
        phase = (high[:, None] * low).reshape(-1, k)
        re, im = psi[:, 0], psi[:, 1]
        psi = jnp.stack([re * phase.real - im * phase.imag, re * phase.imag + im * phase.real], 1)
        for (lo, _), matrix in zip(blocks, matrices, strict=True):
            psi = _applied(matrix, lo, psi)
        return psi, None

    if encoding == "x":
        before, after, start = None, jnp.concatenate([gates[1:], last]), gates[0] @ HADAMARD[:, 0]
    else:
        idle = jnp.broadcast_to(jnp.eye(2), gates[1:].shape)
        before, after, start = gates, jnp.concatenate([idle, last]), last[0, :, 0]
    matrices = [jax.vmap(partial(block, lo=lo, hi=hi))(before, after) for lo, hi in blocks]
    phase = lax.complex(jnp.cos(encoded / 2), -jnp.sin(encoded / 2))
    factors = jnp.stack([phase, phase.conj()], 2)
    high, low = jax.vmap(_outer)(factors[:, : qubits // 2]), jax.vmap(_outer)(factors[:, qubits // 2 :])
    psi = jnp.zeros((2**qubits, 2, k)).at[:, 0].set(reduce(jnp.kron, list(start))[:, None])
    psi, _ = lax.scan(layer, psi, (high, low, matrices), unroll=unroll)
    if weights:
        return _trainable_readout(psi, *weights, width, readout)
    diagonal = z_sum_diagonal(qubits) if readout == "z_sum" else z_product_diagonal(qubits)
    return diagonal @ (psi[:, 0] ** 2 + psi[:, 1] ** 2)


def _trainable_readout(psi: Array, weights: Array, width: int, readout: str) -> Array:
    """The factors merge into blocks too. For the x encoding, whose last gates restore the usual basis."""
    state = lax.complex(psi[:, 0], psi[:, 1])
    factors = jnp.einsum("qp,pij->qij", weights, np.array([np.eye(2), PAULI_X, PAULI_Y, np.diag([1, -1])]))
    ket = state if readout == "general_product" else 0
    for lo in range(0, len(factors), width):
        group = list(factors[lo : lo + width])
        if readout == "general_product":
            ket = _applied(reduce(jnp.kron, group), lo, ket)
        else:
            total = reduce(lambda a, b: jnp.kron(a, jnp.eye(2)) + jnp.kron(jnp.eye(len(a)), b), group)
            ket += _applied(total, lo, state)
    return (state.conj() * ket).real.sum(0)


def _bloch_trig(ry: Array, rx: Array) -> tuple[Array, ...]:
    return jnp.cos(ry)[..., None], jnp.sin(ry)[..., None], jnp.cos(rx), jnp.sin(rx)


def _bloch_layer(v: Vector, trig: tuple[Array, ...]) -> tuple[Vector, None]:
    (x, y, z), (cy, sy, cx, sx) = v, trig
    x, z = cy * x + sy * z, cy * z - sy * x
    return (x, cx * y - sx * z, sx * y + cx * z), None


def _north(like: Array) -> Vector:
    return jnp.zeros_like(like), jnp.zeros_like(like), jnp.ones_like(like)


@partial(jax.custom_vjp, nondiff_argnums=[0])
def _bloch_adjoint(unroll: bool, ry: Array, rx: Array) -> Array:
    return _bloch_forward(unroll, ry, rx)[0]


def _bloch_forward(unroll: bool, ry: Array, rx: Array) -> tuple[Array, tuple[Vector, tuple[Array, ...]]]:
    trig = _bloch_trig(ry, rx)
    v, _ = lax.scan(_bloch_layer, _north(rx[0]), trig, unroll=unroll)
    return v[2].sum(0), (v, trig)


def _bloch_backward(
    unroll: bool, saved: tuple[Vector, tuple[Array, ...]], weight: Array
) -> tuple[Array, Array]:
    """Rotate the torque (state x costate) backwards; its components are the derivatives."""

    def layer(torque: Vector, trig: tuple[Array, ...]) -> tuple[Vector, tuple[Array, Array]]:
        (x, y, z), (cy, sy, cx, sx) = torque, trig
        y, z = cx * y + sx * z, cx * z - sx * y
        return (cy * x - sy * z, y, cy * z + sy * x), (y, x)

    (x, y, _), trig = saved
    torque = weight * y, -weight * x, jnp.zeros_like(x)
    _, (d_ry, d_rx) = lax.scan(layer, torque, trig, reverse=True, unroll=unroll)
    return d_ry.sum(-1), d_rx


_bloch_adjoint.defvjp(_bloch_forward, _bloch_backward)


def model(layout: str, encoding: str = "x", readout: str = "z_sum", unroll: bool = False) -> Model:
    if layout.startswith("gemm"):
        return partial(_gemm, width=int(layout[4:]), encoding=encoding, readout=readout, unroll=unroll)
    return {"real": partial(_real, unroll=unroll), "bloch-adjoint": partial(_bloch_adjoint, unroll)}[layout]


def build(
    layers: int,
    qubits: int,
    inputs: int,
    entangled: bool,
    variant: str = "",
    dtype: str = "float64",
    encoding: str = "x",
    readout: str = "z_sum",
) -> LossGrad:
    variant, _, chunk = (variant or ("gemm5" if entangled else "bloch-adjoint")).partition("/")
    return jit_loss_grad(model(variant, encoding, readout), dtype, int(chunk or 0))
