"""The kinds of gate in a program. Qubits are named by their index in it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cirq
import numpy as np
import sympy

from .pauli import Matrix

_ONE_QUBIT_ROTATIONS = {"X": cirq.rx, "Y": cirq.ry, "Z": cirq.rz}
_TWO_QUBIT_POWERS: dict[str, Callable[..., cirq.Gate]] = {
    "XX": cirq.XXPowGate,
    "YY": cirq.YYPowGate,
    "ZZ": cirq.ZZPowGate,
}


class Rotation(NamedTuple):
    """exp(−i·angle·P/2), where P has one of X, Y, Z on each qubit and the angle is a slot of its own."""

    qubits: tuple[int, ...]
    paulis: str
    slot: int


@dataclass(frozen=True, eq=False)
class Fixed:
    """A constant unitary. As in Cirq, the first qubit is the matrix's most significant bit."""

    qubits: tuple[int, ...]
    matrix: Matrix
    gate: cirq.Gate


@dataclass(frozen=True, eq=False)
class Channel:
    """ρ → Σ K·ρ·K† over the Kraus operators (n, d, d), whose qubits are ordered as in `Fixed`."""

    qubits: tuple[int, ...]
    kraus: Matrix


Gate = Rotation | Fixed | Channel


def fits_its_qubits(gate: Gate) -> bool:
    match gate:
        case Rotation():
            return len(gate.paulis) == len(gate.qubits)
        case Fixed():
            return len(gate.matrix) == 1 << len(gate.qubits)
        case Channel():
            return gate.kraus.shape[1:] == (1 << len(gate.qubits),) * 2


def cirq_gate(gate: Gate, slots: Sequence[Any]) -> cirq.Gate:
    """The gate for these slot values, each a number or a sympy expression."""
    match gate:
        case Rotation():
            return rotation_gate(gate.paulis, slots[gate.slot])
        case Fixed():
            return gate.gate
        case Channel():
            return cirq.KrausChannel(gate.kraus)


def gives_back(gate: Gate, written: Any) -> bool:
    """Whether `cirq_gate` gives the gate that the user wrote, in kind and in phase."""
    match gate:
        case Rotation():
            own: Any = rotation_gate(gate.paulis, 1.0)
            if type(written) is not type(own):
                return False
            if isinstance(written, cirq.PauliStringPhasorGate):
                return bool(written.exponent_neg == -written.exponent_pos)
            return bool(written.global_shift == own.global_shift)
        case Fixed():
            return gate.gate is written
        case Channel():
            return False


def rotation_gate(paulis: str, angle: Any) -> cirq.Gate:
    """exp(−i·angle·P/2), for a number or a sympy expression."""
    symbolic = isinstance(angle, sympy.Expr) and not angle.is_number
    angle = angle if symbolic else float(angle)
    if paulis in _ONE_QUBIT_ROTATIONS:
        return _ONE_QUBIT_ROTATIONS[paulis](angle)
    half_turns = angle / (sympy.pi if symbolic else np.pi)
    if paulis in _TWO_QUBIT_POWERS:
        return _TWO_QUBIT_POWERS[paulis](exponent=half_turns, global_shift=-0.5)
    return cirq.PauliStringPhasorGate(
        cirq.DensePauliString(paulis), exponent_neg=half_turns / 2, exponent_pos=-half_turns / 2
    )
