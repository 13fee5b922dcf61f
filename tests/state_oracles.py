"""Cirq's own states."""

import cirq
import numpy as np


def cirq_states(net, params, X):
    simulator = cirq.Simulator(dtype=np.complex128)
    runs = (simulator.simulate(net.circuit(params, x), qubit_order=net.qubits) for x in X)
    return np.array([run.final_state_vector for run in runs])
