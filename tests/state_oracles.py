"""Cirq's own states, and a network to ask about."""

import cirq
import numpy as np
import sympy

import cqnn


def cirq_states(net, params, X):
    simulator = cirq.Simulator(dtype=np.complex128)
    runs = (simulator.simulate(net.circuit(params, x), qubit_order=net.qubits) for x in X)
    return np.array([run.final_state_vector for run in runs])


def with_curved_angles():
    """Angles and a global phase that are not linear in the parameters."""
    (a, b, c), x, (p, q) = sympy.symbols("a b c"), sympy.Symbol("x"), cirq.LineQubit.range(2)
    circuit = cirq.Circuit(
        cirq.ry(a * b + x)(p),
        cirq.X(q) ** sympy.sin(c * x + a),
        cirq.CZ(p, q) ** (sympy.exp(b) * x),
        cirq.rx(c + 2 * b)(p),
    )
    return cqnn.QNN.from_cirq(circuit, inputs=[x], params=[a, b, c])
