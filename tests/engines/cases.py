"""Networks, and ways to run them, for comparing the native engine's methods."""

from dataclasses import replace

import cirq
import numpy as np
import sympy

import cqnn

NAMED = [f"{axis}_{reach}" for axis in ("z", "y", "general") for reach in ("sum", "product")]


def results(net, engine="native", rows=9):
    """Every kind of call, flat."""
    rng = np.random.default_rng(0)
    params, X = net.random_params(1, size=2), rng.normal(size=(rows, net.n_inputs))
    y = rng.normal(size=(2, rows, *net.output_shape))
    calls = [
        *(call(params, X, engine) for call in (net.predict, net.jacobian, net.input_gradient)),
        *net.loss_and_grad(params, X, y[0], engine),
        *net.vjp(params, X, y, engine),
    ]
    return np.concatenate([result.ravel() for result in calls])


def by(method, net, monkeypatch):
    """A copy of the network that can run only in this way."""
    monkeypatch.setattr("cqnn.engines.native.METHODS", (method,))
    return cqnn.QNN.from_program(replace(net.program))


def brickwork(n_layers, n_qubits, readout="z_sum"):
    qubits, x = cirq.LineQubit.range(n_qubits), sympy.Symbol("x")
    params = np.reshape(sympy.symbols(f"t:{3 * n_layers * n_qubits}"), (n_layers, n_qubits, 3))
    circuit = cirq.Circuit()
    for layer, angles in enumerate(params):
        circuit += [(cirq.ry(a)(q), cirq.rx(w * x)(q)) for q, (a, w, _) in zip(qubits, angles, strict=True)]
        circuit += [cirq.XX(*qubits[q : q + 2]) ** angles[q, 2] for q in range(layer % 2, n_qubits - 1, 2)]
    return cqnn.QNN.from_cirq(circuit, readout, [x], params)
