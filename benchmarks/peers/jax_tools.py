"""What the peers for wide and noisy networks share."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
E2 = (np.eye(4) + 1j * np.kron(PAULIS[1], PAULIS[2])).real / np.sqrt(2)


def phases(theta, x):
    return theta[..., :-2] @ x.T + theta[..., -2:-1]  # w.x + beta, [L, Q, K]


@jax.custom_jvp
def cos_sin(t):
    """Stacked cosine and sine by polynomials, which XLA vectorises; its own float64 ones are scalar calls."""
    turns = jnp.round(t / np.pi)
    r = (t - turns * 3.1415926534682512) - turns * 1.2154201013012384e-10
    sign, inverse = 1 - 2 * (turns - 2 * jnp.floor(turns / 2)), 1 / np.cumprod([1.0, *range(1, 22)])
    cos, sin = (reduce(lambda total, c: c - total * r * r, inverse[20 + odd :: -2]) for odd in (0, 1))
    return jnp.stack([sign * cos, sign * r * sin])


@cos_sin.defjvp
def _(primals, tangents):
    value = cos_sin(*primals)
    return value, jnp.stack([-value[1], value[0]]) * tangents[0]


def batched(part, chunk, cores, options=None):
    """jit `part`, a mean over samples: in chunks that stay in cache, with half the batch on each core."""

    def share(theta, x, y):
        if not chunk:
            return [r[None] for r in part(theta, x, y)]
        pieces = x.reshape(-1, chunk, x.shape[1]), y.reshape(-1, chunk)
        return [r.mean(0)[None] for r in lax.map(lambda piece: part(theta, *piece), pieces)]

    if cores == 2:
        whole, half = PartitionSpec(), PartitionSpec("core")
        mesh = Mesh(jax.devices(), ("core",))
        share = jax.shard_map(share, mesh=mesh, in_specs=(whole, half, half), out_specs=half, check_vma=False)
    compiled = jax.jit(share, compiler_options=options)
    return lambda *arguments: [np.asarray(r).mean(0) for r in compiled(*arguments)]
