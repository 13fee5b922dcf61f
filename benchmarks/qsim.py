"""The qsim engine beside qsimcirq's own sweeps, on A1(8,4) with 400 rows: python -m benchmarks.qsim"""

from collections.abc import Callable, Sequence
from typing import Any

import cirq
import numpy as np
import qsimcirq
import sympy

import cqnn
from cqnn._support.validation import Array

from .timing import seconds, table


def sweep(net: cqnn.QNN, circuit: cirq.Circuit, names: Sequence[str], rows: Array) -> Callable[[], Any]:
    """`QSimSimulator`'s sweep, with E2 as a matrix, which it translates fastest."""
    circuit = circuit.map_operations(
        lambda op: cirq.MatrixGate(cirq.unitary(op)).on(*op.qubits) if len(op.qubits) == 2 else op
    )
    resolvers = [dict(zip(names, row, strict=True)) for row in rows.tolist()]
    run = qsimcirq.QSimSimulator(seed=0).simulate_expectation_values_sweep
    return lambda: np.real(run(circuit, net.observable(), resolvers))[:, 0]


def timed(call: Callable[[], Array], expected: Array) -> float:
    """One call's seconds, which count only if its answer is right."""
    answers: list[Array] = []
    taken = seconds(lambda: answers.append(call()))
    np.testing.assert_allclose(answers[0], expected, atol=1e-4, rtol=0)
    return taken


def main() -> None:
    net = cqnn.QNN(8, 4, 2)
    params, X = net.random_params(0), np.random.default_rng(0).uniform(size=(400, 2))
    expected, slots = net.predict(params, X), net.program.slots.values(params, X)

    names = [f"a{index}" for index in range(slots.shape[1])]
    varies = net.program.slots.has_params
    angles = [sympy.Symbol(name) if on else a for name, on, a in zip(names, varies, slots[0], strict=True)]
    all_values = np.hstack([np.tile(params, (len(X), 1)), X])
    sweeps = {
        "`net.circuit()`, all symbolic": sweep(
            net, net.circuit(), net.param_names + net.input_names, all_values
        ),
        "`net.circuit(params)`, inputs symbolic": sweep(net, net.circuit(params), net.input_names, X),
        "one plain symbol per angle": sweep(net, net.program.circuit(angles), names, slots),
    }
    ours = float(np.median([timed(lambda: net.predict(params, X, "qsim"), expected) for _ in range(31)]))
    times = ((f"qsimcirq sweep: {name}", timed(call, expected)) for name, call in sweeps.items())
    rows = [(name, 1e3 * taken / len(X), taken / ours) for name, taken in [('`engine="qsim"`', ours), *times]]
    table("qsim on A1(8,4), n = 2, K = 400", ["route", "ms per row", "relative time"], rows)


if __name__ == "__main__":
    main()
