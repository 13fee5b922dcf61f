"""`loss_and_grad` beside its peers. Usage: python -m benchmarks.gradients [named] [neighbours] [packaged]"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import cqnn
from cqnn._support import kernels

from .peers import peer_jax
from .peers.common import WORKLOADS, Array, LossGrad, Workload
from .timing import milliseconds, table

Step = Callable[[], tuple[float, Array]]

CHART = Path("build/benchmarks/gradients.png")
NEIGHBOURS = [
    Workload(7, 1, 3, False, 1000),
    Workload(5, 24, 3, False, 250),
    Workload(6, 2, 1, True, 400),
    Workload(12, 3, 5, True, 1000),
    Workload(8, 4, 2, True, 100),
    Workload(8, 4, 2, True, 400, "y"),
    Workload(8, 4, 2, True, 400, "x", "z_product"),
    Workload(8, 4, 2, True, 400, "x", "general_sum"),
    Workload(8, 4, 2, True, 400, "x", "general_product"),
    Workload(20, 6, 10, True, 320),
    Workload(5, 9, 2, True, 400, "y", "z_product"),
    Workload(6, 8, 4, True, 400, "x", "general_product"),
    Workload(12, 10, 3, True, 128),
    Workload(5, 11, 3, True, 128, "x", "general_sum"),
    Workload(4, 12, 4, True, 64, "x", "general_product"),
    Workload(5, 13, 2, True, 64),
    Workload(6, 16, 1, True, 12, "y"),
    Workload(2, 20, 2, True, 3),
]
# The package to look for, its module here, and its fastest variant without and with entanglement.
PACKAGED = {
    "PennyLane under jit": ("pennylane", "peer_pennylane", "split", "scan"),
    "TensorCircuit-NG": ("tensorcircuit", "peer_tensorcircuit", "split", "scan"),
    "Qulacs": ("qulacs", "peer_qulacs", "split", "inner"),
    "lightning.qubit": ("pennylane_lightning", "peer_lightning", "split", "device"),
}


def network(workload: Workload) -> tuple[cqnn.QNN, Array, Array, Array]:
    """The workload's network, parameters, inputs and targets."""
    theta, X, y = workload.data()
    entangle = "all" if workload.entangled else "none"
    net = cqnn.QNN(*workload[:3], entangle, workload.encoding, workload.readout)
    return net, np.concatenate([part.ravel() for part in (theta, *workload.weights())]), X, y


def ours(workload: Workload) -> Step:
    net, *arguments = network(workload)
    return partial(net.loss_and_grad, *arguments)


def checked(peer: LossGrad, workload: Workload) -> Step:
    """The peer's call, once its answer has matched ours."""
    step = partial(peer, *workload.data(), *workload.weights())
    for got, expected in zip(step(), ours(workload)(), strict=True):
        np.testing.assert_allclose(np.ravel(got), expected, rtol=1e-9, atol=1e-9)
    return step


def fastest_jax(workload: Workload) -> tuple[str, Step]:
    """Tries the layouts, and the chunks that keep a layout's saved states in cache."""
    variants = ["bloch-adjoint"]
    if workload.entangled:
        divisors = [size for size in range(1, workload.samples + 1) if workload.samples % size == 0]
        wanted = [2**bits / 2**workload.qubits for bits in (12, 14, 16)]
        chunks = {min(divisors, key=lambda size: abs(np.log(size / want))) for want in wanted}
        widths = {min(width, workload.qubits) for width in (4, 5)}
        variants = [
            f"gemm{w}" + f"/{c}" * (c < workload.samples) for w in sorted(widths) for c in sorted(chunks)
        ]
        variants += ["real"] * (workload.qubits < 4 and workload[5:] == ("x", "z_sum"))
    steps = {
        v: checked(peer_jax.build(*workload[:4], v, "float64", *workload[5:]), workload) for v in variants
    }
    best = min(times := milliseconds(steps, rounds=2), key=times.__getitem__)
    return best, steps[best]


def against_jax(workloads: dict[str, Workload], ratios: dict[str, float]) -> Iterator[list[object]]:
    for name, workload in workloads.items():
        if network(workload)[0].cost().method == "sweep":  # benchmarks.sweeps has the peer for these
            continue
        variant, step = fastest_jax(workload)
        times = milliseconds({"cqnn": ours(workload), "jax": step})
        ratios[name] = times["jax"] / times["cqnn"]
        yield [name, times["cqnn"], times["jax"], variant, ratios[name]]


def against_packaged() -> Iterator[list[object]]:
    for name, (package, module, *variants) in PACKAGED.items():
        if not find_spec(package):
            yield [name, *["not installed"] * len(WORKLOADS)]
            continue
        build = import_module(f".peers.{module}", __package__).build
        row: list[object] = [name]
        for workload in WORKLOADS.values():
            step = checked(build(*workload[:4], variants[workload.entangled]), workload)
            times = milliseconds({"cqnn": ours(workload), "peer": step}, rounds=3)
            row.append(times["peer"] / times["cqnn"])
        yield row


def chart(ratios: dict[str, float]) -> None:
    figure = Figure(figsize=(7, 2.6), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color="#0072b2"), fmt="%.1f×", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times faster than tuned JAX (loss and gradient, float64)")
    CHART.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(CHART, dpi=110)


def main(parts: list[str]) -> None:
    print(f"Kernel {kernels.chosen()}, {cqnn.get_threads()} threads.")
    header = ["Workload", "cqnn (ms)", "Tuned JAX (ms)", "Its variant", "Times faster"]
    if "named" in parts:
        named, ratios = {f"{name}: {w.label}": w for name, w in WORKLOADS.items()}, {}
        table("The named workloads", header, against_jax(named, ratios))
        chart(ratios)
    if "neighbours" in parts:
        table("Neighbouring shapes", header, against_jax({w.label: w for w in NEIGHBOURS}, {}))
    if "packaged" in parts:
        table("Times faster than packaged libraries", ["Library", *WORKLOADS], against_packaged())


if __name__ == "__main__":
    main(sys.argv[1:] or ["named", "neighbours", "packaged"])
