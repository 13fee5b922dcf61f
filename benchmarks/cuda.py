"""The CUDA engine beside JAX on the same card, and beside the CPU's cores on Fig. 5's fits.

Usage: python -m benchmarks.cuda [gradients] [studies]
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import jax
import numpy as np
import pandas as pd

import cqnn
from cqnn._support.validation import on_host
from cqnn.engines import resolve
from cqnn.paper.entanglement import WIDTHS, students
from cqnn.paper.lab import L_MAX, PAPER, Sizes
from cqnn.studies import Study

from .gradients import network
from .peers import peer_jax
from .peers.common import WORKLOADS, Workload
from .peers.jax_common import jit_restarts
from .timing import milliseconds, seconds, table

# Each workload, and its parameter sets.
CASES = [
    (WORKLOADS["paper"], 256),
    (WORKLOADS["paper"]._replace(samples=1_000_000), 1),
    (WORKLOADS["mid"], 16),
    (WORKLOADS["large"], 4),
    (WORKLOADS["huge"], 1),
    (Workload(8, 4, 2, False, 400), 256),
    (Workload(6, 5, 3, True, 300), 64),
    (Workload(30, 3, 2, True, 400), 64),
    (Workload(5, 15, 2, True, 32), 2),
]


def jax_steps(workload: Workload, *arrays: np.ndarray) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each layout, with its layers in a loop and unrolled, unless it needs more memory than the card has."""
    widths = sorted({min(width, workload.qubits) for width in (3, 5, 7)})
    layouts = ["real", *(f"gemm{width}" for width in widths)] if workload.entangled else ["bloch-adjoint"]
    for layout, unroll in product(layouts, (False, True)):
        compiled = jit_restarts(peer_jax.model(layout, unroll=unroll))
        step = partial(compiled, *map(jax.device_put, arrays))
        try:
            jax.block_until_ready(step())
        except jax.errors.JaxRuntimeError as error:
            if "RESOURCE_EXHAUSTED" not in str(error):
                raise
            print(f"JAX's {layout} does not fit for {workload.label}", file=sys.stderr)
            continue
        yield layout + ", unrolled" * unroll, lambda step=step: jax.block_until_ready(step())


def gradients(workload: Workload, n_sets: int) -> list[object]:
    net, _, X, y = network(workload)
    params = net.random_params(0, size=n_sets)
    on_cpu = partial(net.loss_and_grad, params, X, y)
    on_device = partial(net.loss_and_grad, *map(resolve("cuda").resident, (params, X, y)), "cuda")
    first_seconds = seconds(on_device)
    peers = dict(jax_steps(workload, params.reshape(n_sets, *workload[:2], -1), X, y))
    expected = on_cpu()
    for step in (on_device, *peers.values()):
        for got, wanted in zip(step(), expected, strict=True):
            np.testing.assert_allclose(np.ravel(on_host(got)), wanted.ravel(), rtol=1e-9, atol=1e-9)
    best = min(trial := milliseconds(peers, rounds=2), key=trial.__getitem__)
    times = milliseconds(
        {
            "device": lambda: float(on_device()[1][0, 0]),  # reading a number waits for the card
            "host": partial(net.loss_and_grad, params, X, y, "cuda"),
            "cpu": on_cpu,
            "jax": peers[best],
        }
    )
    return [
        f"{workload.label}, R={n_sets}",
        first_seconds,
        *times.values(),
        best,
        times["jax"] / times["device"],
    ]


def fig5(sizes: Sizes, engine: str) -> list[object]:
    """The time for its fits with both optimisers, and their median losses."""
    began, tables = time.perf_counter(), []
    workers = cqnn.get_threads() if engine == "native" else None
    for width, options in product(WIDTHS, sizes.study_options()):
        study = Study(students(sizes, width), cqnn.QNN(L_MAX, width, 2), engine=engine, **options)
        tables.append(study.run(workers=workers))
    return [time.perf_counter() - began, *pd.concat(tables).groupby("optimizer").loss.median()]


def main(parts: list[str]) -> None:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # or JAX would take most of the card
    resolve("cuda")
    print(f"{jax.devices('gpu')[0].device_kind}, JAX {jax.__version__}, {cqnn.get_threads()} CPU threads.")
    if "gradients" in parts:
        header = ["Workload", "First call (s)", "CuPy arrays (ms)", "NumPy arrays (ms)", "CPU (ms)"]
        header += ["Tuned JAX (ms)", "Its variant", "Times faster"]
        table("Loss and gradient", header, (gradients(*case) for case in CASES))
    if "studies" in parts:
        runs = {"CPU": "native", "GPU, first run": "cuda", "GPU, kernels cached": "cuda"}
        rows = ([name, *fig5(replace(PAPER, restarts=100), engine)] for name, engine in runs.items())
        table("Fig. 5 with 100 restarts", ["Engine", "Seconds", "Median loss, Adam", "Median loss, LM"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["gradients", "studies"])
