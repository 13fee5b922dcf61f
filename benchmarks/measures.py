"""The measures over random parameters, and the Lie algebra's dimension."""

from collections.abc import Iterator
from functools import partial

import cirq
import numpy as np

from cqnn import QNN, fourier, metrics

from .timing import seconds, table


def variances() -> Iterator[list[object]]:
    nets = {
        "A1(8,4)": QNN(8, 4),
        "A1(8,10)": QNN(8, 10),
        "A1(4,200)": QNN(4, 200),
        "A1(4,200), z_product": QNN(4, 200, readout="z_product"),
        "A1(4,200), amplitude damping": QNN(4, 200).with_noise(cirq.amplitude_damp(1e-3)),
        "A1(6,200)": QNN(6, 200),
    }
    for name, net in nets.items():
        first = seconds(partial(metrics.gradient_variance, net, 0.5, exact=True))
        yield [name, f"{net.n_params:,}", first]


def others() -> Iterator[list[object]]:
    calls = [
        partial(metrics.expressibility, x=0.5),
        partial(metrics.entangling_capability, x=0.5),
        partial(metrics.effective_dimension, X=np.linspace(-3, 3, 100)),
        metrics.lie_dimension,
        fourier.correlation,
    ]
    for n_qubits in (4, 8, 12):
        net = QNN(2, n_qubits, frequencies="unit")
        row: list[object] = [net.architecture.label]
        for call in calls:
            try:
                row.append(seconds(partial(call, net)))
            except fourier.TooLargeError:
                row.append("refused")
        yield row


if __name__ == "__main__":
    table("The gradient's exact variance, on a first call", ["Network", "Parameters", "Seconds"], variances())
    header = [
        "Expressibility",
        "Entangling capability",
        "Effective dimension",
        "Lie dimension",
        "Correlation",
    ]
    table("Seconds for a first call, with unit frequencies", ["Network", *header], others())
