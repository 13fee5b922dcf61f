"""Turn a JAX model into a jitted numpy-in, numpy-out (loss, grad)."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from .common import Array, LossGrad

# trained angles [L, Q], encoded angles [L, Q, K] and a trainable readout's weights -> F[K]
Model = Callable[..., jax.Array]


def split_qubits(one_qubit: Model) -> Model:
    """Run an A0 model as independent one-qubit models."""
    return lambda ry, rx: jax.vmap(one_qubit, (1, 1))(ry[:, :, None], rx[:, :, None]).sum(0)


def _loss(model: Model, params: tuple[jax.Array, ...], x: jax.Array, y: jax.Array) -> jax.Array:
    theta, *weights = params
    rx = 2 * (theta[..., :-2] @ x.T + theta[..., -2:-1])
    return jnp.mean((model(2 * theta[..., -1], rx, *weights) - y) ** 2)


def jit_restarts(model: Model) -> Callable[..., tuple[jax.Array, jax.Array]]:
    """For thetas [R, L, Q, n + 2], in float64 and with everything left on the device."""
    jax.config.update("jax_enable_x64", True)
    one = jax.value_and_grad(lambda theta, x, y: _loss(model, (theta,), x, y))
    return jax.jit(jax.vmap(one, (0, None, None)))


def jit_loss_grad(model: Model, dtype: str, chunk: int = 0) -> LossGrad:
    """`chunk` (a divisor of K) takes the batch in pieces, so that the saved states stay in cache."""
    jax.config.update("jax_enable_x64", dtype == "float64")
    batch = jax.value_and_grad(partial(_loss, model))

    @jax.jit
    def compiled(
        theta: jax.Array, x: jax.Array, y: jax.Array, *weights: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        if chunk:
            pieces = x.reshape(-1, chunk, x.shape[1]), y.reshape(-1, chunk)
            parts = jax.lax.map(lambda piece: batch((theta, *weights), *piece), pieces)
            loss, grads = jax.tree.map(lambda part: part.mean(0), parts)
        else:
            loss, grads = batch((theta, *weights), x, y)
        return loss, jnp.concatenate([grad.ravel() for grad in grads]) if weights else grads[0]

    def loss_grad(theta: Array, x: Array, y: Array, *weights: Array) -> tuple[float, Array]:
        loss, grad = compiled(theta, x, y, *weights)
        return float(loss), np.asarray(grad)

    return loss_grad
