"""Counting and listing harmonics, against PennyLane and qml-essentials if those are installed."""

import resource
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np

from cqnn import QNN, fourier
from cqnn._support.validation import Array
from cqnn.fourier.limits import brief

from .timing import milliseconds, seconds, table

Peer = Callable[[], np.ndarray]
"""Returns the 3^G coefficients, with pattern a at index Σ 3^g · a_g / 2 modulo 3^G."""


def label(net: QNN) -> str:
    shape = net.architecture
    return shape.label + ("" if shape.frequencies == "trainable" else f", {shape.frequencies} frequencies")


def first_call(function: Callable, *arguments: object) -> tuple[float, object]:
    results = []
    return seconds(lambda: results.append(function(*arguments))), results[0]


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)


def counts() -> Iterator[list[object]]:
    assert fourier.count(QNN(8, 5)) == 350_597_638_046_085_580
    networks = [QNN(1000, n_qubits) for n_qubits in (2, 3, 4)]
    networks += [QNN(100, 100, 1, "none"), QNN(50, 4, frequencies="unit"), QNN(100, 5), QNN(100, 6)]
    for net in networks:
        time, count = first_call(fourier.count, net)
        yield [label(net), brief(count), time, peak_gigabytes()]


def spectra() -> Iterator[list[object]]:
    X = np.linspace(0, 1, 8)
    for net in (QNN(50, 4, frequencies="unit"), QNN(4, 4)):
        params = net.random_params(seed=0)
        time, spectrum = first_call(fourier.spectrum, net, params)
        assert len(spectrum) == fourier.count(net)
        np.testing.assert_allclose(spectrum(X), net.predict(params, X), rtol=0, atol=1e-10)
        yield ["spectrum", label(net), f"{len(spectrum):,} terms", time]
    net = QNN(4, 4, frequencies="unit")
    call = partial(fourier.coefficients, net, net.random_params(seed=0, size=5000), np.arange(17))
    yield ["coefficients", label(net), "5,000 parameter sets", seconds(call)]
    net = QNN(100, 4)
    params, pattern = net.random_params(seed=0), np.tile([0, 0, 2, 2], 100)
    yield ["harmonic", label(net), "1 term", seconds(partial(fourier.harmonic, net, params, pattern))]
    yield ["power", label(net), "all terms", seconds(partial(fourier.power, net, params))]
    yield ["peaks", label(net), "up to 10 tones", seconds(partial(fourier.peaks, net, params, X / 10))]
    yield ["tunability", label(net), "800 parameters", seconds(partial(fourier.tunability, net))]


def pennylane(angles: Array, *, compiled: bool) -> Peer:
    """One input with ternary frequencies parts the patterns, and lets one broadcast call take them all."""
    import jax
    import pennylane as qml

    n_layers, n_qubits, _ = angles.shape

    @qml.qnode(qml.device("default.qubit", wires=n_qubits))
    def circuit(x, angles):
        for layer in range(n_layers):
            for qubit in range(n_qubits):
                qml.RY(2 * angles[layer, qubit, 2], qubit)
                qml.RX(3 ** (layer * n_qubits + qubit) * x + 2 * angles[layer, qubit, 1], qubit)
            for qubit in range(n_qubits - 1):
                qml.PauliRot(-np.pi / 2, "XY", [qubit, qubit + 1])
        return qml.expval(qml.sum(*map(qml.Z, range(n_qubits))))

    run = jax.jit(circuit) if compiled else circuit
    degree = 3 ** (n_layers * n_qubits) // 2
    return partial(qml.fourier.coefficients, lambda x: run(x[0], angles), 1, degree, use_broadcasting=True)


def qml_essentials(angles: Array) -> Peer:
    """Its FFT method, with the same ternary frequencies."""
    from qml_essentials.ansaetze import Circuit
    from qml_essentials.coefficients import Coefficients
    from qml_essentials.model import Model
    from qml_essentials.operations import RX, RY, PauliRot

    n_layers, n_qubits, _ = angles.shape

    class Between(Circuit):
        """From one encoding to the next: the entangler, then α, then the next β."""

        def n_params_per_layer(self, n_qubits):
            return 2 * n_qubits + 1

        def n_pulse_params_per_layer(self, n_qubits):
            return 0

        def get_control_indices(self, n_qubits):
            return None

        def build(self, w, n_qubits, **_):
            for qubit in range(n_qubits - 1):
                PauliRot(w[-1], "XY", wires=[qubit, qubit + 1])
            for qubit in range(n_qubits):
                RY(w[qubit], wires=qubit)
                RX(w[n_qubits + qubit], wires=qubit)

    params = np.zeros((1, n_layers + 1, 2 * n_qubits + 1))
    params[0, :-1, :-1] = 2 * np.column_stack([angles[..., 2], angles[..., 1]])
    params[0, 1:, -1] = -np.pi / 2
    model = Model(n_qubits, n_layers, Between)
    model.degree = (3 ** (n_layers * n_qubits),)
    ternary = 3.0 ** np.arange(n_layers * n_qubits).reshape(n_layers, n_qubits, 1)
    return lambda: (
        n_qubits * np.asarray(Coefficients.get_spectrum(model, params=params, enc_params=ternary)[0])
    )


def peers() -> dict[str, Callable[[Array], Peer]]:
    found = {}
    if find_spec("jax"):
        import jax

        jax.config.update("jax_enable_x64", True)
        if find_spec("pennylane"):
            found["PennyLane"] = partial(pennylane, compiled=False)
            found["PennyLane under jit"] = partial(pennylane, compiled=True)
        if find_spec("qml_essentials"):
            found["qml-essentials"] = qml_essentials
    return found


def against(builders: dict[str, Callable[[Array], Peer]]) -> Iterator[list[object]]:
    for shape in ((5, 2), (2, 5), (6, 2), (4, 3)):
        net, ternary = QNN(*shape), QNN(*shape, frequencies="ternary")
        params = net.random_params(seed=0)
        terms = fourier.spectrum(ternary, params[~net.groups["omega"]])
        expected = np.zeros(fourier.bound(net), complex)
        expected[terms.frequencies[:, 0].astype(int)] = terms.coefficients
        calls = {name: build(params.reshape(*shape, 3)) for name, build in builders.items()}
        for call in calls.values():
            np.testing.assert_allclose(call(), expected, rtol=0, atol=1e-9)
        ours, *theirs = milliseconds({"cqnn": partial(fourier.spectrum, net, params), **calls}, 3).values()
        yield [label(net), np.prod(shape), ours, *(f"{time:.0f} ({time / ours:.0f}×)" for time in theirs)]


if __name__ == "__main__":
    table("Coefficients, first call", ["Function", "Network", "Size", "Seconds"], spectra())
    table("count, first call", ["Network", "Harmonics", "Seconds", "The process's peak GB so far"], counts())
    if builders := peers():
        table("spectrum, warm, in ms", ["Network", "Encoding gates", "cqnn", *builders], against(builders))
