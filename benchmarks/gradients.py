"""`loss_and_grad` beside the best of its peers.

Usage: python -m benchmarks.gradients [named] [neighbours] [avx2] [float32] [packaged] [--rows ROW ...]
"""

import argparse
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import cqnn
from cqnn._support import kernels

from .peers.common import WORKLOADS, Array, Workload, check
from .timing import fastest, milliseconds, table

CHART = Path("build/benchmarks/gradients.png")
JAX_CACHE = "build/jax-cache"
JAQSI = Path("build/jaqsi")  # the environment that `make bench` sets up
TABLES = {
    "named": "The named workloads",
    "neighbours": "Neighbouring shapes",
    "avx2": "Both held to AVX2",
    "float32": "JAX in float32, cqnn in float64",
    "packaged": "Times faster than packaged libraries",
}

SMALL = {name: WORKLOADS[name] for name in ("tiny", "paper", "wide-product", "mid")}
NAMED = SMALL | {"deep-12": Workload(16, 12, 2, True, 64), "deep-18": Workload(20, 18, 2, True, 2)}
BORDERS = [Workload(12, 3, 5, True, 1000), Workload(9, 4, 1, True, 400), Workload(9, 7, 2, True, 400)]
NEIGHBOURS = [
    Workload(6, 2, 1, True, 400),
    BORDERS[0],
    BORDERS[1],
    Workload(8, 4, 2, True, 100, "y"),
    Workload(8, 4, 2, True, 400, "x", "z_product"),
    Workload(10, 3, 2, True, 600, "y", "general_sum"),
    Workload(8, 4, 2, True, 400, "x", "general_product"),
    Workload(10, 5, 3, True, 500, "x", "general_sum"),
    Workload(12, 6, 10, True, 320),
    BORDERS[2],
    Workload(6, 8, 4, True, 400, "x", "general_product"),
    Workload(8, 9, 2, True, 256, "y", "z_product"),
    Workload(12, 10, 3, True, 128),
    Workload(10, 11, 3, True, 64, "x", "general_sum"),
    Workload(10, 12, 4, True, 32, "x", "general_product"),
    Workload(12, 14, 2, True, 16, "x", "z_product"),
    Workload(14, 16, 1, True, 4, "y"),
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
    _, X, y = workload.data()
    entangle = "all" if workload.entangled else "none"
    return cqnn.QNN(*workload[:3], entangle, workload.encoding, workload.readout), workload.params(), X, y


def ours(workload: Workload) -> Callable[[], tuple[float, Array]]:
    net, *arguments = network(workload)
    return partial(net.loss_and_grad, *arguments)


def against_jax(workload: Workload, dtype: str, variants: list[str] | None) -> list[object]:
    from .peers import tuned  # only here, since it sets up JAX's devices

    step = ours(workload)
    peers = {name: tuned.build(workload, name, dtype) for name in variants or tuned.shortlist(workload)}
    with ThreadPoolExecutor(2) as compilers:
        for first_call in [*map(compilers.submit, peers.values())]:
            check(first_call.result(), step(), dtype)
    best = fastest(peers)
    times = milliseconds({"cqnn": step, "jax": peers[best]}, rounds=5)
    name = next((f"{name}: " for name in NAMED if NAMED[name] == workload), "")
    return [name + workload.label, times["cqnn"], times["jax"], best, times["jax"] / times["cqnn"]]


def lead_over_jaqsi(workload: Workload) -> float:
    step, script = ours(workload), [JAQSI / "bin/python", "-m", f"{__package__}.peers.peer_jaqsi"]
    theirs = float(subprocess.check_output(script, input=pickle.dumps((workload, step()))))
    return theirs / milliseconds({"cqnn": step}, rounds=3)["cqnn"]


def lead_over(module: str, variants: list[str], workload: Workload) -> float:
    build = import_module(f".peers.{module}", __package__).build
    step, peer = ours(workload), partial(build(*workload[:4], variants[workload.entangled]), *workload.data())
    check(peer(), step())
    times = milliseconds({"cqnn": step, "peer": peer}, rounds=3)
    return times["peer"] / times["cqnn"]


def against_packaged(workloads: list[Workload]) -> Iterator[list[object]]:
    leads = {"jaqsi": (JAQSI / ".installed").exists() and lead_over_jaqsi}
    for name, (package, module, *variants) in PACKAGED.items():
        leads[name] = find_spec(package) and partial(lead_over, module, variants)
    for name, lead in leads.items():
        yield [name, *(lead(workload) if lead else "not installed" for workload in workloads)]


def chart(rows: list[list[object]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 0.8 + 0.4 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row[0] for row in rows], [row[-1] for row in rows], color="#0072b2")
    axes.bar_label(bars, fmt="%.1f×", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Times faster than the best JAX (loss and gradient, float64)")
    CHART.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(CHART, dpi=110)


def report(name: str, rows: list[Workload] | None, variants: list[str] | None) -> None:
    if name == "avx2":
        os.environ["CQNN_KERNEL"] = "avx2"
        if "avx512" in kernels.available():
            import_module(".peers.avx2", __package__).hold_jax()
    title = f"{TABLES[name]} (kernel {kernels.chosen()}, {cqnn.get_threads()} threads)"
    if name == "packaged":
        columns = [workload.label for workload in rows] if rows else SMALL
        table(title, ["Library", *columns], against_packaged(rows or list(SMALL.values())))
        return
    entangled = [workload for workload in NAMED.values() if workload.entangled]
    workloads = rows or {"named": NAMED.values(), "neighbours": NEIGHBOURS}.get(name, entangled + BORDERS)
    dtype = "float32" if name == "float32" else "float64"
    header = ["Workload", "cqnn (ms)", "Best JAX (ms)", "Its variant", "Times faster"]
    results = table(title, header, (against_jax(workload, dtype, variants) for workload in workloads))
    if name == "named" and not rows:
        chart(results)


def row(text: str) -> Workload:
    if text in NAMED | WORKLOADS:
        return (NAMED | WORKLOADS)[text]
    layers, qubits, inputs, samples, *options = text.split(",")
    return Workload(int(layers), int(qubits), int(inputs), True, int(samples), *options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; by default all")
    parser.add_argument(
        "--rows", nargs="+", type=row, help="names, or A1 networks as L,Q,n,K[,encoding[,readout]]"
    )
    parser.add_argument(
        "--variants", nargs="+", help="JAX's to try, such as states4/100+; by default a shortlist"
    )
    options = parser.parse_args()
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)}")
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", JAX_CACHE)
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    if len(options.tables) == 1:
        report(*options.tables, options.rows, options.variants)
        return
    flags = [argument for argument in sys.argv[1:] if argument not in TABLES]
    for name in options.tables or TABLES:  # each in a process of its own, since JAX's settings last
        subprocess.check_call([sys.executable, "-m", __spec__.name, name, *flags])


if __name__ == "__main__":
    main()
