"""What an angle that is not linear in its parameters costs, beside w·x in the same circuit."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise

import cirq
import numpy as np
import sympy

import cqnn

from .timing import milliseconds, seconds, table

ANGLES: dict[str, Callable[[sympy.Symbol, sympy.Symbol], sympy.Expr]] = {
    "w·x": lambda w, x: w * x,
    "tanh(w·x)": lambda w, x: sympy.tanh(w * x),
    "exp(w)·x": lambda w, x: sympy.exp(w) * x,
    "acos(w·x)": lambda w, x: sympy.acos(w * x),
    "Γ(2 + w·x)": lambda w, x: sympy.gamma(2 + w * x),
}
N_LAYERS = 5


def written(angle: str, n_layers: int, n_qubits: int) -> Callable[[], cqnn.QNN]:
    """Builds layers of Rx(angle), a trained Ry and a CZ chain. Each qubit has an input of its own."""
    qubits, inputs = cirq.LineQubit.range(n_qubits), sympy.symbols(f"x:{n_qubits}")
    params = sympy.symarray("w", (n_layers, n_qubits, 2))
    circuit = cirq.Circuit(
        [
            [cirq.rx(ANGLES[angle](w, x))(q) for q, x, w in zip(qubits, inputs, layer[:, 0], strict=True)],
            [cirq.ry(turn)(q) for q, turn in zip(qubits, layer[:, 1], strict=True)],
            [cirq.CZ(*pair) for pair in pairwise(qubits)],
        ]
        for layer in params
    )
    return partial(cqnn.QNN.from_cirq, circuit, "z_sum", inputs, params)


def calls(method: str, n_qubits: int) -> Iterator[list[object]]:
    nets = {angle: written(angle, N_LAYERS, n_qubits)() for angle in ANGLES}
    params = nets["w·x"].random_params(seed=0, low=-1, high=1)
    for n_rows in (1, 100, 10_000):
        X = np.random.default_rng(0).uniform(-1, 1, (n_rows, n_qubits))
        arguments = (params, X) if method == "predict" else (params, X, X[:, 0].copy())
        contenders = {angle: partial(getattr(net, method), *arguments) for angle, net in nets.items()}
        linear, *others = milliseconds(contenders).values()
        yield [n_qubits, n_rows, linear, *(other / linear for other in others)]


def first_result(angle: str) -> float:
    build = written(angle, 500, 4)
    return seconds(lambda: build().predict(np.full(4000, 0.5), np.full((1, 4), 0.5)))


def main() -> None:
    header = ["Qubits", "Rows", "w·x (ms)", *(f"{angle} ÷ w·x" for angle in [*ANGLES][1:])]
    for method in ("predict", "loss_and_grad"):
        table(method, header, (row for n_qubits in (1, 2, 4, 10) for row in calls(method, n_qubits)))
    table("Building 2,000 such angles, and one call (s)", [*ANGLES], [[*map(first_result, ANGLES)]])


if __name__ == "__main__":
    main()
