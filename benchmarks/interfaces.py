"""The native engine's other calls, start-up, threads, share of the peak, and one large sample."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cirq
import numpy as np
import qsimcirq

import cqnn
from cqnn import _native
from cqnn._support import kernels
from cqnn.engines.plan import Target, make_plan

from .gradients import NAMED, network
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
    return 4 * sum(
        len(one.flips) << one.bits for r in registers for stage in r.rotations for one in stage.passes
    )


def against_peak() -> Iterator[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        lanes, source = 2 ** _native.kernels()[kernels.chosen()], Path(__file__).with_name("peak.cpp")
        flags = ["-O3", "-march=native", "-pthread", f"-DLANES={lanes}"]
        subprocess.run(["c++", *flags, source, "-o", f"{folder}/peak"], check=True)
        peak = max(
            float(subprocess.check_output([f"{folder}/peak", str(cqnn.get_threads())])) for _ in range(9)
        )
    for name in ("paper", "mid", "deep-12", "deep-18"):  # those that run on a state vector
        net, params, X, y = network(NAMED[name])
        rate = (
            multiply_adds(net)
            * len(X)
            / milliseconds({"": partial(net.loss_and_grad, params, X, y)})[""]
            * 1e3
        )
        yield [name, rate / 1e9, peak / 1e9, f"{rate / peak:.0%}"]


def first_gradient(build: Callable[[], cqnn.QNN]) -> None:
    net = build()
    net.loss_and_grad(net.random_params(0), np.ones((1, net.n_inputs)), np.ones((1, *net.output_shape)))


def first_calls() -> Iterator[list[object]]:
    """Each network is new to this process, so it is timed once."""
    qubits, rng, noise = cirq.LineQubit.range(100), np.random.default_rng(0), cirq.depolarize(0.01)
    terms = cirq.PauliSum.from_pauli_strings(
        [
            cirq.DensePauliString(rng.integers(1, 4, 3)).on(*qubits[q : q + 3])
            for q in rng.integers(14, size=300)
        ]
    )
    networks = {
        "`QNN(8, 4, 2)`": lambda: cqnn.QNN(8, 4, 2),
        "`QNN(50, 4, 50)`": lambda: cqnn.QNN(50, 4, 50),
        "A0(10,1000)": lambda: cqnn.QNN(10, 1000, entangle="none"),
        "A1(3,1000)": lambda: cqnn.QNN(3, 1000),
        'A1(2,300) with `entangler="xy"`': lambda: cqnn.QNN(2, 300, entangler="xy"),
        "A1(8,16) with a readout of 300 terms": lambda: cqnn.QNN(8, 16, readout=terms),
        "A1(3,100) with a readout for each qubit": lambda: cqnn.QNN(3, 100, readout=[*map(cirq.Z, qubits)]),
        "A1(3,100) with noise": lambda: cqnn.QNN(3, 100).with_noise(noise),
        "A1(12,9) with noise": lambda: cqnn.QNN(12, 9).with_noise(noise),
    }
    first_gradient(lambda: cqnn.QNN(1, 2).with_noise(noise))  # loads the modules
    for name, build in networks.items():
        yield [name, seconds(partial(first_gradient, build))]


def start_up() -> Iterator[list[object]]:
    network = "import cqnn; net = cqnn.QNN(8, 4, 2); params = net.random_params(0); X = [[0.1, 0.2]]; "
    scripts = {
        "`import numpy`, for comparison": "import numpy",
        "`QNN(8, 4, 2)` and a gradient": network + "net.loss_and_grad(params, X, [1])",
        "`fit`, for ten steps": network + "cqnn.fit(net, X, [1], max_iter=10)",
        "`load` and `predict`": "import cqnn; cqnn.load('model.json').predict([[0.1, 0.2]])",
        "The same for a regressor": "import cqnn; cqnn.load('regressor.json').predict([[0.1, 0.2]])",
    }
    commands = ["info", "count -L 3 -Q 3", "spectrum model.json --top 10"]
    commands += ["export regressor.json", "predict regressor.json rows.csv"]
    jobs = {name: ["-c", script] for name, script in scripts.items()}
    jobs |= {f"`cqnn {command}`": ["-m", "cqnn", *command.split()] for command in commands}
    with tempfile.TemporaryDirectory() as folder:
        net, X = cqnn.QNN(3, 3, 2), np.random.default_rng(0).uniform(size=(30, 2))
        cqnn.save(net, f"{folder}/model.json", net.random_params(0))
        cqnn.save(cqnn.QNNRegressor(random_state=0).fit(X, np.sin(X.sum(axis=1))), f"{folder}/regressor.json")
        np.savetxt(f"{folder}/rows.csv", X, delimiter=",", header="x0,x1", comments="")
        for name, arguments in jobs.items():
            run = partial(
                subprocess.run, [sys.executable, *arguments], cwd=folder, check=True, capture_output=True
            )
            yield [name, min(seconds(run) for _ in range(3))]


def one_sample() -> Iterator[list[object]]:
    for n_layers, n_qubits in [(12, 22), (40, 22), (100, 22), (12, 25)]:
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
    table("A whole process", ["Job", "Seconds"], start_up())
    table("Building a network, and its first gradient for one row", ["Network", "Seconds"], first_calls())
    header = ["Workload", "`predict`", "`jacobian`", "`input_gradient`", "`vjp`", "`loss_and_grad`"]
    table("Each call (ms)", [*header, "On one thread", "Gain from threads"], calls())
    table("Multiply-adds, billions a second", ["Workload", "Kernel", "Peak", "Share"], against_peak())
    table(
        "One sample, forward",
        ["Network", "cqnn, float64 (ms)", "qsim, float32 (ms)", "Times faster"],
        one_sample(),
    )
