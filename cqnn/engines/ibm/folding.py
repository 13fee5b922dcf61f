"""Tripling the noise of a circuit's entangling gates, without changing what it computes."""

from collections.abc import Callable

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.quantum_info import Operator
from qiskit.synthesis import TwoQubitWeylDecomposition
from qiskit.transpiler import Target

Translator = Callable[[QuantumCircuit], QuantumCircuit]
"""Writes a one-qubit circuit in the device's own gates."""


def folded(circuit: QuantumCircuit, target: Target, translate: Translator) -> QuantumCircuit:
    """The circuit with G·G⁻¹·G for each gate G on several qubits. All three are the same kind of pulse."""
    result, inverses = circuit.copy_empty_like(), dict[tuple[str, bytes], QuantumCircuit]()
    for item in circuit.data:
        result.append(item)
        if len(item.qubits) > 1:
            if (key := (item.name, np.array(item.params).tobytes())) not in inverses:
                inverses[key] = _inverse(item.operation, target, translate)
            result.compose(inverses[key], item.qubits, inplace=True)
            result.append(item)
    return result


def _inverse(gate: Gate, target: Target, translate: Translator) -> QuantumCircuit:
    """G⁻¹ up to a phase, from one gate of G's kind."""
    circuit, inverse, wanted = QuantumCircuit(gate.num_qubits), gate.inverse(), Operator(gate).adjoint()
    if inverse.name == gate.name and target.instruction_supported(gate.name, parameters=inverse.params):
        circuit.append(inverse, circuit.qubits)
    elif gate.num_qubits == 2:
        # A device's rzz takes no negative angle. Between its one-qubit parts, a gate is exp(i·(a·XX + b·YY)),
        # which a Z on one qubit inverts.
        parts, turns = TwoQubitWeylDecomposition(gate.to_matrix(), fidelity=None), QuantumCircuit(2)
        sides = [(parts.K1r, np.diag([1, -1]), parts.K2r), (parts.K1l, np.eye(2), parts.K2l)]
        for qubit, (after, flip, before) in enumerate(sides):
            turn = QuantumCircuit(1)
            turn.unitary((after @ flip @ before).conj().T, 0)
            for item in translate(turn).data:
                turns.append(item.operation, [qubit])
        circuit.compose(turns, inplace=True)
        circuit.append(gate, circuit.qubits)
        circuit.compose(turns, inplace=True)
    if not Operator(circuit).equiv(wanted):
        raise ValueError(f"mitigation 'zne' cannot undo this backend's {gate.name} gate; use 'readout'")
    return circuit
