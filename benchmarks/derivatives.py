"""Derivatives beside JAX. Usage: python -m benchmarks.derivatives [losses] [kinds] [hessians]"""

import sys
from functools import partial

import cirq
import jax
import numpy as np

import cqnn

from .peers import peer_derivatives
from .peers.jax_tools import batched, variant_name
from .sweeps import a1, beside_the_fastest
from .timing import milliseconds, table

# The order, the workload, and JAX's variants as (qubits in a block, rows in a chunk, cores).
LOSSES = [
    (2, a1(4, 4, 1024), [(4, 0, 2), (4, 128, 2)]),
    (2, a1(6, 6, 1024), [(6, 256, 1), (6, 128, 2)]),
    (2, a1(4, 10, 256), [(4, 32, 1), (4, 16, 2)]),
    (1, a1(6, 4, 400, inputs=1), [(4, 0, 1), (4, 0, 2)]),
    (2, a1(5, 5, 512, inputs=3), [(5, 0, 2), (5, 64, 2)]),
    (1, a1(8, 7, 256, inputs=1), [(4, 0, 2), (4, 32, 2)]),
]
# The workload, and the rows in JAX's chunk.
HESSIANS = [
    (a1(8, 4, 400), 40),
    (a1(5, 3, 1000, inputs=1), 100),
    (a1(4, 6, 128, inputs=3), 8),
]


def summed(net: cqnn.QNN, order: int) -> cqnn.QNN:
    """The sum over the inputs of the derivatives of this order: a slope, or a Laplacian."""
    return net.derivatives([{tuple(order * row): 1 for row in np.eye(net.n_inputs, dtype=int)}])


def against_jax(order, workload, variants) -> list[object]:
    theta, X, y = workload.data()
    net = summed(cqnn.QNN(*workload[:3]), order)
    ours = partial(net.loss_and_grad, theta.ravel(), X, y[:, None])

    def loss(width, theta, X, y):
        return ((peer_derivatives.simulate(theta, X, order, width) - y) ** 2).mean()

    peers = {}
    for width, rows, cores in variants:
        step = batched(jax.value_and_grad(partial(loss, width)), rows, cores)
        peers[variant_name(f"states{width}", rows, cores)] = partial(step, theta, X, y)
    label = f"{'Laplacian' if order == 2 else 'Slope'} of {workload.label}"
    return [label, net.cost().method, *beside_the_fastest(ours, peers)]


def hessian_against_jax(workload, rows) -> list[object]:
    (theta, X, y), net = workload.data(), cqnn.QNN(*workload[:3])
    calls = {
        "cqnn": partial(net.loss_hessian, theta.ravel(), X, y),
        "gradient": partial(net.loss_and_grad, theta.ravel(), X, y),
    }
    for cores in (1, 2):
        calls[cores] = partial(batched(peer_derivatives.tangent_hessian, rows, cores), theta, X, y)
        np.testing.assert_allclose(calls[cores]()[0], calls["cqnn"](), rtol=1e-9, atol=1e-9)
    ours, gradient, *peers = milliseconds(calls).values()
    return [workload.label, ours, ours / gradient, min(peers), min(peers) / ours]


def hessian_in_gradients(label: str, net: cqnn.QNN) -> list[object]:
    rng = np.random.default_rng(0)
    arguments = net.random_params(0), rng.random((200, net.n_inputs)), rng.random(200)
    calls = {call.__name__: partial(call, *arguments) for call in (net.loss_hessian, net.loss_and_grad)}
    hessian, gradient = milliseconds(calls, rounds=3).values()
    return [label, net.n_params, hessian, hessian / gradient]


def against_plain(label: str, net: cqnn.QNN) -> list[object]:
    rng, params = np.random.default_rng(0), net.random_params(0)
    X, y = rng.random((512, net.n_inputs)), rng.random(512)
    steps = {"plain": partial(net.loss_and_grad, params, X, y)}
    steps |= {order: partial(summed(net, order).loss_and_grad, params, X, y[:, None]) for order in (1, 2, 4)}
    times = milliseconds(steps, rounds=3)
    return [label, times["plain"], *(times[order] / times["plain"] for order in (1, 2, 4))]


def main(parts: list[str]) -> None:
    if "losses" in parts:
        header = ["Workload", "Method", "cqnn (ms)", "Best JAX (ms)", "Its variant", "Times faster"]
        table("Loss and gradient", header, (against_jax(*case) for case in LOSSES))
    if "kinds" in parts:
        nets = {
            "A0(4,20)": cqnn.QNN(4, 20, 2, entangle="none"),
            "A1(8,6)": cqnn.QNN(8, 6, 2),
            "A1(3,100)": cqnn.QNN(3, 100, 2),
            "Noisy A1(4,3)": cqnn.QNN(4, 3, 2).with_noise(cirq.depolarize(0.01)),
        }
        header = ["Network", "Plain (ms)", "Order 1, times that", "Order 2", "Order 4"]
        table(
            "Beside a plain gradient, on 512 rows of 2 inputs",
            header,
            map(against_plain, nets, nets.values()),
        )
    if "hessians" in parts:
        header = ["Workload", "cqnn (ms)", "In gradients", "Best JAX (ms)", "Times faster"]
        table("The loss's Hessian", header, (hessian_against_jax(*case) for case in HESSIANS))
        nets = {
            "A0(5,40)": cqnn.QNN(5, 40, 2, entangle="none"),
            "2 CZ rings of 60 qubits": cqnn.QNN(2, 60, 2, entangler="cz_ring"),
            "A1(2,40)": cqnn.QNN(2, 40, 2),
        }
        header = ["Network", "Parameters", "loss_hessian (ms)", "In gradients"]
        table("Wide networks, on 200 rows", header, map(hessian_in_gradients, nets, nets.values()))


if __name__ == "__main__":
    main(sys.argv[1:] or ["losses", "kinds", "hessians"])
