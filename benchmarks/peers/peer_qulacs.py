"""Qulacs backprop, one sample at a time (it has no batch call). float64 only.

backprop  ParametricQuantumCircuit.backprop, plus a forward run for the value
inner     backprop_inner_product on a costate made from that forward run
split     A0 only: `backprop` on one-qubit circuits
"""

import numpy as np
from qulacs import Observable, ParametricQuantumCircuit, QuantumState

from .common import Array, Kernel, LossGrad, from_kernel, z_sum_diagonal


def build(
    layers: int, qubits: int, inputs: int, entangled: bool, variant: str = "", dtype: str = "float64"
) -> LossGrad:
    def make(width: int) -> Kernel:
        circuit, observable, state = ParametricQuantumCircuit(width), Observable(width), QuantumState(width)
        diagonal = z_sum_diagonal(width)
        for q in range(width):
            observable.add_operator(1.0, f"Z {q}")
        for _ in range(layers):  # qulacs rotations are exp(+i angle/2 P)
            for q in range(width):
                circuit.add_parametric_RY_gate(q, 0.0)
                circuit.add_parametric_RX_gate(q, 0.0)
            for q in range(width - 1 if entangled else 0):
                circuit.add_multi_Pauli_rotation_gate([q, q + 1], [1, 2], np.pi / 2)
        set_parameter = circuit.set_parameter

        def kernel(angles: Array) -> tuple[Array, Array]:
            values, rows = [], []
            for row in (-angles).reshape(len(angles), -1).tolist():
                for index, angle in enumerate(row):
                    set_parameter(index, angle)
                state.set_zero_state()
                circuit.update_quantum_state(state)
                if variant == "inner":
                    psi = state.get_vector()
                    costate = 2 * diagonal * psi
                    values.append((psi.conj() * costate).real.sum() / 2)
                    state.load(costate)
                    rows.append(circuit.backprop_inner_product(state))
                else:
                    values.append(observable.get_expectation_value(state))
                    rows.append(circuit.backprop(observable))
            return np.real(values), -np.array(rows).reshape(angles.shape)

        return kernel

    return from_kernel(make, qubits, variant == "split")
