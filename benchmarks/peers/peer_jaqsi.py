"""jaqsi under jax.jit. It needs a newer Python than cqnn does, so it runs in an environment of its own.

As a script, it reads a pickled workload and the right answer, and prints its best time in ms.

adjoint   its own reverse pass, for expectations
backprop  autodiff, through the probabilities
"""

import pickle
import sys
from functools import partial

import jax
import numpy as np

from ..timing import fastest, milliseconds
from .common import LossGrad, Workload, check, z_sum_diagonal
from .jax_common import jit_loss_grad, split_qubits


def build(workload: Workload, variant: str, chunk: int) -> LossGrad:
    import jaqsi
    from jaqsi import gateset

    qubits = workload.qubits if workload.entangled else 1

    def circuit(ry, rx):
        for layer in range(workload.layers):
            for q in range(qubits):
                gateset.RY(ry[layer, q], wires=q)
                gateset.RX(rx[layer, q], wires=q)
            for q in range(qubits - 1):
                gateset.PauliRot(-np.pi / 2, "XY", wires=[q, q + 1])

    script = jaqsi.Script(circuit, n_qubits=qubits)
    zs = [jaqsi.PauliZ(wires=q, record=False) for q in range(qubits)]

    def outputs(ry, rx):
        run = partial(script.execute, args=(ry, rx.transpose(2, 0, 1)), in_axes=(None, 0))
        return run("expval", zs).sum(1) if variant == "adjoint" else run("probs") @ z_sum_diagonal(qubits)

    return jit_loss_grad(outputs if workload.entangled else split_qubits(outputs), "float64", chunk)


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)  # before jaqsi makes its constants
    jax.config.update("jax_num_cpu_devices", 2)  # it shards a large batch by itself
    workload, expected = pickle.load(sys.stdin.buffer)
    chunk = 100 * (workload.entangled and workload.qubits > 4)
    steps = {v: partial(build(workload, v, chunk), *workload.data()) for v in ("adjoint", "backprop")}
    for step in steps.values():
        check(step(), expected)
    print(*milliseconds({"jaqsi": steps[fastest(steps)]}, rounds=3).values())
