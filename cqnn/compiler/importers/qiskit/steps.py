"""A circuit in translation: Cirq operations, with the global phase kept apart until a control needs it."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import cirq
import numpy as np
import sympy
from qiskit.quantum_info import Operator

from ....program import MAX_MATRIX_QUBITS, check_size
from ....program.gates import placed, rotation_gate

Qubits = Sequence[cirq.Qid]


class Phase(NamedTuple):
    """The factor exp(i·angle)."""

    angle: Any


Steps = list[cirq.Operation | Phase]


class Refusal(ValueError):
    """What cannot be imported, with a remedy."""


def rotation(paulis: str, angle: Any, qubits: Qubits) -> cirq.Operation:
    """exp(−i·angle·P/2)."""
    return placed(rotation_gate(paulis, angle), qubits)


def half_turns(angle: Any) -> Any:
    return angle / (sympy.pi if isinstance(angle, sympy.Basic) else np.pi)


def controlled(steps: Steps, controls: Qubits, values: Sequence[int]) -> Steps:
    """The steps, applied only where the controls have these values."""
    result: Steps = []
    if (angle := _phase_of(steps)) != 0:
        turns = half_turns(angle)
        gate = cirq.Z**turns if values[-1] else cirq.ZPowGate(exponent=-turns, global_shift=-1)
        result.append(gate.on(controls[-1]).controlled_by(*controls[:-1], control_values=values[:-1]))
    return result + [step.controlled_by(*controls, control_values=values) for step in _gates(steps)]


def power(steps: Steps, exponent: Any, qubits: Qubits) -> Steps:
    """A whole power repeats the steps or their inverse. Any other is taken of their matrix."""
    if isinstance(exponent, Real) and float(exponent).is_integer():
        check_size(abs(int(float(exponent))) * len(steps))
        return (_inverse(steps) if exponent < 0 else steps) * abs(int(float(exponent)))
    whole = cirq.Circuit(_gates(steps), _as_operations(_phase_of(steps)))
    if not isinstance(exponent, Real) or cirq.is_parameterized(whole) or len(qubits) > MAX_MATRIX_QUBITS:
        raise Refusal(
            f"a power that is not a whole number needs a gate without parameters, on at most "
            f"{MAX_MATRIX_QUBITS} qubits. Multiply the gate's angle instead"
        )
    matrix = Operator(whole.unitary(qubit_order=qubits)).power(exponent, assume_unitary=True).data
    return [cirq.MatrixGate(matrix).on(*qubits) if qubits else Phase(np.angle(matrix.item()))]


def _inverse(steps: Steps) -> Steps:
    def undone(operation: cirq.Operation) -> cirq.Operation:
        if isinstance(operation, cirq.ControlledOperation):
            return undone(operation.sub_operation).controlled_by(
                *operation.controls, control_values=operation.control_values
            )
        if isinstance(operation.gate, cirq.MatrixGate):  # Cirq would diagonalise it
            return cirq.MatrixGate(cirq.unitary(operation).conj().T).on(*operation.qubits)
        return operation if operation.gate == cirq.CSWAP else cirq.inverse(operation)

    return [Phase(-_phase_of(steps)), *map(undone, reversed(_gates(steps)))]


def _gates(steps: Steps) -> list[cirq.Operation]:
    return [step for step in steps if not isinstance(step, Phase)]


def _phase_of(steps: Steps) -> Any:
    return plain(sympy.Add(*(step.angle for step in steps if isinstance(step, Phase))))


def plain(value: Any) -> Any:
    """A float in place of a sympy number, with which Cirq would take a gate to have parameters."""
    return float(value) if isinstance(value, sympy.Expr) and value.is_number else value


def _as_operations(phase: Any) -> list[cirq.Operation]:
    if phase == 0:
        return []
    symbolic = isinstance(phase, sympy.Basic)
    return [cirq.global_phase_operation(sympy.exp(sympy.I * phase) if symbolic else np.exp(1j * phase))]


def as_circuit(steps: Steps, qubits: Qubits, kept: Qubits) -> cirq.Circuit:
    """The circuit, with an identity on each idle qubit that is `kept`, and no reset before any gate."""
    idle, operations = set(qubits), []
    for operation in _gates(steps):
        if not (isinstance(operation.gate, cirq.ResetChannel) and idle.issuperset(operation.qubits)):
            idle.difference_update(operation.qubits)
            operations.append(operation)
    return cirq.Circuit(
        _as_operations(_phase_of(steps)), cirq.I.on_each(sorted(idle.intersection(kept))), operations
    )
