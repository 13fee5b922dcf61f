"""The native engine's other calls, start-up, threads, share of the peak, and one large sample."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cirq
import numpy as np
import qsimcirq

import cqnn
from cqnn import _native
from cqnn._support import kernels
from cqnn.engines.plan import Target, make_plan

from .gradients import network
from .peers.common import E2, WORKLOADS
from .timing import milliseconds, seconds, table


def calls() -> Iterator[list[object]]:
    for name, workload in WORKLOADS.items():
        net, params, X, y = network(workload)
        times = milliseconds(
            {
                "predict": partial(net.predict, params, X),
                "jacobian": partial(net.jacobian, params, X),
                "input_gradient": partial(net.input_gradient, params, X),
                "vjp": partial(net.vjp, params, X, y),
                "all": partial(net.loss_and_grad, params, X, y),
                "one": partial(net.loss_and_grad, params, X, y, cqnn.NativeEngine(threads=1)),
            }
        )
        yield [name, *times.values(), times["one"] / times["all"]]


def multiply_adds(net: cqnn.QNN) -> int:
    """What one sample's gradient needs for its rotations: four for each entry that each one touches."""
    registers = make_plan(net.program, Target(lane_bits=0, max_narrow_bits=31)).registers
    return 4 * sum(one.size << one.bits for r in registers for stage in r.rotations for one in stage.passes)


def against_peak() -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        lanes, source = 2 ** _native.kernels()[kernels.chosen()], Path(__file__).with_name("peak.cpp")
        flags = ["-O3", "-march=native", "-pthread", f"-DLANES={lanes}"]
        subprocess.run(["c++", *flags, source, "-o", f"{folder}/peak"], check=True)
        peak = max(
            float(subprocess.check_output([f"{folder}/peak", str(cqnn.get_threads())])) for _ in range(9)
        )
    for name in ("paper", "mid"):  # those that run on a state vector
        net, params, X, y = network(WORKLOADS[name])
        rate = (
            multiply_adds(net)
            * len(X)
            / milliseconds({"": partial(net.loss_and_grad, params, X, y)})[""]
            * 1e3
        )
        yield [name, rate / 1e9, peak / 1e9, f"{rate / peak:.0%}"]


def first_gradient(*shape: int | str) -> None:
    net = cqnn.QNN(*shape)
    net.loss_and_grad(net.random_params(0), np.ones((400, net.n_inputs)), np.ones(400))


def start_up() -> Iterator[list[object]]:
    first_gradient(1, 2, 1)  # loads the modules
    for shape in [(8, 4, 2), (50, 4, 50), (10, 1000, 1, "none")]:
        yield [f"`QNN{shape}` and its first gradient", seconds(partial(first_gradient, *shape))]
    for arguments in (["-c", "import cqnn"], ["-m", "cqnn", "--help"]):
        command = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        yield [f"`python {' '.join(arguments)}`", milliseconds({"": command})[""] / 1e3]


def one_sample() -> Iterator[list[object]]:
    for n_layers, n_qubits in [(3, 22), (12, 22), (40, 22), (3, 24), (8, 26)]:
        net = cqnn.QNN(n_layers, n_qubits, 1)
        params = net.random_params(0)
        circuit = net.circuit(params, 0.3).map_operations(
            lambda op: cirq.MatrixGate(E2).on(*op.qubits) if len(op.qubits) == 2 else op
        )
        steps = {"cqnn": partial(net.predict, params, [0.3])}
        for fused in (2, 4):
            options = qsimcirq.QSimOptions(cpu_threads=cqnn.get_threads(), max_fused_gate_size=fused)
            simulate = qsimcirq.QSimSimulator(options).simulate_expectation_values
            steps[f"fused {fused}"] = partial(simulate, circuit, net.observable())
        np.testing.assert_allclose(steps["fused 4"](), steps["cqnn"](), atol=1e-3)
        ours, *theirs = milliseconds(steps, rounds=2).values()
        yield [f"A1({n_layers},{n_qubits})", ours, min(theirs), min(theirs) / ours]


if __name__ == "__main__":
    table("Start-up", ["Step", "Seconds"], start_up())
    header = ["Workload", "`predict`", "`jacobian`", "`input_gradient`", "`vjp`", "`loss_and_grad`"]
    table("Each call (ms)", [*header, "On one thread", "Gain from threads"], calls())
    table("Multiply-adds, billions a second", ["Workload", "Kernel", "Peak", "Share"], against_peak())
    table(
        "One sample, forward",
        ["Network", "cqnn, float64 (ms)", "qsim, float32 (ms)", "Times faster"],
        one_sample(),
    )
