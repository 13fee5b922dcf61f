"""Wide and noisy networks. Usage: python -m benchmarks.sweeps [wide] [noisy] [scaling] [choice]"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import cirq
import jax
import numpy as np

import cqnn
from cqnn.engines import native

from .peers import peer_density, peer_sweep
from .peers.common import WORKLOADS, Workload
from .peers.jax_tools import batched, variant_name
from .timing import fastest, milliseconds, seconds, table


def a1(layers: int, qubits: int, samples: int, inputs: int = 2) -> Workload:
    return Workload(layers, qubits, inputs, True, samples)


WIDE = [WORKLOADS["large"], WORKLOADS["huge"], a1(2, 100, 256), a1(3, 100, 256), a1(4, 50, 64)]
WIDE_NEIGHBOURS = [a1(2, 30, 1024, 5), a1(3, 300, 64, 1), a1(5, 20, 64)]
NOISY = [a1(4, 2, 400), a1(8, 4, 400), a1(4, 6, 128), a1(3, 8, 16)]
NOISY_NEIGHBOURS = [a1(6, 3, 400), a1(6, 5, 128), a1(3, 30, 64)]


def network(workload: Workload, noisy: bool) -> cqnn.QNN:
    """With noise, each qubit meets the peers' two channels after each layer."""

    def entangler(qubits: list[cirq.LineQubit]) -> cirq.OP_TREE:
        for a, b in pairwise(qubits):
            yield cirq.PauliStringPhasor(cirq.X(a) * cirq.Y(b), exponent_neg=-0.25, exponent_pos=0.25)
        for channel in (cirq.depolarize(peer_density.P), cirq.amplitude_damp(peer_density.GAMMA)):
            yield cirq.Moment(channel.on_each(qubits))

    return cqnn.QNN(*workload[:3], entangler=entangler if noisy else "e2")


def jax_variants(workload: Workload, noisy: bool) -> Iterator[tuple[str, object]]:
    """Each method with chunks of samples (/N), and sharded over two cores (+)."""
    noise = peer_sweep.transfer(*peer_density.KRAUS) if noisy else None

    def swept(theta, X, remat):
        z_sum = peer_sweep.sweep(theta, X, True, remat, noise)
        return noise[3, 0] * workload.qubits + noise[3, 3] * z_sum if noisy else z_sum

    methods = {"fold2": partial(peer_density.density, width=2, fold=True)}
    if workload.layers < workload.qubits:
        methods = {"sweep": partial(swept, remat=False), "sweep-remat": partial(swept, remat=True)}
    size = workload.samples
    chunk = 40 if size % 80 == 0 else 64 if size >= 256 and workload.layers < 4 else 32
    shapes = (
        {(0, 1), (0, 2), (chunk * (size > 2 * chunk), 2)} if size < 128 else {(0, 2), (chunk, 2), (chunk, 1)}
    )
    for name, outputs in methods.items():
        step = jax.value_and_grad(lambda theta, X, y, outputs=outputs: ((outputs(theta, X) - y) ** 2).mean())
        options = {"xla_cpu_use_fusion_emitters": False} if "sweep" in name else None  # faster gathers
        for rows, cores in sorted(shapes | {(0, 1)} if workload.qubits == 2 else shapes):
            yield variant_name(name, rows, cores), batched(step, rows, cores, options)


def beside_the_fastest(ours: partial, peers: dict[str, partial]) -> list[object]:
    """Our time, the fastest peer's time and name, and their ratio, once all give one loss and gradient."""
    for peer in peers.values():
        for got, expected in zip(peer(), ours(), strict=True):
            np.testing.assert_allclose(np.ravel(got), expected, rtol=1e-9, atol=1e-9)
    best = fastest(peers)
    times = milliseconds({"cqnn": ours, "jax": peers[best]})
    return [times["cqnn"], times["jax"], best, times["jax"] / times["cqnn"]]


def against_jax(workload: Workload, noisy: bool) -> list[object]:
    theta, X, y = workload.data()
    ours = partial(network(workload, noisy).loss_and_grad, theta.ravel(), X, y)
    peers = {name: partial(step, theta, X, y) for name, step in jax_variants(workload, noisy)}
    return [workload.label, *beside_the_fastest(ours, peers)]


def gradient(net: cqnn.QNN, rows: int) -> partial:
    rng = np.random.default_rng(0)
    return partial(
        net.loss_and_grad, net.random_params(0), rng.random((rows, net.n_inputs)), rng.random(rows)
    )


def scaling(net: cqnn.QNN, label: str, rows: int) -> list[object]:
    net = cqnn.QNN.from_program(replace(net.program))  # so that no earlier plan serves it
    first = seconds(step := gradient(net, rows))
    warm = milliseconds({"": step}, rounds=3 if first < 2 else 1)[""]
    return [label, rows, net.cost().method, first, warm, net.cost().bytes / 1e6]


def choice(net: cqnn.QNN) -> list[object]:
    """The time of each method that takes under a minute, and of the one that is chosen."""
    steps, methods = {}, native.METHODS
    for method in methods:
        native.METHODS = (method,)
        forced = cqnn.QNN.from_program(replace(net.program))
        if forced.cost().cycles < 1e8:
            steps[method] = gradient(forced, 32)
    native.METHODS = methods
    times, chosen = milliseconds(steps, rounds=2), net.cost().method
    return [net, *(times.get(method, "") for method in methods), chosen, times[chosen] / min(times.values())]


def main(parts: list[str]) -> None:
    header = ["Workload", "cqnn (ms)", "Best JAX (ms)", "Its variant", "Times faster"]
    if "wide" in parts:
        table("Wide networks", header, (against_jax(w, noisy=False) for w in WIDE + WIDE_NEIGHBOURS))
    if "noisy" in parts:
        table("Noisy networks", header, (against_jax(w, noisy=True) for w in NOISY + NOISY_NEIGHBOURS))
    if "scaling" in parts:
        ring, noise = partial(cqnn.QNN, entangler="cz_ring"), cirq.depolarize(0.01)
        cases = [
            *((cqnn.QNN(3, width, 2), f"A1(3,{width})", 64) for width in (10, 100, 1000)),
            (cqnn.QNN(6, 100, 2), "A1(6,100)", 64),
            (ring(3, 100, 2), "3 CZ rings of 100 qubits", 64),
            (ring(3, 100, 2).with_noise(noise), "The same, with noise after every moment", 64),
            (network(a1(12, 10, 8), noisy=True), "Noisy A1(12,10)", 8),
        ]
        header = ["Network", "Rows", "Method", "First gradient (s)", "Later ones (ms)", "MB a thread"]
        table("Scaling", header, (scaling(*case) for case in cases))
    if "choice" in parts:
        shapes = [(2, 5), (3, 6), (4, 8), (5, 9), (5, 10), (6, 12), (6, 13), (7, 15), (7, 16)]
        nets = [cqnn.QNN(*shape) for shape in shapes] + [cqnn.QNN(5, 8, readout="general_product")]
        nets += [cqnn.QNN(*shape, entangler="cz_ring") for shape in ((3, 6), (4, 8), (5, 10), (6, 14))]
        header = ["Network", *(f"{method} (ms)" for method in native.METHODS), "Chosen", "Against the best"]
        table("The choice of method, on 32 rows", header, map(choice, nets))


if __name__ == "__main__":
    main(sys.argv[1:] or ["wide", "noisy", "scaling", "choice"])
