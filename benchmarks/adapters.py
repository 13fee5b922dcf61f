"""A forward and backward pass through the PyTorch and JAX adapters, beside the tuned JAX peer."""

import timeit
from collections.abc import Callable
from functools import partial
from statistics import median

import jax
import numpy as np
import torch

import cqnn
from cqnn.jax import function
from cqnn.torch import QNNLayer

from .peers import peer_jax
from .peers.common import WORKLOADS, Array, Workload

Step = Callable[[], tuple[float, Array]]

PEER_VARIANTS = {"tiny": "bloch-adjoint", "paper": "gemm4", "mid": "gemm5/40"}
ROUNDS, SECONDS_A_ROUND = 25, 0.03


def torch_step(net: cqnn.QNN, params: Array, X: Array, y: Array) -> Step:
    layer, inputs, targets = QNNLayer(net, params), torch.tensor(X), torch.tensor(y)

    def step() -> tuple[float, Array]:
        layer.params.grad = None
        loss = torch.nn.functional.mse_loss(layer(inputs), targets)
        loss.backward()
        return loss.item(), np.asarray(layer.params.grad.numpy())

    return step


def jax_step(net: cqnn.QNN, params: Array, X: Array, y: Array) -> Step:
    f = function(net)
    compiled = jax.jit(jax.value_and_grad(lambda params, X, y: ((f(params, X) - y) ** 2).mean()))

    def step() -> tuple[float, Array]:  # NumPy in and out, as for the peer
        loss, gradient = compiled(params, X, y)
        return float(loss), np.asarray(gradient)

    return step


def steps(workload: Workload, variant: str) -> dict[str, Step]:
    theta, X, y = workload.data()
    net = cqnn.QNN(workload.layers, workload.qubits, workload.inputs, "all" if workload.entangled else "none")
    arguments = theta.ravel(), X, y
    return {
        "Tuned JAX": partial(peer_jax.build(*workload[:4], variant), theta, X, y),
        "`cqnn.torch`": torch_step(net, *arguments),
        "`cqnn.jax`": jax_step(net, *arguments),
        "`net.loss_and_grad`": partial(net.loss_and_grad, *arguments),
    }


def milliseconds(contenders: dict[str, Step]) -> dict[str, float]:
    """Each one's median over rounds in which they take turns, so that a busy spell slows them all."""
    calls = {
        name: 1 + int(SECONDS_A_ROUND / timeit.timeit(step, number=1)) for name, step in contenders.items()
    }
    rounds = [
        {name: timeit.timeit(step, number=calls[name]) / calls[name] for name, step in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {name: 1e3 * median(times[name] for times in rounds) for name in contenders}


def main() -> None:
    for index, (name, variant) in enumerate(PEER_VARIANTS.items()):
        workload = WORKLOADS[name]
        contenders = steps(workload, variant)
        (loss, gradient), *others = (step() for step in contenders.values())
        for other in others:
            np.testing.assert_allclose(np.append(*other), np.append(loss, gradient), rtol=1e-9, atol=1e-12)
        if not index:
            print(
                "| Network, samples |", " | ".join(contenders), "|\n" + "|---" * (len(contenders) + 1) + "|"
            )
        peer, *ours = milliseconds(contenders).values()
        label = f"A{workload.entangled:d}({workload.layers},{workload.qubits}), {workload.samples}"
        print(f"| {label} | {peer:.3g} ms |", *(f"{time:.3g} ms ({peer / time:.1f}×) |" for time in ours))


if __name__ == "__main__":
    main()
