"""States, Fisher matrices and kernels beside PennyLane. Usage: python -m benchmarks.states [PART ...]

The parts are states, fisher, kernels and probabilities.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import cqnn
from cqnn._support import kernels

from .gradients import network
from .peers import peer_states
from .peers.common import Array, Workload
from .timing import milliseconds, table

STATES = [Workload(4, qubits, 1, True, samples) for qubits, samples in ((4, 1000), (8, 256), (12, 64))]
FISHER = [Workload(4, qubits, 1, True, samples) for qubits, samples in ((4, 100), (8, 16), (12, 1))]
KERNELS = [Workload(4, qubits, 1, True, 2000) for qubits in (4, 8, 12)]
PROBABILITIES = [Workload(4, qubits, 1, True, 64) for qubits in (6, 10, 12)]


def against_pennylane(
    workloads: list[Workload], ours: Callable[..., Array], routes: dict[str, peer_states.Route]
) -> Iterator[list[object]]:
    for workload in workloads:
        net, params, X, _ = network(workload)
        calls = {name: partial(route(*workload[:2]), *workload.data()[:2]) for name, route in routes.items()}
        for call in calls.values():
            np.testing.assert_allclose(call(), ours(net, params, X), rtol=0, atol=1e-10)
        times = milliseconds(calls | {"cqnn": partial(ours, net, params, X)}, rounds=3)
        best = min(calls, key=times.__getitem__)
        yield [workload.label, times["cqnn"], times[best], best, times[best] / times["cqnn"]]


def against_the_product() -> Iterator[list[object]]:
    for workload in KERNELS:
        net, params, X, _ = network(workload)
        states = net.state(params, X)
        calls = {
            "product": partial(np.matmul, states.conj(), states.T),
            "symmetric": partial(cqnn.metrics.kernel, net, params, X),
            "general": partial(cqnn.metrics.kernel, net, params, X, Z=X),
        }
        product, *ours = milliseconds(calls, rounds=3).values()
        yield [workload.label, product, *(time / product for time in ours)]


def against_one_readout() -> Iterator[list[object]]:
    for workload in PROBABILITIES:
        net, params, X, y = network(workload)
        outcomes = net.with_probabilities()
        calls = {
            "one": partial(net.loss_and_grad, params, X, y),
            "values": partial(net.probabilities, params, X),
            "gradient": partial(outcomes.loss_and_grad, params, X, net.probabilities(params / 2, X)),
            "jacobian": partial(outcomes.jacobian, params, X),
        }
        yield [workload.label, *milliseconds(calls, rounds=3).values()]


def main(parts: list[str]) -> None:
    print(f"Kernel {kernels.chosen()}, {cqnn.get_threads()} threads.")
    header = ["Workload", "cqnn (ms)", "PennyLane under jit (ms)", "Its fastest route", "Times faster"]
    if "states" in parts:
        table("States", header, against_pennylane(STATES, cqnn.QNN.state, peer_states.STATES))
    if "fisher" in parts:
        table(
            "Fisher matrices",
            header,
            against_pennylane(FISHER, cqnn.metrics.quantum_fisher, peer_states.FISHER),
        )
    if "kernels" in parts:
        header = ["Workload", "Bare product (ms)", "Kernel ÷ product", "With Z ÷ product"]
        table("Kernels of 2,000 × 2,000, states included", header, against_the_product())
    if "probabilities" in parts:
        header = [
            "Workload",
            "Gradient of z_sum (ms)",
            "Probabilities (ms)",
            "Their gradient (ms)",
            "Their Jacobian (ms)",
        ]
        table("All 2^Q probabilities", header, against_one_readout())


if __name__ == "__main__":
    main(sys.argv[1:] or ["states", "fisher", "kernels", "probabilities"])
