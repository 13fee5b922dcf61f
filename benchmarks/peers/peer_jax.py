"""Hand-written JAX, in several layouts.

vmap          complex state per sample, fused 2x2 gates, scan over layers, autodiff
real          batch-last real arithmetic, scan over layers, autodiff
gemm          Hadamard basis: Rx is a diagonal phase, Ry and E2 merge into real
              shared blocks applied by matrix products; batch-last, autodiff
bloch[-scan]  A0 only: one Bloch vector per qubit, unrolled or scanned, autodiff
bloch-adjoint A0 only: the same with a hand-written reverse pass

A suffix /N takes the batch in chunks of N samples.
"""

from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from .common import E2, LossGrad, z_sum_diagonal
from .jax_common import Model, jit_loss_grad

Vector = tuple[Array, Array, Array]


def _vmap(ry: Array, rx: Array) -> Array:
    qubits = ry.shape[1]

    def apply(gate: Array, psi: Array, q: int) -> Array:
        return jnp.einsum("ij,ajb->aib", gate, psi.reshape(2**q, len(gate), -1)).ravel()

    def layer(psi: Array, angles: tuple[Array, Array]) -> tuple[Array, None]:
        (cy, cx), (sy, sx) = jnp.cos(jnp.stack(angles) / 2), jnp.sin(jnp.stack(angles) / 2)
        a, b = cx * cy - 1j * sx * sy, cx * sy - 1j * sx * cy
        gates = jnp.array([[a, -b.conj()], [b, a.conj()]]).transpose(2, 0, 1)
        for q in range(qubits - 1):  # one-qubit gates are fused into the entangler
            psi = apply(E2 @ jnp.kron(gates[0] if q == 0 else jnp.eye(2), gates[q + 1]), psi, q)
        return psi, None

    def sample(rx_k: Array) -> Array:
        psi, _ = lax.scan(layer, jnp.zeros(2**qubits, complex).at[0].set(1), (ry, rx_k))
        return (psi.real**2 + psi.imag**2) @ z_sum_diagonal(qubits)

    return jax.vmap(sample, 2)(rx)


def _real(ry: Array, rx: Array) -> Array:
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
    psi, _ = lax.scan(layer, jnp.zeros((2, 2**qubits, k)).at[0, 0].set(1), trig)
    return z_sum_diagonal(qubits) @ (psi[0] ** 2 + psi[1] ** 2)


