"""Runs a peer on the CPU, which importing this makes two devices."""

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 2)


def variant_name(method, chunk, cores):
    """The method, with /N for chunks of N samples and + for a second core."""
    return method + (f"/{chunk}" if chunk else "") + "+" * (cores - 1)


def batched(part, chunk, cores, options=None):
    """jit `part`, a mean over samples: in chunks that stay in cache, with half the batch on each core."""

    def share(theta, x, y):
        if not chunk:
            return part(theta, x, y)
        pieces = x.reshape(-1, chunk, x.shape[1]), y.reshape(-1, chunk)
        return [r.mean(0) for r in lax.map(lambda piece: part(theta, *piece), pieces)]

    if cores == 1:
        compiled = jax.jit(share, compiler_options=options)
        return lambda *arguments: [np.asarray(r) for r in compiled(*arguments)]
    whole, half = PartitionSpec(), PartitionSpec("core")
    halves = jax.shard_map(
        lambda *arguments: [r[None] / 2 for r in share(*arguments)],
        mesh=Mesh(jax.devices(), ("core",)),
        in_specs=(whole, half, half),
        out_specs=half,
        check_vma=False,
    )
    compiled = jax.jit(halves, compiler_options=options)
    return lambda *arguments: [np.add(*np.asarray(r)) for r in compiled(*arguments)]
