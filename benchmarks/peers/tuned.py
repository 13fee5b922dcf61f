"""The hand-written JAX programs that may be the fastest at a workload's loss and gradient.

A variant is a layout of `peer_jax`, or the `sweep` of `peer_sweep`. With /N it takes chunks of N samples, and
with + it gives half of the batch to each core.
"""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np

from . import peer_jax, peer_sweep
from .common import Array, Workload
from .jax_gates import phases
from .jax_tools import batched

_WIDTHS = {5: (5, 3), 6: (6, 4), 7: (4, 5), 8: (5, 4), 9: (5, 4), 10: (4, 5)}  # of blocks, by qubits


def shortlist(workload: Workload) -> list[str]:
    """The variants that have won at such sizes, or come near."""
    layers, qubits, _, entangled, samples, encoding, readout = workload
    cores = 2 - samples % 2

    def sharded(layout: str, entries: int) -> str:
        """With chunks of about so many amplitudes."""
        share = samples // cores
        sizes = [size for size in range(1, share + 1) if share % size == 0]
        size = min(sizes, key=lambda size: abs(np.log(size * 2**qubits / entries)))
        return layout + f"/{size}" * (size < share) + "+" * (cores - 1)

    if not entangled:
        return ["bloch-adjoint", "bloch-adjoint" + "+" * (cores - 1)]
    if qubits <= 4:
        variants = [f"states{qubits}", sharded(f"states{qubits}", 2**13)]
    elif qubits <= 10:
        likely, other = (f"states{width}" for width in _WIDTHS[qubits])
        variants = [sharded(likely, 2**13), sharded(likely, 2**15), sharded(other, 2**13)]
    else:
        variants = []
    if qubits >= 10:
        variants += [sharded("gemm4", 2**14), sharded("gemm5", 2**14)]
    if 2 * layers <= qubits + 1 and (encoding, readout) == ("x", "z_sum"):  # it holds up to 4**layers numbers
        variants += ["sweep" + "+" * (cores - 1), sharded("sweep-remat", 32 * 2**qubits)]
    return list(dict.fromkeys(variants))


def build(workload: Workload, variant: str, dtype: str) -> Callable[[], list[Array]]:
    """The call on the workload's data: NumPy arrays in, and the loss and the flat gradient out."""
    layout, _, chunk = variant.rstrip("+").partition("/")
    theta, X, y = workload.data()

    def loss(params, X, y):
        angles, weights = params[: theta.size].reshape(theta.shape), params[theta.size :].reshape(-1, 4)
        if layout.startswith("sweep"):
            outputs = peer_sweep.sweep(angles, X, True, remat=layout == "sweep-remat")
        else:
            model = peer_jax.model(layout, workload.encoding, workload.readout)
            outputs = model(2 * angles[..., -1], 2 * phases(angles, X), *[weights] * bool(len(weights)))
        return ((outputs - y) ** 2).mean()

    options = {"xla_cpu_prefer_vector_width": 512}
    if layout.startswith("sweep"):
        options["xla_cpu_use_fusion_emitters"] = False  # faster gathers
    jax.config.update("jax_enable_x64", dtype == "float64")
    step = batched(jax.value_and_grad(loss), int(chunk or 0), 1 + variant.endswith("+"), options)
    return partial(step, *(array.astype(dtype) for array in (workload.params(), X, y)))