def _gemm(ry: Array, rx: Array, width: int) -> Array:
    _, qubits, k = rx.shape
    hadamard = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    e2 = np.kron(hadamard, hadamard) @ E2.real @ np.kron(hadamard, hadamard)
    blocks = [(lo, min(lo + width, qubits)) for lo in range(0, qubits - 1, width - 1)]

    def rotation(angle: Array) -> Array:  # H Ry H
        c, s = jnp.cos(angle / 2), jnp.sin(angle / 2)
        return jnp.stack([c, s, -s, c], -1).reshape(*angle.shape, 2, 2)

    def block(after: Array, lo: int, hi: int) -> Array:
        """E2 chain on qubits lo..hi-1, then the next one-qubit gate on those it has finished."""
        chain = np.eye(2 ** (hi - lo))
        for q in range(hi - lo - 1):
            chain = np.kron(np.kron(np.eye(2**q), e2), np.eye(2 ** (hi - lo - q - 2))) @ chain
        return reduce(jnp.kron, [*after[lo : hi - 1], after[hi - 1] if hi == qubits else jnp.eye(2)]) @ chain

    def outer(factors: Array) -> Array:  # [m, 2, K] -> [2**m, K]
        if len(factors) == 1:
            return factors[0]
        half = len(factors) // 2
        return (outer(factors[:half])[:, None] * outer(factors[half:])).reshape(-1, k)

    def layer(psi: Array, xs: tuple[Array, Array, list[Array]]) -> tuple[Array, None]:
        high, low, matrices = xs
        phase = (high[:, None] * low).reshape(-1, k)
        re, im = psi[:, 0], psi[:, 1]
        psi = jnp.stack([re * phase.real - im * phase.imag, re * phase.imag + im * phase.real], 1)
        for (lo, hi), matrix in zip(blocks, matrices):
            psi = jnp.einsum("ij,ajb->aib", matrix, psi.reshape(2**lo, 2 ** (hi - lo), -1))
        return psi.reshape(-1, 2, k), None

    gates = rotation(ry)
    after = jnp.concatenate([gates[1:], jnp.broadcast_to(hadamard, (1, qubits, 2, 2))])
    matrices = [jax.vmap(partial(block, lo=lo, hi=hi))(after) for lo, hi in blocks]
    phase = lax.complex(jnp.cos(rx / 2), -jnp.sin(rx / 2))
    factors = jnp.stack([phase, phase.conj()], 2)
    high, low = jax.vmap(outer)(factors[:, : qubits // 2]), jax.vmap(outer)(factors[:, qubits // 2 :])
    start = reduce(jnp.kron, list(gates[0] @ hadamard[:, 0]))
    psi = jnp.zeros((2**qubits, 2, k)).at[:, 0].set(start[:, None])
    psi, _ = lax.scan(layer, psi, (high, low, matrices))
    return z_sum_diagonal(qubits) @ (psi[:, 0] ** 2 + psi[:, 1] ** 2)


def _bloch_trig(ry: Array, rx: Array) -> tuple[Array, ...]:
    return jnp.cos(ry)[..., None], jnp.sin(ry)[..., None], jnp.cos(rx), jnp.sin(rx)


def _bloch_layer(v: Vector, trig: tuple[Array, ...]) -> tuple[Vector, None]:
    (x, y, z), (cy, sy, cx, sx) = v, trig
    x, z = cy * x + sy * z, cy * z - sy * x
    return (x, cx * y - sx * z, sx * y + cx * z), None


def _north(like: Array) -> Vector:
    return jnp.zeros_like(like), jnp.zeros_like(like), jnp.ones_like(like)


def _bloch(ry: Array, rx: Array, unroll: bool) -> Array:
    return lax.scan(_bloch_layer, _north(rx[0]), _bloch_trig(ry, rx), unroll=unroll)[0][2].sum(0)


@jax.custom_vjp
def _bloch_adjoint(ry: Array, rx: Array) -> Array:
    return _bloch(ry, rx, False)


def _bloch_forward(ry: Array, rx: Array) -> tuple[Array, tuple[Vector, tuple[Array, ...]]]:
    trig = _bloch_trig(ry, rx)
    v, _ = lax.scan(_bloch_layer, _north(rx[0]), trig)
    return v[2].sum(0), (v, trig)


def _bloch_backward(saved: tuple[Vector, tuple[Array, ...]], weight: Array) -> tuple[Array, Array]:
    """Rotate the torque (state x costate) backwards; its components are the derivatives."""

    def layer(torque: Vector, trig: tuple[Array, ...]) -> tuple[Vector, tuple[Array, Array]]:
        (x, y, z), (cy, sy, cx, sx) = torque, trig
        y, z = cx * y + sx * z, cx * z - sx * y
        return (cy * x - sy * z, y, cy * z + sy * x), (y, x)

    (x, y, _), trig = saved
    _, (d_ry, d_rx) = lax.scan(layer, (weight * y, -weight * x, jnp.zeros_like(x)), trig, reverse=True)
    return d_ry.sum(-1), d_rx


_bloch_adjoint.defvjp(_bloch_forward, _bloch_backward)

MODELS: dict[str, Model] = {
    "vmap": _vmap,
    "real": _real,
    **{f"gemm{width}": partial(_gemm, width=width) for width in (4, 5, 6, 7)},
    "bloch": partial(_bloch, unroll=True),
    "bloch-scan": partial(_bloch, unroll=False),
    "bloch-adjoint": _bloch_adjoint,
}


def build(
    layers: int, qubits: int, inputs: int, entangled: bool, variant: str = "", dtype: str = "float64"
) -> LossGrad:
    variant, _, chunk = (variant or ("gemm5" if entangled else "bloch-adjoint")).partition("/")
    if variant.startswith("bloch") == entangled:
        raise ValueError("bloch layouts are for A0, the others for A1")
    return jit_loss_grad(MODELS[variant], dtype, int(chunk or 0))
