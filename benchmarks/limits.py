"""Each feature at a usual size and at ten times that, and how soon a request past a limit is refused."""

import time
from collections.abc import Callable
from functools import partial

import cirq
import numpy as np
import sympy
from qiskit import qasm3

import cqnn
from cqnn import QNN, metrics

from .importing import in_qiskit
from .timing import table

NOISE = cirq.depolarize(0.01)
t, u = sympy.Symbol("t"), sympy.Function("u")


def run(call: Callable[..., object], net: QNN, n_rows: int = 1) -> object:
    return call(net, net.random_params(seed=0), np.random.default_rng(0).random((n_rows, net.n_inputs)))


def gradient(net: QNN, n_rows: int = 400) -> object:
    return run(partial(QNN.loss_and_grad, y=np.zeros((n_rows, *net.output_shape))), net, n_rows)


def oscillator(periods: int) -> None:
    conditions = {u(0): 1, u(t).diff(t).subs(t, 0): 0}
    assert cqnn.solve(u(t).diff(t, 2) + u(t), conditions, {t: (0, 2 * np.pi * periods)}).converged


def timed(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def refusal(call: Callable[[], object]) -> None:
    try:
        call()
    except ValueError:
        return
    raise AssertionError("it was not refused")


# What grows, its usual size, and a function that prepares the call for a size.
GROWING: list[tuple[str, int, Callable[[int], Callable[[], object]]]] = [
    ("Noisy gradient on 4 qubits: layers", 4, lambda n: lambda: gradient(QNN(n, 4).with_noise(NOISE))),
    ("Noisy gradient of 2 layers: qubits", 20, lambda n: lambda: gradient(QNN(2, n).with_noise(NOISE))),
    ("Gradient of 3 layers: qubits", 100, lambda n: lambda: gradient(QNN(3, n))),
    ("`from_qiskit` on 4 qubits: layers", 20, lambda n: partial(QNN.from_qiskit, in_qiskit(n, 4))),
    ("`from_qasm` on 4 qubits: layers", 10, lambda n: partial(QNN.from_qasm, qasm3.dumps(in_qiskit(n, 4)))),
    ("Gradient of F″ on 4 qubits: layers", 4, lambda n: lambda: gradient(QNN(n, 4).derivatives([2]))),
    ("`solve` for an oscillator: periods", 10, lambda n: partial(oscillator, n)),
    ("States of A1(4,10): rows", 1000, lambda n: lambda: run(QNN.state, QNN(4, 10), n)),
    ("Kernel of A1(4,6): rows", 500, lambda n: lambda: run(metrics.kernel, QNN(4, 6), n)),
    ("Fisher matrices on 4 qubits: layers", 4, lambda n: lambda: run(metrics.quantum_fisher, QNN(n, 4), 100)),
    ("Exact variance of 4 layers: qubits", 100, lambda n: lambda: metrics.gradient_variance(QNN(4, n), 0.5)),
]
REFUSED: dict[str, Callable[[], object]] = {
    "Noise on A1(2,2000), which is 8 million channels": lambda: QNN(2, 2000).with_noise(NOISE),
    "A1(20,16) under noise": lambda: gradient(QNN(20, 16).with_noise(NOISE)),
    "A1(20,100)": lambda: gradient(QNN(20, 100)),
    "A loop of 10¹⁰ gates in OpenQASM": lambda: QNN.from_qasm(
        "qubit q; for int i in [1:100000] for int j in [1:100000] x q;"
    ),
    "A derivative of order 8 in each of 8 inputs": lambda: QNN(1, 1, 8).derivatives([(8,) * 8]),
    "The states of A1(2,40)": lambda: run(QNN.state, QNN(2, 40)),
    "A kernel of a million rows": lambda: run(metrics.kernel, QNN(2, 2), 10**6),
    "The expressibility of A1(2,30)": lambda: metrics.expressibility(QNN(2, 30), 0.5),
    "The Lie algebra of A1(2,30)": lambda: metrics.lie_dimension(QNN(2, 30)),
}


def main() -> None:
    cqnn.set_threads(1)
    for _, _, prepare in GROWING:
        prepare(2)()  # imports are not timed
    table(
        "Processor seconds for a first call, with building and planning",
        ["What grows", "Size", "Seconds", "At ten times the size"],
        ([name, size, timed(prepare(size)), timed(prepare(10 * size))] for name, size, prepare in GROWING),
    )
    table(
        "Processor seconds until a refusal",
        ["Request", "Seconds"],
        ([name, timed(partial(refusal, call))] for name, call in REFUSED.items()),
    )


if __name__ == "__main__":
    main()
