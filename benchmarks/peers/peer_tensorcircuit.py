"""tensorcircuit-ng, JAX backend: jit, vmap over samples.

plain  one Circuit for the whole model
scan   one Circuit per layer under lax.scan
split  A0 only: `scan` on one qubit, vmapped over the qubits (split-plain: `plain`)
"""

import jax
import jax.numpy as jnp
import tensorcircuit as tc
from jax import Array, lax

from .common import E2, LossGrad, z_sum_diagonal
from .jax_common import jit_loss_grad, split_qubits


def build(
    layers: int, qubits: int, inputs: int, entangled: bool, variant: str = "", dtype: str = "float64"
) -> LossGrad:
    tc.set_backend("jax")
    tc.set_dtype("complex128" if dtype == "float64" else "complex64")
    tc.set_contractor("greedy", preprocessing=True)
    variant = variant or ("scan" if entangled else "split")
    split = variant.startswith("split")
    width = 1 if split else qubits

    def layer(circuit: tc.Circuit, ry: Array, rx: Array) -> tc.Circuit:
        for q in range(width):
            circuit.ry(q, theta=ry[q])
            circuit.rx(q, theta=rx[q])
        for q in range(width - 1 if entangled else 0):
            circuit.any(q, q + 1, unitary=E2)
        return circuit

    def step(psi: Array, angles: tuple[Array, Array]) -> tuple[Array, None]:
        return layer(tc.Circuit(width, inputs=psi), *angles).state(), None

    def sample(ry: Array, rx: Array) -> Array:
        if variant.endswith("plain"):
            circuit = tc.Circuit(width)
            for index in range(layers):
                layer(circuit, ry[index], rx[index])
            psi = circuit.state()
        else:
            psi, _ = lax.scan(step, jnp.zeros(2**width, complex).at[0].set(1), (ry, rx))
        return (psi.real**2 + psi.imag**2) @ z_sum_diagonal(width)

    model = jax.vmap(sample, (None, 2))
    return jit_loss_grad(split_qubits(model) if split else model, dtype)
