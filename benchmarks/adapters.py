"""A forward and backward pass through the PyTorch and JAX adapters, beside the tuned JAX peer."""

from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch

import cqnn
from cqnn.jax import function
from cqnn.torch import QNNLayer

from .peers import peer_jax
from .peers.common import WORKLOADS, Array, Workload
from .timing import milliseconds, table

Step = Callable[[], tuple[float, Array]]

PEER_VARIANTS = {"tiny": "bloch-adjoint", "paper": "states4", "mid": "states5/50"}
CONTENDERS = ("Tuned JAX", "`cqnn.torch`", "`cqnn.jax`", "`net.loss_and_grad`")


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


def steps(workload: Workload, variant: str) -> list[Step]:
    theta, X, y = workload.data()
    net = cqnn.QNN(workload.layers, workload.qubits, workload.inputs, "all" if workload.entangled else "none")
    arguments = theta.ravel(), X, y
    return [
        partial(peer_jax.build(*workload[:4], variant), theta, X, y),
        torch_step(net, *arguments),
        jax_step(net, *arguments),
        partial(net.loss_and_grad, *arguments),
    ]


def row(name: str) -> list[str]:
    workload = WORKLOADS[name]
    contenders = steps(workload, PEER_VARIANTS[name])
    expected, *others = (np.append(*step()) for step in contenders)
    np.testing.assert_allclose(others, [expected] * len(others), rtol=1e-9, atol=1e-12)
    peer, *ours = milliseconds(dict(zip(CONTENDERS, contenders, strict=True)), rounds=15).values()
    label = f"A{workload.entangled:d}({workload.layers},{workload.qubits}), {workload.samples:,}"
    return [label, f"{peer:.3g} ms", *(f"{time:.3g} ms ({peer / time:.1f}×)" for time in ours)]


if __name__ == "__main__":
    table("Loss and gradient", ["Network, samples", *CONTENDERS], map(row, PEER_VARIANTS))
