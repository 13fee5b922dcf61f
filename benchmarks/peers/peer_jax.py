"""Hand-written JAX, in the layouts that are fastest.

real          batch-last real arithmetic, scan over layers, autodiff
statesN       the basis of `jax_gates`, with blocks on N qubits; batch-last, layers unrolled, autodiff
gemmN         the same for large states: a scan over layers, with one product for both parts of the state
bloch-adjoint A0 only: one Bloch vector per qubit, with a hand-written reverse pass

A suffix /N takes the batch in chunks of N samples. States and gemm have both encodings and every readout.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from .common import LossGrad, z_sum_diagonal
from .jax_common import Model, jit_loss_grad
from .jax_gates import apply_blocks, cos_sin, diagonal, expectation, layer_phase, shared_parts, turn

Vector = tuple[Array, Array, Array]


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

    trig = jnp.cos(ry / 2), jnp.sin(ry / 2), *cos_sin(rx / 2)
    psi, _ = lax.scan(layer, jnp.zeros((2, 2**qubits, k)).at[0, 0].set(1), trig, unroll=unroll)
    return z_sum_diagonal(qubits) @ (psi[0] ** 2 + psi[1] ** 2)


def _states(
    trained: Array, encoded: Array, *weights: Array, width: int, encoding: str, readout: str
) -> Array:
    start, blocks = shared_parts(trained / 2, width, encoding)
    angles, psi = encoded / 2, (start, 0.0)
    trig = cos_sin(lax.stop_gradient(angles)).swapaxes(0, 1)  # the copy keeps XLA from repeating the sines
    for layer in range(len(angles)):
        matrices = {low: block[layer] for low, block in blocks.items()}
        psi = [apply_blocks(matrices, part) for part in turn(layer_phase(angles[layer], trig[layer]), psi)]
    return expectation(psi, *weights, width=width, encoding=encoding, readout=readout)


def _contract(matrix: Array, before: int, psi: Array) -> Array:
    return jnp.einsum("ij,ajb->aib", matrix, psi.reshape(before, len(matrix), -1)).reshape(psi.shape)


def _gemm(
    trained: Array, encoded: Array, *weights: Array, width: int, encoding: str, readout: str, unroll: bool
) -> Array:
    _, qubits, k = encoded.shape
    start, blocks = shared_parts(trained / 2, width, encoding)

    def layer(psi: Array, xs: tuple[Array, Array, dict[int, Array]]) -> tuple[Array, None]:
        high, low, matrices = xs
        phase = (high[:, None] * low).reshape(-1, k)
        psi = jnp.stack(turn((phase.real, phase.imag), (psi[:, 0], psi[:, 1])), 1)
        return apply_blocks(matrices, psi, _contract), None

    high, low = (lax.complex(*diagonal(*half)) for half in jnp.split(cos_sin(encoded / 2), [qubits // 2], 2))
    psi, _ = lax.scan(
        layer, jnp.zeros((2**qubits, 2, k)).at[:, 0].set(start), (high, low, blocks), unroll=unroll
    )
    return expectation(
        (psi[:, 0], psi[:, 1]), *weights, width=width, encoding=encoding, readout=readout, apply=_contract
    )


def _bloch_trig(ry: Array, rx: Array) -> tuple[Array, ...]:
    return jnp.cos(ry)[..., None], jnp.sin(ry)[..., None], *cos_sin(rx)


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
    if layout.startswith("states"):
        return partial(_states, width=int(layout[6:]), encoding=encoding, readout=readout)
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
